"""Searching messages and notes, newest first, by a scan that goes in slices.

Each room is read backwards. The one whose next message is the newest is always read next, so a hit
is in its place once no room has anything newer left, and one position is enough to resume from.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from heapq import merge
from itertools import islice

import msgspec
from twisted.internet.defer import Deferred

from tcchat.chat.operations.context import Context
from tcchat.chat.operations.directory import readable_room
from tcchat.chat.operations.items import Item, Items
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.rules import matching
from tcchat.chat.rules.names import (
    ABOUT_ROOMS,
    ALL_CLASS_SETS,
    EVENTS,
    UNLISTED,
    classes_of,
    is_name,
)
from tcchat.chat.rules.team_queries import SearchQuery
from tcchat.chat.rules.values import Position
from tcchat.chat.store.messages import decode_messages
from tcchat.chat.store.records import Note
from tcchat.chat.store.snapshot import Snapshot
from tcchat.storage.database import scan
from tcchat.tokens import common_start, covers
from tcchat.web.calls import Call

MAX_SCANNED_MESSAGES = 500_000
MAX_SCANNED_BYTES = 256 * 2**20
"""A request stops after either of these, and its `next` goes on."""

_SLICE = 500
_SLICE_BYTES = 512 * 1024


class Hit(msgspec.Struct, gc=False):
    position: Position
    """A note's has its namespace and key for a name, and its version for a seq."""
    snippet: str
    found: Item | Note


class Results(msgspec.Struct, gc=False):
    query: SearchQuery
    hits: list[Hit]
    resume: Position | None
    """It is None if the search is complete."""


class Searches:
    def __init__(self, context: Context, reader: RoomReader) -> None:
        self._context = context
        self._reader = reader

    def search(self, call: Call, query: SearchQuery) -> Deferred[Results]:
        return Deferred.fromCoroutine(_Search(self._context, self._reader, call, query).run())


class _Search:
    def __init__(self, context: Context, reader: RoomReader, call: Call, query: SearchQuery):
        self._context, self._reader, self._call, self._query = context, reader, call, query
        self._scopes, self._words = call.caller.scopes, matching.spelled(query.words)
        self._unread: list[Position] = []
        """This has each room's newest message that has yet to be read. The newest is last."""
        self._hits: list[Hit] = []
        """These are the newest so far, oldest first: one more than a reply holds, at most."""
        self._messages = self._bytes = 0

    async def run(self) -> Results:
        context, query, unread = self._context, self._query, self._unread
        if (catching_up := context.log.catch_up()) is not None:
            await catching_up
        await self._find_rooms()
        await self._read_notes()
        resume = None
        while unread and not self._is_full():
            is_spent = self._messages >= MAX_SCANNED_MESSAGES or self._bytes >= MAX_SCANNED_BYTES
            time, room, seq = unread[-1]
            if is_spent and self._is_wanted((time, room, seq + 1)):
                resume = time, room, seq + 1
                break
            self._read_room(await context.next_turn(self._call), unread.pop())
        hits = [hit for hit in reversed(self._hits) if not resume or hit.position >= resume]
        if len(hits) > query.limit or (unread and not resume):
            hits = hits[: query.limit]
            resume = hits[-1].position
        return Results(query, list(filter(self._still_stands, hits)), resume)

    def _is_full(self) -> bool:
        limit = self._query.limit
        return len(self._hits) >= limit and self._hits[-limit].position > self._unread[-1]

    def _is_wanted(self, position: Position) -> bool:
        if len(self._hits) > self._query.limit and position < self._hits[0].position:
            return False
        return self._query.below is None or position < self._query.below

    def _add(self, position: Position, found: Item | Note, text: str, body: bytes) -> None:
        hit = Hit(position, matching.snippet(self._words, text, body), found)
        insort(self._hits, hit, key=lambda each: each.position)
        del self._hits[: -self._query.limit - 1]

    def _still_stands(self, hit: Hit) -> bool:
        """What was redacted, or has expired, since its slice was read must not be shown."""
        snapshot, (_, name, number) = self._context.store.latest(), hit.position
        if isinstance(hit.found, Item):
            return self._reader.find(snapshot, name, number) == hit.found.message
        namespace, key = name.split("/")
        note = snapshot.note(namespace, key, self._context.clock.steady())
        return note is not None and note.version == number

    # Rooms

    async def _find_rooms(self) -> None:
        """They are listed by name, since a write would move a room within any other order."""
        after, names = "", list(self._query.rooms)
        while True:
            snapshot = await self._context.next_turn(self._call)
            if not self._query.rooms:
                start, listed = common_start(self._scopes), _listed_classes()
                runs = (snapshot.listed_rooms(classes, start, after) for classes in listed)
                names = list(islice(merge(*runs), _SLICE))
            for name in names:
                is_in_scope = not self._scopes or (name != EVENTS and covers(self._scopes, name))
                if is_in_scope and (room := readable_room(snapshot, name)).count > 0:
                    self._unread.append((room.written, name, room.head))
            if len(names) < _SLICE:
                self._unread.sort()
                return
            after = names[-1]

    def _read_room(self, snapshot: Snapshot, start: Position) -> None:
        query, (_, name, last) = self._query, start
        room = snapshot.room(name)
        seqs = room.seqs(self._reader.floor(snapshot, name, room), min(last, room.head))

        def position(seq: int) -> Position:
            return snapshot.message(name, seq).at, name, seq

        if query.below and start >= query.below:
            seqs = seqs[: bisect_left(seqs, query.below, key=position)]
        lines = b"".join(snapshot.lines(name, seqs[::-1][:_SLICE], _SLICE_BYTES))
        messages, size, found = decode_messages(lines), len(lines), 0
        last = messages[-1].seq if messages else 0
        texts = "\n".join([each.text for each in messages])
        if not matching.matches(self._words, texts):  # so only one with a body can match
            messages = [each for each in messages if each.body]
        for message in messages:
            if message.redacted or query.author not in ("", message.author):
                continue
            body = snapshot.body(name, message.seq) if message.body else b""
            size += len(body)
            if matching.matches(self._words, message.text, body) and self._is_wanted(
                at := (message.at, name, message.seq)
            ):
                item = Items(snapshot, None).load(name, message, with_body=False)
                self._add(at, item, message.text, body)
                found += 1
            if size > 2 * _SLICE_BYTES or found > query.limit:
                last = message.seq
                break
        left = bisect_left(seqs, last)
        self._messages += len(seqs) - left
        self._bytes += size
        if left:
            insort(self._unread, position(seqs[left - 1]))

    # Notes

    async def _read_notes(self) -> None:
        """They have no order by time, so each request reads all that it covers."""
        query, context = self._query, self._context
        for namespace in query.namespaces:
            await self._read_namespace(namespace)
        if query.namespaces or query.rooms or not context.members.is_private:
            return
        after = b""
        while True:
            snapshot = await context.next_turn(self._call)
            found = next(scan(snapshot.txn, snapshot.tables.namespaces, b"", after), None)
            if found is None:
                return
            namespace, after = found[0].decode(), found[0] + b"\0"
            if is_name(namespace) and not classes_of(namespace) & UNLISTED:  # locks have no name
                await self._read_namespace(namespace)

    async def _read_namespace(self, namespace: str) -> None:
        is_in_scope = namespace in ABOUT_ROOMS or covers(self._scopes, namespace)
        after = "" if is_in_scope else None
        while after is not None:
            after = self._read_slice(await self._context.next_turn(self._call), namespace, after)

    def _read_slice(self, snapshot: Snapshot, namespace: str, after: str) -> str | None:
        """Return the key to go on after, unless that was the last."""
        query, now, size = self._query, self._context.clock.steady(), 0
        for count, (key, note) in enumerate(snapshot.listed_notes(namespace, "", after), 1):
            position = note.written, f"{namespace}/{key}", note.version
            if (
                self._is_wanted(position)
                and query.author in ("", note.via)
                and snapshot.unless_expired(note, now)
                and (namespace not in ABOUT_ROOMS or covers(self._scopes, key))
            ):
                text = note.value.decode()
                body = snapshot.note_body(namespace, key) if note.body else b""
                size += note.size
                if matching.matches(self._words, text, body):
                    self._add(position, note, text, body)
            if count == _SLICE or size > _SLICE_BYTES:
                return key
        return None


def _listed_classes() -> Iterator[int]:
    return (classes for classes in ALL_CLASS_SETS if not classes & UNLISTED)
