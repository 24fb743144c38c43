"""When each name was last used, and where: what /members, `to=all` and queues go by.

A name's record is a mark. A second mark lists it under the day of its last use, so the recent names
are found without stepping over the rest, and the longest unused is the first to be forgotten.
"""

from collections.abc import Iterator
from enum import IntEnum
from heapq import merge

import msgspec
from msgspec.msgpack import Decoder, encode

from tcchat.chat.store import layout
from tcchat.chat.store.layout import Mark
from tcchat.chat.store.records import Record
from tcchat.chat.store.snapshot import Snapshot
from tcchat.chat.store.transaction import Transaction
from tcchat.runtime import MICROSECONDS
from tcchat.storage.database import scan
from tcchat.tokens import Scopes

DAY = 86_400 * MICROSECONDS
MAX_NAMES = 100_000
MAX_PLACES = 32

Place = str | Scopes
"""A listed room, or else the scopes of a caller who named no room. The empty name is unlisted."""

_READERS, _OTHERS = "r", "w"


class Use(IntEnum):
    ACTED = 0
    """It posted, or tried to take from another inbox."""
    READ = 1
    """It read its inbox, or tried to take from it."""
    QUEUED = 2
    """A worker of another name tried to take from its inbox."""


class Visit(Record):
    name: str
    use: Use
    place: Place


class Sighting(Record):
    """Its times are steady times."""

    times: list[int | None] = msgspec.field(default_factory=lambda: [None] * len(Use))
    """This has the last time of each `Use`."""
    places: list[tuple[Place, int]] = msgspec.field(default_factory=list)
    """The latest comes last. No unlisted room is among them."""

    def was(self, use: Use, now: int) -> bool:
        """Say whether it was used in this way in the last day."""
        return (time := self.times[use]) is not None and time > now - DAY


_decode = Decoder(Sighting).decode


def read(snapshot: Snapshot, name: str) -> Sighting | None:
    stored = snapshot.mark(Mark.SEEN, name)
    return _decode(stored) if stored else None


def recent(
    snapshot: Snapshot, now: int, after: str = "", start: str = "", only_readers: bool = False
) -> Iterator[str]:
    """Yield, in order, the names used today or yesterday. That covers the last day, and more."""

    def run(group: str) -> Iterator[str]:
        prefix = layout.mark_key(Mark.SEEN_ON, group)
        bounds = prefix + start.encode(), prefix + after.encode() + b"\0"
        return (
            key[len(prefix) :].decode()
            for key, _ in scan(snapshot.txn, snapshot.tables.marks, *bounds)
        )

    kinds = (_READERS,) if only_readers else (_READERS, _OTHERS)
    return merge(*[run(_group(day, kind)) for day in (now - DAY, now) for kind in kinds])


def record(batch: Transaction, visit: Visit) -> None:
    name, now = visit.name, batch.now
    if sighting := read(batch, name):
        listed = _listing(name, sighting)
    else:
        sighting, listed = Sighting(), None
        _make_room(batch)
    sighting.times[visit.use] = now
    if visit.place != "":
        others = [each for each in sighting.places if each[0] != visit.place]
        sighting.places = [*others[1 - MAX_PLACES :], (visit.place, now)]
    batch.put_mark(Mark.SEEN, name, encode(sighting))
    if (listing := _listing(name, sighting)) != listed:
        if listed:
            batch.put_mark(Mark.SEEN_ON, listed, None)
        batch.put_mark(Mark.SEEN_ON, listing, b"")
    batch.store_time()


def _group(time: int, kind: str) -> str:
    return f"{time // DAY:07}{kind}"


def _listing(name: str, sighting: Sighting) -> str:
    last = max(time for time in sighting.times if time is not None)
    return _group(last, _READERS if sighting.was(Use.READ, last) else _OTHERS) + name


def _make_room(batch: Transaction) -> None:
    if (count := int.from_bytes(batch.mark(Mark.SEEN_COUNT, "") or b"")) < MAX_NAMES:
        batch.put_mark(Mark.SEEN_COUNT, "", (count + 1).to_bytes(8))
        return
    listing, _ = next(batch.marks(Mark.SEEN_ON))
    batch.put_mark(Mark.SEEN_ON, listing, None)
    batch.put_mark(Mark.SEEN, listing[len(_group(0, _OTHERS)) :], None)
