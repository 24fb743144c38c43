"""Removing what has expired, a little at a time."""

from tcchat.chat.commands.base import Command
from tcchat.chat.commands.holds import end_timer, expire
from tcchat.chat.commands.nonces import preserve_counter
from tcchat.chat.commands.outcomes import follow_up
from tcchat.chat.rules.names import EVENTS, OWNERSHIP, TOPICS
from tcchat.chat.rules.states import HELD, WAITING
from tcchat.chat.store import pending
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Mark, split_message_key, split_note_key
from tcchat.chat.store.records import PROMPT_QUEUES, Queue

STEPS_PER_COMMAND = 100


class Reap(Command):
    only_prompt: bool = False

    def apply(self, batch: Batch) -> bool:
        """Return whether more is due."""
        batch.set_time(self.at)
        batch.store_time()  # so that a quiet service's uptime outlasts a restart
        steps = STEPS_PER_COMMAND
        for queue in PROMPT_QUEUES if self.only_prompt else Queue:
            steps = reap_queue(batch, queue, steps)
            if not steps:
                return True
        if self.only_prompt:
            return False
        # Rooms and mail are only over their caps here if a cap has been lowered.
        totals = batch.totals
        before = totals.room_bytes, totals.mail_bytes, totals.outlived_bytes
        batch.trim(batch.largest_room() or EVENTS)
        return (totals.room_bytes, totals.mail_bytes, totals.outlived_bytes) != before


def reap_queue(batch: Batch, queue: Queue, steps: int) -> int:
    """Deal with what is due in one queue, and return how many of the steps are left."""
    while steps and batch.totals.queued[queue]:
        time, subject = next(batch.queue(queue))
        if batch.time_left(queue, time) > 0 and not batch.totals.is_over_bound(queue):
            break
        steps -= 1
        match queue:
            case Queue.LEASES:
                batch.delete_note(*split_note_key(subject))
            case Queue.IDLE_NOTES:
                _reap_note(batch, *split_note_key(subject))
            case Queue.SPENT_NONCES | Queue.RECEIPTS:
                table = batch.tables.receipts if queue is Queue.RECEIPTS else batch.tables.nonces
                batch.txn.delete(subject, db=table)
                batch.dequeue(queue, time, subject)
            case Queue.DEAD_ROOMS:
                _forget_room(batch, subject.decode())
            case Queue.HOLDS | Queue.DELAYS:
                end_timer(batch, subject)
            case Queue.FOLLOW_UPS:
                steps = follow_up(batch, time, subject, steps)
            case Queue.EPHEMERAL_PENDING:
                expire(batch, subject)
            case Queue.IDLE_PENDING:
                _reap_pending(batch, subject)
            case _:
                steps = _reap_room(batch, subject.decode(), steps)
    return steps


def _forget_room(batch: Batch, name: str) -> None:
    """Its seqs start again, so it must wait for any of its messages that are still pending."""
    if next(pending.keys_in(batch, name), None):
        batch.schedule_room(name)
    else:
        batch.forget_room(name)


def _reap_pending(batch: Batch, key: bytes) -> None:
    record = batch.inboxes.read(key)
    assert record is not None
    is_in_use = any(each.state in (HELD, WAITING) for each in record.deliveries.values())
    is_pinned = batch.mark(Mark.PINNED_ROOM, split_message_key(key)[0]) is not None
    since = batch.uptime if is_in_use or is_pinned else record.active
    if batch.time_left(Queue.IDLE_PENDING, since) <= 0:
        expire(batch, key)
        return
    batch.dequeue(Queue.IDLE_PENDING, record.queued, key)
    batch.enqueue(Queue.IDLE_PENDING, since, key)
    record.queued = since
    batch.inboxes.save(key, record)


def _reap_room(batch: Batch, name: str, steps: int) -> int:
    room = batch.room(name)
    queue, since = batch.idle_queue(name)
    abandoned = batch.time_left(queue, since) <= 0
    keep_from = room.head + 1
    if not abandoned:
        keep_from = batch.visible_floor(name, room, batch.now, batch.limits.ephemeral)
    while room.floor < keep_from:
        batch.drop_oldest(name)
        if not steps and room.floor < keep_from:
            return 0
        steps = max(0, steps - 1)
    if not abandoned:
        batch.schedule_room(name)
        return steps
    batch.close_room(name)
    if queue is Queue.STILLBORN_ROOMS:
        batch.totals.counters.reaped_stillborn += 1
    else:
        batch.totals.counters.reaped_idle += 1
    return steps


def _reap_note(batch: Batch, namespace: str, key: str) -> None:
    note = batch.stored_note(namespace, key)
    assert note is not None
    since, pins = max(note.active, batch.totals.idle_from), [(Mark.PINNED_NAMESPACE, namespace)]
    if namespace in (TOPICS, *OWNERSHIP):
        # A room in use keeps the notes about it, however long ago they were written.
        since = max(since, batch.room(key).active)
        pins.append((Mark.PINNED_ROOM, key))
    if namespace in OWNERSHIP:
        pins += [(Mark.PINNED_NAMESPACE, each) for each in OWNERSHIP]  # the three go together
    if any(batch.mark(*pin) is not None for pin in pins):
        since = batch.uptime
    if batch.time_left(Queue.IDLE_NOTES, since) > 0:
        batch.postpone_note(namespace, key, note, since)
        return
    if namespace in OWNERSHIP:
        preserve_counter(batch, key)
    batch.delete_note(namespace, key)
