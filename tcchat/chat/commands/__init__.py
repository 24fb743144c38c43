"""Every change to the chat store, as a value that can be queued, or sent through a shared log."""

from tcchat.chat.commands.moderation import DropNote, DropRoom, Redact, SetLimits, SetMark
from tcchat.chat.commands.notes import WriteNote
from tcchat.chat.commands.reap import Reap
from tcchat.chat.commands.say import Say

ChatCommand = Say | WriteNote | Reap | SetLimits | SetMark | Redact | DropRoom | DropNote

__all__ = [
    "ChatCommand",
    "DropNote",
    "DropRoom",
    "Reap",
    "Redact",
    "Say",
    "SetLimits",
    "SetMark",
    "WriteNote",
]
