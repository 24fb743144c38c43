"""A message as it was sent."""

from __future__ import annotations

import msgspec

from tcchat.chat.commands import Take
from tcchat.chat.rules import addressing, bodies, parameters
from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.identity import Signature
from tcchat.chat.rules.parameters import Fields
from tcchat.chat.store.records import Ticket

_DRAFT_FIELDS = frozenset(("id", "body", "body_base64", "to", "re"))


class Draft(msgspec.Struct, gc=False):
    room: str
    author: str | Signature
    text: str
    data: bytes | None = None
    """A body that was sent as one."""
    address: Address | None = None
    retry_id: str | None = None
    nick_is_field: bool = False
    finishes: Ticket | None = None
    then: Take | None = None
    """What its worker takes next. Its `Written` then holds that take's tickets."""

    @classmethod
    def of(
        cls, room: str, author: str | Signature, text: str, fields: Fields, retry_header: str = ""
    ) -> Draft:
        if not retry_header and _DRAFT_FIELDS.isdisjoint(fields):
            return cls(room, author, text)
        retry_id = parameters.retry_id(fields, retry_header)
        return cls(room, author, text, bodies.sent_in(fields), addressing.address(fields), retry_id)

    @classmethod
    def posted(cls, room: str, body: Fields, fields: Fields, retry_header: str = "") -> Draft:
        """From a JSON object. `fields` is that together with the query."""
        text = parameters.string(body, "text") or ""
        author = parameters.signature(fields) or parameters.string(body, "from") or ""
        draft = cls.of(room, author, text, fields, retry_header)
        draft.nick_is_field = True
        return draft
