"""What the records of tasks and mail imply of the other tables, worked out afresh to check them."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.msgpack import encode

from tcchat.chat.rules.states import DONE, HELD, READ, READY, WAITING
from tcchat.chat.store import layout, pending, ready, task_lists
from tcchat.chat.store.indexes import places_of
from tcchat.chat.store.messages import decode_message, size_of
from tcchat.chat.store.pending import Delivery, Pending
from tcchat.chat.store.ready import Load
from tcchat.chat.store.records import Queue, Totals
from tcchat.chat.store.snapshot import Snapshot
from tcchat.storage.audit import Faults, compare

Entry = tuple[str, bytes, bytes | None]
"""This is the name of a table, a key that it must have, and that key's value if it is known."""


class Expected:
    def __init__(self, snapshot: Snapshot, totals: Totals) -> None:
        self._snapshot = snapshot
        self._totals = totals
        self._loads: defaultdict[tuple[str, str], Load] = defaultdict(Load)
        self._tallies: defaultdict[bytes, Counter[int]] = defaultdict(Counter)
        self._uncounted: Counter[bytes] = Counter()
        """For each task, this is the dependents that it states, less those that were found."""

    def faults_in(self, key: bytes, record: Pending) -> Faults:
        (room, seq), totals = layout.split_message_key(key), self._totals
        totals.pending_bytes += record.size * record.is_retained
        totals.mail_bytes += record.size * (record.is_open and not record.is_task)
        totals.outlived_bytes += record.size * bool(record.line)
        in_ring = self._snapshot.line(room, seq)
        if bool(in_ring) == bool(record.line):
            yield "it must be stored exactly once"
            return
        yield from compare("its size", record.size, size_of(in_ring or record.line))
        if record.is_open != bool(record.open_inboxes):
            yield "it is wrong about being open"
        if not (record.is_retained or (record.is_task and in_ring)):
            yield "there is no reason to keep it"
        if record.is_kept and not self._is_kept(room, seq, in_ring or record.line):
            yield "it is kept for a task that does not keep it"
        if record.needed_by:
            self._uncounted[key] += record.needed_by
        for need in record.needs if record.is_open else ():
            if pending.task(self._snapshot, room, need):
                self._uncounted[layout.message_key(room, need)] -= 1
        for inbox, delivery in record.deliveries.items():
            yield from (f"for {inbox}, {each}" for each in self._delivery(key, record, delivery))

    def _is_kept(self, room: str, seq: int, line: bytes) -> bool:
        task = pending.task(self._snapshot, room, decode_message(line).re or 0)
        return task is not None and task.keeps_answers and seq in task.answers

    def _delivery(self, key: bytes, record: Pending, delivery: Delivery) -> Faults:
        state = delivery.state
        if record.unmet and state in (READY, HELD, READ, DONE):
            yield "it did not wait for what it needs"
        if state is WAITING and not (delivery.until or record.unmet):
            yield "it is waiting for nothing"
        if state is HELD and not (delivery.ticket and delivery.until):
            yield "it is held without a ticket or a lease"
        if (state is DONE and not delivery.outcome) or (state < DONE and delivery.outcome):
            yield "its outcome does not fit its state"
        if delivery.ticket:
            ticket = pending.ticket(self._snapshot, delivery.ticket)
            is_own = ticket and layout.message_key(ticket.room, ticket.seq) == key
            if not (ticket and is_own and record.deliveries.get(ticket.inbox) is delivery):
                yield "its ticket is missing, or is another message's"

    def entries_for(self, key: bytes, record: Pending) -> Iterator[Entry]:
        room, seq = layout.split_message_key(key)
        queue = pending.queue_of(room)
        if record.is_open or queue is Queue.EPHEMERAL_PENDING:
            yield "queues", layout.queue_key(queue, record.queued, key), b""
        for need in record.unmet:
            yield "needs", pending.need_key(room, need, seq), b""
        for inbox, delivery in record.deliveries.items():
            places, state = places_of(room, record, inbox), delivery.state
            if delivery.until:
                timer = Queue.DELAYS if state is WAITING else Queue.HOLDS
                subject = pending.timer_subject(inbox, key)
                yield "queues", layout.queue_key(timer, delivery.until, subject), b""
            if delivery.ticket:
                yield "tickets", pending.ticket_key(delivery.ticket), None
            for run in places.runs if state is READY else ():
                yield "ready", run + ready.position(record.priority, delivery.order), key
            for names in places.loads if state <= WAITING else ():
                _add(self._loads[names], record, delivery)
            if delivery.is_task:
                status = task_lists.status_of(record, delivery)
                holder = [task_lists.held_by(delivery.worker)] if state is HELD else []
                for name in (*places.lists, *holder):
                    yield "tasks", name + task_lists.row_suffix(status, delivery.row), key
                for name in places.tallies:
                    self._tallies[name][status] += 1

    def counts(self) -> Iterator[Entry]:
        """Call this after the last record."""
        for names, load in self._loads.items():
            yield "loads", ready.load_key(*names), encode(load)
            if pile := ready.pile_key(*names, load):
                yield "piles", pile, b""
        for name, tally in self._tallies.items():
            yield "tallies", name, encode([tally[status] for status in task_lists.STATUSES])

    def faults_in_needs(self) -> Faults:
        for key, difference in self._uncounted.items():
            if difference:
                room, seq = layout.split_message_key(key)
                yield f"pending message {room}:{seq}: it miscounts the open tasks that need it"


def _add(load: Load, record: Pending, delivery: Delivery) -> None:
    is_mail = not delivery.is_task
    load.count += 1
    load.bytes += record.size
    load.hidden += delivery.state is not READY
    load.free_tasks += delivery.state is READY and not (is_mail or record.trust)
    load.mail += is_mail
    load.mail_bytes += is_mail * record.size
