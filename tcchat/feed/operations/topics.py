"""Listing, searching and reading topics."""

from heapq import heappop, heappush, heappushpop
from itertools import compress

from twisted.internet.defer import Deferred

from tcchat.feed.operations.modified import Modified
from tcchat.feed.operations.rows import Rows, read_slices
from tcchat.feed.rules import Paging
from tcchat.feed.store.batch import FeedBatch
from tcchat.feed.store.records import Topic, digest
from tcchat.feed.store.snapshot import FeedSnapshot
from tcchat.feed.store.store import FeedStore
from tcchat.refusal import NotFound, excerpt
from tcchat.runtime import Runtime
from tcchat.storage.commands import Log
from tcchat.tokens import covers
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Waiters

_TOPICS_PER_STEP = 1000


class Topics:
    def __init__(
        self, runtime: Runtime, store: FeedStore, log: Log[FeedBatch], waiters: Waiters
    ) -> None:
        self._runtime = runtime
        self._store = store
        self._log = log
        self._waiters = waiters

    def get(self, call: Call, name: str) -> Eventually[tuple[Topic, Modified]]:
        def find() -> tuple[Topic, Modified]:
            with self._store.read() as snapshot:
                if topic := snapshot.find_topic(name.strip()):
                    changes = snapshot.last_topic_changes(topic)
                    return topic, Modified(*changes, self._runtime.now_ms())
            raise NotFound(f"no topic is named {excerpt(name)}. GET /topics?q= searches the names.")

        try:
            return find()
        except NotFound:  # another node may have it
            return self._waiters.caught_up(call, self._log, True, find)

    def page(self, call: Call, text: str, page: Paging) -> Eventually[Rows[Topic]]:
        """List the topics whose names hold every word of `text`, most recently active first."""
        if text or call.caller.scopes:
            return Deferred.fromCoroutine(self._matching(call, set(text.casefold().split()), page))
        with self._store.read() as snapshot:
            total, keys = snapshot.topic_count(), snapshot.recent_topics(page.offset, page.limit)
        return Rows(total, read_slices(self._store, keys, FeedSnapshot.topic))

    async def _matching(self, call: Call, words: set[str], page: Paging) -> Rows[Topic]:
        total, start, scopes = 0, b"", call.caller.scopes
        newest: list[tuple[int, str]] = []
        while True:
            await self._runtime.scheduler.turn(call.caller.key)
            call.check_wanted()
            with self._store.read() as snapshot:
                topics = snapshot.topics_from(start, _TOPICS_PER_STEP)
            for topic in _named_with(words, topics):
                if covers(scopes, topic.name):
                    total += 1
                    keep = heappush if total <= page.offset + page.limit else heappushpop
                    keep(newest, (topic.latest, topic.name))
            if len(topics) < _TOPICS_PER_STEP:
                break
            start = digest(topics[-1].name) + b"\0"
        keys = [digest(heappop(newest)[1]) for _ in page.within(total)][::-1]
        return Rows(total, read_slices(self._store, keys, FeedSnapshot.topic))


def _named_with(words: set[str], topics: list[Topic]) -> list[Topic]:
    """Filter by one word at a time, so that each has fewer names to look at."""
    names = [each.name.casefold() for each in topics]
    for word in words:
        found = [word in name for name in names]
        names, topics = list(compress(names, found)), list(compress(topics, found))
    return topics
