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
    Hit,
    Hold,
    Identity,
    Lease,
    Lock,
    Member,
    Message,
    Note,
    Own,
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
    from tcchat.client.locks import Locked
    from tcchat.client.projects import NoProject, Project, find_project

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
    "Hit",
    "Hold",
    "Identity",
    "InboxFull",
    "Key",
    "Lease",
    "LeaseLost",
    "Lock",
    "Locked",
    "Member",
    "Message",
    "NoProject",
    "NotFound",
    "Note",
    "Own",
    "Project",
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
    "find_project",
]

# These load when they are first used, since some bring a library that is slow to import.
_LAZY = {"AsyncClient": "asynchronous", "Client": "blocking", "Key": "keys", "Locked": "locks"}
_LAZY |= dict.fromkeys(("NoProject", "Project", "find_project"), "projects")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve_name(f"{__name__}.{_LAZY[name]}:{name}")
