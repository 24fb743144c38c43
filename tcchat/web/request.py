"""A request, as handlers see it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast, overload

import msgspec
from twisted.internet.defer import Deferred

from tcchat.refusal import BadRequest, Refusal
from tcchat.web.calls import Call, Eventually
from tcchat.web.limiter import Buckets
from tcchat.web.routes import Cost, Route

T = TypeVar("T")
U = TypeVar("U")

Headers = Mapping[bytes, bytes]
"""Names are lower-case, and repeats are joined by commas. Requests that send the same share one."""

_NO_CALL_YET = cast(Call, None)
_HOST = re.compile(
    r"(?:[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63}){0,15}|\[[0-9a-f:.]{2,45}\])(:\d{1,5})?"
)


class Request(msgspec.Struct, eq=False):
    """Only the body of a plain handler can read `target`, `parameters`, `query` and `body`.

    They are then dropped, so that a parked request costs the same whatever its URL was. A step
    passed to `then`, a stream and an async handler never have them, whether or not anything waits.
    """

    method: bytes
    target: str
    headers: Headers
    is_http10: bool = False
    keep_alive: bool = False
    body: bytes = b""
    fault: Refusal | None = None
    """Set when the request could not be read to its end."""

    # The connection sets these,
    call: Call = _NO_CALL_YET
    secure: bool = False

    # and the application the rest.
    started: float = 0
    route: Route | None = None
    prefix: str = ""
    """If the path began with /t/<token>, links must keep that."""
    parameters: Sequence[tuple[str, str]] = ()
    """These are the query's pairs, in order."""
    query: dict[str, str] = msgspec.field(default_factory=dict)
    """In this form of the query, the last of a repeated parameter wins."""
    is_soft: bool = False
    """A refusal is to be sent with status 200."""
    low_budget: tuple[Cost, Buckets, int] | None = None
    """If few requests are left, this holds the cost, the buckets and how many."""
    _has_input: bool = True

    def __repr__(self) -> str:
        return f"<Request {self.route and self.route.pattern}>"  # its URL may hold a secret

    def header(self, name: bytes) -> str:
        return self.headers[name].decode("latin-1").strip() if name in self.headers else ""

    def origin(self) -> str:
        """Return the scheme and host that the caller named, or nothing if Host is implausible."""
        host = self.header(b"host").lower()
        if not _HOST.fullmatch(host):
            return ""
        secure = self.secure or self.header(b"x-forwarded-proto") == "https"
        return f"{'https' if secure else 'http'}://{host}"

    def json_object(self, example: str) -> dict[str, Any]:
        """Parse the body, whatever its Content-Type claims. An empty one is an empty object."""
        try:
            value = json.loads(self.body or b"{}")
        except RecursionError:
            raise BadRequest(f"body must be JSON nested less deeply, like {example}") from None
        except ValueError as error:
            raise BadRequest(f"body must be JSON, like {example} ({error})") from None
        if not isinstance(value, dict):
            raise BadRequest(f"body must be a JSON object, like {example}")
        return value

    @overload
    def then(self, result: Deferred[T], render: Callable[[T], U]) -> Eventually[U]: ...

    @overload
    def then(self, result: Eventually[T], render: Callable[[T], U]) -> Eventually[U]: ...

    def then(self, result: Any, render: Callable[[Any], U]) -> Eventually[U]:
        """Render an operation's result, now or when it comes."""
        self.drop_input()
        # Not isinstance: Deferred is an abstract base class, which makes that slow.
        rendered: Eventually[U] = (
            result.addCallback(render) if hasattr(result, "addCallback") else render(result)
        )
        return rendered

    def drop_input(self) -> None:
        if self._has_input:
            self._has_input = False
            del self.target, self.parameters, self.query, self.body
