"""Short replies for a room, for several, and for the directory."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from sys import getsizeof

import msgspec

from tcchat.chat.operations.overview import Overview
from tcchat.chat.operations.reading import RoomPage
from tcchat.chat.operations.watching import News
from tcchat.chat.rules.bodies import BodyInfo
from tcchat.chat.rules.queries import Short
from tcchat.chat.store.messages import decode_messages
from tcchat.chat.store.store import Store
from tcchat.chat.views import directory, links, tasks
from tcchat.chat.views.common import Viewer, age, wait_notice
from tcchat.chat.views.lines import author_in
from tcchat.chat.views.rendered import Rendered
from tcchat.chat.views.rooms import DROPPED, mirror_notice
from tcchat.chat.views.short.layout import (
    MORE,
    RECENT_SECONDS,
    Endings,
    ShortReply,
    link_start,
)
from tcchat.chat.views.styles import ROUTE, TOOL, Style
from tcchat.runtime import MICROSECONDS, Runtime

_CACHE_BYTES = 32 * 2**20
_BYTES_PER_ITEM = 100
_LOADED_AT_ONCE = 50
"""Few messages are loaded at once, since a reply may be full after the first."""
_NO_MESSAGES = "(no new messages)\n"


class _Item(msgspec.Struct, gc=False):
    seconds: int
    line: str
    body: BodyInfo | None
    head_chars: int
    """This is the start of the line, before its text."""
    remark: str


class ShortRooms:
    def __init__(self, runtime: Runtime, store: Store, endings: Endings) -> None:
        self._runtime = runtime
        self._store = store
        self._endings = endings
        self._items = {
            style: Rendered(_CACHE_BYTES, partial(self._load, style), _size)
            for style in (ROUTE, TOOL)
        }
        self._last_page: RoomPage | None = None
        self._last_asked: object = None
        self._last_view = b""

    def page(self, page: RoomPage, short: Short, viewer: Viewer) -> bytes:
        """The waiters of a pool share a page, and so all of its view but the last link's serial."""
        asked = viewer.notice, viewer.style, self._runtime.now() // MICROSECONDS
        if page is not self._last_page or asked != self._last_asked:
            self._last_view = self._render(page, short, viewer)
            self._last_page, self._last_asked = page, asked
        view = links.with_prefix(self._last_view, viewer.prefix)
        return view + f"{self._endings.serial(viewer)}\n".encode()

    def _render(self, page: RoomPage, short: Short, viewer: Viewer) -> bytes:
        query, seqs = page.query, page.seqs
        notices = self._notices(page) + wait_notice(page.wait, query.wait) + viewer.notice
        is_backward = query.before is not None and query.cursor is None
        if page.next_before and query.before is None and page.next_before > page.floor:
            older = self._endings.link(short, links.room(query, "before", page.next_before), viewer)
            notices += f"# older: {older}\n"
        path = links.room(query, "after", page.last_seq)
        reply = ShortReply(short, viewer.style, len(path) + len(notices))
        if is_backward:
            seqs = seqs[
                len(seqs)
                - self._fill(ShortReply(short, viewer.style, len(path)), page, seqs[::-1]) :
            ]
            self._fill(reply, page, seqs, must_fit=True)
            is_cut = len(seqs) < len(page.seqs)
            end = seqs[0] if is_cut else page.next_before or query.before or 0
            path = links.room(query, "before", end)
        elif is_cut := (shown := self._fill(reply, page, seqs)) < len(seqs):
            path = links.room(query, "after", seqs[shown - 1])
        if is_cut or (page.has_more and (query.cursor is not None or is_backward)):
            notices += MORE
        if not page.room.live:
            if_empty = "(no such room: its first message creates it)\n"
        else:
            if_empty = "(no older messages)\n" if is_backward else _NO_MESSAGES
        return f"{reply.text(if_empty)}{notices}next: {link_start(short, path, viewer)}".encode()

    def news(self, news: News, short: Short, viewer: Viewer) -> bytes:
        query, cursors, has_more = news.query, dict(news.cursors), news.has_more
        room = self._store.latest().room
        absent = " ".join([name for name in cursors if not room(name).live])
        notices = (absent and f"# no such room: {absent}\n") + wait_notice(news.wait, query.wait)
        reply = ShortReply(short, viewer.style, len(links.watch(query, cursors)) + len(notices))
        for page in news.pages:
            name, seqs = page.query.room, page.seqs
            heading = (viewer.style.heading(name) or f"# room {name}\n") + self._notices(page)
            shown = self._fill(reply, page, seqs, heading) if seqs else reply.add(heading) - 1
            if shown < len(seqs):
                has_more = True
                if shown > 0:
                    cursors[name] = seqs[shown - 1]
                else:  # it goes first next time, so that a busy room cannot starve it
                    cursors = {name: 0} | cursors | {name: page.query.cursor or 0}
        notices += viewer.notice + (MORE if has_more else "")
        path = links.watch(query, cursors)
        return self._endings.finish(reply, _NO_MESSAGES, notices, path, viewer)

    def _notices(self, page: RoomPage) -> str:
        text = (DROPPED.format(page.dropped) if page.dropped else "") + mirror_notice(page.mirror)
        if not page.room.last_confirm:
            return text
        seqs = tasks.unconfirmed_in(self._store.latest(), page.query.room, page.seqs)
        return text + tasks.how_to_answer(seqs)

    def _fill(
        self,
        reply: ShortReply,
        page: RoomPage,
        seqs: range | list[int],
        heading: str = "",
        must_fit: bool = False,
    ) -> int:
        """Add messages until one does not fit, and return how many did."""
        now, shown = self._runtime.now() // MICROSECONDS, 0
        for run in self._runs(reply.style, page, seqs, now):
            first, lines = run[0], [each.line for each in run]
            heading += reply.time_line(now - first.seconds)
            if first.body:
                name, seq, line = page.query.room, seqs[shown], first.line
                start, text = line[: first.head_chars], line[first.head_chars + 1 : -1]
                load = partial(self._store.latest().body, name, seq)
                lines[0] = reply.entry(start, text, first.body, load, links.raw_message(name, seq))
                lines[0] += first.remark
            lines[0], heading = heading + lines[0], ""
            if must_fit:
                reply.items += lines
            elif (added := reply.extend(lines)) < len(run):
                return shown + added
            shown += len(run)
        return shown

    def _runs(
        self, style: Style, page: RoomPage, seqs: range | list[int], now: int
    ) -> Iterator[list[_Item]]:
        """A run has messages of one coarse age, or one with a body. The seqs may rise or fall."""
        for start in range(0, len(seqs), _LOADED_AT_ONCE):
            some = seqs[start : start + _LOADED_AT_ONCE]
            if some[0] < some[-1]:
                items = self._items[style].of(page, some)
            else:
                items = self._items[style].of(page, list(some[::-1]))[::-1]
            kinds = [
                each if each.body else (now - each.seconds) // RECENT_SECONDS for each in items
            ]
            end = 0
            for _, run in groupby(kinds):
                yield items[end : (end := end + len(list(run)))]

    def _load(self, style: Style, room: str, seqs: range) -> list[_Item]:
        snapshot, items = self._store.latest(), []
        for message in decode_messages(b"".join(snapshot.lines(room, seqs))):
            start, after = style.frame(message, author_in(snapshot, room, message))
            line = f"{start} {message.text}\n{'' if message.body else after}"
            items.append(_Item(message.at // MICROSECONDS, line, message.body, len(start), after))
        return items

    def directory(self, overview: Overview, short: Short, viewer: Viewer) -> bytes:
        query = overview.query
        reply, below, has_more = (
            ShortReply(short, viewer.style),
            query.below,
            overview.resume is not None,
        )
        start = "- " if viewer.style.is_tool else "/r/"
        for entry in overview.entries:
            line = f"{start}{entry.room} seq {entry.last_seq}, {age(entry.idle_seconds)} ago"
            if not reply.add(f"{line}: {directory.topic(entry)}\n" if entry.topic else f"{line}\n"):
                has_more = True
                break
            below = entry.rank, entry.room
        else:
            below = overview.resume or (below if reply.items else None)  # past the end, start again
        if_empty = "(no more rooms)\n" if query.below else "(no rooms)\n"
        notices = viewer.notice + (MORE if has_more else "")
        return self._endings.finish(reply, if_empty, notices, links.directory(query, below), viewer)


def _size(items: list[_Item]) -> int:
    return sum([getsizeof(each.line) + _BYTES_PER_ITEM for each in items])
