"""Listing rooms, last written first."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile

import msgspec
from twisted.internet.defer import Deferred

from tcchat.chat.operations.context import Context
from tcchat.chat.operations.engagement import Engagement, Engagements
from tcchat.chat.operations.overview import Entry, Overview
from tcchat.chat.rules import names, parameters
from tcchat.chat.rules.queries import DirectoryQuery
from tcchat.chat.store.layout import split_note_key
from tcchat.chat.store.records import Queue, Room, Totals
from tcchat.chat.store.snapshot import Snapshot
from tcchat.runtime import MICROSECONDS
from tcchat.tokens import Scopes, common_start, covers
from tcchat.web.calls import Call

_MAX_SORTED = 1000
_MAX_SCANNED = 4000
_MAX_LAPSED_LEASES = 1000
_ROOMS_PER_TURN = parameters.DEFAULT_LIMIT

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError)
"""A damaged record raises these. A listing goes on without it, and `tcchat verify` names it."""

_Position = tuple[int, str]
"""A position is a room's rank and name."""


class Directory:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._engagements = Engagements()

    def overview(self, call: Call, query: DirectoryQuery) -> Deferred[Overview]:
        return Deferred.fromCoroutine(self._overview(call, query))

    async def _overview(self, call: Call, query: DirectoryQuery) -> Overview:
        context = self._context
        snapshot = context.store.latest()
        rooms, resume = find_rooms(snapshot, query, call.caller.scopes)
        totals = self.totals(snapshot)
        entries: list[Entry] = []
        for start in range(0, len(rooms), _ROOMS_PER_TURN):
            if start:
                await context.runtime.scheduler.turn(call.caller.key)
                call.check_wanted()
            entries += self._entries(context.store.latest(), rooms[start : start + _ROOMS_PER_TURN])
        return Overview(query, entries, totals, context.limits, resume)

    def totals(self, snapshot: Snapshot) -> Totals:
        """Leave out the leases that have expired since the reaper last ran."""
        totals = snapshot.read_totals()
        now = max(totals.now, self._context.clock.steady())
        lapsed = takewhile(lambda entry: entry[0] <= now, snapshot.queue(Queue.LEASES))
        for _, key in islice(lapsed, _MAX_LAPSED_LEASES):
            with suppress(*UNREADABLE):
                if note := snapshot.stored_note(*split_note_key(key)):
                    totals.notes -= 1
                    totals.note_bytes -= note.size
        return totals

    def _entries(self, snapshot: Snapshot, rooms: list[str]) -> Iterator[Entry]:
        now = self._context.clock.now()
        for name in rooms:
            room = readable_room(snapshot, name)
            if room.live:
                topic = topic_of(snapshot, name, now.steady)
                idle = max(0, now.wall - room.written) // MICROSECONDS
                engagement = self._engagement(snapshot, name, room)
                yield Entry(name, room.head, room.bytes, idle, topic, engagement, room.rank)

    def _engagement(self, snapshot: Snapshot, name: str, room: Room) -> Engagement:
        try:
            return self._engagements.of(snapshot, name, room)
        except UNREADABLE:
            return Engagement()


def readable_room(snapshot: Snapshot, name: str) -> Room:
    try:
        return snapshot.room(name)
    except UNREADABLE:
        return Room()


def topic_of(snapshot: Snapshot, name: str, now: int) -> str | None:
    try:
        note = snapshot.note(names.TOPICS, name, now)
        return note.value.decode() if note else None
    except UNREADABLE:
        return None


def find_rooms(
    snapshot: Snapshot, query: DirectoryQuery, scopes: Scopes
) -> tuple[list[str], _Position | None]:
    """Return a page of matching names, and where the next one starts."""
    prefix, kind, below = query.prefix or common_start(scopes), query.kind, query.below
    class_sets = [
        classes
        for classes in names.ALL_CLASS_SETS
        if not classes & names.UNLISTED and (not kind or names.is_of_kind(classes, kind))
    ]

    def matches(name: str) -> bool:
        is_of_kind = not kind or names.classes_of(name) in class_sets
        return is_of_kind and name.startswith(prefix) and query.part in name

    candidates = snapshot.recent_rooms(below)
    if prefix or kind:
        # Few matches are quicker to sort; many are dense enough to pick out of the recent ones.
        matching = chain.from_iterable(snapshot.listed_rooms(each, prefix) for each in class_sets)
        few = list(islice(matching, _MAX_SORTED + 1))
        if len(few) <= _MAX_SORTED:
            ranked = sorted(
                ((readable_room(snapshot, each).rank, each) for each in few), reverse=True
            )
            candidates = (each for each in ranked if below is None or each < below)
    rooms: list[str] = []
    is_filtered = prefix or kind or query.part
    for scanned, (rank, name) in enumerate(candidates):
        is_visible = not scopes or (name != names.EVENTS and covers(scopes, name))
        is_wanted = is_visible and (not is_filtered or matches(name))
        if (is_wanted and len(rooms) == query.limit) or scanned == _MAX_SCANNED:
            return rooms, below
        if is_wanted:
            rooms.append(name)
        # The cursor must not name a hidden room. No name sorts before this one.
        below = rank, name if is_visible else "-"
    return rooms, None
