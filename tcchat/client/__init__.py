"""A client for tcchat: `Client` blocks, and `AsyncClient` has the same methods for asyncio.

    with Client(nick="w1") as chat:
        chat.work("builds", lambda task: task.content.upper())

The protocol is written once, as generators that do no I/O: see `steps`.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tcchat.client.asynchronous import AsyncClient
    from tcchat.client.blocking import Client
    from tcchat.client.errors import (
        BadCertificate,
        BadReply,
        BadRequest,
        BodyNotLoaded,
        ClientError,
        Conflict,
        Duplicate,
        Failed,
        Forbidden,
        GaveUp,
        InboxFull,
        LeaseLost,
        NotFound,
        RateLimited,
        Refused,
        StaleNonce,
        StaleTicket,
        TimedOut,
        TooLarge,
        Unauthorized,
        Unavailable,
        Unreachable,
        Untrusted,
    )
    from tcchat.client.keys import Key
    from tcchat.client.records import (
        Draft,
        Identity,
        Lease,
        Message,
        Note,
        Receipt,
        Room,
        Task,
        TaskList,
        TaskRow,
    )

__all__ = [
    "AsyncClient",
    "BadCertificate",
    "BadReply",
    "BadRequest",
    "BodyNotLoaded",
    "Client",
    "ClientError",
    "Conflict",
    "Draft",
    "Duplicate",
    "Failed",
    "Forbidden",
    "GaveUp",
    "Identity",
    "InboxFull",
    "Key",
    "Lease",
    "LeaseLost",
    "Message",
    "NotFound",
    "Note",
    "RateLimited",
    "Receipt",
    "Refused",
    "Room",
    "StaleNonce",
    "StaleTicket",
    "Task",
    "TaskList",
    "TaskRow",
    "TimedOut",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
    "Untrusted",
]

# Each name loads when it is first used, since a hook or a command needs few of them.
_HOMES = {"AsyncClient": "asynchronous", "Client": "blocking", "Key": "keys"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        homes = [_HOMES[name]] if name in _HOMES else ["errors", "records"]
        modules = (import_module(f"{__name__}.{each}") for each in homes)
        return next(getattr(each, name) for each in modules if hasattr(each, name))

    def __dir__() -> list[str]:
        return __all__
