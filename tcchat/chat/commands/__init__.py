"""Every change to the chat store, as a value that can be queued, or sent through a shared log."""

from tcchat.chat.commands.access import AddToken, FreeName, RevokeToken, RotateToken, SetAccess
from tcchat.chat.commands.importing import Import
from tcchat.chat.commands.inboxes import Clear, Fail, Renew, Take
from tcchat.chat.commands.locks import ReleaseLocks, TakeLocks
from tcchat.chat.commands.moderation import DropNote, DropRoom, Redact, SetLimits, SetMark
from tcchat.chat.commands.notes import WriteNote
from tcchat.chat.commands.presence import Attend
from tcchat.chat.commands.reap import Reap
from tcchat.chat.commands.say import Say, SayAll, SayAndTake

_CallersCommand = Say | SayAll | SayAndTake | WriteNote | Clear | Take | Renew | Fail | Attend
_AccessCommand = AddToken | RotateToken | RevokeToken | FreeName | SetAccess
_OperatorsCommand = SetMark | Redact | DropRoom | DropNote | Import | _AccessCommand
ChatCommand = _CallersCommand | TakeLocks | ReleaseLocks | _OperatorsCommand | Reap | SetLimits

__all__ = [
    "AddToken",
    "Attend",
    "ChatCommand",
    "Clear",
    "DropNote",
    "DropRoom",
    "Fail",
    "FreeName",
    "Import",
    "Reap",
    "Redact",
    "Renew",
    "RevokeToken",
    "RotateToken",
    "Say",
    "SayAll",
    "SayAndTake",
    "SetAccess",
    "SetLimits",
    "SetMark",
    "Take",
    "WriteNote",
]
