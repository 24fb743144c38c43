"""Reading a thread, and waiting for the answer to a question."""

from contextlib import suppress
from itertools import islice

import msgspec
from msgspec.structs import replace
from twisted.internet.defer import Deferred

from tcchat.chat.commands import Clear
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.items import Item, Items
from tcchat.chat.operations.reading import RoomReader, no_message
from tcchat.chat.operations.saying import Said
from tcchat.chat.rules.inbox_queries import ThreadQuery
from tcchat.chat.store import threads
from tcchat.refusal import Refusal
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait

_MAX_SCANNED = 1000


class Thread(msgspec.Struct, gc=False):
    query: ThreadQuery
    message: Item | None
    """It is None if it is no longer stored, or if a short reply's reader has seen it."""
    answers: list[Item]
    after: int
    has_more: bool = False
    wait: Wait | None = None
    question: Said | None = None
    """If a write is what waited, this is its result."""


class Threads:
    def __init__(self, context: Context, reader: RoomReader) -> None:
        self._context = context
        self._reader = reader

    def read(self, call: Call, query: ThreadQuery) -> Eventually[Thread]:
        def begin() -> Eventually[Thread]:
            snapshot, name = self._context.store.latest(), query.room
            is_unknown = not 0 < query.seq <= snapshot.room(name).head
            if is_unknown or (query.after is None and self._is_gone(query)):
                raise no_message(name, query.seq, snapshot.room(name))
            return self._wait_for_answers(call, query, not query.short or query.after is None)

        return self._reader.once_stored(call, query.room, max(query.seq, query.after or 0), begin)

    def _is_gone(self, query: ThreadQuery) -> bool:
        snapshot = self._context.store.latest()
        if self._reader.find(snapshot, query.room, query.seq):
            return False
        return not self._gather(replace(query, limit=1), query.seq, False).answers

    def ask(self, call: Call, saying: Deferred[Said], query: ThreadQuery) -> Deferred[Thread]:
        """Once the question is stored, wait for its first answer."""
        return Deferred.fromCoroutine(self._ask(call, saying, query))

    async def _ask(self, call: Call, saying: Deferred[Said], query: ThreadQuery) -> Thread:
        said = await saying
        context, nick = self._context, said.command.author
        query = replace(query, seq=said.written.number, after=None)
        found = self._wait_for_answers(call, query, False)
        thread = await found if isinstance(found, Deferred) else found
        thread.question = said
        # Without an id the reply could not be had again, so the inbox keeps the answer.
        if thread.answers and said.command.retry_id and isinstance(nick, str) and not call.must_end:
            shown = [(query.room, each.message.seq) for each in thread.answers]
            with suppress(Refusal):  # the question is stored, so the reply must not deny it
                await context.log.submit(Clear(context.clock.now(), nick, shown))
        return thread

    def _wait_for_answers(
        self, call: Call, query: ThreadQuery, with_message: bool
    ) -> Eventually[Thread]:
        context = self._context
        snapshot = context.store.latest()
        after = min(max(query.seq, query.after or 0), snapshot.room(query.room).head)

        def look(wait: Wait) -> Thread | None:
            nonlocal after
            thread = self._gather(query, after, with_message)
            if thread.answers or thread.has_more:
                return thread
            after, thread.wait = thread.after, wait if query.wait else None
            return thread if wait.is_over else None

        root = threads.link_of(snapshot, query.room, query.seq).root
        return context.waiters.wait(call, (threads.topic(query.room, root),), query.wait, look)

    def _gather(self, query: ThreadQuery, after: int, with_message: bool) -> Thread:
        snapshot, name = self._context.store.latest(), query.room
        items, thread = Items(snapshot, query.short), Thread(query, None, [], after)
        if with_message and (message := self._reader.find(snapshot, name, query.seq)):
            # JSON repeats it on every page, so there it must not crowd out every answer.
            thread.message = items.load(name, message)
            if query.short or query.after is None:
                items.add(name, message)
            else:
                items.leave_room_for(thread.message)
        later = threads.later_in_thread(snapshot, name, query.seq, after)
        for scanned, (seq, is_under) in enumerate(islice(later, _MAX_SCANNED + 1)):
            answer = is_under and scanned < _MAX_SCANNED and self._reader.find(snapshot, name, seq)
            is_full = len(thread.answers) == query.limit
            if scanned == _MAX_SCANNED or (answer and (is_full or not items.add(name, answer))):
                thread.has_more = True
                break
            if answer:
                thread.answers.append(items.found[-1])
            thread.after = seq
        return thread
