"""What agents are doing: who waits, what is pending, who holds what, and what was given up."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import merge
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from tcchat.chat.operations import selections
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.directory import UNREADABLE, find_rooms, readable_room
from tcchat.chat.operations.presence import Presence, Sight
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.rules.names import UNLISTED, classes_of, is_name
from tcchat.chat.rules.queries import DirectoryQuery
from tcchat.chat.store import pending, ready
from tcchat.chat.store.layout import split_message_key
from tcchat.chat.store.messages import Message
from tcchat.chat.store.ready import LISTED_ROOMS, Selection
from tcchat.chat.store.records import Queue
from tcchat.chat.store.snapshot import Snapshot
from tcchat.storage.database import scan
from tcchat.tokens import common_start
from tcchat.web.callers import Caller
from tcchat.web.calls import Call

MAX_INBOXES = 100
MAX_HELD = 100
MAX_GIVEN_UP = 20
MAX_WORKERS = 20
NEXT_PER_INBOX = 5
RECENT_ROOMS = 1000

_MAX_SCANNED = 2000


class Task(NamedTuple):
    room: str
    message: Message
    attempts: int
    max_attempts: int
    reason: str
    """This says why the task was last given back."""


class Hold(NamedTuple):
    inbox: str
    task: Task
    worker: str | None
    """It is None if the task was given back with a delay."""
    held_for: int | None
    left: int


class GivenUp(NamedTuple):
    room: str
    answer: Message
    task: Message | None


@dataclass(slots=True)
class Inbox:
    pending: int = 0
    held: int = 0
    waiting: Counter[str] = field(default_factory=Counter)
    """The keys are workers. Those who only read have the empty name."""
    sources: list[str] = field(default_factory=list)
    next: list[Task] = field(default_factory=list)


@dataclass(slots=True)
class Activity:
    now: int
    inboxes: dict[str, Inbox] = field(default_factory=dict)
    holds: list[Hold] = field(default_factory=list)
    given_up: list[GivenUp] = field(default_factory=list)
    is_partial: bool = False


class Activities:
    def __init__(self, context: Context, reader: RoomReader, presence: Presence) -> None:
        self._context = context
        self._reader = reader
        self._presence = presence

    async def read(self, call: Call, rooms: tuple[str, ...]) -> Activity:
        context = self._context
        sight = Sight(call.caller.scopes, frozenset(r for r in rooms if classes_of(r) & UNLISTED))
        activity = Activity(context.runtime.now())
        self._add_inboxes(context.store.latest(), sight, activity)
        self._add_holds(await context.next_turn(call), call.caller, sight, activity)
        for name, inbox in activity.inboxes.items():
            if inbox.pending and self._may_open(call.caller, name):
                inbox.next = self._next_in(await context.next_turn(call), name, inbox)
        activity.given_up = self._given_up(await context.next_turn(call), sight)
        return activity

    def _may_open(self, caller: Caller, inbox: str) -> bool:
        """Another token's inbox shows only its counts, as in /inboxes."""
        is_anothers = selections.is_anothers(self._context.members, caller, inbox)
        return not (is_anothers or classes_of(inbox) & UNLISTED)

    def _add_inboxes(self, snapshot: Snapshot, sight: Sight, activity: Activity) -> None:
        inboxes: dict[str, Inbox] = {}
        sources = [*sight.named, *_listed_sources(snapshot, sight, activity)]
        runs = [_loads_of(snapshot, source) for source in sources]
        for name, source, load in merge(*runs, key=itemgetter(0)):
            if len(inboxes) > MAX_INBOXES:
                break
            inbox = inboxes.setdefault(name, Inbox())
            inbox.pending += load.shown
            inbox.held += load.hidden
            inbox.sources.append(source)
        for name, workers in self._presence.waiting(sight).items():
            inboxes.setdefault(name, Inbox()).waiting = workers
        activity.inboxes = {name: inboxes[name] for name in sorted(inboxes)[:MAX_INBOXES]}
        activity.is_partial |= len(inboxes) > MAX_INBOXES

    def _add_holds(
        self, snapshot: Snapshot, caller: Caller, sight: Sight, activity: Activity
    ) -> None:
        now = snapshot.time(self._context.clock.steady())
        uptime = self._context.clock.now().uptime
        leases = ((until - uptime, subject) for until, subject in snapshot.queue(Queue.HOLDS))
        delays = ((until - now, subject) for until, subject in snapshot.queue(Queue.DELAYS))
        for scanned, (left, subject) in enumerate(merge(leases, delays)):
            if scanned == _MAX_SCANNED or len(activity.holds) == MAX_HELD:
                activity.is_partial = True
                return
            inbox, key = pending.split_timer_subject(subject)
            if not (sight.sees(split_message_key(key)[0]) and self._may_open(caller, inbox)):
                continue
            if found := self._task(snapshot, inbox, key):
                task, delivery = found
                ticket = pending.ticket(snapshot, delivery.ticket)
                held_for = now - delivery.taken if ticket and delivery.taken else None
                worker = ticket.worker if ticket else None
                activity.holds.append(Hold(inbox, task, worker, held_for, max(0, left)))

    def _next_in(self, snapshot: Snapshot, name: str, inbox: Inbox) -> list[Task]:
        keys = ready.keys(snapshot, name, Selection(tuple(inbox.sources)))
        found = (self._task(snapshot, name, key) for key in islice(keys, NEXT_PER_INBOX))
        return [task for task, _ in filter(None, found)]

    def _task(
        self, snapshot: Snapshot, inbox: str, key: bytes
    ) -> tuple[Task, pending.Delivery] | None:
        room, seq = split_message_key(key)
        record, message = pending.read(snapshot, key), self._message(snapshot, room, seq)
        if not (record and message):
            return None
        each = record.deliveries[inbox]
        return Task(room, message, each.attempts, record.max_attempts, each.reason), each

    def _given_up(self, snapshot: Snapshot, sight: Sight) -> list[GivenUp]:
        listed, _ = find_rooms(snapshot, DirectoryQuery(limit=RECENT_ROOMS), sight.scopes)
        runs = [self._answers_in(snapshot, room) for room in [*listed, *sight.named]]
        newest = merge(*runs, key=lambda each: each[1].ts, reverse=True)
        return [
            GivenUp(room, answer, self._message(snapshot, room, answer.re or 0))
            for room, answer in islice(newest, MAX_GIVEN_UP)
        ]

    def _answers_in(self, snapshot: Snapshot, room: str) -> Iterator[tuple[str, Message]]:
        for seq in reversed(readable_room(snapshot, room).given_up):
            if answer := self._message(snapshot, room, seq):
                yield room, answer

    def _message(self, snapshot: Snapshot, room: str, seq: int) -> Message | None:
        with suppress(*UNREADABLE):
            return self._reader.find(snapshot, room, seq)
        return None


def _listed_sources(snapshot: Snapshot, sight: Sight, activity: Activity) -> set[str]:
    """The store counts all listed rooms together, but a scope has to be added up room by room."""
    if not sight.scopes:
        return {LISTED_ROOMS}
    sources = set()
    for start in {common_start((pattern,)) for pattern in sight.scopes}:
        loads = scan(snapshot.txn, snapshot.tables.loads, start.encode(), b"0")
        names = [key.partition(b"\0")[0].decode() for key, _ in islice(loads, _MAX_SCANNED)]
        activity.is_partial |= len(names) == _MAX_SCANNED
        sources |= {name for name in names if is_name(name) and sight.sees(name)}
    return sources - sight.named


def _loads_of(snapshot: Snapshot, source: str) -> Iterator[tuple[str, str, ready.Load]]:
    return ((name, source, load) for name, load in ready.listed_loads(snapshot, source, ""))
