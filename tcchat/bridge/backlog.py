"""Which rooms have something to send, and whose turn it is. The messages stay in the rings."""

from collections import OrderedDict
from collections.abc import Collection, Hashable
from itertools import islice
from typing import NamedTuple

from twisted.internet.defer import Deferred

from tcchat.bridge import state
from tcchat.chat.operations.context import Context
from tcchat.chat.rules.names import is_name
from tcchat.chat.store.snapshot import Snapshot
from tcchat.runtime import MICROSECONDS

MAX_ROOMS = 4096
"""At most this many are queued. A scan of the store finds any others that fall behind."""

_ROOMS_PER_SLICE = 128


class _Lag(NamedTuple):
    messages: int
    since: int


class Backlog:
    def __init__(self, context: Context, max_rooms: int) -> None:
        self._context = context
        self._max_rooms = max_rooms
        self._queue: OrderedDict[str, _Lag | None] = OrderedDict()
        """A room's lag is worked out when asked for, and kept until the room changes."""
        self._needs_scan = True
        self._scanned_to: str | None = None
        self._arrival: Deferred[None] | None = None

    def notice(self, changed: Collection[Hashable]) -> None:
        for name in changed:
            if not isinstance(name, str):
                continue
            if name in self._queue:
                self._queue[name] = None
            elif name in self._context.mirrored and is_name(name):  # a note's name may match too
                self.add(name)

    def add(self, name: str) -> None:
        if len(self._queue) >= self._max_rooms:
            self._needs_scan = True
            return
        self._queue[name] = None
        arrival, self._arrival = self._arrival, None
        if arrival is not None:
            arrival.callback(None)

    async def first(self) -> str:
        """Wait for the room whose turn it is, and return it. It stays first until `served`."""
        while not self._queue:
            self._arrival = Deferred()
            await self._arrival
        return next(iter(self._queue))

    def served(self, name: str) -> None:
        self._queue.pop(name, None)
        snapshot = self._context.store.latest()
        is_behind = snapshot.room(name).head > state.read_cursor(snapshot, name).seq
        if is_behind and name in self._context.mirrored:
            self.add(name)

    async def scan(self) -> None:
        """Find the rooms that no commit has told of: those left by an earlier run, or a full queue.

        A slice may overfill the queue. That is how rooms outside it get their turn among busy ones.
        """
        while len(self._queue) <= self._max_rooms:
            if self._scanned_to is None:
                if not self._needs_scan:
                    return
                self._needs_scan, self._scanned_to = False, ""
            self._scanned_to = self._scan_slice(self._scanned_to)
            await self._context.runtime.scheduler.turn("bridge")

    def _scan_slice(self, after: str) -> str | None:
        snapshot = self._context.store.latest()
        candidates = state.candidates(snapshot, self._context.mirrored.patterns, after)
        rooms = list(islice(candidates, _ROOMS_PER_SLICE))
        for name, room in rooms:
            if name in self._context.mirrored and room.head > state.read_cursor(snapshot, name).seq:
                self._queue[name] = None
        return rooms[-1][0] if len(rooms) == _ROOMS_PER_SLICE else None

    def lag(self) -> tuple[int, float]:
        """Return how many messages the queued rooms have yet to send, and the oldest one's age."""
        messages, now = 0, self._context.runtime.now()
        oldest = now
        snapshot = self._context.store.latest()
        for name, known in self._queue.items():
            lag = self._queue[name] = known or _lag_of(snapshot, name)
            if lag.messages:
                messages, oldest = messages + lag.messages, min(oldest, lag.since)
        return messages, (now - oldest) / MICROSECONDS


def _lag_of(snapshot: Snapshot, name: str) -> _Lag:
    room, cursor = snapshot.room(name), state.read_cursor(snapshot, name)
    stored = room.seqs(max(cursor.seq + 1, room.floor), room.head)
    since = snapshot.message(name, stored[0]).at if stored else room.written
    return _Lag(cursor.unsent(room), since)
