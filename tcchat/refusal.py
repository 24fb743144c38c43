"""The ways a request can be turned down.

Any layer may raise one. Each service renders them in a single error handler, so a message here
says what went wrong and how to recover, and leaves the status number and the layout out.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command-line client starts sooner without Twisted
    from twisted.python.failure import Failure


class Refusal(Exception):
    status = 400
    code = "bad_request"

    def __init__(self, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.headers = headers or {}


class BadRequest(Refusal):
    pass


class Unauthorized(Refusal):
    status, code = 401, "unauthorized"

    def __init__(self, message: str) -> None:
        super().__init__(message, {"WWW-Authenticate": "Bearer"})


class InvalidToken(Unauthorized):
    """The challenge names the fault as RFC 6750 asks, for clients that never show the body."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        challenge = f'Bearer error="invalid_token", error_description="{message}"'
        self.headers = {"WWW-Authenticate": challenge}


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class NotFound(Refusal):
    status, code = 404, "not_found"


class NoRoute(NotFound):
    def __init__(self, hint: str = "") -> None:
        super().__init__(f"no route matched. {hint}".rstrip())


class MethodNotAllowed(Refusal):
    status, code = 405, "method_not_allowed"


class NotAcceptable(Refusal):
    status, code = 406, "not_acceptable"


class TimedOut(Refusal):
    status, code = 408, "request_timeout"


class Conflict(Refusal):
    status, code = 409, "conflict"


class InboxFull(Conflict):
    code = "inbox_full"

    def __init__(self, message: str) -> None:
        super().__init__(message, {"X-Error": self.code})  # a reused id is a 409 too


class BodyTooLarge(Refusal):
    status, code = 413, "body_too_large"


class UrlTooLong(Refusal):
    status, code = 414, "url_too_long"


class Duplicate(Refusal):
    status, code = 422, "duplicate"


class RateLimited(Refusal):
    status, code = 429, "rate_limited"

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message, {"Retry-After": str(retry_after)})


class HeadersTooLarge(Refusal):
    status, code = 431, "headers_too_large"


class InternalError(Refusal):
    status, code = 500, "internal_error"


class Unavailable(Refusal):
    status, code = 503, "unavailable"

    def __init__(self, message: str, retry_after: float = 1) -> None:
        super().__init__(message, {"Retry-After": str(math.ceil(retry_after))})


class StorageFull(Refusal):
    status, code = 507, "storage_full"


def refusal_in(failure: "Failure") -> Refusal:
    """Drop the refusal's frames, whose cycle would keep a URL and a body until a collection."""
    failure.trap(Refusal)
    refusal = failure.value
    assert isinstance(refusal, Refusal)
    failure.tb = refusal.__traceback__ = refusal.__context__ = None
    return refusal


def excerpt(value: str) -> str:
    """Quote a caller's value for a refusal: short, and on one line whatever it holds."""
    return repr(value if len(value) <= 80 else value[:80] + "…")
