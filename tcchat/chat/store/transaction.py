"""What every part of a batch needs: its time, its totals and the reaper's queues."""

from collections.abc import Hashable

from msgspec.msgpack import encode

from tcchat.chat.store import layout, threads
from tcchat.chat.store.layout import Mark, Tables
from tcchat.chat.store.messages import body_in
from tcchat.chat.store.records import Queue, Receipt, Time
from tcchat.chat.store.snapshot import CachingSnapshot
from tcchat.storage.database import Table, Txn


class Transaction(CachingSnapshot):
    __slots__ = ("changed", "limits", "now", "skew", "totals", "uptime")

    def __init__(self, tables: Tables, txn: Txn) -> None:
        super().__init__(tables, txn)
        self.totals = self.read_totals()
        self.limits = self.read_limits()
        # The time of the command being applied.
        self.now, self.uptime, self.skew = self.totals.now, self.totals.uptime, self.totals.skew
        self.changed: set[Hashable] = set()

    # Time

    def set_time(self, at: Time) -> None:
        """Begin a command. Steady time and uptime never run backwards."""
        totals = self.totals
        self.now = at.steady if at.steady > totals.now else totals.now
        self.uptime = totals.uptime_at(self.now, at.uptime)
        self.skew = totals.skew_at(at)

    def store_time(self) -> None:
        """For each change. A refusal leaves even the time alone, and so costs no sync."""
        totals = self.totals
        totals.now, totals.uptime, totals.skew = self.now, self.uptime, self.skew

    def time(self, now: int) -> int:
        return self.now

    @property
    def wall(self) -> int:
        return self.now + self.skew

    @property
    def ephemeral_cutoff(self) -> int:
        """An e- message that was sent at this steady time, or before, has expired."""
        return self.now - self.limits.ephemeral

    def time_left(self, queue: Queue, since: int) -> int:
        """Until the queue's retention has passed."""
        return since + self.limits.retention(queue) - queue.time(self.now, self.uptime)

    # What a message has besides its line

    def drop_parts(self, name: str, seq: int, line: bytes) -> None:
        """For a message that neither its ring nor an inbox holds any more."""
        self.drop_body(layout.message_key(name, seq), line)
        if line.find(b'"re":') > 0:
            threads.remove(self, name, seq)

    def drop_body(self, key: bytes, line: bytes) -> int:
        """Return the bytes freed."""
        if (body := body_in(line)) is None:
            return 0
        self.txn.delete(key, db=self.tables.bodies)
        return body.bytes

    # Indexes, receipts, marks and queues

    def move_entry(self, index: Table, old: bytes | None, new: bytes | None) -> None:
        if old != new:
            if old:
                self.txn.delete(old, db=index)
            if new:
                self.txn.put(new, b"", db=index)

    def put_receipt(self, key: bytes, receipt: Receipt, expired: Receipt | None) -> None:
        if expired is not None:
            self.dequeue(Queue.RECEIPTS, expired.queued, key)
        self.txn.put(key, encode(receipt), db=self.tables.receipts)
        self.enqueue(Queue.RECEIPTS, receipt.queued, key)

    def put_mark(self, kind: Mark, subject: str, value: bytes | None) -> None:
        if value is None:
            self.txn.delete(layout.mark_key(kind, subject), db=self.tables.marks)
        else:
            self.txn.put(layout.mark_key(kind, subject), value, db=self.tables.marks)
        self.changed.add(("mark", kind))

    def enqueue(self, queue: Queue, time: int, subject: bytes) -> None:
        key = layout.queue_key(queue, time, subject)
        self.totals.queued[queue] += self.txn.put(key, b"", overwrite=False, db=self.tables.queues)

    def dequeue(self, queue: Queue, time: int, subject: bytes) -> None:
        key = layout.queue_key(queue, time, subject)
        self.totals.queued[queue] -= self.txn.delete(key, db=self.tables.queues)
