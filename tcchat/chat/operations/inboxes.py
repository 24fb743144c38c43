"""Reading an inbox, and listing the inboxes."""

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import groupby, islice
from operator import itemgetter

import msgspec

from tcchat.chat.commands import Clear
from tcchat.chat.operations import selections
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.items import Item, Items
from tcchat.chat.operations.presence import Presence, Sight
from tcchat.chat.rules.addressing import PRIORITIES
from tcchat.chat.rules.inbox_queries import InboxesQuery, InboxQuery
from tcchat.chat.rules.names import is_name
from tcchat.chat.rules.states import State
from tcchat.chat.store import pending, ready
from tcchat.chat.store.layout import split_message_key
from tcchat.chat.store.messages import decode_message
from tcchat.refusal import Forbidden
from tcchat.web.callers import Caller
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait

_MAX_SCANNED = 2000
"""Messages that have expired are passed over until the reaper, a moment later, removes them."""


class Mail(msgspec.Struct, gc=False):
    query: InboxQuery
    items: list[Item]
    after: list[int]
    """This cursor follows these items."""
    has_more: bool = False
    end: Sequence[int] = ()
    """If there is more, this cursor follows all of it."""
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


class InboxReader:
    def __init__(self, context: Context, presence: Presence) -> None:
        self._context = context
        self._presence = presence

    def read(self, call: Call, query: InboxQuery) -> Eventually[Mail]:
        if query.is_glance or (attending := self._presence.attend(call.caller, query)) is None:
            return self._read(call, query)
        in_turn = attending.addCallback(
            lambda _: self._context.runtime.scheduler.turn(call.caller.key)
        )
        return in_turn.addCallback(lambda _: self._read(call, query))

    def _read(self, call: Call, query: InboxQuery) -> Eventually[Mail]:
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
            return self._presence.during(call.caller, query, waiting)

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
        mail.is_queue = self._presence.is_queue(query.inbox)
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
                mail.end = [snapshot.read_totals().last_delivery] * len(PRIORITIES)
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
        snapshot = self._context.store.latest()
        waiting = self._presence.waiting(Sight((), frozenset(query.rooms), bool(query.rooms)))
        runs = [
            ready.listed_loads(snapshot, source, query.after)
            for source in query.rooms or (ready.LISTED_ROOMS,)
        ]
        idle = [(name, ready.Load()) for name in sorted(waiting) if name > query.after]
        for name, loads in groupby(merge(idle, *runs, key=itemgetter(0)), itemgetter(0)):
            summary = InboxSummary(name, waiting=waiting[name].total() if name in waiting else 0)
            for _, load in loads:
                summary.pending += load.shown
                summary.held += load.hidden
            if is_name(name):  # a task for a key can be waiting, though a key has no inbox
                yield summary
