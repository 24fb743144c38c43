"""Keeps the search index up to date with the store, and makes a search wait until it is.

A post is answered before it is indexed. That happens a moment later, many to a commit, or at once
when a search needs it. The index is thrown away whenever it cannot be trusted.
"""

from collections.abc import Callable
from threading import Thread
from typing import TypeVar

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.internet.threads import deferToThreadPool
from twisted.logger import Logger
from twisted.python.failure import Failure
from twisted.python.threadpool import ThreadPool

from tcchat.feed.search.index import MAX_UNCOMMITTED, Checkpoint, Found, SearchIndex
from tcchat.feed.store.store import FeedStore
from tcchat.refusal import Refusal, Unavailable
from tcchat.runtime import Runtime
from tcchat.storage.gaps import between, is_in_gap

T = TypeVar("T")

GATHER_SECONDS = 1
RETRY_SECONDS = 5
TIMEOUT_SECONDS = 10
"""How long a search waits for the index."""

SEARCH_THREADS = 6

_CHARACTERS_PER_STEP = 8000
_CHARACTERS_PER_COMMIT = 8_000_000
_CHANGES_PER_STEP = 32

_log = Logger()


class IndexFailed(Exception):
    pass


class Indexer(Service):
    def __init__(self, runtime: Runtime, store: FeedStore) -> None:
        self.failure_reason: str | None = None
        self.indexed = 0
        """The last sequence that a search can see."""
        self._runtime = runtime
        self._store = store
        self._path = store.database.path / "search"
        self._index: SearchIndex | None = None
        self._damaged = False
        self._job: Deferred[None] | None = None
        self._alarm: IDelayedCall | None = None
        self._waiting: set[Deferred[None]] = set()
        self._writing = ThreadPool(0, 1, "feed-indexer")
        self._searching = ThreadPool(0, SEARCH_THREADS, "feed-search")

    def startService(self) -> None:
        self.running = True
        self._writing.start()
        self._searching.start()
        self._start_job()

    def stopService(self) -> Deferred[None]:
        self.running = False
        return Deferred.fromCoroutine(self._stop())

    async def _stop(self) -> None:
        self._disarm()
        self._wake()
        if self._job:
            await self._job
        await self._close()
        self._writing.stop()
        # A search cannot be interrupted, and changes nothing, so stopping does not wait for one.
        Thread(target=self._searching.stop, daemon=True).start()

    def notice(self, _changed: object = None) -> None:
        """The store has changed."""
        if self.running and not (self._job or self._alarm):
            delay = RETRY_SECONDS if self.failure_reason else GATHER_SECONDS
            self._alarm = self._runtime.clock.callLater(delay, self._start_job)

    # Searching

    async def search(self, text: str, topic: str | None, offset: int, limit: int) -> Found:
        """A search sees every message that was stored before the call."""
        index = await self.reach(self._head(), TIMEOUT_SECONDS)
        try:
            return await self._on(self._searching, lambda: index.search(text, topic, offset, limit))
        except IndexFailed:
            # The cause is left out, since it may quote the query.
            _log.error("A search failed, so the search index is being rebuilt")
            self._damaged = self._damaged or index is self._index
            self._start_job()
            raise Unavailable("the search index is damaged, and is being rebuilt. Retry.") from None

    async def reach(self, needed: int, seconds: float) -> SearchIndex:
        """Return the index, once it holds the change of that sequence."""
        clock = self._runtime.clock
        deadline = clock.seconds() + seconds
        while self._index is None or self._damaged or self.indexed < needed:
            if self.failure_reason:
                raise Unavailable(f"{self.failure_reason}. Other reads still work.", RETRY_SECONDS)
            if clock.seconds() >= deadline or not self.running:
                raise Unavailable(
                    f"the search index has reached change {self.indexed} of {needed}. Retry.",
                    RETRY_SECONDS,
                )
            progress: Deferred[None] = Deferred()
            self._waiting.add(progress)
            timer = clock.callLater(deadline - clock.seconds(), self._wake)
            self._start_job()
            await progress
            if timer.active():
                timer.cancel()
        return self._index

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, set()
        for progress in waiting:
            progress.callback(None)

    # Indexing

    def _start_job(self) -> None:
        if self.running and self._job is None:
            self._disarm()
            self._job = Deferred.fromCoroutine(self._work())

    def _disarm(self) -> None:
        if self._alarm and self._alarm.active():
            self._alarm.cancel()
        self._alarm = None

    async def _work(self) -> None:
        await self._runtime.scheduler.turn("indexer")
        # A failed writer is of no further use. Often, as after a deletion, a new one is enough.
        for last_try in (False, True):
            try:
                await self._catch_up()
            except Exception as error:
                await self._close()
                if last_try:
                    self._note_failure(error)
            else:
                self._note_success()
                break
        self._job = None
        if self.failure_reason or self._damaged or self.indexed < self._head():
            self.notice()
        self._wake()

    def _note_failure(self, error: Exception) -> None:
        if self.failure_reason is None:
            _log.error("The search index cannot be written: {error!r}", error=error)
        self.failure_reason = "the search index cannot be written"

    def _note_success(self) -> None:
        if self.failure_reason is not None:
            _log.info("The search index takes writes again")
        self.failure_reason = None

    async def _catch_up(self) -> None:
        if self._damaged:
            await self._close()
        index = self._index or await self._open()
        head = self._head()
        while self.running and self.indexed < head:
            added = await self._add_changes(index, head)
            await self._on(self._writing, index.commit)
            self.indexed = added
            self._wake()

    async def _add_changes(self, index: SearchIndex, head: int) -> int:
        """Add a commit's worth of changes, a few at a step, and return the last sequence.

        On the reactor, because a thread running Python would fight it for the GIL.
        """
        sequence, characters = self.indexed, 0
        with self._store.read() as snapshot:
            gaps = snapshot.totals().gaps
        last = between(gaps, sequence + 1, head)[:MAX_UNCOMMITTED][-1]
        while self.running and sequence < last and characters < _CHARACTERS_PER_COMMIT:
            step = between(gaps, sequence + 1, last)[:_CHANGES_PER_STEP]
            enough = characters + _CHARACTERS_PER_STEP
            with self._store.read() as snapshot:
                for sequence in step:
                    change = snapshot.change(sequence)
                    message = snapshot.message(change.number)
                    index.add(sequence, change, message)
                    if (characters := characters + len(message.text)) >= enough:
                        break
            await self._runtime.scheduler.turn("indexer")
        return sequence

    async def _open(self) -> SearchIndex:
        index = None if self._damaged else await self._open_existing()
        if index is None:
            _log.info("Rebuilding the search index, which is damaged or belongs to another store")
            index = await self._on(self._writing, lambda: SearchIndex(self._path, afresh=True))
        self._index, self.indexed, self._damaged = index, index.checkpoint.sequence, False
        return index

    async def _open_existing(self) -> SearchIndex | None:
        try:
            index = await self._on(self._writing, lambda: SearchIndex(self._path, afresh=False))
        except IndexFailed:
            return None
        if self._is_ours(index.checkpoint):
            return index
        await self._on(self._writing, index.close)
        return None

    def _is_ours(self, checkpoint: Checkpoint) -> bool:
        """Return whether the store once stood where the index does. A restored one may not have."""
        sequence, checksum = checkpoint
        with self._store.read() as snapshot:
            totals = snapshot.totals()
            if sequence > totals.sequence or is_in_gap(totals.gaps, sequence):
                return False
            return sequence == 0 or snapshot.change(sequence).checksum == checksum

    async def _close(self) -> None:
        index, self._index = self._index, None
        if index:
            await self._on(self._writing, index.close)

    def _head(self) -> int:
        with self._store.read() as snapshot:
            return snapshot.totals().sequence

    def _on(self, threads: ThreadPool, work: Callable[[], T]) -> Deferred[T]:
        done: Deferred[T] = deferToThreadPool(self._runtime.reactor, threads, work)
        return done.addErrback(_as_index_failure)


def _as_index_failure(failure: Failure) -> Failure:
    if failure.check(Refusal):
        return failure
    # A panic in tantivy is not an Exception, and would pass every handler.
    return Failure(IndexFailed(failure.getErrorMessage()))
