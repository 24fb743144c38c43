"""Where many rooms stand: all that a reader needs to count its unread and to notice a removal."""

from bisect import bisect_right
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tcchat.cache import LruCache
from tcchat.chat.operations import selections
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.directory import UNREADABLE, find_rooms, topic_of
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.rules.display_queries import HeadsQuery
from tcchat.chat.rules.inbox_queries import InboxQuery
from tcchat.chat.rules.queries import DirectoryQuery
from tcchat.chat.store import ready
from tcchat.chat.store.messages import parse_timestamp
from tcchat.chat.store.records import Room
from tcchat.chat.store.snapshot import Snapshot
from tcchat.web.callers import Caller
from tcchat.web.calls import Call

_ROOMS_PER_TURN = 25
_CACHE_BYTES = 2 * 2**20


class Head(NamedTuple):
    name: str
    room: Room
    floor: int
    first_written: int | None
    """This is the wall time of its oldest message, if it has any."""
    seq_as_of: int
    topic: str | None


class Standing(NamedTuple):
    query: HeadsQuery
    now: int
    listed: list[Head]
    named: list[Head]
    pending: int | None
    """It is None if no inbox was named, or if it is another token's."""
    resume: tuple[int, str] | None


class Heads:
    def __init__(self, context: Context, reader: RoomReader) -> None:
        self._context = context
        self._reader = reader
        self._seqs_as_of: LruCache[tuple[int, int], int] = LruCache(_CACHE_BYTES)

    async def read(self, call: Call, query: HeadsQuery) -> Standing:
        context, caller = self._context, call.caller
        now = context.runtime.now()
        listing = query.carry(DirectoryQuery, part=query.part)
        names, resume = find_rooms(context.store.latest(), listing, caller.scopes)
        as_of = parse_timestamp(query.as_of) if query.as_of else None
        heads: dict[str, Head] = {}
        for count, name in enumerate(dict.fromkeys([*names, *query.rooms]), 1):
            if not count % _ROOMS_PER_TURN:
                await context.runtime.scheduler.turn(caller.key)
                call.check_wanted()
            with suppress(*UNREADABLE):
                heads[name] = self._head(context.store.latest(), name, as_of)
        listed, named = ([heads[n] for n in each if n in heads] for each in (names, query.rooms))
        return Standing(query, now, listed, named, self._pending(caller, query), resume)

    def _head(self, snapshot: Snapshot, name: str, as_of: int | None) -> Head:
        room = snapshot.room(name)
        floor = self._reader.floor(snapshot, name, room)
        first = _written(snapshot, name, floor) if floor <= room.head else None
        if first is None or as_of is None or room.written <= as_of:
            seq = room.head
        elif first > as_of:
            seq = floor - 1
        else:
            seq = self._last_written_by(snapshot, name, room, as_of)
        topic = topic_of(snapshot, name, self._context.clock.steady())
        return Head(name, room, floor, first, seq, topic)

    def _last_written_by(self, snapshot: Snapshot, name: str, room: Room, time: int) -> int:
        if (seq := self._seqs_as_of.get((room.edition, time))) is None:
            seqs = room.seqs(room.floor, room.head)
            earlier = bisect_right(seqs, time, key=partial(_written, snapshot, name))
            seq = seqs[earlier - 1] if earlier else room.floor - 1
            self._seqs_as_of.put((room.edition, time), seq, 0)
        return seq

    def _pending(self, caller: Caller, query: HeadsQuery) -> int | None:
        inbox, snapshot = query.inbox, self._context.store.latest()
        if not inbox or selections.is_anothers(self._context.members, caller, inbox):
            return None
        sources = set(selections.select(snapshot, caller, InboxQuery(inbox=inbox)).sources)
        sources |= {room for room in query.rooms if ready.kind_of(room) not in sources}
        loads = (ready.load(snapshot, source, inbox) for source in sources)
        return sum(load.shown for load in loads)


def _written(snapshot: Snapshot, name: str, seq: int) -> int:
    try:
        return snapshot.message(name, seq).at
    except UNREADABLE:
        return 0
