"""Reading an inbox, and listing the inboxes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple, TypeVar

import msgspec
from twisted.internet.defer import Deferred

from tcchat.chat.commands import Clear
from tcchat.chat.commands.inboxes import queue_mark
from tcchat.chat.operations import selections
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.items import Item, Items
from tcchat.chat.rules.addressing import PRIORITIES
from tcchat.chat.rules.inbox_queries import InboxesQuery, InboxQuery, TakeQuery
from tcchat.chat.rules.names import UNLISTED, classes_of, is_name
from tcchat.chat.rules.states import State
from tcchat.chat.store import pending, ready
from tcchat.chat.store.layout import split_message_key
from tcchat.chat.store.messages import decode_message
from tcchat.refusal import Forbidden
from tcchat.tokens import Scopes
from tcchat.web.callers import Caller
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait

T = TypeVar("T")

_MAX_SCANNED = 2000
"""Messages that have expired are passed over until the reaper, a moment later, removes them."""


class Mail(msgspec.Struct, gc=False):
    query: InboxQuery
    items: list[Item]
    after: list[int]
    """This cursor follows these items."""
    has_more: bool = False
    wait: Wait | None = None
    is_queue: bool = False
    """Workers take from this inbox, so going on to the next page must not clear their tasks."""
    not_cleared: Sequence[tuple[str, int, State]] = ()


class InboxSummary(msgspec.Struct, gc=False):
    name: str
    pending: int = 0
    held: int = 0
    waiting: int = 0


class InboxList(msgspec.Struct, gc=False):
    query: InboxesQuery
    inboxes: list[InboxSummary]
    has_more: bool


class Waiter(NamedTuple):
    inbox: str
    rooms: tuple[str, ...]
    worker: str
    """It is empty if the waiter only reads."""
    scopes: Scopes


class Attendance:
    def __init__(self) -> None:
        self.waiting: Counter[Waiter] = Counter()

    def during(
        self, caller: Caller, query: InboxQuery | TakeQuery, waiting: Eventually[T]
    ) -> Eventually[T]:
        if isinstance(waiting, Deferred):
            worker = query.worker if isinstance(query, TakeQuery) else ""
            waiter = Waiter(query.inbox, query.rooms, worker, caller.scopes)
            self.waiting[waiter] += 1
            waiting.addBoth(self._leave, waiter)
        return waiting

    def _leave(self, outcome: T, waiter: Waiter) -> T:
        self.waiting[waiter] -= 1
        if not self.waiting[waiter]:
            del self.waiting[waiter]
        return outcome

    def counts(self, rooms: tuple[str, ...]) -> Counter[str]:
        """Count those whom a message in one of `rooms`, or else in a listed room, could wake."""
        counts: Counter[str] = Counter()
        wanted = set(rooms)
        for (inbox, theirs, _, _), count in self.waiting.items():
            if rooms and theirs:
                overlaps = not wanted.isdisjoint(theirs)
            else:
                overlaps = any(not classes_of(each) & UNLISTED for each in rooms or theirs or ("",))
            if overlaps and not classes_of(inbox) & UNLISTED:
                counts[inbox] += count
        return counts


class InboxReader:
    def __init__(self, context: Context, attendance: Attendance) -> None:
        self._context = context
        self._attendance = attendance

    def read(self, call: Call, query: InboxQuery) -> Eventually[Mail]:
        context = self._context
        not_cleared: list[tuple[str, int, State]] = []

        def look(wait: Wait) -> Mail | None:
            mail = self._gather(call.caller, query)
            mail.not_cleared = not_cleared
            if not mail.items:
                mail.wait = wait if query.wait else None
            return mail if mail.items or wait.is_over else None

        def wait_for_mail(_: object = None) -> Eventually[Mail]:
            sources = selections.sources(call.caller, query)
            keys = [ready.readers_topic(query.inbox, each) for each in sources]
            waiting = context.waiters.wait(call, keys, query.wait, look)
            return self._attendance.during(call.caller, query, waiting)

        if not query.done:
            # With no cursor to compare, only the log can say that this node is up to date.
            return context.waiters.caught_up(call, context.log, True, wait_for_mail)
        clearing = context.log.submit(Clear(context.clock.now(), query.inbox, list(query.done)))
        query.done = ()  # not to be held through a wait
        cleared = clearing.addCallback(not_cleared.extend)
        in_turn = cleared.addCallback(lambda _: context.runtime.scheduler.turn(call.caller.key))
        return in_turn.addCallback(wait_for_mail)

    def _gather(self, caller: Caller, query: InboxQuery) -> Mail:
        snapshot, cutoff = self._context.store.latest(), self._context.ephemeral_cutoff()
        items = Items(
            snapshot,
            query.short,
            sum(len(each) + 7 for each in query.rooms + query.trust),
            query.no_bodies,
        )
        mail = Mail(query, items.found, list(query.after or [0] * len(PRIORITIES)))
        is_tokens = query.inbox in self._context.members.by_name
        mail.is_queue = not is_tokens and self._context.has_receipt(queue_mark(query.inbox))
        wanted = selections.select(snapshot, caller, query)
        keys = ready.keys(snapshot, query.inbox, wanted, after=query.after)
        for key in islice(keys, _MAX_SCANNED):
            (room, seq), record = split_message_key(key), pending.read(snapshot, key)
            assert record is not None
            if pending.has_expired(room, record, cutoff):
                continue
            message = decode_message(record.line or snapshot.line(room, seq) or b"")
            if len(items.found) == query.limit or not items.add(room, message, record):
                mail.has_more = True
                break
            mail.after[PRIORITIES[-1] - record.priority] = record.deliveries[query.inbox].order
        return mail

    def summarise(self, call: Call, query: InboxesQuery) -> Eventually[InboxList]:
        def gather() -> InboxList:
            found = list(islice(self._summaries(query), query.limit + 1))
            return InboxList(query, found[: query.limit], len(found) > query.limit)

        if call.caller.scopes and not query.rooms:
            raise Forbidden("your token has a scope, so name the rooms to count: add r=<room>.")
        return self._context.waiters.caught_up(call, self._context.log, True, gather)

    def _summaries(self, query: InboxesQuery) -> Iterator[InboxSummary]:
        snapshot, waiting = self._context.store.latest(), self._attendance.counts(query.rooms)
        runs = [
            ready.listed_loads(snapshot, source, query.after)
            for source in query.rooms or (ready.LISTED_ROOMS,)
        ]
        idle = [(name, ready.Load()) for name in sorted(waiting) if name > query.after]
        for name, loads in groupby(merge(idle, *runs, key=itemgetter(0)), itemgetter(0)):
            summary = InboxSummary(name, waiting=waiting[name])
            for _, load in loads:
                summary.pending += load.shown
                summary.held += load.hidden
            if is_name(name):  # a task for a key can be waiting, though a key has no inbox
                yield summary
