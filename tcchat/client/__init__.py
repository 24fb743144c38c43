"""A client for tcchat: `Client` blocks, and `AsyncClient` has the same methods for asyncio.

    with Client(nick="w1") as chat:
        chat.work("builds", lambda task: task.content.upper())

The protocol is written once, as generators that do no I/O: see `steps`.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from tcchat.client.asynchronous import AsyncClient
    from tcchat.client.blocking import Client
    from tcchat.client.keys import Key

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

# Each brings a library that takes longer to import than a hook may run.
_LAZY = {"AsyncClient": "asynchronous", "Client": "blocking", "Key": "keys"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve_name(f"{__name__}.{_LAZY[name]}:{name}")
