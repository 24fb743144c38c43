"""Reading the store, inside one transaction."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from msgspec.msgpack import Decoder

from tcchat.chat.rules.names import EPHEMERAL, classes_of
from tcchat.chat.store import layout
from tcchat.chat.store.layout import Mark, Tables
from tcchat.chat.store.limits import limits_of
from tcchat.chat.store.messages import Message, decode_message
from tcchat.chat.store.records import Limits, NonceUse, Note, Queue, Receipt, Room, Totals
from tcchat.settings import Settings
from tcchat.storage.database import Reading, Txn, scan, scan_back

decode_room = Decoder(Room).decode
decode_note = Decoder(Note).decode
decode_nonce_use = Decoder(NonceUse).decode
decode_receipt = Decoder(Receipt).decode
_decode_totals = Decoder(Totals).decode
_decode_limits = Decoder(Limits).decode

SEQ_FLOOR_KEY = b"seq floor"

_LINES_PER_STEP = 16
_PAST_ANY_NONCE = b"\xff"
_PAST_A_ROOM = b"\2"


class Snapshot(Reading[Tables]):
    __slots__ = ("__weakref__",)

    def read_totals(self) -> Totals:
        stored = self.txn.get(layout.TOTALS_KEY, None, self.tables.meta)
        return _decode_totals(stored) if stored else Totals()

    def stored_limits(self) -> Limits | None:
        stored = self.txn.get(layout.LIMITS_KEY, None, self.tables.meta)
        return _decode_limits(stored) if stored else None

    def read_limits(self) -> Limits:
        return self.stored_limits() or limits_of(Settings())

    def time(self, now: int) -> int:
        """The steady time as a command would take it, so that readers and writers agree."""
        return max(now, self.read_totals().now)

    def room(self, name: str) -> Room:
        """A room that never existed is an empty one of generation 0."""
        stored = self.txn.get(layout.room_key(name), None, self.tables.messages)
        return decode_room(stored) if stored else self.unused_room()

    def unused_room(self) -> Room:
        floor = self.seq_floor()
        return Room(gaps=((1, floor),)) if floor else Room()

    def seq_floor(self) -> int:
        """A room without a record starts above this, in case a restore has undone its record."""
        return int(self.txn.get(SEQ_FLOOR_KEY, b"0", self.tables.meta))

    def room_names(self, prefix: str = "", after: str = "") -> Iterator[str]:
        """In order, every room that has a record, reaped ones included."""
        cursor, wanted = self.txn.cursor(self.tables.messages), prefix.encode()
        start = max(wanted, after.encode() + _PAST_A_ROOM)
        while cursor.set_range(start) and (key := cursor.key()).startswith(wanted):
            name, is_message, _ = key.partition(b"\0")
            if is_message:
                start = name + layout.ROOM_SUFFIX  # seek over its messages
            else:
                yield name[:-1].decode()
                start = key + b"\0"

    def line(self, name: str, seq: int) -> bytes | None:
        return self.txn.get(layout.message_key(name, seq), None, self.tables.messages)

    def message(self, name: str, seq: int) -> Message:
        return decode_message(self.line(name, seq) or b"")

    def lines(self, name: str, seqs: Sequence[int], enough_bytes: int = 2**62) -> list[bytes]:
        """Stored lines for `seqs`, rising or falling, stopping soon after `enough_bytes`.

        Empty if they begin at a seq that is not stored, or rise past the head.
        """
        lines: list[bytes] = []
        if seqs and seqs[-1] > self.room(name).head:
            return lines
        cursor = self.txn.cursor(self.tables.messages)
        if seqs and cursor.set_key(layout.message_key(name, seqs[0])):
            walk = cursor.iternext if seqs[0] <= seqs[-1] else cursor.iterprev
            values = islice(walk(keys=False, values=True), len(seqs))
            while enough_bytes > 0 and (step := list(islice(values, _LINES_PER_STEP))):
                lines += step
                enough_bytes -= sum(map(len, step))
        return lines

    def body(self, name: str, seq: int) -> bytes:
        """Of a message whose record says that it has one."""
        return self.txn.get(layout.message_key(name, seq), b"", self.tables.bodies)

    def seqs_with_bodies(self, name: str, first: int, last: int) -> Iterator[int]:
        """Loads none of them."""
        cursor, end = self.txn.cursor(self.tables.bodies), layout.message_key(name, last)
        if cursor.set_range(layout.message_key(name, first)):
            for key in takewhile(end.__ge__, cursor.iternext(keys=True, values=False)):
                yield int.from_bytes(key[-8:])

    def visible_floor(self, name: str, room: Room, now: int, ephemeral: int) -> int:
        """The oldest seq that may be shown: expired messages are hidden before they are reaped."""
        if not classes_of(name) & EPHEMERAL or not room.count:
            return room.floor
        cutoff = self.time(now) - ephemeral

        def is_fresh(seq: int) -> bool:
            return self.said_at(name, room, seq) > cutoff

        if is_fresh(room.floor):
            return room.floor
        seqs = room.seqs(room.floor, room.head)
        expired = bisect_left(seqs, True, key=is_fresh)
        return seqs[expired] if expired < len(seqs) else room.head + 1

    def said_at(self, name: str, room: Room, seq: int) -> int:
        """The steady time of a message in an e- room."""
        return max(0, self.message(name, seq).at - room.skew_at(seq))

    def nonce_use(self, room: str, did: str, nonce: int) -> NonceUse | None:
        stored = self.txn.get(layout.nonce_key(room, did, nonce), None, self.tables.nonces)
        return decode_nonce_use(stored) if stored else None

    def last_nonce(self, room: str, did: str) -> tuple[int, bool]:
        """A key's last nonce in a room, or -1, and whether it must be shown as its whole DID."""
        alike = layout.lookalike_prefix(room, did)
        cursor = self.txn.cursor(self.tables.nonces)
        if not (cursor.set_range(alike) and cursor.key().startswith(alike)):
            return -1, False
        signer = layout.signer_prefix(room, did)
        cursor.prev() if cursor.set_range(signer + _PAST_ANY_NONCE) else cursor.last()
        key, use = cursor.item()
        if key.startswith(signer):
            return int.from_bytes(key[-8:]), decode_nonce_use(use).lookalike
        return -1, True

    def stored_note(self, namespace: str, key: str) -> Note | None:
        """The note, even if its lease has run out."""
        stored = self.txn.get(layout.note_key(namespace, key), None, self.tables.notes)
        return decode_note(stored) if stored else None

    def note(self, namespace: str, key: str, now: int) -> Note | None:
        return self.unless_expired(self.stored_note(namespace, key), now)

    def note_body(self, namespace: str, key: str) -> bytes:
        return self.txn.get(layout.note_body_key(namespace, key), b"", self.tables.bodies)

    def unless_expired(self, note: Note | None, now: int) -> Note | None:
        return None if note and note.expires and note.expires <= self.time(now) else note

    def listed_notes(self, namespace: str, prefix: str, after: str) -> Iterator[tuple[str, Note]]:
        """In order of key, those whose lease has run out included."""
        start = f"{namespace}\0".encode()
        resume = start + after.encode() + b"\0"
        for key, stored in scan(self.txn, self.tables.notes, start + prefix.encode(), resume):
            yield key[len(start) :].decode(), decode_note(stored)

    def namespace(self, name: str) -> tuple[int, int]:
        """How many notes it holds, and the number of the last change to a listed one."""
        stored = self.txn.get(name.encode(), b"", self.tables.namespaces)
        return int.from_bytes(stored[:8]), int.from_bytes(stored[8:])

    def notes_in(self, namespace: str) -> int:
        return self.namespace(namespace)[0]

    def listing_version(self, namespace: str) -> int:
        """0 if it lists nothing, whatever unlisted notes it holds."""
        is_empty = next(self.listed_notes(namespace, "", ""), None) is None
        return 0 if is_empty else self.namespace(namespace)[1] + 1

    def receipt(self, key: bytes) -> Receipt | None:
        stored = self.txn.get(key, None, self.tables.receipts)
        return decode_receipt(stored) if stored else None

    def queue(self, queue: Queue, since: int = 0) -> Iterator[tuple[int, bytes]]:
        """Yield each entry's time and subject, oldest first."""
        start = layout.queue_key(queue, since, b"")
        for key, _ in scan(self.txn, self.tables.queues, start[:1], start):
            yield int.from_bytes(key[1:9]), key[9:]

    def recent_rooms(self, below: tuple[int, str] | None = None) -> Iterator[tuple[int, str]]:
        """The rank and name of each listed room, last written first."""
        end = below and below[0].to_bytes(8) + below[1].encode()
        for key, _ in scan_back(self.txn, self.tables.recent, below=end):
            yield int.from_bytes(key[:8]), key[8:].decode()

    def listed_rooms(self, classes: int, prefix: str = "", after: str = "") -> Iterator[str]:
        """In order of name, the listed rooms that have exactly these classes."""
        start = bytes([classes])
        resume = start + after.encode() + b"\0"
        for key, _ in scan(self.txn, self.tables.listed, start + prefix.encode(), resume):
            yield key[1:].decode()

    def mark(self, kind: Mark, subject: str) -> bytes | None:
        return self.txn.get(layout.mark_key(kind, subject), None, self.tables.marks)

    def marks(self, kind: Mark) -> Iterator[tuple[str, bytes]]:
        start = layout.mark_key(kind, "")
        for key, value in scan(self.txn, self.tables.marks, start):
            yield key[len(start) :].decode(), value


class CachingSnapshot(Snapshot):
    """Reads each room once, and gives every caller the same record."""

    __slots__ = ("rooms",)
    max_cached_rooms: float = 4096

    def __init__(self, tables: Tables, txn: Txn) -> None:
        super().__init__(tables, txn)
        self.rooms: dict[str, Room] = {}

    def room(self, name: str) -> Room:
        room = self.rooms.get(name)
        if room is None:
            if len(self.rooms) >= self.max_cached_rooms:
                self.rooms.clear()
            room = self.rooms[name] = super().room(name)
        return room
