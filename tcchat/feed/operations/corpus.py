"""What a mirror needs: a snapshot, the messages in it, and the changes after it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from tcchat.feed.operations.rows import Entry, Rows, listed, read_slices
from tcchat.feed.rules import Paging
from tcchat.feed.store.batch import FeedBatch, changed
from tcchat.feed.store.records import Message
from tcchat.feed.store.snapshot import FeedSnapshot
from tcchat.feed.store.store import FeedStore
from tcchat.refusal import RateLimited
from tcchat.runtime import Runtime
from tcchat.storage.commands import Log
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait, Waiters

T = TypeVar("T")


class Summary(NamedTuple):
    now: int
    sequence: int
    topics: int
    messages: int


class Event(NamedTuple):
    sequence: int
    message: Message

    @property
    def size(self) -> int:
        return len(self.message.text) + 256


class Changes(NamedTuple):
    slices: Iterator[list[Event]]
    cursor: int
    has_more: bool


class Corpus:
    def __init__(
        self, runtime: Runtime, store: FeedStore, log: Log[FeedBatch], waiters: Waiters
    ) -> None:
        self._runtime = runtime
        self._store = store
        self._log = log
        self._waiters = waiters

    def summary(self) -> Summary:
        with self._store.read() as snapshot:
            totals, topics = snapshot.totals(), snapshot.topic_count()
        return Summary(self._runtime.now_ms(), totals.sequence, topics, totals.messages)

    def messages(
        self, call: Call, topic: str | None, before: int | None, page: Paging | None
    ) -> Eventually[Rows[Entry]]:
        def read() -> Rows[Entry]:
            with self._store.read() as snapshot:
                listing = (
                    snapshot.messages(topic)
                    if before is None
                    else snapshot.messages_at(before, topic)
                )
            positions = page.within(listing.length) if page else range(listing.length)
            return listed(self._store, listing, positions, self._runtime.now_ms())

        return self._having_reached(call, before or 0, read)

    def changes(
        self, call: Call, topic: str | None, after: int, limit: int, seconds: float
    ) -> Eventually[Changes]:
        def look(wait: Wait) -> Changes | None:
            if wait.denied:
                raise RateLimited(f"wait was refused: {wait.denied}. Ask without wait.")
            with self._store.read() as snapshot:
                listing = snapshot.changes(topic)
                page = Paging(limit, snapshot.count_up_to(listing, after))
                sequences = [snapshot.entry(listing, at) for at in page.within(listing.length)]
            if not (sequences or wait.is_over):
                return None
            slices = read_slices(self._store, sequences, _event)
            return Changes(
                slices, sequences[-1] if sequences else after, page.has_more(listing.length)
            )

        return self._having_reached(
            call, after, lambda: self._waiters.wait(call, (changed(topic),), seconds, look)
        )

    def _having_reached(
        self, call: Call, sequence: int, proceed: Callable[[], Eventually[T]]
    ) -> Eventually[T]:
        with self._store.read() as snapshot:
            is_ahead = sequence > snapshot.totals().sequence
        return self._waiters.caught_up(call, self._log, is_ahead, proceed)


def _event(snapshot: FeedSnapshot, sequence: int) -> Event:
    return Event(sequence, snapshot.message(snapshot.change(sequence).number))
