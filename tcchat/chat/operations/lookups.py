"""Small questions about a room's messages: how their bodies start, and whether one arrived."""

from typing import NamedTuple

from tcchat.chat.commands.base import receipt_key
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.rules.bodies import as_text
from tcchat.web.calls import Call, Eventually

PREVIEW_CHARS = 8192


class Preview(NamedTuple):
    seq: int
    sha256: str
    content: str | None
    """It is None if the body is binary."""
    is_whole: bool


class Lookups:
    def __init__(self, context: Context, reader: RoomReader) -> None:
        self._context = context
        self._reader = reader

    async def previews(self, call: Call, room: str, seqs: list[int]) -> list[Preview]:
        """Return previews of the messages that are stored and have a body."""
        context, found = self._context, []
        is_ahead = seqs[-1] > context.store.latest().room(room).head
        if is_ahead and (catching_up := context.log.catch_up()) is not None:
            await catching_up
        for seq in seqs:
            await context.next_turn(call)
            if preview := self._preview(room, seq):
                found.append(preview)
        return found

    def _preview(self, room: str, seq: int) -> Preview | None:
        snapshot = self._context.store.latest()
        message = self._reader.find(snapshot, room, seq)
        if not (message and message.body):
            return None
        text = as_text(snapshot.body(room, seq))
        is_whole = text is not None and len(text) <= PREVIEW_CHARS
        return Preview(seq, message.body.sha256, text and text[:PREVIEW_CHARS], is_whole)

    def seq_of_write(
        self, call: Call, room: str, author: str, retry_id: str
    ) -> Eventually[int | None]:
        context, key = self._context, receipt_key(room, author, retry_id)

        def find() -> int | None:
            receipt = context.store.latest().receipt(key)
            return receipt.number if receipt else None

        return context.waiters.caught_up(call, context.log, True, find)
