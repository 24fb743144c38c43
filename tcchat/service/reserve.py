"""Which commands a full store still takes."""

from tcchat.chat import commands as chat
from tcchat.feed import commands as feed

_FREEING = chat.DropRoom | chat.DropNote | chat.Redact | feed.Redact | chat.Reap | chat.Clear
_TOKENS = chat.AddToken | chat.RotateToken | chat.RevokeToken
_SHUTTING_OUT = _TOKENS | chat.SetMark | chat.SetAccess | chat.SetLimits


def may_use_reserve(command: object) -> bool:
    """Allow the commands that free space, and those with which an operator stops a flood."""
    if isinstance(command, chat.WriteNote):
        # A retry id or a nonce may take more than the note did.
        return command.value is None and not (command.retry_id or command.signer)
    return isinstance(command, _FREEING | _SHUTTING_OUT)
