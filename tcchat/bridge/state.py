"""What the bridge keeps in the chat store, as marks.

<room>    -> the last seq that needs no more sending. Absent: 0, a room made since it was enrolled
:plan     -> Plan
:intent   -> Intent, while posts may be on their way
"""

from collections.abc import Collection, Iterator

import msgspec
from msgspec.msgpack import Decoder

from tcchat.chat.store.layout import Mark
from tcchat.chat.store.records import Record, Room
from tcchat.chat.store.snapshot import Snapshot

# No room's name holds a colon.
PLAN = ":plan"
INTENT = ":intent"


class Plan(Record):
    secret: bytes = b""
    """Makes this store's idempotency keys its own, and impossible to guess."""
    patterns: tuple[str, ...] = ()
    """The rooms that have been given a starting point."""


class Promise(Record):
    seq: int
    """Where the cursor stands once the post is in the feed."""
    digest: bytes
    """Of the post's text, which the ring or a redaction may take away meanwhile."""
    is_gap: bool


class Intent(Record):
    """Posts about to be sent, in order. Any of them that arrives comes after `sequence`."""

    room: str
    topic: str
    sequence: int
    promises: tuple[Promise, ...]

    def narrowed_to(self, promise: Promise) -> "Intent":
        return msgspec.structs.replace(self, promises=(promise,))


_decode_plan = Decoder(Plan).decode
_decode_intent = Decoder(Intent).decode


def read_plan(snapshot: Snapshot) -> Plan:
    stored = snapshot.mark(Mark.BRIDGE, PLAN)
    return _decode_plan(stored) if stored else Plan()


def read_intent(snapshot: Snapshot) -> Intent | None:
    stored = snapshot.mark(Mark.BRIDGE, INTENT)
    return _decode_intent(stored) if stored else None


def read_cursor(snapshot: Snapshot, room: str) -> int:
    return int.from_bytes(snapshot.mark(Mark.BRIDGE, room) or b"")


def candidates(
    snapshot: Snapshot, patterns: Collection[str], after: str = ""
) -> Iterator[tuple[str, Room]]:
    """In order of name, the rooms that begin as a pattern does, reaped ones included."""
    covered = None
    for prefix in sorted(pattern.partition("*")[0] for pattern in patterns):
        if covered is None or not prefix.startswith(covered):
            covered = prefix
            for name in snapshot.room_names(prefix, after):
                yield name, snapshot.room(name)
