"""Reading a room: a page of it, a wait for its next message, or all of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from tcchat.chat.operations.context import Context
from tcchat.chat.rules.mirroring import Mirror
from tcchat.chat.rules.names import EPHEMERAL, classes_of
from tcchat.chat.rules.queries import Filter, RoomQuery
from tcchat.chat.store import pending
from tcchat.chat.store.layout import message_key
from tcchat.chat.store.messages import (
    Message,
    body_in,
    decode_message,
    decode_messages,
    with_content,
)
from tcchat.chat.store.records import UNDONE, Room
from tcchat.chat.store.snapshot import Snapshot
from tcchat.refusal import NotFound
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait

T = TypeVar("T")

MAX_SCANNED_MESSAGES = 2000
MAX_SCANNED_BYTES = 512 * 1024
MAX_SCANNED_BODY_BYTES = 4 * 2**20

_EXPORT_SLICE_BYTES = 32 * 1024
"""A stream gets a slice for each round of its caller's queue, so larger ones lengthen that."""


class RoomPage(msgspec.Struct, gc=False):
    """Some of a room's messages, and where they stand in it. It holds until the next commit."""

    query: RoomQuery
    room: Room
    floor: int
    """This is the oldest retained seq. It is above the room's head when none is retained."""
    mirror: Mirror | None
    seqs: range | list[int] = range(0)
    """The seqs rise. A view loads only the messages that it has not rendered before."""
    last_seq: int = 0
    """A reader resumes from this cursor. A filtered read moves it past what it scanned."""
    has_more: bool = False
    skipped: int = 0
    dropped: int = 0
    next_before: int | None = None
    """A read that goes backwards resumes here."""
    wait: Wait | None = None
    """This says how the wait ended, if it brought no message."""


class Export(NamedTuple):
    generation: int
    last_seq: int
    slices: Iterator[list[bytes]]
    """Each slice of stored lines is read when it is asked for."""


class Overtaken(Exception):
    """The ring has dropped messages that an export had yet to reach."""


def no_message(name: str, seq: int, room: Room) -> NotFound:
    cause = "it is no longer stored" if 0 < seq <= room.head else f"see /r/{name}"
    return NotFound(f"no message {seq} in /r/{name}: {UNDONE if room.is_undone(seq) else cause}")


class RoomReader:
    _last_page: RoomPage

    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store
        self._last_asked: object = None

    def read(self, call: Call, query: RoomQuery) -> Eventually[RoomPage]:
        page, context = self._page(query), self._context
        if page.seqs or (query.cursor is None and not query.wait):
            return page
        is_ahead = (query.cursor or 0) > page.room.head
        return context.waiters.caught_up(
            call, context.log, is_ahead, lambda: self._wait_for_page(call, query)
        )

    def _wait_for_page(self, call: Call, query: RoomQuery) -> Eventually[RoomPage]:
        dropped = 0

        def look(wait: Wait) -> RoomPage | None:
            nonlocal query, dropped
            page = self._page(query)
            if dropped:
                page = replace(page, dropped=dropped + page.dropped)
            if page.seqs or not query.wait:
                return page
            if wait.is_over or page.has_more:
                return replace(page, wait=wait if wait.is_over else Wait(True, held=True))
            # Go on from the clamped cursor, and past whatever a filter has already scanned.
            cursor, dropped = max(page.last_seq, page.floor - 1), page.dropped
            query = replace(query, cursor=cursor, lossless=query.lossless or bool(query.short))
            return None

        return self._context.waiters.wait(call, (query.room,), query.wait, look)

    def _page(self, query: RoomQuery) -> RoomPage:
        """The waiters of a pool ask the same thing one after another, so they share a page."""
        snapshot = self._store.latest()
        room = snapshot.room(query.room)
        floor = self.floor(snapshot, query.room, room)
        asked = query, room, floor, self._context.mirror_of(query.room)
        if asked != self._last_asked:
            self._last_page, self._last_asked = self.page_in(snapshot, query, room, floor), asked
        return self._last_page

    def page_in(self, snapshot: Snapshot, query: RoomQuery, room: Room, floor: int) -> RoomPage:
        cursor, head = query.cursor, room.head
        page = RoomPage(query, room, floor, self._context.mirror_of(query.room))
        first = floor if cursor is None or cursor < floor else min(cursor, head) + 1
        last = head if query.before is None else min(head, query.before - 1)
        if cursor is not None and cursor < floor:
            page.dropped = len(room.seqs(cursor + 1, floor - 1))

        count = len(room.seqs(first, last)) if room.gaps else last - first + 1
        if count <= 0:
            page.last_seq = _end_of_empty_page(query, room, first)
        elif query.filter:
            _search(snapshot, page, query.filter, room.seqs(first, last))
        else:
            surplus = max(0, count - query.limit)
            start, stop = (0, count - surplus) if query.lossless else (surplus, count)
            if room.gaps:
                page.seqs = _for_page(room.seqs(first, last)[start:stop])
                first, page.last_seq = page.seqs[0], page.seqs[-1]
            else:
                page.seqs, page.last_seq = range(first + start, first + stop), first + stop - 1
                first += start
            if query.lossless:
                page.has_more = surplus > 0
            elif cursor is not None:
                page.skipped = surplus
            elif query.before is not None:
                page.has_more, page.next_before = surplus > 0, first
        return page

    def page_up_to(self, query: RoomQuery, seq: int) -> RoomPage:
        """Return the room as a write left it: its newest messages end with the one just posted."""
        snapshot = self._store.latest()
        room = snapshot.room(query.room)
        floor = self.floor(snapshot, query.room, room)
        first, last = seq + 1 - query.limit, seq if seq < room.head else room.head
        seqs: range | list[int] = range(first if first > floor else floor, last + 1)
        if room.gaps:
            seqs = _for_page(room.seqs(floor, last)[-query.limit :])
        return RoomPage(
            query, room, floor, self._context.mirror_of(query.room), seqs, seq, seq < room.head
        )

    def floor(self, snapshot: Snapshot, name: str, room: Room) -> int:
        if not classes_of(name) & EPHEMERAL:
            return room.floor
        context = self._context
        return snapshot.visible_floor(name, room, context.clock.steady(), context.limits.ephemeral)

    def raw(self, call: Call, name: str, seq: int) -> Eventually[bytes]:
        """Return a message's body, or else its text."""

        def load() -> bytes:
            snapshot = self._store.latest()
            if (message := self.find(snapshot, name, seq)) is None:
                raise no_message(name, seq, snapshot.room(name))
            return snapshot.body(name, seq) if message.body else message.text.encode()

        return self.once_stored(call, name, seq, load)

    def find(self, snapshot: Snapshot, name: str, seq: int) -> Message | None:
        """Return a message that may be shown, whether its ring holds it or only an inbox."""
        room = snapshot.room(name)
        if self.floor(snapshot, name, room) <= seq <= room.head and not room.is_undone(seq):
            return snapshot.message(name, seq)
        record = pending.read(snapshot, message_key(name, seq))
        cutoff = self._context.ephemeral_cutoff()
        if record and record.line and not pending.has_expired(name, record, cutoff):
            return decode_message(record.line)
        return None

    def once_stored(
        self, call: Call, name: str, seq: int, proceed: Callable[[], Eventually[T]]
    ) -> Eventually[T]:
        is_ahead = seq > self._store.latest().room(name).head
        return self._context.waiters.caught_up(call, self._context.log, is_ahead, proceed)

    def export(self, call: Call, name: str, after: int, with_bodies: bool) -> Eventually[Export]:
        def read(seqs: Sequence[int]) -> list[bytes]:
            snapshot = self._store.latest()
            lines = snapshot.lines(name, seqs, _EXPORT_SLICE_BYTES)
            return _add_bodies(snapshot, name, seqs, lines) if with_bodies else lines

        def begin() -> Export:
            snapshot = self._store.latest()
            room = snapshot.room(name)
            seqs = room.seqs(max(self.floor(snapshot, name, room), after + 1), room.head)
            # Read now: in a full, busy room the oldest message may be gone after the next commit.
            return Export(room.generation, room.head, _slices(read, seqs, read(seqs)))

        return self.once_stored(call, name, after, begin)


def _for_page(seqs: Sequence[int]) -> range | list[int]:
    return seqs if isinstance(seqs, range) else list(seqs)


def _slices(
    read: Callable[[Sequence[int]], list[bytes]], seqs: Sequence[int], lines: list[bytes]
) -> Iterator[list[bytes]]:
    while lines:
        seqs = seqs[len(lines) :]
        yield lines
        lines = read(seqs)
    if seqs:
        raise Overtaken


def _add_bodies(
    snapshot: Snapshot, name: str, seqs: Sequence[int], lines: list[bytes]
) -> list[bytes]:
    """Return as many of the lines as fill a slice once they hold their bodies."""
    spare = _EXPORT_SLICE_BYTES
    for index, line in enumerate(lines):
        if body_in(line):
            lines[index] = with_content(line, snapshot.body(name, seqs[index]))
        if (spare := spare - len(lines[index])) <= 0:
            return lines[: index + 1]
    return lines


def _search(snapshot: Snapshot, page: RoomPage, wanted: Filter, seqs: Sequence[int]) -> None:
    """Scan a bounded amount: up from a cursor, so as to pass no match, or else down."""
    query = page.query
    forward = query.cursor is not None
    order = seqs if forward else seqs[::-1]
    stored = snapshot.lines(query.room, order[:MAX_SCANNED_MESSAGES], MAX_SCANNED_BYTES)
    found, spare = [], MAX_SCANNED_BODY_BYTES
    for message in decode_messages(b"".join(stored)):
        reached = message.seq
        body = snapshot.body(query.room, reached) if wanted.words and message.body else b""
        if not message.redacted and wanted.matches(message.author, message.text, message.to, body):
            found.append(reached)
        if len(found) == query.limit or (spare := spare - len(body)) <= 0:
            break
    page.seqs, page.has_more = sorted(found), reached != order[-1]
    page.last_seq, page.next_before = (reached, None) if forward else (seqs[-1], reached)


def _end_of_empty_page(query: RoomQuery, room: Room, first: int) -> int:
    """Return the page's `last_seq`, which is the end of what there was to read."""
    if room.live or query.lossless or query.short:
        return first - 1
    return min(query.cursor or 0, room.head)
