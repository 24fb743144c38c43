"""Changing the store: the steps that commands are made of, each keeping indexes and totals true."""

import math
from collections.abc import Collection, Hashable
from itertools import islice

from msgspec.msgpack import encode

from tcchat.chat.rules.bodies import Body
from tcchat.chat.rules.names import (
    EPHEMERAL,
    EVENTS,
    NONCES,
    UNLISTED,
    classes_of,
    is_key_owned,
    is_listed_note,
)
from tcchat.chat.store import layout, ready
from tcchat.chat.store.inboxes import Inboxes, Records
from tcchat.chat.store.indexes import Indexes
from tcchat.chat.store.layout import Mark, Tables
from tcchat.chat.store.messages import Message, decode_message, size_of
from tcchat.chat.store.records import MAIL_SHARE, Limits, NonceUse, Note, Queue, Room
from tcchat.chat.store.snapshot import decode_nonce_use
from tcchat.chat.store.transaction import Transaction
from tcchat.storage.database import Txn, overwrite, scan_back
from tcchat.storage.gaps import following

SIG_START_CHARS = 12
LIMITS_CHANGED = ("limits",)

_MAX_TRIMMED = 1024
"""More than any one line displaces. After a cap is lowered, the reaper does the rest."""
_MIN_LINE_BYTES = 32
_SHORT_VALUE_BYTES = 1024
"""LMDB gives no page of its own to a value this short."""


class Batch(Transaction):
    """Rooms' records, counts and totals are written once, however many commands changed them."""

    __slots__ = ("_edited", "_messages", "_namespaces", "_records", "_totals_before", "indexes")
    max_cached_rooms = math.inf  # the cache holds the edits

    def __init__(self, tables: Tables, txn: Txn) -> None:
        super().__init__(tables, txn)
        self._totals_before = encode(self.totals)
        self._edited: dict[str, tuple[bytes | None, bytes | None]] = {}
        """Rooms yet to be written, with the keys that they still have in `recent` and `sizes`."""
        self.indexes = Indexes()
        self._records: Records = {}
        self._namespaces: dict[str, tuple[int, int]] = {}
        self._messages = txn.cursor(tables.messages)

    @property
    def inboxes(self) -> Inboxes:
        """It is made afresh, since a cycle would keep the transaction until a collection."""
        return Inboxes(self, self.indexes, self._records)

    def finish(self) -> Collection[Hashable]:
        self._write_rooms()
        self.indexes.write(self)
        for namespace, (count, version) in self._namespaces.items():
            if count:
                stored = count.to_bytes(8) + version.to_bytes(8)
                self.txn.put(namespace.encode(), stored, db=self.tables.namespaces)
            else:
                self.txn.delete(namespace.encode(), db=self.tables.namespaces)
        if (totals := encode(self.totals)) != self._totals_before:
            self.txn.put(layout.TOTALS_KEY, totals, db=self.tables.meta)
        return self.changed

    def set_limits(self, limits: Limits) -> None:
        if limits != self.stored_limits():
            self.txn.put(layout.LIMITS_KEY, encode(limits), db=self.tables.meta)
            self.limits = limits
            self.changed.add(LIMITS_CHANGED)

    # Rooms

    def edit_room(self, name: str) -> Room:
        if name not in self._edited:
            room = self.room(name)
            self._edited[name] = layout.recent_key(name, room), layout.size_key(name, room)
        self.store_time()
        return self.rooms[name]

    def _write_rooms(self) -> None:
        tables = self.tables
        for name, (recent, size) in self._edited.items():
            room = self.rooms[name]
            if room.live or room.head or room.queue is not None:
                self.txn.put(layout.room_key(name), encode(room), db=tables.messages)
            else:
                self.txn.delete(layout.room_key(name), db=tables.messages)
            self.move_entry(tables.recent, recent, layout.recent_key(name, room))
            self.move_entry(tables.sizes, size, layout.size_key(name, room))
        self._edited.clear()

    def open_room(self, name: str) -> None:
        """Begin a room's next generation. Append its first message next."""
        room = self.edit_room(name)
        room.live = True
        room.generation = max(room.generation, self.totals.generation_floor) + 1
        room.first_seq = room.next_seq
        self.renew_edition(name)
        self.totals.rooms_by_classes[classes_of(name)] += 1
        self.move_entry(self.tables.listed, None, layout.listed_key(name))

    def close_room(self, name: str) -> None:
        """End the generation of a room that has been emptied."""
        self.edit_room(name).live = False
        self.totals.rooms_by_classes[classes_of(name)] -= 1
        self.move_entry(self.tables.listed, layout.listed_key(name), None)
        self.schedule_room(name)

    def forget_room(self, name: str) -> None:
        self._requeue_room(name, None, 0)
        self.rooms[name] = self.unused_room()
        self.put_mark(Mark.BRIDGE, name, None)  # its seqs start again, so a cursor must too

    def renew_edition(self, name: str) -> None:
        self.totals.last_edition += 1
        self.edit_room(name).edition = self.totals.last_edition

    def append(self, name: str, lines: list[bytes], body: Body | None = None) -> int:
        """Store lines as the room's next seqs, and return their size. A body is the last one's."""
        room, totals, classes = self.edit_room(name), self.totals, classes_of(name)
        first, was_empty = room.next_seq, room.floor > room.head
        if was_empty:
            room.floor = first
        room.head = first + len(lines) - 1
        room.written, room.active = self.now + self.skew, self.uptime
        if classes & EPHEMERAL and room.skew_at(first) != self.skew:
            later = [each for each in room.skews if each[0] > room.floor]
            oldest = room.floor, room.skew_at(room.floor)
            room.skews = (oldest, *later, (first, self.skew))
        keys = layout.message_keys(name, range(first, room.head + 1))
        self._messages.putmulti(zip(keys, lines))  # noqa: B905 (strict= is slow)
        size, newest = sum(map(len, lines)), len(lines[-1])
        if body is not None:
            self.txn.put(keys[-1], body.data, db=self.tables.bodies)
            room.last_body, size, newest = room.head, size + len(body.data), newest + len(body.data)
        self._resize(name, room, size, newest)
        if not classes & UNLISTED:
            rank = self.now if self.now > totals.last_rank else totals.last_rank + 1
            room.rank = totals.last_rank = rank
        if was_empty:
            self.schedule_room(name)
        self.changed.add(name)
        return size

    def rewrite(self, name: str, seq: int, line: bytes) -> None:
        """Any body goes with the old line."""
        room, key = self.edit_room(name), layout.message_key(name, seq)
        old = overwrite(self.txn, self.tables.messages, key, line)
        newest = len(line) if seq == room.head else room.newest_bytes
        self._resize(name, room, len(line) - len(old) - self.drop_body(key, old), newest)
        room.redactions += 1
        self.renew_edition(name)

    def drop_oldest(self, name: str, most: int = 1, enough_bytes: float = math.inf) -> int:
        """Drop at least one message, and return how many."""
        room, pop, table = self.edit_room(name), self.txn.pop, self.tables.messages
        seq, dropped, freed = room.floor, 0, 0
        while True:
            key = layout.message_key(name, seq)
            line = pop(key, table) or b""
            size = size_of(line) if seq <= room.last_body else len(line)
            may_be_pending = seq <= room.last_addressed
            if not self.inboxes.keep(key, line) if may_be_pending else size > len(line):
                self.drop_parts(name, seq, line)
            if line.find(b'"nonce"') > 0:
                self._retire_nonce(name, decode_message(line))
            seq = following(room.gaps, seq) if room.gaps and seq < room.head else seq + 1
            dropped, freed = dropped + 1, freed + size
            if freed >= enough_bytes or dropped == most:
                break
        room.floor = seq
        self._resize(name, room, -freed, room.newest_bytes if seq <= room.head else 0)
        return dropped

    def _resize(self, name: str, room: Room, growth: int, newest_bytes: int) -> None:
        totals = self.totals
        room.bytes += growth
        totals.room_bytes += growth
        if not classes_of(name) & UNLISTED:
            totals.listed_bytes += growth
        totals.newest_bytes += newest_bytes - room.newest_bytes
        room.newest_bytes = newest_bytes

    def trim(self, name: str, added_bytes: int = 0) -> None:
        """Fit a ring to its cap, then all mail and all rooms to theirs, the largest first."""
        limits, room, totals = self.limits, self.room(name), self.totals
        steps = _MAX_TRIMMED + added_bytes // _MIN_LINE_BYTES
        if (excess := room.bytes - limits.room_bytes) > 0 and (spare := room.count - 1) > 0:
            steps -= self.drop_oldest(name, spare if spare < steps else steps, excess)
        while steps and totals.mail_bytes > limits.room_bytes_total // MAIL_SHARE:
            self._drop_oldest_mail(0)
            steps -= 1
        while steps and totals.room_bytes + totals.outlived_bytes > limits.room_bytes_total:
            largest = self.largest_room()
            # Mail that has outlived its ring must not cost a smaller room its history.
            least = self.room(largest).bytes if largest else 0
            if not (totals.outlived_bytes and totals.mail_bytes and self._drop_oldest_mail(least)):
                if not largest:
                    return
                self.drop_oldest(largest)
            steps -= 1

    def _drop_oldest_mail(self, least_bytes: int) -> bool:
        """Clear one message from the largest pile, if that is larger than `least_bytes`."""
        pile = self.indexes.largest_pile(self)
        if pile is None or pile[0] <= least_bytes:
            return False
        _, room, inbox = pile
        record = self.inboxes.read(key := ready.oldest_mail(self, room, inbox))
        assert record is not None
        self.inboxes.clear(key, record, inbox)
        return True

    def largest_room(self) -> str | None:
        self._write_rooms()
        for key, _ in scan_back(self.txn, self.tables.sizes):
            return key[8:].decode()
        return None

    def schedule_room(self, name: str) -> None:
        """Queue a room for the first thing that could become due in it.

        A write can only postpone that, so it leaves the queue alone: the reaper finds that the
        entry is not due yet, and schedules the room again.
        """
        room = self.room(name)
        if not room.live:
            self._requeue_room(name, Queue.DEAD_ROOMS, self.uptime)
            return
        concerns = [self.idle_queue(name)]
        if classes_of(name) & EPHEMERAL and room.count:
            concerns.append((Queue.EPHEMERAL_ROOMS, self.said_at(name, room, room.floor)))
        self._requeue_room(name, *min(concerns, key=lambda each: self.time_left(*each)))

    def idle_queue(self, name: str) -> tuple[Queue, int]:
        """The retention that ends a live room, and the uptime that it runs from."""
        room = self.room(name)
        if name == EVENTS or self.mark(Mark.PINNED_ROOM, name) is not None:
            return Queue.IDLE_ROOMS, self.uptime
        is_stillborn = room.head <= room.first_seq and self.limits.stillborn < self.limits.idle
        queue = Queue.STILLBORN_ROOMS if is_stillborn else Queue.IDLE_ROOMS
        return queue, max(room.active, self.totals.idle_from)

    def _requeue_room(self, name: str, queue: Queue | None, time: int) -> None:
        room = self.edit_room(name)
        if room.queue is not None:
            self.dequeue(room.queue, room.queued, name.encode())
        room.queue, room.queued = queue, time
        if queue is not None:
            self.enqueue(queue, time, name.encode())

    # Nonces

    def use_nonce(self, name: str, message: Message, lookalike: bool) -> None:
        use = NonceUse(message.seq, (message.signature or "")[:SIG_START_CHARS], lookalike)
        key = layout.nonce_key(name, message.author, message.nonce or 0)
        self.txn.put(key, encode(use), db=self.tables.nonces)

    def _retire_nonce(self, name: str, dropped: Message) -> None:
        if dropped.nonce is None:
            return
        key = layout.nonce_key(name, dropped.author, dropped.nonce)
        cursor = self.txn.cursor(self.tables.nonces)
        # An imported room may hold a replayed message, and then the nonce belongs to the later one.
        if cursor.set_key(key) and (use := decode_nonce_use(cursor.value())).seq == dropped.seq:
            signer_wrote_again = cursor.next() and cursor.key().startswith(key[:-8])
            if signer_wrote_again:
                self.txn.delete(key, db=self.tables.nonces)
            else:
                self.keep_last_nonce(key, use)

    def keep_last_nonce(self, key: bytes, use: NonceUse) -> None:
        """Keep a nonce that no message holds, in place of the one before it from that signer."""
        table = self.tables.nonces
        for older_key, stored in islice(scan_back(self.txn, table, key[:-8], below=key), 1):
            if (queued := decode_nonce_use(stored).queued) is not None:
                self.txn.delete(older_key, db=table)
                self.dequeue(Queue.SPENT_NONCES, queued, older_key)
        use.queued = self.uptime
        self.txn.put(key, encode(use), db=table)
        self.enqueue(Queue.SPENT_NONCES, use.queued, key)

    # Notes

    def put_note(
        self,
        namespace: str,
        key: str,
        value: bytes,
        old: Note | None,
        expires: int | None = None,
        written: int = 0,
        body: Body | None = None,
        via: str = "",
    ) -> Note:
        """`old` is what is stored there now. `written` is the time to show, if not the present."""
        stored_key, totals = layout.note_key(namespace, key), self.totals
        totals.last_version += 1
        note = Note(
            value, totals.last_version, written or self.now + self.skew, expires, None, self.uptime
        )
        note.via = via
        self._note_changed(namespace, key, old is None)
        if old is not None and old.expires is None and expires is None:
            note.queued = old.queued  # as with rooms, the reaper reschedules it
        else:
            if old is not None and old.queued is not None:
                self.dequeue(old.queue, old.queued, stored_key)
            if not (namespace == NONCES and is_key_owned(key)):
                note.queued = expires or self.uptime
                self.enqueue(note.queue, note.queued, stored_key)
        totals.note_bytes += len(value) - (len(old.value) if old else 0)
        if old is not None and old.body:
            totals.note_bytes -= old.body.bytes
            self.txn.delete(layout.note_body_key(namespace, key), db=self.tables.bodies)
        if body is not None:
            note.body = body.info
            totals.note_bytes += len(body.data)
            self.txn.put(layout.note_body_key(namespace, key), body.data, db=self.tables.bodies)
        if old is not None and len(old.value) > _SHORT_VALUE_BYTES:
            overwrite(self.txn, self.tables.notes, stored_key, encode(note))
        else:
            self.txn.put(stored_key, encode(note), db=self.tables.notes)
        return note

    def delete_note(self, namespace: str, key: str) -> bool:
        note = self.stored_note(namespace, key)
        if note is None:
            return False
        stored_key = layout.note_key(namespace, key)
        self.txn.delete(stored_key, db=self.tables.notes)
        if note.queued is not None:
            self.dequeue(note.queue, note.queued, stored_key)
        if note.body:
            self.txn.delete(layout.note_body_key(namespace, key), db=self.tables.bodies)
        self._note_changed(namespace, key, -1)
        self.totals.note_bytes -= note.size
        return True

    def postpone_note(self, namespace: str, key: str, note: Note, time: int) -> None:
        stored_key = layout.note_key(namespace, key)
        self.dequeue(note.queue, note.queued or 0, stored_key)
        self.enqueue(note.queue, time, stored_key)
        note.queued = time
        self.txn.put(stored_key, encode(note), db=self.tables.notes)

    def namespace(self, name: str) -> tuple[int, int]:
        return self._namespaces.get(name) or super().namespace(name)

    def _note_changed(self, namespace: str, key: str, added: int) -> None:
        totals = self.totals
        count, version = self._namespaces.get(namespace) or self.namespace(namespace)
        totals.notes += added
        if is_listed_note(namespace, key):
            version = totals.last_listing = totals.last_listing + 1
            self.changed.add(layout.listing_topic(namespace))
        self._namespaces[namespace] = count + added, version if count + added else 0
        self.changed.add(layout.note_topic(namespace, key))
        self.store_time()
