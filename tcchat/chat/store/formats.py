"""The store's format, and the way to it from each earlier one.

1  kept each room's record in the `rooms` table, which is now empty.
2  puts it beside the room's messages. A store of this format may hold records in both places.
3  has three clocks where the others had only the wall clock, and tables for bodies, inboxes
   and threads. The new fields' defaults are right for old records, so none is rewritten.
4  stores each task's state, with tables that list tasks and link their needs. Leases go by uptime.
"""

from collections.abc import Iterator
from heapq import merge
from itertools import islice

from msgspec.msgpack import encode

from tcchat.chat.rules.states import HELD
from tcchat.chat.store import layout, pending
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.indexes import places_of
from tcchat.chat.store.layout import Tables
from tcchat.chat.store.records import Queue, Room
from tcchat.chat.store.snapshot import Snapshot, decode_room
from tcchat.storage.database import Database, Schema, Txn, scan

_ROOMS_PER_STEP = 20_000
_ADDED_IN = dict.fromkeys(("bodies", "pending", "ready", "loads", "tickets", "threads"), 3)
_ADDED_IN |= dict.fromkeys(("piles", "tasks", "tallies", "needs"), 4)


def _migrate(database: Database, txn: Txn) -> int:
    tables = Tables(database)
    if rooms := list(islice(scan(txn, tables.format_1_rooms), _ROOMS_PER_STEP)):
        for name, record in rooms:
            txn.put(name + layout.ROOM_SUFFIX, record, db=tables.messages)
            txn.delete(name, db=tables.format_1_rooms)
        return 2
    batch = Batch(tables, txn)
    if database.format < 3:
        # The old times include downtime and clock steps, so idleness is counted afresh.
        batch.totals.uptime = batch.totals.idle_from = batch.totals.now
    else:
        _give_states(batch)
    batch.finish()
    return 4


def _give_states(batch: Batch) -> None:
    """Store the states that `pending.read` infers, and derive the indexes from them again."""
    txn, tables = batch.txn, batch.tables
    txn.drop(tables.ready, delete=False)
    txn.drop(tables.loads, delete=False)
    for time, subject in list(batch.queue(Queue.HOLDS)):
        batch.dequeue(Queue.HOLDS, time, subject)
    for key in list(txn.cursor(tables.pending).iternext(values=False)):
        record, room = pending.read(batch, key), layout.split_message_key(key)[0]
        assert record is not None
        for inbox, delivery in record.deliveries.items():
            if delivery.state is HELD:
                delivery.until = batch.uptime + max(1, delivery.until - batch.now)
            places = places_of(room, record, inbox)
            batch.indexes.count(batch, key, record, inbox, places, 1)
            if delivery.is_task:
                batch.indexes.relist(key, delivery.row, places, None, delivery.state)
        batch.totals.mail_bytes += 0 if record.is_task else record.size
        txn.put(key, encode(record), db=tables.pending)


SCHEMA = Schema(
    "chat",
    version=4,
    tables=(
        "rooms",
        "messages",
        "nonces",
        "recent",
        "listed",
        "sizes",
        "notes",
        "namespaces",
        "receipts",
        "queues",
        "marks",
        *_ADDED_IN,
    ),
    migrate=_migrate,
    added_in=_ADDED_IN,
)


class UnmigratedSnapshot(Snapshot):
    """Reads a store that cannot be migrated: it was opened read-only, or its disk is full."""

    __slots__ = ()

    def room(self, name: str) -> Room:
        stored = self.txn.get(name.encode(), None, self.tables.format_1_rooms)
        return decode_room(stored) if stored else super().room(name)

    def room_names(self, prefix: str = "", after: str = "") -> Iterator[str]:
        unmoved = scan(self.txn, self.tables.format_1_rooms, prefix.encode(), f"{after}\0".encode())
        return merge((name.decode() for name, _ in unmoved), super().room_names(prefix, after))
