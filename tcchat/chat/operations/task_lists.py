"""Listing tasks with their states, and waiting until none of them is open."""

from __future__ import annotations

from collections.abc import AsyncIterator, Collection, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from twisted.internet.defer import Deferred

from tcchat.chat.operations.context import Context
from tcchat.chat.operations.items import Item, Items
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.rules.inbox_queries import TasksQuery
from tcchat.chat.rules.names import UNLISTED, classes_of
from tcchat.chat.rules.parameters import DEFAULT_LIMIT, MAX_LISTED_TASKS
from tcchat.chat.rules.states import OUTCOMES
from tcchat.chat.store import pending, task_lists
from tcchat.chat.store.layout import split_message_key
from tcchat.chat.store.pending import Delivery, Pending
from tcchat.chat.store.ready import LISTED_ROOMS, UNLISTED_ROOMS, kind_of
from tcchat.chat.store.records import Ticket
from tcchat.chat.store.snapshot import Snapshot
from tcchat.chat.store.task_lists import OPEN_STATUSES, STATUSES, state_of
from tcchat.tokens import common_start, covers
from tcchat.web.callers import Caller
from tcchat.web.calls import Call
from tcchat.web.waiters import Wait

SHORT_TEXT_CHARS = 100
"""A short listing cuts each task's text to this, and gives its answer whole."""

_SLICE = 1000
"""This many rows are looked at in one turn. Where no tally fits a filter, no more are counted."""


class Row(NamedTuple):
    """How one task stands in one inbox."""

    key: bytes
    inbox: str
    record: Pending
    delivery: Delivery

    @property
    def status(self) -> int:
        return task_lists.status_of(self.record, self.delivery)


class Listed(NamedTuple):
    row: Row
    task: Item
    answer: Item | None


class TaskList(msgspec.Struct, gc=False):
    query: TasksQuery
    tasks: list[Listed]
    counts: dict[str, int] | None = None
    has_more: bool = False
    wait: Wait | None = None
    """It is given if a wait ended with tasks still open."""


class _Filter:
    """The tasks that a caller asks for and may see, and the stored lists that hold them all."""

    def __init__(self, context: Context, caller: Caller, query: TasksQuery) -> None:
        snapshot, owns = context.store.latest(), partial(context.members.owns, caller)
        self._query, self._scopes = query, caller.scopes
        rooms, to, author = query.rooms, query.to, query.author
        self._token = caller.name
        self._is_own_outbox = owns(author) and not rooms
        self._sees_unlisted = self._is_own_outbox or owns(to)
        is_unlisted = any(classes_of(name) & UNLISTED for name in (*rooms, to))
        kinds = [LISTED_ROOMS, *([UNLISTED_ROOMS] if is_unlisted or self._sees_unlisted else [])]
        choices = []
        if to:
            choices.append([task_lists.to_inbox(to, kind) for kind in kinds])
        if author:
            choices.append([task_lists.from_sender(author, kind) for kind in kinds])
        if not classes_of(to) & UNLISTED and (rooms or not choices):
            choices.append([task_lists.in_source(each) for each in rooms or (LISTED_ROOMS,)])
        if query.worker:
            choices = [[task_lists.held_by(query.worker)]]
        sizes = [sum(_add(snapshot, lists)) for lists in choices]
        self.size, self.lists = min(zip(sizes, choices, strict=True))

    def sees(self, room: str, is_taker: bool = False) -> bool:
        if self._query.rooms:
            return room in self._query.rooms
        knows = self._sees_unlisted or is_taker or kind_of(room) == LISTED_ROOMS
        return knows and covers(self._scopes, room)

    def ticket(self, snapshot: Snapshot, delivery: Delivery) -> Ticket | None:
        """A listing of what a worker holds shows each ticket to the token that took it."""
        if not (self._query.worker and self._token):
            return None
        ticket = pending.ticket(snapshot, delivery.ticket)
        return ticket if ticket and ticket.token == self._token else None

    def row(self, snapshot: Snapshot, number: int, key: bytes, cutoff: int) -> Row | None:
        query, room = self._query, split_message_key(key)[0]
        if not ((query.worker or self.sees(room)) and (record := pending.read(snapshot, key))):
            return None
        if pending.has_expired(room, record, cutoff) or query.author not in ("", record.asker):
            return None
        for inbox, delivery in record.deliveries.items():
            if delivery.row == number:
                is_taker = self.ticket(snapshot, delivery) is not None
                if query.worker and not self.sees(room, is_taker):
                    return None
                is_shown = self._is_own_outbox or is_taker or not classes_of(inbox) & UNLISTED
                is_wanted = inbox == query.to if query.to else is_shown
                return Row(key, inbox, record, delivery) if is_wanted else None
        return None

    def tally(self, snapshot: Snapshot) -> list[int] | None:
        """Count by status, if the store has tallies that add up to exactly this filter."""
        query = self._query
        if query.author:
            is_whole = not (query.to or query.rooms or self._scopes)
            return _add(snapshot, self.lists) if is_whole else None
        if query.rooms:
            return _add(snapshot, [task_lists.to_inbox(query.to, room) for room in query.rooms])
        if not self._scopes:
            kinds = [LISTED_ROOMS, *([UNLISTED_ROOMS] if self._sees_unlisted else [])]
            return _add(snapshot, [task_lists.to_inbox(query.to, kind) for kind in kinds])
        starts = {common_start((pattern,)) for pattern in self._scopes}
        rooms = (task_lists.rooms_with_tasks(snapshot, query.to, start) for start in starts)
        seen = {room for run in rooms for room in run if self.sees(room)}
        return _add(snapshot, [task_lists.to_inbox(query.to, room) for room in seen])


def _add(snapshot: Snapshot, lists: list[bytes]) -> list[int]:
    tallies = [task_lists.tally(snapshot, name) for name in lists]
    return [sum(tally[status] for tally in tallies) for status in STATUSES]


def _statuses(words: Collection[str | None]) -> Collection[int]:
    def is_named(status: int) -> bool:
        state = state_of(status)
        group = "open" if status in OPEN_STATUSES else "ended" if state in OUTCOMES else ""
        return state.word in words or group in words

    return {*filter(is_named, STATUSES)} if words else STATUSES


class TaskLists:
    def __init__(self, context: Context, reader: RoomReader) -> None:
        self._context = context
        self._reader = reader

    def read(self, call: Call, query: TasksQuery) -> Deferred[TaskList]:
        return Deferred.fromCoroutine(self._read(call, query))

    async def _read(self, call: Call, query: TasksQuery) -> TaskList:
        context = self._context
        if (catching_up := context.log.catch_up()) is not None:
            await catching_up
        wanted = _Filter(context, call.caller, query)
        wait = await self._wait_while_open(call, wanted, query.wait) if query.wait else None
        found = await self._gather(call, query, wanted, _statuses(query.states))
        found.wait, found.counts = wait, None if query.worker else self._counts(wanted)
        return found

    async def gather(self, call: Call, query: TasksQuery, statuses: Collection[int]) -> TaskList:
        """Return a page of the rows with these statuses, as they stand, and count nothing."""
        return await self._gather(call, query, _Filter(self._context, call.caller, query), statuses)

    async def _gather(
        self, call: Call, query: TasksQuery, wanted: _Filter, statuses: Collection[int]
    ) -> TaskList:
        found = TaskList(query, [])
        limit = query.limit or (MAX_LISTED_TASKS if query.wait else DEFAULT_LIMIT)
        items = Items(self._context.store.latest(), query.short, sum(map(len, query.rooms)))
        async for snapshot, rows in self._slices(call, wanted, statuses, query.after):
            items.use(snapshot)
            for row in rows:
                ticket = wanted.ticket(snapshot, row.delivery)
                if len(found.tasks) == limit or not self._add(snapshot, items, row, ticket, found):
                    found.has_more = True
                    return found
        return found

    async def _slices(
        self, call: Call, wanted: _Filter, statuses: Collection[int], after: int
    ) -> AsyncIterator[tuple[Snapshot, Iterator[Row]]]:
        """Yield the matching rows a slice at a time, with other callers served in between."""
        context, scanned = self._context, _SLICE

        def matching(snapshot: Snapshot) -> Iterator[Row]:
            nonlocal after, scanned
            cutoff = context.ephemeral_cutoff()
            rows = task_lists.rows(snapshot, wanted.lists, statuses, after)
            for number, key in islice(rows, _SLICE):
                after, scanned = number, scanned + 1
                if (row := wanted.row(snapshot, after, key, cutoff)) and row.status in statuses:
                    yield row

        while True:
            snapshot, scanned = context.store.latest(), 0
            yield snapshot, matching(snapshot)
            if scanned < _SLICE:
                return
            await context.runtime.scheduler.turn(call.caller.key)
            call.check_wanted()

    def _add(
        self, snapshot: Snapshot, items: Items, row: Row, ticket: Ticket | None, found: TaskList
    ) -> bool:
        """Add a row with its answer, and return whether that fits. The first always does."""
        room, seq = split_message_key(row.key)
        if (message := self._reader.find(snapshot, room, seq)) is None:
            return True
        text = message.text
        if found.query.short and len(text) > SHORT_TEXT_CHARS:
            text = text[:SHORT_TEXT_CHARS] + "…"
        if not items.add(room, replace(message, text=text, body=None, to=(row.inbox,))):
            return False
        task, answer = items.found[-1], None
        task.ticket = ticket
        if outcome := self._reader.find(snapshot, room, row.delivery.outcome):
            if items.add(room, outcome):
                answer = items.found[-1]
            elif found.tasks:
                return False
            else:
                answer = items.load(room, outcome)
        found.tasks.append(Listed(row, task, answer))
        return True

    def _counts(self, wanted: _Filter) -> dict[str, int] | None:
        snapshot = self._context.store.latest()
        if (tally := wanted.tally(snapshot)) is None:
            if sum(_add(snapshot, wanted.lists)) > _SLICE:
                return None
            tally, cutoff = [0] * len(STATUSES), self._context.ephemeral_cutoff()
            for number, key in task_lists.rows(snapshot, wanted.lists, STATUSES, 0):
                if row := wanted.row(snapshot, number, key, cutoff):
                    tally[row.status] += 1
        counts: dict[str, int] = {}
        for status in filter(tally.__getitem__, STATUSES):
            word = state_of(status).word
            counts[word] = counts.get(word, 0) + tally[status]
        return counts

    async def _wait_while_open(self, call: Call, wanted: _Filter, seconds: float) -> Wait | None:
        """Wait on one open task after another, so that a change to any other costs nothing."""
        clock, after = self._context.runtime.clock, 0
        ends = clock.seconds() + seconds
        while (row := await self._first_open(call, wanted, after)) or after:
            if row is None:
                after = 0  # look once more from the start, since a task may have been retried
            elif wait := await self._wait_on(call, row, max(0, ends - clock.seconds())):
                return wait
            else:
                after = row.delivery.row
        return None

    async def _first_open(self, call: Call, wanted: _Filter, after: int) -> Row | None:
        async for _, rows in self._slices(call, wanted, OPEN_STATUSES, after):
            if row := next(rows, None):
                return row
        return None

    async def _wait_on(self, call: Call, row: Row, seconds: float) -> Wait | None:
        """Return None once the row is no longer open, or else how the wait ended."""
        context = self._context

        def look(wait: Wait) -> Wait | bool | None:
            record = pending.read(context.store.latest(), row.key)
            if not (record and row.inbox in record.open_inboxes):
                return True
            return wait if wait.is_over else None

        found = context.waiters.wait(call, (pending.topic(row.key),), seconds, look)
        ended = await found if isinstance(found, Deferred) else found
        if isinstance(ended, Wait):
            return ended if ended.held is not None else Wait(is_over=True, held=True)
        return None
