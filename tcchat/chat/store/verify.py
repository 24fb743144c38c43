"""Checks the indexes, queues and totals against the records, and every stored signature."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

from msgspec import MsgspecError

from tcchat.chat.rules.authenticity import is_authentic
from tcchat.chat.rules.bodies import Body, BodyInfo
from tcchat.chat.rules.names import NONCES, UNLISTED, classes_of, is_key_owned
from tcchat.chat.store import access, layout, pending, threads
from tcchat.chat.store.batch import SIG_START_CHARS
from tcchat.chat.store.formats import SCHEMA
from tcchat.chat.store.messages import decode_message, size_of
from tcchat.chat.store.records import Queue, Room, Totals
from tcchat.chat.store.snapshot import (
    Snapshot,
    decode_nonce_use,
    decode_note,
    decode_receipt,
)
from tcchat.chat.store.store import Store
from tcchat.chat.store.verify_inboxes import Entry, Expected
from tcchat.storage.audit import UNREADABLE, Audit, Faults, Progress, compare

_SUMS = (
    *("rooms_by_classes", "room_bytes", "listed_bytes", "newest_bytes", "notes", "note_bytes"),
    *("pending_bytes", "outlived_bytes"),
)
_COUNTED = ("messages", "format_1_rooms", "recent", "listed", "sizes", "namespaces", "queues")


def verify(store: Store, progress: Progress) -> Faults:
    with store.read() as snapshot:
        try:
            audit = _Audit(snapshot, progress)
        except MsgspecError:
            yield "the totals or the limits are unreadable"
            return
        records = audit.rooms, audit.inboxes, audit.nonces, audit.notes, audit.receipts
        yield from audit.run(*records, audit.tokens, audit.totals)


class _Audit(Audit):
    """Looks up what each record implies in the other tables, and counts it.

    A table that holds more than was counted has strays. So only the inboxes' counts are held in
    memory.
    """

    def __init__(self, snapshot: Snapshot, progress: Progress) -> None:
        super().__init__(snapshot.txn, progress)
        self._snapshot = snapshot
        self._tables = snapshot.tables
        self._stated = snapshot.read_totals()
        snapshot.read_limits()
        self._counted = Totals()
        self._found: Counter[str] = Counter()
        lacking = [n for n in SCHEMA.added_in if getattr(self._tables, n) is self._tables.meta]
        self._outdated = () if self._tables.is_complete else ("ready", "loads", *lacking)
        """An older store lacks these tables, or will have them built anew when it is migrated."""

    def rooms(self) -> Faults:
        for name in self.counting(self._snapshot.room_names()):
            is_moved = self._has("messages", layout.room_key(name))
            self._found["messages" if is_moved else "format_1_rooms"] += 1
            try:
                room = self._snapshot.room(name)
                for check in (self._room_record, self._room_messages):
                    yield from (f"room {name}: {fault}" for fault in check(name, room))
            except UNREADABLE:
                yield f"room {name}: its record is unreadable"

    def _room_record(self, name: str, room: Room) -> Faults:
        classes, counted = classes_of(name), self._counted
        counted.rooms_by_classes[classes] += room.live
        if room.floor > room.head + 1 or (room.count and not room.live):
            yield f"it cannot hold seqs {room.floor} to {room.head}"
        if room.is_undone(room.head) or (room.count and room.is_undone(room.floor)):
            yield "its head or its floor lies in a gap"
        if room.edition > self._stated.last_edition or room.rank > self._stated.last_rank:
            yield "its edition or rank is ahead of the store's"
        if room.live and bool(room.rank) == bool(classes & UNLISTED):
            yield "its rank does not fit its name"
        yield from self._indexed("recent", layout.recent_key(name, room))
        yield from self._indexed("listed", layout.listed_key(name) if room.live else None)
        yield from self._indexed("sizes", layout.size_key(name, room))
        if room.queue is None or room.live == (room.queue is Queue.DEAD_ROOMS):
            yield "the reaper does not have it in the right queue"
        else:
            yield from self._queued(room.queue, room.queued, name.encode())

    def _room_messages(self, name: str, room: Room) -> Faults:
        count = size = newest = 0
        for key, line in self.entries(self._tables.messages, name.encode() + b"\0"):
            seq, newest = int.from_bytes(key[-8:]), len(line)
            with suppress(*UNREADABLE):
                newest = size_of(line)
            size += newest
            self._found["messages"] += 1
            if room.is_undone(seq):
                yield f"message {seq} has a seq that a restore undid"
            elif room.floor <= seq <= room.head:
                count += 1
            else:
                yield f"message {seq} is outside seqs {room.floor} to {room.head}"
            yield from (f"message {seq} {fault}" for fault in self._message(name, seq, line))
        yield from compare("the count of messages", room.count, count)
        yield from compare("the size", room.bytes, size)
        yield from compare("the size of the newest message", room.newest_bytes, newest)
        self._counted.room_bytes += size
        self._counted.newest_bytes += newest
        if not classes_of(name) & UNLISTED:
            self._counted.listed_bytes += size

    def _message(self, room: str, seq: int, line: bytes) -> Faults:
        try:
            message = decode_message(line)
        except UNREADABLE:
            yield "is unreadable"
            return
        if message.seq != seq or line.find(b"\n") != len(line) - 1:
            yield "is not one line that states its own seq"
        body = b""
        if message.body:
            body = self._snapshot.body(room, seq)
            yield from self._body(message.body, body, layout.message_key(room, seq))
            if seq > self._snapshot.room(room).last_body:
                yield "has a body that its room does not know of"
        if message.re is not None:
            link = threads.link_of(self._snapshot, room, seq)
            yield from self._indexed("threads", layout.message_key(room, seq))
            yield from self._indexed("threads", threads.index_key(room, link.root, seq))
            if link.parent != message.re:
                yield "is not linked to the message that it answers"
        if (message.to or message.re) and seq > self._snapshot.room(room).last_addressed:
            yield "is addressed, which its room does not know"
        if (sig := message.signature) and not is_authentic(room, message, body):
            yield "has a signature that does not verify"
        if message.nonce is not None and seq >= self._snapshot.room(room).floor:
            use = self._snapshot.nonce_use(room, message.author, message.nonce)
            # An imported room may hold a replay, and then the nonce belongs to the later message.
            if use is None or use.seq < seq:
                yield "could be replayed: its nonce is not recorded"
            elif use.seq == seq and sig and use.sig_start != sig[:SIG_START_CHARS]:
                yield "differs from the record of its nonce"

    def _body(self, stated: BodyInfo, body: bytes, key: bytes) -> Faults:
        yield from self._indexed("bodies", key)
        if Body.of(body).info != stated:
            yield "has a body that differs from its stated size or SHA-256"

    def inboxes(self) -> Faults:
        for _, stored in self._entries_of("threads"):
            link = threads.decode_link(stored) if stored else None
            self._found["threads"] += bool(link and link.is_gone and link.answers)
        expected = Expected(self._snapshot, self._counted)
        for key, stored in self._entries_of("pending"):
            (room, seq), record = layout.split_message_key(key), pending.decode_pending(stored)
            self._found["pending"] += 1
            faults = [*expected.faults_in(key, record)]
            if record.line:
                faults += (f"it {fault}" for fault in self._message(room, seq, record.line))
            faults += self._expect(expected.entries_for(key, record))
            yield from (f"pending message {room}:{seq}: {fault}" for fault in faults)
        yield from (f"inboxes: {fault}" for fault in self._expect(expected.counts()))
        yield from expected.faults_in_needs()
        for time, subject in self._snapshot.queue(Queue.FOLLOW_UPS):
            yield from self._queued(Queue.FOLLOW_UPS, time, subject)

    def _entries_of(self, table: str) -> Iterable[tuple[bytes, bytes]]:
        """An older store lacks some tables."""
        stored = getattr(self._tables, table)
        return () if stored is self._tables.meta else self.entries(stored)

    def _expect(self, entries: Iterable[Entry]) -> Faults:
        for table, key, value in entries:
            if table in self._outdated:
                continue
            if table == "queues":
                self._counted.queued[key[0]] += 1
            yield from self._indexed(table, key)
            stored = self._snapshot.txn.get(key, value, getattr(self._tables, table))
            if value is not None and stored != value:
                yield f"the entry {key!r} of the {table} table has the wrong value"

    def nonces(self) -> Faults:
        spent = 0
        entries = self.entries(self._tables.nonces)
        for prefix, alike in groupby(entries, lambda entry: entry[0][: entry[0].index(0) + 5]):
            abbreviated = set()
            for key, stored in alike:
                spent += not self._is_retained(key, stored)
                if not decode_nonce_use(stored).lookalike:
                    abbreviated.add(key[:-8])
            if len(abbreviated) > 1:
                yield f"room {prefix[:-5].decode()}: two keys are shown as one author"
        queued = 0
        for _, key in self._snapshot.queue(Queue.SPENT_NONCES):
            use = self._snapshot.txn.get(key, None, self._tables.nonces)
            queued += use is not None and not self._is_retained(key, use)
        self._counted.queued[Queue.SPENT_NONCES] = queued
        self._found["queues"] += queued
        yield from compare("the count of spent nonces in the reaper's queue", queued, spent)

    def _is_retained(self, key: bytes, use: bytes) -> bool:
        room = key[: key.index(0)].decode()
        try:
            message = self._snapshot.message(room, decode_nonce_use(use).seq)
        except UNREADABLE:
            return False
        nonce = message.nonce
        return nonce is not None and layout.nonce_key(room, message.author, nonce) == key

    def notes(self) -> Faults:
        entries = self.entries(self._tables.notes)
        for namespace, notes in groupby(entries, lambda entry: layout.split_note_key(entry[0])[0]):
            count = 0
            for stored_key, stored in notes:
                count += 1
                key = layout.split_note_key(stored_key)[1]
                for fault in self._note(namespace, key, stored_key, stored):
                    yield f"note {namespace}/{key}: {fault}"
            stated = self._snapshot.notes_in(namespace)
            yield from compare(f"namespace {namespace}: the count of notes", stated, count)
            self._found["namespaces"] += bool(stated)
            self._counted.notes += count

    def _note(self, namespace: str, key: str, stored_key: bytes, stored: bytes) -> Faults:
        try:
            note = decode_note(stored)
            note.value.decode()
        except UNREADABLE:
            yield "it is unreadable"
            return
        self._counted.note_bytes += note.size
        if note.body:
            body = self._snapshot.note_body(namespace, key)
            yield from self._body(note.body, body, layout.note_body_key(namespace, key))
        if stored_key != layout.note_key(namespace, key):
            yield "it is under the wrong key"
        if note.version > self._stated.last_version:
            yield "its version is ahead of the store's"
        if namespace == NONCES and not note.value.isdigit():
            yield "it is not a nonce"
        if note.queued is not None:
            yield from self._queued(note.queue, note.queued, stored_key)
        elif not (namespace == NONCES and is_key_owned(key)):
            yield "the reaper does not have it in a queue"

    def receipts(self) -> Faults:
        for key, stored in self.entries(self._tables.receipts):
            for fault in self._queued(Queue.RECEIPTS, decode_receipt(stored).queued, key):
                yield f"a retry id: {fault}"

    def tokens(self) -> Faults:
        for token in access.tokens(self._snapshot):
            if access.token(self._snapshot, token.name) != token:
                yield f"the token of {token.name!r} is stored under another name"

    def totals(self) -> Faults:
        for name in (*_SUMS, "queued", *(["mail_bytes"] if self._tables.is_complete else [])):
            stated, counted = getattr(self._stated, name), getattr(self._counted, name)
            yield from compare(f"the total {name}", stated, counted)
        for name in (*_COUNTED, *(n for n in SCHEMA.added_in if n not in self._outdated)):
            length = self.length(getattr(self._tables, name))
            yield from compare(f"the length of the {name} table", length, self._found[name])

    def _queued(self, queue: Queue, time: int, subject: bytes) -> Faults:
        self._counted.queued[queue] += 1
        return self._indexed("queues", layout.queue_key(queue, time, subject))

    def _indexed(self, table: str, key: bytes | None) -> Faults:
        if key is not None:
            if self._has(table, key):
                self._found[table] += 1
            else:
                yield f"it is missing from the {table} table"

    def _has(self, table: str, key: bytes) -> bool:
        return self._snapshot.txn.get(key, None, getattr(self._tables, table)) is not None
