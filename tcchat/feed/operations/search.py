"""Full-text search, on threads that callers share fairly."""

from weakref import WeakValueDictionary

from twisted.internet.defer import Deferred, DeferredSemaphore

from tcchat.feed.operations.rows import Entry, Rows, entry, read_slices
from tcchat.feed.rules import Paging
from tcchat.feed.search.indexer import SEARCH_THREADS, Indexer
from tcchat.feed.search.ranking import Hit
from tcchat.feed.store.snapshot import FeedSnapshot
from tcchat.feed.store.store import FeedStore
from tcchat.runtime import Runtime
from tcchat.web.calls import Call

_THREADS_PER_CALLER = SEARCH_THREADS // 3


class Search:
    def __init__(self, runtime: Runtime, store: FeedStore, indexer: Indexer) -> None:
        self._runtime = runtime
        self._store = store
        self._indexer = indexer
        self._shares: WeakValueDictionary[bytes, DeferredSemaphore] = WeakValueDictionary()

    def find(self, call: Call, text: str, topic: str | None, page: Paging) -> Deferred[Rows[Entry]]:
        return Deferred.fromCoroutine(self._find(call, text, topic, page))

    async def _find(self, call: Call, text: str, topic: str | None, page: Paging) -> Rows[Entry]:
        scheduler, caller = self._runtime.scheduler, call.caller.key
        share = self._shares.setdefault(caller, DeferredSemaphore(_THREADS_PER_CALLER))
        async with share:
            # This also keeps a long queue of abandoned searches from unwinding on one stack.
            await scheduler.turn(caller)
            call.check_wanted()
            total, hits = await self._indexer.search(text, topic, page.offset, page.limit)
        if not scheduler.may_run(caller):
            await scheduler.turn(caller)
        call.check_wanted()  # the store may have been closed meanwhile
        now = self._runtime.now_ms()

        def load(snapshot: FeedSnapshot, hit: Hit) -> Entry:
            return entry(snapshot, snapshot.message(hit.number), now, hit.score)

        return Rows(total, read_slices(self._store, hits, load))
