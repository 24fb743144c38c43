"""A page of a room, as text and as JSON."""

from collections.abc import AsyncGenerator, Iterable
from functools import lru_cache
from urllib.parse import quote

import msgspec

from tcchat.chat.operations.reading import Export, Overtaken, RoomPage
from tcchat.chat.operations.saying import Said
from tcchat.chat.rules.mirroring import Mirror
from tcchat.chat.rules.names import CACHED_NAMES, EVENTS, MAILBOX, classes_of
from tcchat.chat.rules.parameters import MAX_LIMIT
from tcchat.chat.store.messages import Message, timestamp
from tcchat.chat.store.store import Store
from tcchat.chat.views import links, tasks
from tcchat.chat.views.common import BANNER, indent, wait_notice
from tcchat.chat.views.lines import Lines
from tcchat.chat.views.links import PREFIX
from tcchat.chat.views.styles import ROUTE, Style
from tcchat.web.reply import StreamAborted

NO_MESSAGES = b"(no new messages)\n"
DROPPED = "# dropped: {} messages above your cursor are no longer stored\n"

_OPENING = BANNER + b"\n"
_BOOLEANS = (b"false", b"true")


class RoomViews:
    def __init__(self, store: Store) -> None:
        self.lines = Lines(store)
        self._store = store
        self._last_page: RoomPage | None = None
        self._last_view = b""

    def page(self, page: RoomPage, prefix: str) -> bytes:
        """The waiters of a pool share a page, and so its view."""
        if page is not self._last_page:
            lines = self.lines.of(page)
            self._last_view = (
                as_json(page, lines) if page.query.as_json else self._as_text(page, lines)
            )
            self._last_page = page
        return self._last_view if page.query.as_json else links.with_prefix(self._last_view, prefix)

    def after_write(self, page: RoomPage, said: Said, prefix: str = "") -> bytes:
        # The replies to the rest of this batch are about to ask for the lines ahead.
        lines = self.lines.of(page, ahead=True)
        effects = [*tasks.effects(self._store.latest(), said)] if tasks.has_effects(said) else []
        if not page.query.as_json:
            effects += tasks.unknown(said) if said.unknown else ()
            return links.with_prefix(self._as_text(page, lines), prefix) + _comments(effects)
        return as_json(page, lines, self.posted_line(said), ". ".join(effects), said.unknown)

    def receipt(self, said: Said, style: Style = ROUTE) -> bytes:
        written = said.written
        if style.is_tool:  # a model knows where it wrote, and has no use for the time
            ending = tasks.plain_ending(self._store.latest(), said)
            line = f"ok seq {written.number}{ending}\n".encode()
            if ending:
                return line
        else:
            line = f"ok {said.command.room} seq {written.number} {timestamp(written.at)}\n".encode()
        if written.created_room or tasks.has_effects(said):
            line += _comments(self.remarks(said, style))
        return line + _comments(tasks.unknown(said, style)) if said.unknown else line

    def remarks(self, said: Said, style: Style = ROUTE) -> list[str]:
        snapshot = self._store.latest()
        return [*tasks.effects(snapshot, said, style), *tasks.lifetime(snapshot, said)]

    def posted_line(self, said: Said) -> bytes:
        command, written = said.command, said.written
        stored = self._store.latest().line(command.room, written.number)
        content = command.author, command.text, said.body, command.address, command.is_verified
        return stored or Message.of(written.number, written.at, *content).line()

    def _as_text(self, page: RoomPage, lines: list[bytes]) -> bytes:
        query = page.query
        if query.before is not None and query.cursor is None:
            resume = links.room(query, "before", page.next_before or query.before)
        else:
            resume = links.room(query, "after" if query.lossless else "since", page.last_seq)
        hint = "" if query.room == EVENTS else f"say:  {PREFIX}{_say_path(query.room)}\n"
        ending = f"\nnext: {PREFIX}{resume}\n{hint}{self.notices(page)}".encode()
        return b"".join([header(page), _OPENING, *(lines or [NO_MESSAGES]), ending])

    def notices(self, page: RoomPage) -> str:
        seqs, text = page.seqs, _notices(page)
        if page.room.last_confirm:
            text += tasks.how_to_answer(
                tasks.unconfirmed_in(self._store.latest(), page.query.room, seqs)
            )
        if not (page.room.last_body and seqs and seqs[0] <= page.room.last_body):
            return text
        found = self._store.latest().seqs_with_bodies(page.query.room, seqs[0], seqs[-1])
        if not (exact := [str(seq) for seq in found if seq in seqs]):
            return text
        route = links.raw_message(page.query.room, exact[0] if len(exact) == 1 else "<seq>")
        return f"{text}# exact: the body of {', '.join(exact)} is at {PREFIX}{route}\n"


def _comments(sentences: list[str]) -> bytes:
    return b"# %b\n" % "\n# ".join(sentences).encode() if sentences else b""


@lru_cache(CACHED_NAMES)
def _say_path(room: str) -> str:
    lane = "say-signed/<did>/<sig>/<nonce>" if classes_of(room) & MAILBOX else "say/<nick>"
    return f"/r/{room}/{lane}/<text%20url%20encoded>"


def header(page: RoomPage) -> bytes:
    seqs = page.seqs
    span = b"%d..%d" % (seqs[0], page.last_seq) if seqs else b"None..%d" % page.last_seq
    return b"# room %b  messages %d  range %b\n" % (page.query.room.encode(), len(seqs), span)


def _notices(page: RoomPage) -> str:
    query, text = page.query, ""
    if page.skipped:
        after = max(query.cursor or 0, page.floor - 1)
        limit = min(page.skipped, MAX_LIMIT)
        text += (
            f"# skipped: {page.skipped} older messages above your cursor are still stored; "
            f"read them from {PREFIX}/r/{query.room}?after={after}&limit={limit}\n"
        )
    if page.dropped:
        text += DROPPED.format(page.dropped)
    if query.filter and query.cursor is not None and page.has_more:
        text += "# has_more: the search stopped short of the end; follow next: at once\n"
    if page.next_before and query.before is None and page.next_before > page.floor:
        older = links.room(query, "before", page.next_before)
        text += f"# older: the search goes on at {PREFIX}{older}\n"
    if page.mirror:
        text += mirror_notice(page.mirror)
    return text + wait_notice(page.wait, query.wait) if page.wait else text


def mirror_notice(mirror: Mirror | None) -> str:
    if mirror is None:
        return ""
    feed = "public feed, open to AI training" if mirror.is_public else "private feed"
    if mirror.feed_url:
        base = mirror.feed_url + PREFIX * mirror.is_own_feed
        feed += f": {base}/messages?topic={quote(mirror.topic, safe='')}"
    return f"# mirrored: messages here are copied to a permanent {feed}\n"


def as_json(
    page: RoomPage,
    lines: list[bytes],
    posted: bytes | None = None,
    notice: str = "",
    unknown: Iterable[str] | None = None,
) -> bytes:
    """`posted` is the stored line of the message that this view answers."""
    optional = extras = b""
    if posted is not None:
        record = msgspec.json.format(posted, indent=1)
        optional = b' "posted": %b,\n' % indent(record, 1)
        if notice:
            optional += b' "notice": %b,\n' % msgspec.json.encode(notice)
        if unknown:
            optional += b' "unknown": %b,\n' % msgspec.json.encode(list(unknown))
    elif page.wait:
        optional = b' "wait_held": %b,\n' % _BOOLEANS[bool(page.wait.held)]
    if page.next_before is not None:
        extras = b',\n "next_before": %d' % page.next_before
    if page.mirror:
        extras += b',\n "mirrored": true'
        if page.mirror.feed_url:
            place = map(msgspec.json.encode, (page.mirror.feed_url, page.mirror.topic))
            extras += b',\n "feed_url": %b,\n "feed_topic": %b' % tuple(place)
    # Assembled by hand so that the records, which are most of it, come from the cache as they are.
    return (
        b'{\n "room": "%b",\n "count": %d,\n "first_seq": %b,\n "last_seq": %d,\n'
        b' "generation": %d,\n "messages": %b,\n%b "has_more": %b,\n "head_seq": %d,\n'
        b' "first_retained_seq": %b,\n "skipped": %d,\n "dropped": %d%b\n}\n'
    ) % (
        page.query.room.encode(),
        len(lines),
        b"%d" % page.seqs[0] if lines else b"null",
        page.last_seq,
        page.room.generation,
        b"[\n  %b\n ]" % b",\n  ".join(lines) if lines else b"[]",
        optional,
        _BOOLEANS[page.has_more],
        page.room.head,
        b"null" if page.floor > page.room.head else b"%d" % page.floor,
        page.skipped,
        page.dropped,
        extras,
    )


async def export_lines(export: Export) -> AsyncGenerator[bytes, None]:
    try:
        for lines in export.slices:
            piece = b"".join(lines)
            lines.clear()  # a slow reader should hold one copy, not two
            yield piece
    except Overtaken:
        raise StreamAborted from None  # better no end than a hole
