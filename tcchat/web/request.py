"""A request, as handlers see it."""

import json
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tcchat.refusal import BadRequest, Refusal
from tcchat.web.callers import Caller

if TYPE_CHECKING:
    from tcchat.web.router import Route

_HOST = re.compile(
    r"(?:[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63}){0,15}|\[[0-9a-f:.]{2,45}\])(:\d{1,5})?"
)


class Request:
    """A handler reads `target`, `parameters`, `query` and `body` before it first waits or yields.

    They are dropped then, so that a parked request costs the same whatever its URL was.
    """

    __slots__ = (
        "body",
        "caller",
        "fault",
        "headers",
        "hurried",
        "is_http10",
        "keep_alive",
        "method",
        "on_hurry",
        "parameters",
        "query",
        "route",
        "secure",
        "started",
        "target",
        "tokens_left",
    )

    parameters: list[tuple[str, str]]
    """The query, in order."""
    query: dict[str, str]
    """The query, where the last of a repeated parameter wins."""
    secure: bool
    started: float

    def __init__(
        self, method: bytes, target: str, headers: dict[bytes, bytes], caller: Caller
    ) -> None:
        self.method = method
        self.target = target
        self.headers = headers
        """Keyed by lower-case name. A repeated header is joined with commas."""
        self.caller = caller
        self.body = b""
        self.is_http10 = False
        self.keep_alive = False
        self.fault: Refusal | None = None
        """Set when the request could not be read to its end."""
        self.route: Route | None = None
        self.tokens_left: int | None = None
        """What the caller's bucket held after this request was charged."""
        self.hurried = False
        self.on_hurry: Callable[[], object] | None = None

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1").strip()

    def origin(self) -> str:
        """Scheme and host as the caller named them, or nothing if Host is not plausible."""
        host = self.header(b"host").lower()
        if not _HOST.fullmatch(host):
            return ""
        secure = self.secure or self.header(b"x-forwarded-proto") == "https"
        return f"{'https' if secure else 'http'}://{host}"

    def json_object(self, example: str) -> dict[str, Any]:
        """The body, whatever its Content-Type claims. An empty one is an empty object."""
        try:
            value = json.loads(self.body or b"{}")
        except RecursionError:
            raise BadRequest(f"body must be JSON nested less deeply, like {example}") from None
        except ValueError as error:
            raise BadRequest(f"body must be JSON, like {example} ({error})") from None
        if not isinstance(value, dict):
            raise BadRequest(f"body must be a JSON object, like {example}")
        return value

    def hurry(self) -> None:
        """End any wait: the caller has hung up, or the server is stopping."""
        self.hurried = True
        if self.on_hurry:
            self.on_hurry()

    def drop_input(self) -> None:
        if hasattr(self, "target"):
            del self.target, self.parameters, self.query, self.body
