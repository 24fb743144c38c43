"""Puts a large command together again from its pieces.

The store keeps nothing of a piece. Memory holds the latest ones, and the stream has the rest.
"""

from tcchat.cluster.entries import Codec, Entry, PieceId
from tcchat.cluster.errors import FROM_BACKUP, Halt, TransientError
from tcchat.cluster.stream import Stream

_MAX_KEPT = 128


class Pieces:
    def __init__(self, stream: Stream, codec: Codec) -> None:
        self._stream = stream
        self._codec = codec
        self._kept: dict[PieceId, bytes] = {}

    def keep(self, entry: Entry) -> None:
        self._kept[entry.seq, entry.digest] = entry.envelope.piece
        # A sender that died leaves pieces that no entry will ask for.
        if len(self._kept) > _MAX_KEPT:
            del self._kept[next(iter(self._kept))]

    async def join(self, history: str, entry: Entry, at_once: int) -> bytes:
        """Return the command whose pieces `entry` lists."""
        listed = entry.envelope.pieces
        found = {each: self._kept[each] for each in listed if each in self._kept}
        missing = [each for each in listed if each not in found]
        for start in range(0, len(missing), at_once):
            wanted = missing[start : start + at_once]
            payloads = await self._fetch(history, entry, [seq for seq, _ in wanted])
            for (seq, digest), payload in zip(wanted, payloads, strict=True):
                piece = self._codec.unpack(seq, payload)
                if piece.digest != digest:
                    raise Halt(
                        f"entry {seq} is not the piece that entry {entry.seq} lists, so a NATS "
                        "server has a damaged copy: see docs/cluster.md"
                    )
                found[seq, digest] = piece.envelope.piece
                # Keep what was fetched, so that a retry on a slow network goes on from here.
                self.keep(piece)
        for each in listed:
            self._kept.pop(each, None)
        return b"".join(found[each] for each in listed)

    async def _fetch(self, history: str, entry: Entry, seqs: list[int]) -> list[bytes]:
        try:
            return await self._stream.fetch(history, seqs)
        except TransientError:
            state = await self._stream.state()
            if state and state.history == history and state.first > min(seqs):
                raise Halt(
                    f"pieces of the write in entry {entry.seq} have aged out of it: {FROM_BACKUP}"
                ) from None
            raise
