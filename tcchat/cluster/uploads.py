"""Sends the commands that are too large for one entry: in pieces, then an entry that lists them.

Only that last entry has an effect, so an upload can be abandoned at any point before it.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Raw
from twisted.internet.defer import Deferred

from tcchat.cluster.entries import PIECE_BYTES, PieceId
from tcchat.cluster.errors import TransientError
from tcchat.refusal import Refusal


@dataclass(frozen=True, slots=True, eq=False)
class _Upload:
    command: Raw
    reply: Deferred[Any]


class Uploads:
    """Pieces go one at a time, so that small entries and heartbeats get through in between."""

    def __init__(
        self,
        send_piece: Callable[[bytes], Awaitable[PieceId]],
        send_list: Callable[[list[PieceId]], Deferred[Any]],
        not_written: Callable[[], Refusal],
    ) -> None:
        self._send_piece = send_piece
        self._send_list = send_list
        self._not_written = not_written
        self._queue: deque[_Upload] = deque()
        self._is_sending = False

    def __len__(self) -> int:
        return len(self._queue)

    def add(self, command: Raw) -> Deferred[Any]:
        upload = _Upload(command, Deferred())
        self._queue.append(upload)
        if not self._is_sending:
            self._is_sending = True
            Deferred.fromCoroutine(self._send_all())
        return upload.reply

    def refuse(self) -> None:
        """Abandon every command whose pieces have not all been stored."""
        abandoned, self._queue = self._queue, deque()
        for upload in abandoned:
            upload.reply.errback(self._not_written())

    async def _send_all(self) -> None:
        try:
            while self._queue:
                await self._send(self._queue[0])
        finally:
            self._is_sending = False

    async def _send(self, upload: _Upload) -> None:
        command, pieces = memoryview(upload.command), []
        for start in range(0, len(command), PIECE_BYTES):
            try:
                pieces.append(await self._send_piece(bytes(command[start : start + PIECE_BYTES])))
            except TransientError:
                if upload in self._queue:
                    self._queue.popleft().reply.errback(self._not_written())
            if upload not in self._queue:
                return
        self._queue.popleft()
        # Waiting for the answer keeps a burst from running ahead of what this node can apply.
        await self._send_list(pieces).chainDeferred(upload.reply)
