"""What a reader asks for."""

import re
from collections.abc import Iterable

import msgspec

from tcchat.chat.rules import parameters
from tcchat.chat.rules.identity import public_key
from tcchat.chat.rules.names import KINDS, check_name, is_name
from tcchat.chat.rules.parameters import DEFAULT_LIMIT, Fields
from tcchat.chat.rules.text import sweep
from tcchat.refusal import BadRequest, excerpt

MAX_SEARCH_CHARS = 200
MAX_SEARCH_WORDS = 16
MAX_WATCHED_ROOMS = 64
MAX_LISTED_NOTES = 1000
DEFAULT_REPLY_CHARS = 12_000
MAX_REPLY_CHARS = 200_000

_FILTER_FIELDS = frozenset(("from", "signed", "q", "to"))
_DIRECTORY_CURSOR = re.compile(r"([0-9]{1,18})\.([a-z0-9_-]{1,48})")


class Filter(msgspec.Struct, frozen=True, gc=False):
    author: str
    signed: bool
    words: tuple[str, ...]
    to: str = ""

    def matches(self, author: str, text: str, to: tuple[str, ...]) -> bool:
        if self.to and self.to not in to:
            return False
        if (self.author and author != self.author) or (self.signed and author[:4] != "did:"):
            return False
        return not self.words or all(map(text.casefold().__contains__, self.words))

    def as_fields(self) -> dict[str, object]:
        words = " ".join(self.words)
        return {"from": self.author, "signed": int(self.signed), "q": words, "to": self.to}


class Short(msgspec.Struct, frozen=True, gc=False):
    """The reader asks for a short reply."""

    max_chars: int
    is_soft: bool

    @property
    def max_body_bytes(self) -> int:
        """A longer body is shown as its size and its route."""
        return self.max_chars * 2 // 3


_USUAL_SHORT = Short(DEFAULT_REPLY_CHARS, is_soft=False)


def _short(fields: Fields) -> Short | None:
    return short_unless_json(fields) if fields.get("reply") == "short" else None


def short_unless_json(fields: Fields) -> Short | None:
    """For a route that has no classic view."""
    if wants_json(fields):
        return None
    if "max_chars" not in fields and "soft" not in fields:
        return _USUAL_SHORT
    max_chars = parameters.advisory_number(fields, "max_chars") or DEFAULT_REPLY_CHARS
    return Short(min(max_chars, MAX_REPLY_CHARS), parameters.is_soft(fields))


class RoomQuery(msgspec.Struct, gc=False):
    room: str
    as_json: bool = False
    limit: int = DEFAULT_LIMIT
    cursor: int | None = None
    """Only messages above this seq."""
    lossless: bool = False
    """The cursor came as `after`: give the oldest messages above it, not the newest."""
    before: int | None = None
    filter: Filter | None = None
    wait: float = 0
    short: Short | None = None


def wants_json(fields: Fields) -> bool:
    return fields.get("format") == "json"


def room_query(room: str, fields: Fields, max_wait: float) -> RoomQuery:
    query = RoomQuery(check_name(room))
    if not fields:
        return query
    # Most reads send few of these, and a lookup costs a fifth of a call.
    query.as_json = wants_json(fields)
    if "reply" in fields:
        query.short = _short(fields)
    if "limit" in fields:
        query.limit = parameters.limit(fields)
    if "after" in fields:
        query.cursor = parameters.number(fields, "after")
        query.lossless = query.cursor is not None
    if "since" in fields and query.cursor is None:
        query.cursor = parameters.advisory_number(fields, "since")
        query.lossless = query.cursor is not None and query.short is not None
    if "before" in fields:
        query.before = parameters.number(fields, "before")
    if not _FILTER_FIELDS.isdisjoint(fields):
        query.filter = _filter(fields)
    if "wait" in fields and (query.cursor is not None or query.short) and query.before is None:
        query.wait = parameters.wait_seconds(fields, max_wait)
    return query


def _filter(fields: Fields) -> Filter | None:
    # The text view shows a nick as ~nick, and readers paste what they see.
    author = (parameters.string(fields, "from") or "").removeprefix("~")
    if author.startswith("did:"):
        public_key(author)
    elif author and not is_name(author):
        raise BadRequest(f"bad from: {excerpt(author)} must be a nick or a whole did:key.")
    # Measured as a next: link will carry it, so that following one is never refused.
    words = tuple(sweep(parameters.string(fields, "q") or "").casefold().split())
    if len(words) > MAX_SEARCH_WORDS or len(" ".join(words)) > MAX_SEARCH_CHARS:
        raise BadRequest(
            f"bad q: use at most {MAX_SEARCH_WORDS} words and {MAX_SEARCH_CHARS} characters."
        )
    signed, to = parameters.flag(fields, "signed"), parameters.string(fields, "to") or ""
    if to and not is_name(to):
        raise BadRequest(f"bad to: {excerpt(to)} must be one name.")
    return Filter(author, signed, words, to) if author or signed or words or to else None


class WatchQuery(msgspec.Struct, gc=False):
    rooms: dict[str, int | None]
    as_json: bool
    limit: int
    filter: Filter | None
    wait: float
    short: Short | None


def watch_query(rooms: Iterable[str], fields: Fields, max_wait: float) -> WatchQuery:
    return WatchQuery(
        watched_rooms(rooms),
        wants_json(fields),
        parameters.limit(fields),
        _filter(fields),
        parameters.wait_seconds(fields, max_wait),
        _short(fields),
    )


def watched_rooms(entries: Iterable[str]) -> dict[str, int | None]:
    """Cursors from entries like `lobby:41`. A room without one is watched from now."""
    cursors: dict[str, int | None] = {}
    for entry in entries:
        room, colon, cursor = entry.partition(":")
        cursors[check_name(room)] = parameters.number({"r": cursor} if colon else {}, "r")
        if len(cursors) > MAX_WATCHED_ROOMS:
            raise BadRequest(f"bad r: watch at most {MAX_WATCHED_ROOMS} rooms in one request.")
    if not cursors:
        raise BadRequest("bad r: name a room to watch, like /watch?r=lobby:41&r=news&wait=10")
    return cursors


class DirectoryQuery(msgspec.Struct, gc=False):
    as_json: bool = False
    limit: int = DEFAULT_LIMIT
    prefix: str = ""
    kind: str = ""
    below: tuple[int, str] | None = None
    """The rank and name of the last room on the page before."""
    short: Short | None = None
    part: str = ""
    """Only names that hold this."""


def directory_query(fields: Fields) -> DirectoryQuery:
    prefix, kind = parameters.name_start(fields, "prefix"), parameters.string(fields, "kind") or ""
    if kind and kind not in KINDS:
        raise BadRequest(f"bad kind: {excerpt(kind)} must be one of {', '.join(KINDS)}.")
    query = DirectoryQuery(wants_json(fields), parameters.limit(fields), prefix, kind)
    query.short = _short(fields)
    query.below = directory_cursor(fields)
    return query


def directory_cursor(fields: Fields) -> tuple[int, str] | None:
    if not (cursor := parameters.string(fields, "cursor")):
        return None
    if not (position := _DIRECTORY_CURSOR.fullmatch(cursor)):
        raise BadRequest("bad cursor: follow the next link of an earlier page, or leave it out.")
    return int(position[1]), position[2]


class NoteQuery(msgspec.Struct, gc=False):
    namespace: str
    key: str
    as_json: bool = False
    version: int | None = None
    """The one that the reader knows."""
    wait: float = 0
    short: Short | None = None


def note_query(namespace: str, key: str, fields: Fields, max_wait: float) -> NoteQuery:
    query = NoteQuery(check_name(namespace), check_name(key))
    if fields:
        query.as_json, query.version = wants_json(fields), parameters.number(fields, "version")
        query.wait, query.short = parameters.wait_seconds(fields, max_wait), _short(fields)
    return query


class ListingQuery(msgspec.Struct, gc=False):
    namespace: str
    as_json: bool
    prefix: str
    limit: int | None
    """None asks for every key."""
    with_values: bool
    after: str
    short: Short | None
    version: int | None
    """The one that the reader knows. After a first page, that page's."""
    wait: float


def listing_query(namespace: str, fields: Fields, max_wait: float) -> ListingQuery:
    with_values, short = parameters.flag(fields, "values"), _short(fields)
    is_paged = with_values or short or "limit" in fields
    return ListingQuery(
        check_name(namespace),
        wants_json(fields),
        parameters.name_start(fields, "prefix"),
        parameters.limit(fields, MAX_LISTED_NOTES) if is_paged else None,
        with_values,
        parameters.name_start(fields, "after"),
        short,
        parameters.number(fields, "version"),
        parameters.wait_seconds(fields, max_wait),
    )
