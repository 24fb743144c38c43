"""Keeps a caller's posts from running far ahead of the search index.

Every search waits until all earlier posts are indexed, so one backlog would delay them all.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from twisted.internet.defer import Deferred, maybeDeferred
from twisted.python.failure import Failure

from tcchat.cache import LruCache
from tcchat.feed.rules import Submission
from tcchat.feed.search import words
from tcchat.feed.search.indexer import Indexer
from tcchat.feed.store.records import Message
from tcchat.refusal import Unavailable
from tcchat.scheduler import Scheduler
from tcchat.web.calls import Call

Submit = Callable[[], Deferred[Message]]

_MAX_UNINDEXED_TOKENS = 60_000
_MAX_TOKENS_WITHOUT_WAITING = 2 * _MAX_UNINDEXED_TOKENS
"""This bounds calls that cannot wait, because any caller can half-close."""
_MAX_WAIT_SECONDS = 1
_MAX_WAITING = 1024
_CACHE_BYTES = 2**20


class _Waiting(NamedTuple):
    tokens: int
    submit: Submit
    reply: Deferred[Message]


@dataclass(slots=True)
class _Backlog:
    """One caller's posts that the index may not hold yet."""

    tokens: int = 0
    sequence: int = 0
    uncommitted: int = 0
    all_committed: Deferred[None] | None = None
    is_catching_up: bool = False
    waiting: dict[Call, _Waiting] = field(default_factory=dict)

    def is_within(self, indexed: int) -> bool:
        return not (self.uncommitted or self.is_catching_up) and self.sequence <= indexed

    def has_room(self, tokens: int, most: int = _MAX_UNINDEXED_TOKENS) -> bool:
        return not self.tokens or self.tokens + tokens <= most

    def add(self, tokens: int, submit: Submit) -> Deferred[Message]:
        submitted = submit()
        self.tokens += tokens
        self.uncommitted += 1
        return submitted.addBoth(self._note_outcome)

    def add_or_refuse(self, call: Call, tokens: int, submit: Submit) -> Deferred[Message]:
        """Admit or refuse at once a call that can wait no longer."""
        if call.is_abandoned or not self.has_room(tokens, _MAX_TOKENS_WITHOUT_WAITING):
            raise Unavailable(
                "your earlier posts are still being indexed, and this one could not wait: "
                "nothing was written. Retry."
            )
        return self.add(tokens, submit)

    def _note_outcome(self, outcome: Message | Failure) -> Message | Failure:
        if isinstance(outcome, Message):
            self.sequence = max(self.sequence, outcome.sequence)
        self.uncommitted -= 1
        if not self.uncommitted and self.all_committed is not None:
            committed, self.all_committed = self.all_committed, None
            committed.callback(None)
        return outcome


class Pacer:
    def __init__(self, scheduler: Scheduler, indexer: Indexer) -> None:
        self._scheduler = scheduler
        self._indexer = indexer
        self._backlogs: LruCache[bytes, _Backlog] = LruCache(_CACHE_BYTES)
        self._waiting = 0

    def post(self, call: Call, draft: Submission, submit: Submit) -> Deferred[Message]:
        if call.caller.exempt:
            return submit()
        tokens = 1 + words.estimate_tokens(draft.topic) + words.estimate_tokens(draft.text)
        backlog = self._backlog_of(call.caller.key)
        if not backlog.waiting and backlog.has_room(tokens):
            return backlog.add(tokens, submit)
        try:
            if call.must_end:
                return backlog.add_or_refuse(call, tokens, submit)
            return self._queue(backlog, call, _Waiting(tokens, submit, Deferred()))
        finally:
            # This runs even after a refusal, so that the retry finds room.
            if not backlog.is_catching_up:
                Deferred.fromCoroutine(self._catch_up(call.caller.key, backlog))

    def _backlog_of(self, caller: bytes) -> _Backlog:
        backlog = self._backlogs.get(caller)
        if backlog is None:
            backlog = _Backlog()
            self._backlogs.put(caller, backlog, 0)
        elif backlog.is_within(self._indexer.indexed):
            backlog.tokens = 0
        return backlog

    def _queue(self, backlog: _Backlog, call: Call, post: _Waiting) -> Deferred[Message]:
        if self._waiting >= _MAX_WAITING:
            raise Unavailable("too many posts are queued: nothing was written. Retry.")
        self._waiting += 1
        backlog.waiting[call] = post
        call.on_end = partial(self._release, backlog, call)
        return post.reply

    def _release(self, backlog: _Backlog, call: Call) -> None:
        tokens, submit, reply = backlog.waiting.pop(call)
        self._waiting -= 1
        call.on_end = None
        maybeDeferred(backlog.add_or_refuse, call, tokens, submit).chainDeferred(reply)

    async def _catch_up(self, caller: bytes, backlog: _Backlog) -> None:
        """Wait for the index and release the posts that then fit, until none is left."""
        backlog.is_catching_up = True
        try:
            await self._await_index(backlog)
            while backlog.waiting:
                call, post = next(iter(backlog.waiting.items()))
                if not backlog.has_room(post.tokens):
                    await self._await_index(backlog)
                elif self._scheduler.may_run(caller):
                    self._release(backlog, call)
                else:
                    await self._scheduler.turn(caller)
        finally:
            backlog.is_catching_up = False

    async def _await_index(self, backlog: _Backlog) -> None:
        if backlog.uncommitted:
            backlog.all_committed = Deferred()
            await backlog.all_committed
        tokens = backlog.tokens
        with suppress(Unavailable):  # posts go on without the index
            await self._indexer.reach(backlog.sequence, _MAX_WAIT_SECONDS)
        backlog.tokens -= tokens
