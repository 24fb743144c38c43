"""Following several rooms in one request."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tcchat.chat.operations.context import Context
from tcchat.chat.operations.reading import MAX_SCANNED_MESSAGES, RoomPage, RoomReader
from tcchat.chat.rules.queries import RoomQuery, WatchQuery
from tcchat.chat.store.snapshot import Snapshot
from tcchat.refusal import RateLimited
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait

MAX_REPLY_BYTES = 2**20
STREAM_SECONDS = 300

_HEARTBEAT_SECONDS = 15
_SLOT_RETRY_SECONDS = 5
# At most what a view adds to a stored line, to a page, and to the whole reply.
_BYTES_PER_LINE, _BYTES_PER_PAGE, _BYTES_PER_REPLY = 100, 512, 8192


@dataclass(slots=True)
class News:
    query: WatchQuery
    cursors: dict[str, int]
    """Each watched room resumes from its cursor here, after these pages."""
    pages: list[RoomPage] = field(default_factory=list)
    has_more: bool = False
    wait: Wait | None = None
    """This says how the wait ended, if it brought no message."""


class Watcher:
    def __init__(self, context: Context, reader: RoomReader) -> None:
        self._context = context
        self._reader = reader

    def watch(self, call: Call, query: WatchQuery) -> Eventually[News]:
        return self._context.waiters.caught_up(
            call,
            self._context.log,
            self._is_ahead(query),
            lambda: self._wait_for_news(call, query, self._starts(query)),
        )

    def stream(self, call: Call, query: WatchQuery) -> Eventually[AsyncGenerator[News, None]]:
        """The first news gives only the cursors. Later news without pages is a heartbeat."""

        def begin() -> AsyncGenerator[News, None]:
            if cap := self._context.waiters.cap_reached(call.caller):
                raise RateLimited(
                    f"stream not opened: {cap}.\nretry after: {_SLOT_RETRY_SECONDS}s",
                    _SLOT_RETRY_SECONDS,
                )
            return self._follow(call, query, self._starts(query))

        context = self._context
        return context.waiters.caught_up(call, context.log, self._is_ahead(query), begin)

    async def _follow(
        self, call: Call, query: WatchQuery, cursors: dict[str, int]
    ) -> AsyncGenerator[News, None]:
        clock = self._context.runtime.clock
        ends = clock.seconds() + STREAM_SECONDS
        with self._context.waiters.reserved(call):
            yield News(query, cursors)
            while not call.must_end and (left := ends - clock.seconds()) > 0:
                query = replace(query, wait=min(left, _HEARTBEAT_SECONDS))
                found = self._wait_for_news(call, query, cursors)
                news = found if isinstance(found, News) else await found
                cursors = news.cursors
                yield news

    def _is_ahead(self, query: WatchQuery) -> bool:
        room = self._context.store.latest().room
        return any(cursor and cursor > room(name).head for name, cursor in query.rooms.items())

    def _starts(self, query: WatchQuery) -> dict[str, int]:
        """Clamp each cursor to its room's head, where a room without one starts."""
        room = self._context.store.latest().room
        return {
            name: room(name).head if cursor is None else min(cursor, room(name).head)
            for name, cursor in query.rooms.items()
        }

    def _wait_for_news(
        self, call: Call, query: WatchQuery, cursors: dict[str, int]
    ) -> Eventually[News]:
        news = News(query, dict(cursors))

        def look(wait: Wait) -> News | None:
            self._gather(news, list(cursors) if wait.changed is None else [str(wait.changed)])
            if news.pages or news.has_more:
                return news
            news.wait = wait if wait.held is not None else None
            return news if wait.is_over else None

        return self._context.waiters.wait(call, tuple(cursors), query.wait, look)

    def _gather(self, news: News, names: Iterable[str]) -> None:
        """Add a page for each of these rooms that has messages, sharing the reply's bytes."""
        snapshot, query = self._context.store.latest(), news.query
        unread = []
        for name in names:
            room = snapshot.room(name)
            if room.head > news.cursors[name]:
                floor = self._reader.floor(snapshot, name, room)
                if seqs := room.seqs(max(floor, news.cursors[name] + 1), room.head):
                    unread.append((name, room, floor, seqs))
        spare = MAX_REPLY_BYTES - _BYTES_PER_REPLY
        # A filter is given as much to scan as could be shown.
        candidates = MAX_SCANNED_MESSAGES if query.filter else query.limit
        for index, (name, room, floor, seqs) in enumerate(unread):
            count, size = _fitting(
                snapshot, name, seqs[:candidates], spare // (len(unread) - index)
            )
            if size > spare:
                # It goes first next time, so that no room waits twice.
                news.cursors, news.has_more = {name: 0} | news.cursors, True
                continue
            spare -= size
            limit, end = (query.limit, seqs[count - 1] + 1) if query.filter else (count, None)
            asked = RoomQuery(room=name, cursor=news.cursors[name], before=end, lossless=True)
            asked.as_json, asked.limit, asked.filter = query.as_json, limit, query.filter
            page = self._reader.page_in(snapshot, asked, room, floor)
            if page.seqs or page.dropped:
                news.pages.append(page)
            news.cursors[name] = page.last_seq
            page.has_more = page.last_seq < room.head
            news.has_more |= page.has_more


def _fitting(snapshot: Snapshot, name: str, seqs: Sequence[int], share: int) -> tuple[int, int]:
    """Return how many messages fit in the share, though at least one, and the bytes they take."""
    count, size = 0, _BYTES_PER_PAGE
    for line in snapshot.lines(name, seqs, share):
        if count and size + len(line) + _BYTES_PER_LINE > share:
            break
        count += 1
        size += len(line) + _BYTES_PER_LINE
    return count, size
