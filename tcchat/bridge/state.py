"""What the bridge keeps in the chat store, as marks.

<room>    -> Cursor. Absent: seq 0, a room made since it was enrolled
:plan     -> Plan
:intent   -> Intent, while posts may be on their way

`parents` keeps others.
"""

import struct
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

import msgspec
from msgspec.msgpack import Decoder

from tcchat.chat.store.layout import Mark
from tcchat.chat.store.records import Record, Room
from tcchat.chat.store.snapshot import Snapshot

# No room's name holds a colon.
PLAN = ":plan"
INTENT = ":intent"

STILL_PAUSED = 2**63
"""The last seq of a pause that has not ended."""


class Plan(Record):
    secret: bytes = b""
    """This makes the store's idempotency keys unique, and impossible to guess."""
    patterns: tuple[str, ...] = ()
    """The rooms that have been given a starting point."""
    paused: bool = False
    """The daemon was started without the bridge."""

    @property
    def active(self) -> tuple[str, ...]:
        return () if self.paused else self.patterns


class Cursor(NamedTuple):
    seq: int
    """The last seq that needs no more sending."""
    skips: tuple[tuple[int, int], ...] = ()
    """What was said during pauses, each as the seq before it and its last seq."""

    def advanced_to(self, seq: int) -> "Cursor":
        seq, skips = max(seq, self.seq), self.skips
        while skips and skips[0][0] <= seq and skips[0][1] != STILL_PAUSED:
            seq, skips = max(seq, skips[0][1]), skips[1:]
        return Cursor(seq, skips)

    def sendable_to(self, head: int) -> int:
        return min(head, self.skips[0][0]) if self.skips else head

    def unsent(self, room: Room) -> int:
        skipped = (room.seqs(before + 1, min(last, room.head)) for before, last in self.skips)
        return len(room.seqs(self.seq + 1, room.head)) - sum(map(len, skipped))

    def encode(self) -> bytes:
        return b"".join(seq.to_bytes(8) for seq in chain([self.seq], *self.skips))


class PlannedPost(Record):
    seq: int
    """Where the cursor stands once the post is in the feed."""
    digest: bytes
    """A hash of the post's text, which the ring or a redaction may take away meanwhile."""
    is_gap: bool
    ref: str = ""
    """What a message's id in the feed is remembered under."""


class Intent(Record):
    """Posts about to be sent, in order. Any of them that arrives comes after `sequence`."""

    room: str
    topic: str
    sequence: int
    posts: tuple[PlannedPost, ...]

    def narrowed_to(self, planned: PlannedPost) -> "Intent":
        return msgspec.structs.replace(self, posts=(planned,))


_decode_plan = Decoder(Plan).decode
_decode_intent = Decoder(Intent).decode


def read_plan(snapshot: Snapshot) -> Plan:
    stored = snapshot.mark(Mark.BRIDGE, PLAN)
    return _decode_plan(stored) if stored else Plan()


def read_intent(snapshot: Snapshot) -> Intent | None:
    stored = snapshot.mark(Mark.BRIDGE, INTENT)
    return _decode_intent(stored) if stored else None


def read_cursor(snapshot: Snapshot, room: str) -> Cursor:
    stored = snapshot.mark(Mark.BRIDGE, room) or bytes(8)
    seq, *bounds = struct.unpack(f">{len(stored) // 8}Q", stored)
    return Cursor(seq, tuple(zip(bounds[::2], bounds[1::2], strict=True)))


def candidates(
    snapshot: Snapshot, patterns: Collection[str], after: str = ""
) -> Iterator[tuple[str, Room]]:
    """Yield the rooms that begin as a pattern does, by name and with reaped ones included."""
    covered = None
    for prefix in sorted(pattern.partition("*")[0] for pattern in patterns):
        if covered is None or not prefix.startswith(covered):
            covered = prefix
            for name in snapshot.room_names(prefix, after):
                yield name, snapshot.room(name)
