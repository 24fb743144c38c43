"""Every change to the chat store, as a value that can be queued, or sent through a shared log."""

from tcchat.chat.commands.importing import Import
from tcchat.chat.commands.moderation import DropNote, DropRoom, Redact, SetLimits, SetMark
from tcchat.chat.commands.notes import WriteNote
from tcchat.chat.commands.reap import Reap
from tcchat.chat.commands.say import Say

ChatCommand = Say | WriteNote | Reap | SetLimits | SetMark | Redact | DropRoom | DropNote | Import

__all__ = [
    "ChatCommand",
    "DropNote",
    "DropRoom",
    "Import",
    "Reap",
    "Redact",
    "Say",
    "SetLimits",
    "SetMark",
    "WriteNote",
]
