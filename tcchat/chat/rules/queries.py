"""The parameters of reading rooms and notes."""

from collections.abc import Iterable

import msgspec

from tcchat.chat.rules import matching
from tcchat.chat.rules import parameters as p
from tcchat.chat.rules.kinds import whole
from tcchat.chat.rules.names import check_name
from tcchat.chat.rules.query import Fields, Query, takes
from tcchat.refusal import BadRequest


class Short(msgspec.Struct, frozen=True, gc=False):
    """The reader asks for a short reply."""

    max_chars: int
    is_soft: bool

    @property
    def max_body_bytes(self) -> int:
        """A longer body is shown as its size and its route."""
        return self.max_chars * 2 // 3


class ShortOrJson(Query):
    as_json: bool = takes(p.FORMAT)
    max_chars: int = takes(p.MAX_CHARS)
    is_soft: bool = takes(p.SOFT)
    is_short: bool = True
    short: Short | None = None

    def settle(self, fields: Fields) -> None:
        if self.is_short and not self.as_json:
            self.short = Short(self.max_chars or p.DEFAULT_REPLY_CHARS, self.is_soft)


class Classic(ShortOrJson):
    """Its usual reply is technocore-chat's."""

    is_short: bool = takes(p.REPLY)


class Filter(msgspec.Struct, frozen=True, gc=False):
    author: str
    signed: bool
    words: tuple[matching.Word, ...]
    to: str

    def matches(self, author: str, text: str, to: tuple[str, ...], body: bytes = b"") -> bool:
        if self.to and self.to not in to:
            return False
        if (self.author and author != self.author) or (self.signed and author[:4] != "did:"):
            return False
        return not self.words or matching.matches(self.words, text, body)


class Filtered(Classic):
    limit: int = takes(p.LIMIT)
    author: str = takes(p.AUTHOR)
    signed: bool = takes(p.SIGNED)
    words: tuple[str, ...] = takes(p.WORDS)
    to: str = takes(p.ADDRESSEE)
    wait: float = takes(p.WAIT)
    filter: Filter | None = None

    def settle(self, fields: Fields) -> None:
        if self.is_short:
            Classic.settle(self, fields)
        if self.author or self.signed or self.words or self.to:
            self.filter = Filter(self.author, self.signed, matching.spelled(self.words), self.to)


class RoomQuery(Filtered):
    room: str = takes(p.ROOM)
    cursor: int | None = takes(p.AFTER)
    since: int | None = takes(p.SINCE)
    """It is moved into `cursor`."""
    before: int | None = takes(p.BEFORE)
    lossless: bool = False
    """The reader wants the oldest messages above the cursor, not the newest."""

    def settle(self, fields: Fields) -> None:
        Filtered.settle(self, fields)
        if self.cursor is not None:
            self.lossless = True
        elif self.since is not None:
            self.cursor, self.lossless = self.since, self.short is not None
        self.since = None
        if self.before is not None or (self.cursor is None and not self.short):
            self.wait = 0


class WatchQuery(Filtered):
    entries: tuple[str, ...] = takes(p.WATCHED)
    rooms: dict[str, int | None] = msgspec.field(default_factory=dict)

    def settle(self, fields: Fields) -> None:
        Filtered.settle(self, fields)
        self.rooms, self.entries = watched_rooms(self.entries), ()


def watched_rooms(entries: Iterable[str]) -> dict[str, int | None]:
    """Return the cursors in entries like `lobby:41`. A room without one is watched from now."""
    cursors: dict[str, int | None] = {}
    for entry in entries:
        room, colon, cursor = entry.partition(":")
        cursors[check_name(room)] = whole("r", cursor) if colon else None
        if len(cursors) > p.MAX_WATCHED_ROOMS:
            raise BadRequest(f"bad r: watch at most {p.MAX_WATCHED_ROOMS} rooms in one request.")
    if not cursors:
        raise BadRequest("bad r: name a room to watch, like /watch?r=lobby:41&r=news&wait=10")
    return cursors


class RawMessageQuery(Query):
    room: str = takes(p.ROOM)
    seq: int = takes(p.SEQ)


class ExportQuery(Query):
    room: str = takes(p.ROOM)
    after: int | None = takes(p.AFTER)
    with_bodies: bool = takes(p.WITH_BODIES)


class DirectoryQuery(Classic):
    prefix: str = takes(p.PREFIX)
    kind: str | None = takes(p.KIND)
    limit: int = takes(p.LIMIT)
    below: tuple[int, str] | None = takes(p.CURSOR)
    part: str = ""
    """If it is given, only names that hold it are listed."""


class RawNoteQuery(Query):
    namespace: str = takes(p.NAMESPACE)
    key: str = takes(p.KEY)


class NoteQuery(Classic):
    namespace: str = takes(p.NAMESPACE)
    key: str = takes(p.KEY)
    version: int | None = takes(p.VERSION)
    wait: float = takes(p.WAIT)


class ListingQuery(Classic):
    namespace: str = takes(p.NAMESPACE)
    prefix: str = takes(p.PREFIX)
    after: str = takes(p.AFTER_NAME)
    limit: int | None = takes(p.NOTES_LIMIT)
    with_values: bool = takes(p.WITH_VALUES)
    version: int | None = takes(p.VERSION)
    """After a first page, this is that page's version."""
    wait: float = takes(p.WAIT)

    def settle(self, fields: Fields) -> None:
        Classic.settle(self, fields)
        if self.limit is None and (self.with_values or self.short or "limit" in fields):
            self.limit = p.DEFAULT_LIMIT
