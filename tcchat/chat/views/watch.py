"""News from several rooms: as text, as JSON, and as server-sent events."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

import msgspec

from tcchat.chat.operations.watching import News
from tcchat.chat.views import links, rooms
from tcchat.chat.views.common import BANNER, Viewer, to_json, wait_notice
from tcchat.chat.views.lines import Lines
from tcchat.chat.views.rooms import RoomViews

_HEARTBEAT = b": still here\n\n"


def render(news: News, views: RoomViews, viewer: Viewer) -> bytes:
    if news.query.as_json:
        return _as_json(news, views.lines, viewer.prefix)
    return links.with_prefix(_as_text(news, views, viewer.notice.encode()), viewer.prefix)


def _as_text(news: News, views: RoomViews, budget_notice: bytes) -> bytes:
    parts = [BANNER, b"\n"]
    for page in news.pages:
        parts += rooms.header(page), *views.lines.of(page), views.notices(page).encode(), b"\n"
    if not news.pages:
        parts += rooms.NO_MESSAGES, b"\n"
    if news.has_more:
        parts.append(b"# has_more: more is stored already; follow next: at once\n")
    parts.append(wait_notice(news.wait, news.query.wait).encode())
    parts += (
        budget_notice,
        f"next: {links.PREFIX}{links.watch(news.query, news.cursors)}\n".encode(),
    )
    return b"".join(parts)


def _as_json(news: News, lines: Lines, prefix: str) -> bytes:
    body = {
        "rooms": [msgspec.Raw(rooms.as_json(page, lines.of(page))) for page in news.pages],
        "next": prefix + links.watch(news.query, news.cursors),
        "has_more": news.has_more,
    }
    return to_json(body | {"wait_held": news.wait.held} if news.wait else body)


async def events(stream: AsyncGenerator[News, None], lines: Lines) -> AsyncGenerator[bytes, None]:
    async with aclosing(stream):
        cursors = (await anext(stream)).cursors
        # An id before any event, so that a reader who began "from now" resumes from there.
        yield f"retry: 1000\nid: {links.join_cursors(cursors, ',')}\n\n".encode()
        async for news in stream:
            yield _as_events(news, cursors, lines) or _HEARTBEAT
            cursors = news.cursors


def _as_events(news: News, before: Mapping[str, int], lines: Lines) -> bytes:
    """Each page is one event, whose id covers that page and the earlier ones, but no later one."""
    cursors, events = dict(before), []
    for page in news.pages:
        cursors[page.query.room] = page.last_seq
        data = msgspec.json.format(rooms.as_json(page, lines.of(page)), indent=-1)
        events.append(b"id: %b\ndata: %b\n\n" % (links.join_cursors(cursors, ",").encode(), data))
    return b"".join(events)
