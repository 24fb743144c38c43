"""Delivering messages, changing the states of tasks, and keeping each message while it is needed.

`Inboxes.move` is the only code that changes a state, and it follows `rules/states.py`.
"""

from collections.abc import Collection

from msgspec.msgpack import encode

from tcchat.chat.rules import states
from tcchat.chat.rules.addressing import DEFAULT_PRIORITY
from tcchat.chat.rules.names import is_name
from tcchat.chat.rules.states import DONE, READY, WAITING, Transition
from tcchat.chat.store import layout, pending
from tcchat.chat.store.indexes import Indexes, places_of
from tcchat.chat.store.messages import size_of
from tcchat.chat.store.pending import ROWS_PER_TASK, Delivery, Pending
from tcchat.chat.store.records import Queue, Ticket
from tcchat.chat.store.task_lists import status_of
from tcchat.chat.store.transaction import Transaction

Records = dict[bytes, Pending]

_EPHEMERAL = Queue.EPHEMERAL_PENDING


class Inboxes:
    """A message is named by its key. Whoever changes a record must `save` it.

    Saving can delete a record, and others that it kept, so read any record again after that.
    """

    __slots__ = ("_batch", "_indexes", "_records")

    def __init__(self, batch: Transaction, indexes: Indexes, records: Records) -> None:
        self._batch = batch
        self._indexes = indexes
        self._records = records

    def read(self, key: bytes) -> Pending | None:
        """Every caller gets the same object, so no step can undo the change of another."""
        if (record := self._records.get(key)) is None and (
            record := pending.read(self._batch, key)
        ):
            self._records[key] = record
        return record

    def task(self, key: bytes) -> Pending | None:
        record = self.read(key)
        return record if record and record.is_task else None

    def new_record(self, room: str, size: int, priority: int, tries: int, sender: str) -> Pending:
        batch = self._batch
        since = pending.queue_of(room).time(batch.now, batch.uptime)
        return Pending({}, priority, tries, size, since, batch.uptime, b"", sender, False)

    def deliver(self, key: bytes, record: Pending, inboxes: Collection[str], is_task: bool) -> None:
        """Put a new record into inboxes. A task's needs must be stored tasks."""
        batch, indexes, room = self._batch, self._indexes, key[:-9].decode()
        batch.totals.last_delivery = order = batch.totals.last_delivery + 1
        if record.needs:
            self._link_needs(key, record)
        must_wait = record.unmet or record.not_before
        for row, inbox in enumerate(inboxes, order * ROWS_PER_TASK):
            state = WAITING if must_wait or not is_name(inbox) else READY
            record.deliveries[inbox] = Delivery(order, is_task, 0, 0, "", "", 0, state, row)
            places = places_of(room, record, inbox)
            indexes.count(batch, key, record, inbox, places, 1)
            if is_task:
                indexes.relist(key, row, places, None, state)
            if state is WAITING:
                self.advance(key, record, inbox)
        is_open = state is READY or bool(record.open_inboxes)
        self._add(key, room, record)
        self._retain(key, record, is_open, 0, False)

    def _add(self, key: bytes, room: str, record: Pending) -> None:
        self._records[key] = record
        if pending.queue_of(room) is _EPHEMERAL:
            self._batch.enqueue(Queue.EPHEMERAL_PENDING, record.queued, key)

    # States

    def move(
        self, key: bytes, record: Pending, inbox: str, how: Transition, until: int = 0
    ) -> None:
        """`until` is when the lease or the delay ends, if the new state has one."""
        batch, indexes, delivery = self._batch, self._indexes, record.deliveries[inbox]
        assert delivery.state in how.sources, (delivery.state, how)
        places, before = places_of(key[:-9].decode(), record, inbox), status_of(record, delivery)
        indexes.count(batch, key, record, inbox, places, -1)
        if not delivery.is_task:
            del record.deliveries[inbox]
            return
        if how is states.RELEASE and not delivery.attempts:
            # It goes to the back, so that a reader who pages with a cursor does not miss it.
            batch.totals.last_delivery = delivery.order = batch.totals.last_delivery + 1
        delivery.state, delivery.until, record.active = how.target, until, batch.uptime
        indexes.count(batch, key, record, inbox, places, 1)
        indexes.relist(key, delivery.row, places, before, status_of(record, delivery))
        batch.changed.add(pending.topic(key))

    def advance(self, key: bytes, record: Pending, inbox: str) -> None:
        """Let a waiting task become ready, now or after its delay, if its needs are done."""
        if record.unmet:
            return
        if record.not_before > self._batch.now:
            self.move(key, record, inbox, states.POSTPONE, record.not_before)
            return
        self.move(key, record, inbox, states.RELEASE)
        if not is_name(inbox):  # a key has no inbox, and reads its tasks in the room
            self.move(key, record, inbox, states.CLEAR)

    def set_ticket(self, delivery: Delivery, ticket: Ticket | None) -> None:
        """The ticket before it stops being good."""
        txn, table = self._batch.txn, self._batch.tables.tickets
        if delivery.ticket:
            txn.delete(pending.ticket_key(delivery.ticket), db=table)
        delivery.ticket = ticket.id if ticket else ""
        if ticket:
            txn.put(pending.ticket_key(ticket.id), encode(ticket), db=table)

    def clear(self, key: bytes, record: Pending, inbox: str) -> None:
        self.set_ticket(record.deliveries[inbox], None)
        self.move(key, record, inbox, states.CLEAR)
        self.save(key, record)

    def clear_mail(self, key: bytes) -> None:
        """Take it out of every inbox. If it is the answer that a task needs, it is still kept."""
        if record := self.read(key):
            for inbox in list(record.deliveries):
                self.clear(key, record, inbox)

    # Needs

    def _link_needs(self, key: bytes, record: Pending) -> None:
        batch, (room, seq) = self._batch, layout.split_message_key(key)
        for need_seq in record.needs:
            need = self.task(need_key := layout.message_key(room, need_seq))
            assert need is not None
            if not need.is_done:
                record.unmet += (need_seq,)
                batch.txn.put(pending.need_key(room, need_seq, seq), b"", db=batch.tables.needs)
                self._require_confirm(need_key, room, need)

    def _require_confirm(self, key: bytes, room: str, record: Pending) -> None:
        if record.confirm:
            return
        before = [status_of(record, each) for each in record.deliveries.values()]
        record.confirm = True
        for old, (inbox, each) in zip(before, record.deliveries.items(), strict=True):
            places, new = places_of(room, record, inbox), status_of(record, each)
            self._indexes.relist(key, each.row, places, old, new)
        self.save(key, record)

    def meet_need(self, key: bytes, record: Pending, need: int) -> None:
        batch, (room, seq) = self._batch, layout.split_message_key(key)
        record.unmet = tuple(each for each in record.unmet if each != need)
        batch.txn.delete(pending.need_key(room, need, seq), db=batch.tables.needs)

    # Keeping

    def save(self, key: bytes, record: Pending) -> None:
        for delivery in record.deliveries.values():
            if is_open := states.is_open(delivery.state, record.confirm):
                break
        else:
            is_open = False
        if is_open and record.is_open:
            self._store(key, record)
        else:
            self._retain(key, record, is_open, record.needed_by, record.is_kept)

    def remove(self, key: bytes) -> bool:
        """Take a message out of every inbox and list. Return whether it was in any."""
        if record := self.read(key):
            self._retain(key, record, False, 0, False, must_go=True)
        return record is not None

    def keep(self, key: bytes, line: bytes) -> bool:
        """Say whether a message that is leaving its ring is still needed, and if so keep it."""
        if (record := self.read(key)) is None:
            return False
        if not record.is_retained:
            self._delete(key, record)
            return False
        record.line = line
        self._batch.totals.outlived_bytes += record.size
        self._store(key, record)
        return True

    def resize(self, key: bytes, record: Pending, line: bytes) -> None:
        """Give a message that is in no inbox another line, and no body."""
        totals, growth = self._batch.totals, len(line) - record.size
        totals.pending_bytes += growth * record.is_retained
        record.size = len(line)
        if record.line:
            self._batch.drop_body(key, record.line)
            totals.outlived_bytes += growth
            self._batch.txn.delete(key, db=self._batch.tables.pending)  # no old byte may stay
            record.line = line
        self._store(key, record)

    def keep_answer(self, room: str, seq: int, is_kept: bool) -> None:
        batch, key = self._batch, layout.message_key(room, seq)
        if (record := self.read(key)) is None:
            if not (is_kept and (line := batch.line(room, seq))):
                return
            record = self.new_record(room, size_of(line), DEFAULT_PRIORITY, 0, "")
            if pending.queue_of(room) is _EPHEMERAL:
                record.queued = batch.said_at(room, batch.room(room), seq)
            self._add(key, room, record)
        if record.is_kept != is_kept:
            self._retain(key, record, record.is_open, record.needed_by, is_kept)

    def _retain(
        self,
        key: bytes,
        record: Pending,
        is_open: bool,
        needed_by: int,
        is_kept: bool,
        must_go: bool = False,
    ) -> None:
        """Set the reasons to keep a message, and store or delete its record to match."""
        batch, opened, is_task = self._batch, is_open - record.is_open, record.is_task
        kept_answers, keeps_answers = record.keeps_answers, is_open or needed_by > 0
        is_retained, room = keeps_answers or is_kept, key[:-9].decode()
        batch.totals.pending_bytes += record.size * (is_retained - (kept_answers or record.is_kept))
        record.is_open, record.needed_by, record.is_kept = is_open, needed_by, is_kept
        if opened:
            if not is_task:
                batch.totals.mail_bytes += opened * record.size
            if (queue := pending.queue_of(room)) is not _EPHEMERAL:
                if is_open:
                    record.queued = record.active = batch.uptime
                (batch.enqueue if is_open else batch.dequeue)(queue, record.queued, key)
        if is_retained or (is_task and not (record.line or must_go)):
            self._store(key, record)
        else:
            self._delete(key, record)
        # Other records change last, since one of them may be what keeps this one.
        for seq in record.needs if opened else ():
            if need := self.task(need_key := layout.message_key(room, seq)):
                self._retain(need_key, need, need.is_open, need.needed_by + opened, need.is_kept)
        if is_task and keeps_answers != kept_answers:
            for delivery in record.deliveries.values():
                if delivery.state is DONE:
                    self.keep_answer(room, delivery.outcome, keeps_answers)

    def _store(self, key: bytes, record: Pending) -> None:
        self._batch.txn.put(key, encode(record), db=self._batch.tables.pending)
        self._batch.store_time()

    def _delete(self, key: bytes, record: Pending) -> None:
        batch, indexes, (room, seq) = self._batch, self._indexes, layout.split_message_key(key)
        for inbox, delivery in record.deliveries.items():
            places = places_of(room, record, inbox)
            indexes.count(batch, key, record, inbox, places, -1)
            if delivery.is_task:
                indexes.relist(key, delivery.row, places, status_of(record, delivery), None)
                self.set_ticket(delivery, None)
                batch.changed.add(pending.topic(key))
        for need in record.unmet:
            batch.txn.delete(pending.need_key(room, need, seq), db=batch.tables.needs)
        del self._records[key]
        batch.txn.delete(key, db=batch.tables.pending)
        if pending.queue_of(room) is _EPHEMERAL:
            batch.dequeue(Queue.EPHEMERAL_PENDING, record.queued, key)
        batch.store_time()
        if record.line:
            batch.totals.outlived_bytes -= record.size
            batch.drop_parts(room, seq, record.line)
