"""Changing inboxes, keeping their indexes, counts and timers true."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from msgspec.msgpack import encode

from tcchat.changes import InTurn
from tcchat.chat.rules.addressing import Address
from tcchat.chat.store import layout, pending
from tcchat.chat.store.pending import Delivery, Load, Pending
from tcchat.chat.store.records import Queue, Ticket
from tcchat.chat.store.transaction import Transaction


def readers_topic(inbox: str, source: str) -> tuple[str, str, str]:
    return "inbox", inbox, source


def takers_topic(inbox: str, source: str) -> InTurn:
    return InTurn(("take", inbox, source))


class Inboxes:
    """A message is named by its key. A step that changes a `Pending` also stores it."""

    __slots__ = ("_batch", "_loads")

    def __init__(self, batch: Transaction, loads: dict[tuple[str, str], Load]) -> None:
        self._batch = batch
        self._loads = loads

    def load(self, source: str, inbox: str) -> Load:
        if (source, inbox) not in self._loads:
            self._loads[source, inbox] = pending.load(self._batch, source, inbox)
        return self._loads[source, inbox]

    def write_loads(self) -> None:
        txn, table = self._batch.txn, self._batch.tables.loads
        for (source, inbox), load in self._loads.items():
            if load.count:
                txn.put(pending.load_key(source, inbox), encode(load), db=table)
            else:
                txn.delete(pending.load_key(source, inbox), db=table)

    def deliver(
        self, room: str, seq: int, size: int, inboxes: Iterable[str], address: Address, sender: str
    ) -> None:
        batch, key, queue = self._batch, layout.message_key(room, seq), pending.queue_of(room)
        batch.totals.last_delivery += 1
        batch.totals.pending_bytes += size
        deliveries = {
            inbox: Delivery(batch.totals.last_delivery, bool(address.to)) for inbox in inboxes
        }
        since = queue.time(batch.now, batch.uptime)
        record = Pending(deliveries, address.priority, address.tries, size, since, batch.uptime)
        record.sender = sender
        for inbox in deliveries:
            self._index(room, key, record, inbox, 1)
        batch.enqueue(queue, since, key)
        self.store(key, record)

    def store(self, key: bytes, record: Pending) -> None:
        self._batch.txn.put(key, encode(record), db=self._batch.tables.pending)
        self._batch.store_time()

    def hold(self, key: bytes, record: Pending, inbox: str, until: int) -> None:
        """Hide it until a steady time, or with 0 make it ready."""
        room = layout.split_message_key(key)[0]
        self._index(room, key, record, inbox, -1)
        record.deliveries[inbox].held_until, record.active = until, self._batch.uptime
        self._index(room, key, record, inbox, 1)
        self.store(key, record)

    def set_ticket(self, delivery: Delivery, ticket: Ticket | None) -> None:
        """The one before it stops being good. Follow with a step that stores the record."""
        txn, table = self._batch.txn, self._batch.tables.tickets
        if delivery.ticket:
            txn.delete(pending.ticket_key(delivery.ticket), db=table)
        delivery.ticket = ticket.id if ticket else ""
        if ticket:
            txn.put(pending.ticket_key(ticket.id), encode(ticket), db=table)

    def clear(self, key: bytes, record: Pending, inboxes: Iterable[str]) -> None:
        batch, (room, seq) = self._batch, layout.split_message_key(key)
        for inbox in list(inboxes):
            self._index(room, key, record, inbox, -1)
            self.set_ticket(record.deliveries.pop(inbox), None)
        if record.deliveries:
            self.store(key, record)
            return
        batch.txn.delete(key, db=batch.tables.pending)
        batch.dequeue(pending.queue_of(room), record.queued, key)
        batch.totals.pending_bytes -= record.size
        batch.store_time()
        if record.line:
            batch.totals.outlived_bytes -= record.size
            batch.drop_parts(room, seq, record.line)

    def remove(self, key: bytes) -> bool:
        """From every inbox. Return whether it was in any."""
        if record := pending.read(self._batch, key):
            self.clear(key, record, record.deliveries)
        return record is not None

    def keep(self, key: bytes, line: bytes) -> bool:
        """For a message that leaves its ring. Return whether an inbox still needs it."""
        if record := pending.read(self._batch, key):
            record.line = line
            self._batch.totals.outlived_bytes += record.size
            self.store(key, record)
        return record is not None

    def _index(self, room: str, key: bytes, record: Pending, inbox: str, change: int) -> None:
        """Add a delivery to everything that is derived from it, or with -1 take it out."""
        batch, delivery = self._batch, record.deliveries[inbox]
        if delivery.held_until:
            step = batch.enqueue if change > 0 else batch.dequeue
            step(Queue.HOLDS, delivery.held_until, pending.hold_subject(inbox, key))
        position = pending.position(record.priority, delivery.order)
        places, topics = _places(room, record.sender, inbox, delivery.is_task)
        for load_key, prefix in places:
            load = self._loads.get(load_key) or self.load(*load_key)
            load.count += change
            load.bytes += change * record.size
            if delivery.held_until:
                load.held += change
                continue
            load.ready_tasks += change * delivery.is_task
            if change < 0:
                batch.txn.delete(prefix + position, db=batch.tables.ready)
            else:
                batch.txn.put(prefix + position, key, db=batch.tables.ready)
        if change > 0 and not delivery.held_until:
            batch.changed |= topics


class _Place(NamedTuple):
    """Where a delivery is counted and indexed for one of its sources."""

    load_key: tuple[str, str]
    prefix: bytes


@lru_cache(1024)
def _places(
    room: str, sender: str, inbox: str, is_task: bool
) -> tuple[list[_Place], frozenset[Hashable]]:
    """Also the topics of those who wait for such a delivery."""
    sources = pending.sources_of(room, sender)
    places = [_Place((each, inbox), pending.ready_prefix(inbox, each, is_task)) for each in sources]
    topics = (topic(inbox, each) for each in sources for topic in (readers_topic, takers_topic))
    return places, frozenset(topics)
