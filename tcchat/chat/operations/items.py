"""Messages with all that a view needs of them, gathered until a reply is full.

Inboxes and threads use these, since what their `next` says depends on exactly what was shown.
"""

from collections.abc import Sequence

import msgspec

from tcchat.chat.rules.bodies import as_text
from tcchat.chat.rules.queries import Short
from tcchat.chat.rules.text import is_altered, sweep_lines
from tcchat.chat.store import pending
from tcchat.chat.store.messages import Message
from tcchat.chat.store.pending import Pending
from tcchat.chat.store.records import Ticket
from tcchat.chat.store.snapshot import Snapshot
from tcchat.tokens import PREFIX_CHARS

MAX_JSON_BYTES = 2 * 2**20

_FRAME_CHARS = 500
_CHARS_PER_SEQ = 10
_CHARS_PER_REMARK = 40
_CHARS_PER_RAW_NOTE = 120
_CHARS_PER_ITEM = 130
"""A view and the link after it add at most this to a message, besides its names."""


class Item(msgspec.Struct, gc=False):
    room: str
    message: Message
    is_lookalike: bool
    body: bytes | None
    """It is None if the message has no body, or if it is too long to show."""
    ticket: Ticket | None = None
    record: Pending | None = None
    """This is given where the reply says how a task or a piece of mail stands."""
    needed_answers: Sequence[int] = ()


class Items:
    def __init__(
        self,
        snapshot: Snapshot,
        short: Short | None,
        reserved_chars: int = 0,
        no_bodies: bool = False,
    ) -> None:
        self._no_bodies = no_bodies
        self.found: list[Item] = []
        self._snapshot = snapshot
        self._short = short
        self._spare = (short.max_chars if short else MAX_JSON_BYTES) - _FRAME_CHARS - reserved_chars
        self._room_for = self._spare

    @property
    def chars(self) -> int:
        """A view of what has been gathered is at most this long."""
        return self._room_for - self._spare

    def use(self, snapshot: Snapshot) -> None:
        """Go on gathering after an await, which may have ended the snapshot before."""
        self._snapshot = snapshot

    def add(self, room: str, message: Message, record: Pending | None = None) -> bool:
        """Return whether it fits. The first always does."""
        # A body is loaded only if it might fit.
        least = self._least(room, message)
        if self.found and least > self._spare:
            return False
        item = self.load(room, message, record)
        self._spare -= least + self._escaping(item.body) + _CHARS_PER_SEQ * len(item.needed_answers)
        if self._spare < 0 and self.found:
            return False
        self.found.append(item)
        return True

    def leave_room_for(self, item: Item) -> None:
        self._spare -= self._least(item.room, item.message) + self._escaping(item.body)

    def load(
        self, room: str, message: Message, record: Pending | None = None, with_body: bool = True
    ) -> Item:
        snapshot, nonce = self._snapshot, message.nonce
        use = nonce is not None and snapshot.nonce_use(room, message.author, nonce)
        # Without the record of its nonce, nothing says that the short form of its key is its own.
        is_lookalike = use.lookalike if use else nonce is not None
        has_body = with_body and self._shown_bytes(message) is not None
        body = snapshot.body(room, message.seq) if has_body else None
        needed = pending.needed_answers(snapshot, room, record) if record and record.needs else ()
        return Item(room, message, is_lookalike, body, None, record, needed)

    def _shown_bytes(self, message: Message) -> int | None:
        if self._no_bodies:
            return None
        if message.body and not (self._short and message.body.bytes > self._short.max_body_bytes):
            return message.body.bytes
        return None

    def _least(self, room: str, message: Message) -> int:
        names = 2 * len(room) + len(message.author) + sum(map(len, message.to))
        if message.is_remarkable:
            names += _CHARS_PER_REMARK + len(room) + _CHARS_PER_SEQ * len(message.needs)
        text = len(message.text) if self._short else len(message.line())
        return (
            _CHARS_PER_ITEM
            + names
            + text
            + (self._shown_bytes(message) or PREFIX_CHARS * bool(message.body))
        )

    def _escaping(self, body: bytes | None) -> int:
        """Return what a view adds to a body in showing it."""
        if body is None:
            return 0
        if self._short:
            text = as_text(body) or ""
            note = _CHARS_PER_RAW_NOTE + PREFIX_CHARS if is_altered(text, sweep_lines(text)) else 0
            return 2 * body.count(b"\n") + note
        return max(0, len(msgspec.json.encode(as_text(body))) - len(body))
