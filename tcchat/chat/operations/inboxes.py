"""Reading an inbox, and listing the inboxes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from heapq import merge
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any
from weakref import ref

import msgspec
from twisted.internet.defer import Deferred

from tcchat.cache import LruCache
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
from tcchat.chat.store.records import Queue
from tcchat.chat.store.snapshot import Snapshot
from tcchat.refusal import Forbidden
from tcchat.scheduler import replies_to
from tcchat.web.callers import Caller
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait

_MAX_SCANNED = 2000
"""Messages that have expired are passed over until the reaper, a moment later, removes them."""
_CACHE_BYTES = 16 * 2**20
_BYTES_PER_PAGE = 1000
_BYTES_PER_SOURCE = 100
_BYTES_PER_CHAR = 8
"""A page holds each text twice, and a character can take four bytes."""


class Page(msgspec.Struct, gc=False):
    """Readers poll, so a page is kept for as long as the records behind it stay the same."""

    items: list[Item]
    after: list[int]
    """This cursor follows these items."""
    has_more: bool = False
    records: list[tuple[bytes, bytes]] | None = None
    """A message cannot change without its record. It is None if the page shows other records."""
    expiring_since: int | None = None
    """The oldest of its messages from an e- room was sent at this steady time."""
    checked_in: ref[Snapshot] | None = None
    """The records were last compared in this snapshot, which lasts until the next commit."""
    rendered: Any = None
    """A view may keep here what it last made of the page."""


class Mail(msgspec.Struct, gc=False):
    query: InboxQuery
    page: Page
    is_queue: bool
    """Workers take from this inbox, so going on to the next page must not clear their tasks."""
    end: Sequence[int] = ()
    """If there is more, this cursor follows all of it."""
    wait: Wait | None = None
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
        self._pages: LruCache[Hashable, Page] = LruCache(_CACHE_BYTES)

    def read(self, call: Call, query: InboxQuery) -> Eventually[Mail]:
        if query.is_glance or (attending := self._presence.attend(call.caller, query)) is None:
            return self._read(call, query)
        return attending.addCallback(self._resume, call).addCallback(
            lambda _: self._read(call, query)
        )

    def _resume(self, _: None, call: Call) -> Deferred[None]:
        return self._context.runtime.scheduler.turn(replies_to(call.caller.key))

    def _read(self, call: Call, query: InboxQuery) -> Eventually[Mail]:
        context = self._context
        not_cleared: list[tuple[str, int, State]] = []

        def look(wait: Wait) -> Mail | None:
            mail = self._gather(call.caller, query)
            mail.not_cleared = not_cleared
            if not mail.page.items:
                mail.wait = wait if query.wait else None
            return mail if mail.page.items or wait.is_over else None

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
        return cleared.addCallback(self._resume, call).addCallback(wait_for_mail)

    def _gather(self, caller: Caller, query: InboxQuery) -> Mail:
        snapshot = self._context.store.latest()
        page = self._page(snapshot, query, selections.select(snapshot, caller, query))
        mail = Mail(query, page, self._presence.is_queue(query.inbox))
        if page.has_more:
            mail.end = [snapshot.read_totals().last_delivery] * len(PRIORITIES)
        return mail

    def _page(self, snapshot: Snapshot, query: InboxQuery, wanted: ready.Selection) -> Page:
        which = query.inbox, query.rooms, wanted.sources, query.trust, query.after, query.limit
        asked, cutoff = (which, query.short, query.no_bodies), self._context.ephemeral_cutoff
        page = self._pages.get(asked)
        if page and page.expiring_since is not None and page.expiring_since <= cutoff():
            page = None
        if page and page.checked_in and page.checked_in() is snapshot:
            return page
        keys = ready.keys(snapshot, query.inbox, wanted, after=query.after)
        records = pending.as_stored(snapshot, list(islice(keys, query.limit + 1)))
        if not (page and page.records == records):
            page, size = _load(snapshot, query, records, keys, cutoff())
            self._pages.put(asked, page, size + _BYTES_PER_SOURCE * len(wanted.sources))
        page.checked_in = ref(snapshot)
        return page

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


def _load(
    snapshot: Snapshot,
    query: InboxQuery,
    records: list[tuple[bytes, bytes]],
    later_keys: Iterator[bytes],
    cutoff: int,
) -> tuple[Page, int]:
    """Return a page, and about how many bytes it will hold once it has been rendered."""
    reserved = sum(len(each) + 7 for each in query.rooms + query.trust)
    items = Items(snapshot, query.short, reserved, query.no_bodies)
    page = Page(items.found, list(query.after or [0] * len(PRIORITIES)), records=records)
    later = (pending.as_stored(snapshot, [key])[0] for key in islice(later_keys, _MAX_SCANNED))
    for key, stored in chain(records, later):
        (room, seq), record = split_message_key(key), pending.decode_pending(stored)
        if pending.queue_of(room) is Queue.EPHEMERAL_PENDING:
            if page.expiring_since is None or record.queued < page.expiring_since:
                page.expiring_since = record.queued
            if record.queued <= cutoff:
                continue
        message = decode_message(record.line or snapshot.line(room, seq) or b"")
        if len(items.found) == query.limit or not items.add(room, message, record):
            page.has_more = True
            break
        page.after[PRIORITIES[-1] - record.priority] = record.deliveries[query.inbox].order
    if any(each.record and each.record.needs for each in page.items):
        page.records = None
    stored_bytes = sum([len(stored) for _, stored in records])
    return page, _BYTES_PER_PAGE + _BYTES_PER_CHAR * (items.chars + stored_bytes + 2 * reserved)
