"""Each message as a line of the classic view, or as JSON."""

import msgspec

from tcchat.chat.operations.reading import RoomPage
from tcchat.chat.rules.identity import author_label
from tcchat.chat.store.messages import Message, RawMessage, decode_raw_messages
from tcchat.chat.store.snapshot import Snapshot
from tcchat.chat.store.store import Store
from tcchat.chat.views.common import indent
from tcchat.chat.views.rendered import Rendered

_MAX_BYTES = 32 * 2**20
_BYTES_PER_LINE = 40


def author_in(snapshot: Snapshot, room: str, message: Message | RawMessage) -> str:
    use = message.nonce is not None and snapshot.nonce_use(room, message.author, message.nonce)
    return author_label(message.author, use.lookalike if use else False, message.verified)


class Lines:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._text = Rendered(_MAX_BYTES, self._as_text, _size)
        self._json = Rendered(_MAX_BYTES // 2, self._as_json, _size)

    def of(self, page: RoomPage, ahead: bool = False) -> list[bytes]:
        return (self._json if page.query.as_json else self._text).of(page, page.seqs, ahead)

    def _as_json(self, room: str, seqs: range) -> list[bytes]:
        stored = self._store.latest().lines(room, seqs)
        return [indent(msgspec.json.format(line, indent=1), 2) for line in stored]

    def _as_text(self, room: str, seqs: range) -> list[bytes]:
        snapshot, lines = self._store.latest(), []
        for message in decode_raw_messages(b"".join(snapshot.lines(room, seqs))):
            start = f"[{message.seq}] {message.ts} <{author_in(snapshot, room, message)}>"
            lines.append(b"%b %b\n" % (start.encode(), message.utf8()))
        return lines


def _size(lines: list[bytes]) -> int:
    return sum(map(len, lines)) + len(lines) * _BYTES_PER_LINE
