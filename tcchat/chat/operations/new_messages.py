"""A message that is about to be posted: alone, in a batch, or as the answer to a task."""

from typing import Self

import msgspec

from tcchat.chat.commands import Take
from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.identity import Signature
from tcchat.chat.rules.writes import MessageQuery
from tcchat.chat.store.records import Ticket


class NewMessage(msgspec.Struct, gc=False):
    room: str
    author: str | Signature
    text: str
    data: bytes | None = None
    """This is a body that was sent as one, not one that is made from the text."""
    address: Address | None = None
    retry_id: str | None = None
    nick_is_field: bool = False
    label: str = ""
    labels: dict[str, int] | None = None
    """These are the seqs of the stored messages that its `needs` names by label."""
    finishes: Ticket | None = None
    then: Take | None = None
    """Its worker takes this next. The message's `Written` then holds that take's tickets."""

    @classmethod
    def of(cls, room: str, sent: MessageQuery) -> Self:
        author = (sent.did and sent.signature) or sent.nick
        content = sent.text, sent.body, sent.address, sent.retry_id
        return cls(room, author, *content, sent.nick_is_field, sent.label)
