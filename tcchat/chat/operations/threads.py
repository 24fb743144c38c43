"""Reading a thread, and waiting for what an ask waits for."""

from __future__ import annotations

from contextlib import suppress
from heapq import merge
from itertools import islice

import msgspec
from msgspec.structs import replace
from twisted.internet.defer import Deferred

from tcchat.chat.commands import Clear
from tcchat.chat.commands.answers import speaks_for
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.items import Item, Items
from tcchat.chat.operations.reading import RoomReader, no_message
from tcchat.chat.operations.saying import RoomWriter, Said
from tcchat.chat.rules.inbox_queries import ThreadQuery
from tcchat.chat.rules.states import HELD, OUTCOMES
from tcchat.chat.rules.writes import SayQuery
from tcchat.chat.store import pending, ready, threads
from tcchat.chat.store.layout import message_key
from tcchat.chat.store.messages import Message
from tcchat.chat.store.pending import Pending
from tcchat.chat.store.snapshot import Snapshot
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
    task: Pending | None
    states: dict[str, str]
    has_more: bool = False
    wait: Wait | None = None
    question: Said | None = None
    """This is the write, if that is what waited."""

    @property
    def has_ended(self) -> bool:
        """Say whether it is a task that has an outcome in every inbox."""
        deliveries = self.task.deliveries.values() if self.task else ()
        return bool(deliveries) and all(each.state in OUTCOMES for each in deliveries)

    def is_outcome(self, message: Message) -> bool:
        """Say whether it ended this task, and not some other one in the thread."""
        if message.outcome and message.re == self.query.seq:
            return True
        return message.seq in _shared_outcomes(self.task)


class Threads:
    def __init__(self, context: Context, reader: RoomReader, writer: RoomWriter) -> None:
        self._context = context
        self._reader = reader
        self._writer = writer

    def read(self, call: Call, query: ThreadQuery) -> Eventually[Thread]:
        def begin() -> Eventually[Thread]:
            snapshot, name = self._context.store.latest(), query.room
            room = snapshot.room(name)
            is_unknown = not 0 < query.seq <= room.head or room.is_undone(query.seq)
            if is_unknown or (query.after is None and self._is_gone(query)):
                raise no_message(name, query.seq, room)
            return self._wait_for_answers(call, query, not query.short or query.after is None)

        return self._reader.once_stored(call, query.room, max(query.seq, query.after or 0), begin)

    def _is_gone(self, query: ThreadQuery) -> bool:
        snapshot = self._context.store.latest()
        if self._reader.find(snapshot, query.room, query.seq):
            return False
        return not self._gather(replace(query, limit=1), query.seq, False).answers

    def ask(self, call: Call, saying: Deferred[Said], query: SayQuery) -> Deferred[Thread]:
        """Once the question is stored, wait for it to be answered."""
        waiting = query.carry(ThreadQuery, is_ask=True, trust=())
        return Deferred.fromCoroutine(self._ask(call, saying, waiting))

    async def _ask(self, call: Call, saying: Deferred[Said], query: ThreadQuery) -> Thread:
        said = await saying
        context, nick, query.seq = self._context, said.command.author, said.written.number
        found = self._wait_for_answers(call, query, False)
        thread = await found if isinstance(found, Deferred) else found
        if said.unknown:  # they may have come while it waited
            said = replace(said, unknown=self._writer.unknown(call.caller, said.command))
        thread.question = said
        # Without an id the reply could not be had again, so the inbox keeps the answer.
        if thread.answers and said.command.retry_id and isinstance(nick, str) and not call.must_end:
            # A question back may be a task for the asker, and that stays until it is dealt with.
            snapshot, seqs = context.store.latest(), (each.message.seq for each in thread.answers)
            shown = [(query.room, s) for s in seqs if not pending.task(snapshot, query.room, s)]
            with suppress(Refusal):  # the question is stored, so the reply must not deny it
                await context.log.submit(Clear(context.clock.now(), nick, shown))
        return thread

    def _wait_for_answers(
        self, call: Call, query: ThreadQuery, with_message: bool
    ) -> Eventually[Thread]:
        context, room = self._context, query.room
        snapshot = context.store.latest()
        after = min(max(query.seq, query.after or 0), snapshot.room(room).head)

        def look(wait: Wait) -> Thread | None:
            nonlocal after
            thread = self._gather(query, after, with_message)
            is_news = (
                _ends_an_ask(context.store.latest(), thread) if query.is_ask else thread.answers
            )
            if is_news or thread.has_more:
                return thread
            if not thread.answers:
                after = thread.after
            thread.wait = wait if query.wait else None
            return thread if wait.is_over else None

        root = threads.link_of(snapshot, room, query.seq).root
        topics = threads.topic(room, root), pending.topic(message_key(room, query.seq))
        return context.waiters.wait(call, topics, query.wait, look)

    def _gather(self, query: ThreadQuery, after: int, with_message: bool) -> Thread:
        snapshot, name = self._context.store.latest(), query.room
        task = pending.task(snapshot, name, query.seq)
        states = task.states if task else self._last_states(snapshot, name, query.seq)
        items = Items(
            snapshot, query.short, sum(len(inbox) + 20 for inbox in states), query.no_bodies
        )
        thread = Thread(query, None, [], after, task, states)
        if with_message and (message := self._reader.find(snapshot, name, query.seq)):
            # JSON repeats it on every page, so there it must not crowd out every answer.
            thread.message = items.load(name, message, task)
            if query.short or query.after is None:
                items.add(name, message, task)
            else:
                items.leave_room_for(thread.message)
        later = threads.later_in_thread(snapshot, name, query.seq, after)
        if shared := {seq for seq in _shared_outcomes(task) if seq > after}:
            others = filter(lambda each: each[0] not in shared, later)
            later = iter(merge(others, [(seq, True) for seq in sorted(shared)]))
        trust = {each for each in query.trust if ready.may_trust(snapshot, each)}
        for scanned, (seq, is_under) in enumerate(later):
            answer = is_under and scanned < _MAX_SCANNED and self._reader.find(snapshot, name, seq)
            if answer and query.trust and not _is_trusted(answer, trust):
                answer = None
            is_full = len(thread.answers) == query.limit
            if scanned == _MAX_SCANNED or (answer and (is_full or not items.add(name, answer))):
                thread.has_more = True
                break
            if answer:
                thread.answers.append(items.found[-1])
            thread.after = seq
        return thread

    def _last_states(self, snapshot: Snapshot, room: str, seq: int) -> dict[str, str]:
        """A task that outlived its ring goes as it ends, and then only its outcomes are left."""
        if self._reader.find(snapshot, room, seq):
            return {}
        later = islice(threads.later_in_thread(snapshot, room, seq, seq), _MAX_SCANNED)
        found = (self._reader.find(snapshot, room, each) for each, is_under in later if is_under)
        outcomes = (each for each in found if each and each.outcome and each.re == seq)
        return {inbox: str(each.outcome) for each in outcomes for inbox in each.ended}


def _is_trusted(message: Message, trust: set[str]) -> bool:
    return message.sender.label in trust or (message.verified and message.via in trust)


def _shared_outcomes(task: Pending | None) -> set[int]:
    """One outcome serves every task that failed for the same need, and answers only the first."""
    return {each.outcome for each in task.deliveries.values() if each.cause} if task else set()


def _ends_an_ask(snapshot: Snapshot, thread: Thread) -> bool:
    task = thread.task
    if task is None or thread.has_ended:
        return True
    holders = {each.worker for each in task.deliveries.values() if each.state is HELD}
    for item in thread.answers:
        if thread.is_outcome(message := item.message):
            if message.outcome == "done":
                return True
        elif message.act not in ("fyi", "retry") and (
            message.author in holders or speaks_for(snapshot, task, message.sender)
        ):
            return True  # it may be a question back
    return False
