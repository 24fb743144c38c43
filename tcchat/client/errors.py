"""The client's errors. Their type comes from a reply's status and headers, not its words."""

import math
from collections.abc import Mapping

from tcchat.chat.rules.text import sweep

_MAX_QUOTED_CHARS = 500


class ClientError(Exception):
    """Every error of the client is one of these. It is raised itself for a bad argument."""

    is_passing = False
    """The same request may well work later."""
    retry_after = 0
    may_have_applied = False
    """A write may have been stored. Repeating it with the same id is safe."""


class Unreachable(ClientError):
    """No whole reply came."""

    is_passing = True

    def __init__(self, cause: str, *, was_sent: bool, timed_out: bool = False) -> None:
        super().__init__(sweep(cause)[:_MAX_QUOTED_CHARS])
        self.may_have_applied = was_sent
        self.timed_out = timed_out


class BadCertificate(Unreachable):
    is_passing = False


class BadReply(ClientError):
    """The reply is not one that a tcchat server sends."""


class Refused(ClientError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"{status} {reason}")
        self.status = status
        self.reason = reason


class BadRequest(Refused):
    pass


class Unauthorized(Refused):
    """The token is missing, wrong, revoked or expired."""


class Forbidden(Refused):
    pass


class NotFound(Refused):
    pass


class Conflict(Refused):
    """A note's condition failed, or an id was used for another request."""


class InboxFull(Conflict):
    pass


class StaleTicket(Conflict):
    """The task is no longer this worker's."""


class StaleNonce(Refused):
    last: int
    """This is the last nonce that the server has seen from the key."""


class TooLarge(Refused):
    pass


class Duplicate(Refused):
    pass


class RateLimited(Refused):
    is_passing = True


class Unavailable(Refused):
    is_passing = True


class TimedOut(ClientError, TimeoutError):
    """No answer came in time, or a lease did not fall free."""


class GaveUp(ClientError):
    """A task has failed or been cancelled, so no answer will come unless it is retried."""

    states: Mapping[str, str] = {}
    """This has the task's state in each inbox."""


class Failed(ClientError):
    """A handler raises this to give its task back with this reason, and log no traceback."""


class LeaseLost(ClientError):
    """The lease ended before its block did, so another holder may have been at work too."""


class Untrusted(ClientError):
    """Strangers can write to this server, and no sender was named."""


class BodyNotLoaded(ClientError):
    pass


_BY_STATUS: dict[int, type[Refused]] = {
    400: BadRequest,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    422: Duplicate,
    429: RateLimited,
    **dict.fromkeys((413, 414, 431), TooLarge),
    **dict.fromkeys((408, 500, 502, 503, 504), Unavailable),
}


def refusal(status: int, headers: Mapping[str, str], text: str) -> Refused:
    """Return the error for a reply. Its text is cleaned, or it could drive a terminal."""
    reason = sweep(text[: 2 * _MAX_QUOTED_CHARS]).removeprefix(f"{status} ")[:_MAX_QUOTED_CHARS]
    if location := headers.get("location"):
        return Refused(status, f"the server redirects to {sweep(location)}: correct its URL")
    if (last := _number(headers.get("x-last-nonce", ""))) is not None:
        stale = StaleNonce(status, reason)
        stale.last = last
        return stale
    is_full = headers.get("x-error") == "inbox_full"
    error = (InboxFull if is_full else _BY_STATUS.get(status, Refused))(status, reason)
    error.retry_after = _seconds_until(headers.get("retry-after", "0"))
    error.may_have_applied = status >= 500
    return error


def _seconds_until(retry_after: str) -> int:
    if (seconds := _number(retry_after)) is not None:
        return seconds
    # Only a proxy sends a date, so the import is seldom paid for.
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    try:
        return math.ceil(Retry().parse_retry_after(retry_after))
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 20 else None
