"""Reading and following rooms."""

import time
from collections.abc import Mapping
from urllib.parse import parse_qs, urlsplit

import msgspec

from tcchat.client.receiving import complete
from tcchat.client.records import Message, Names, Room
from tcchat.client.session import FOR_EVER, Session, checked, listed
from tcchat.client.steps import WAIT_SECONDS, Emit, Pause, Steps, Stream, log, poll

PAGE = 200

# Polls are at least this far apart: a busy room must not spend the whole read budget, and a server
# that does not hold waits must not be asked in a tight loop.
_BUSY_SECONDS, _QUIET_SECONDS = 0.2, 1

Cursors = Mapping[str, int | None]


class _RoomPage(msgspec.Struct):
    room: str
    messages: list[Message]
    last_seq: int
    dropped: int


class _News(msgspec.Struct):
    rooms: list[_RoomPage]
    next: str
    has_more: bool


class _Thread(msgspec.Struct):
    message: Message | None
    answers: list[Message]
    has_more: bool
    next: str


class _Rooms(msgspec.Struct):
    rooms: list[Room]
    next: str | None


def in_link(link: str | None, name: str) -> list[str]:
    """Return a parameter's values from a reply's `next` link."""
    return parse_qs(urlsplit(link or "").query).get(name, [])


def read(
    session: Session,
    room: str,
    *,
    after: int | None = None,
    limit: int = 50,
    wait: float = 0,
    bodies: bool = True,
) -> Steps[list[Message]]:
    """Return up to 200 of a room's newest messages, or of the oldest above `after`.

    If there are none, wait up to `wait` seconds.
    """
    path = f"/r/{checked(room)}"

    def look(seconds: float) -> Steps[list[Message]]:
        nonlocal after
        page = yield from session.fetch(
            _RoomPage, path, {"after": after, "limit": limit, "wait": seconds}
        )
        after = page.last_seq
        return page.messages

    messages = yield from poll(look, wait)
    yield from complete(session, messages, room, bodies)
    return messages


def thread(
    session: Session, room: str, seq: int, *, trust: Names = (), bodies: bool = True
) -> Steps[list[Message]]:
    """Return a message, if it is still stored, and the answers under it: all, or `trust`'s."""
    path, query = f"/r/{checked(room)}/m/{seq:d}", {"limit": PAGE, "trust": listed(trust)}
    page = yield from session.fetch(_Thread, path, query)
    messages = [page.message, *page.answers] if page.message else page.answers
    while page.has_more:
        page = yield from session.fetch(
            _Thread, path, query | {"after": in_link(page.next, "after")}
        )
        messages += page.answers
    yield from complete(session, messages, room, bodies)
    return messages


def message_at(
    session: Session, room: str, seq: int, retries: float | None
) -> Steps[list[Message]]:
    """Return a list of this one message, which is empty if it is no longer stored."""
    path, query = f"/r/{checked(room)}/m/{seq:d}", {"after": seq, "limit": 1}
    page = yield from session.fetch(_Thread, path, query, retries)
    found = [page.message] if page.message else []
    yield from complete(session, found, room, retries=retries)
    return found


def rooms(session: Session, prefix: str = "") -> Stream[Room]:
    """Yield the listed rooms, the last written first."""
    cursor: list[str] = []
    while True:
        query = {"prefix": prefix or None, "limit": PAGE, "cursor": cursor}
        page = yield from session.fetch(_Rooms, "/rooms", query)
        for room in page.rooms:
            yield Emit(room)
        if not (cursor := in_link(page.next, "cursor")):
            return


def follow(
    session: Session, rooms: Names | Cursors, *, backlog: int = 0, bodies: bool = True
) -> Stream[Message]:
    """Yield every message of up to 64 rooms, once and in order, through restarts and faults.

    To resume, map each room to the last seq that you saw. Others start with their last `backlog`.
    """
    asked = rooms if isinstance(rooms, Mapping) else dict.fromkeys(listed(rooms))
    _, heads = yield from _watch(session, dict.fromkeys(map(checked, asked)), 0)
    cursors, seen = {}, {}
    for room, seq in asked.items():
        cursors[room] = max(0, heads[room] - backlog) if seq is None else seq
        seen[room] = heads[room] if seq is None else seq  # A short backlog is no gap.
    wait = 0
    while True:
        started = time.monotonic()
        news, moved = yield from _watch(session, cursors, wait)
        for page in news.rooms:
            _note_gap(page, seen[page.room])
            for message in page.messages:
                yield from complete(session, [message], page.room, bodies, FOR_EVER)
                yield Emit(message)
        for room, cursor in moved.items():
            if went_back := cursor < cursors[room]:
                log.warning(
                    "%s ends at seq %d, not %d: going on from there", room, cursor, cursors[room]
                )
            seen[room] = cursor if went_back else max(seen[room], cursor)
        rest = started + (_BUSY_SECONDS if news.rooms else _QUIET_SECONDS) - time.monotonic()
        if wait and not news.has_more and rest > 0:
            yield Pause(rest)
        cursors, wait = moved, WAIT_SECONDS


def _watch(session: Session, cursors: Cursors, wait: int) -> Steps[tuple[_News, dict[str, int]]]:
    """Return the news after these cursors, and the cursors after that news."""
    rooms = tuple(room if seq is None else f"{room}:{seq}" for room, seq in cursors.items())
    news = yield from session.fetch(
        _News, "/watch", {"r": rooms, "wait": wait, "limit": PAGE}, FOR_EVER
    )
    entries = (each.partition(":") for each in in_link(news.next, "r"))
    moved = {room: int(seq) for room, _, seq in entries if seq.isdecimal()}
    if not moved.keys() == cursors.keys() >= {page.room for page in news.rooms}:
        raise session.not_tcchat()
    return news, moved


def _note_gap(page: _RoomPage, seen: int) -> None:
    # A gap that a restore left is no loss, and the server does not count it.
    if page.dropped and page.messages and (first := page.messages[0].seq) > seen + 1:
        log.warning(
            "%s: %d messages were dropped before they could be read (seq %d to %d)",
            *(page.room, min(page.dropped, first - seen - 1), seen + 1, first - 1),
        )
