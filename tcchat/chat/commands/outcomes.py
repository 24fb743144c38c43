"""Ending a task and opening it again, and what follows for the tasks that need it."""

from collections.abc import Sequence

from msgspec.msgpack import Decoder, encode

from tcchat.chat.commands import posting
from tcchat.chat.commands.base import Retry, Written
from tcchat.chat.rules import states
from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.names import SERVER, is_name
from tcchat.chat.rules.states import DONE, OUTCOMES, WAITING, Transition
from tcchat.chat.store import layout, pending
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.messages import Message, decode_message
from tcchat.chat.store.pending import Pending
from tcchat.chat.store.records import Queue, Record

_PROMPT_STEPS = 200
"""A command follows up this much of what it caused, and leaves the rest to the reaper."""


class FollowUp(Record):
    """The dependents of one task that have yet to be looked at.

    Each is judged by how the task stands by then, so follow-ups can overlap and run in any order.
    """

    key: bytes
    after: int = 0
    proofs: tuple[str, ...] | None = None
    """If the task was retried, these are the proofs of whoever did that."""


_decode_follow_up = Decoder(FollowUp).decode


def end(
    batch: Batch, key: bytes, record: Pending, inboxes: Sequence[str], how: Transition, outcome: int
) -> None:
    """`outcome` is the seq of a message that is stored already, or 0 if there can be none."""
    store = batch.inboxes
    for inbox in inboxes:
        delivery = record.deliveries[inbox]
        store.set_ticket(delivery, None)
        store.move(key, record, inbox, how)
        delivery.outcome, delivery.reason = outcome, ""
    # Every task that another needs has `confirm`, which spares most a look at the table.
    if record.confirm and (how.target is not DONE or record.is_done):
        tell_dependents(batch, FollowUp(key))
    store.save(key, record)
    if how.target is DONE and record.keeps_answers:
        store.keep_answer(layout.split_message_key(key)[0], outcome, True)


def end_by_server(
    batch: Batch, key: bytes, record: Pending, inboxes: Sequence[str], how: Transition, text: str
) -> int:
    """Post the outcome, and return its seq."""
    name, seq = layout.split_message_key(key)
    room, store = batch.room(name), batch.inboxes
    outcome = Message.of(room.next_seq, batch.wall, SERVER, text, None, Address(re=seq))
    outcome.outcome, outcome.ended = OUTCOMES[how.target], tuple(inboxes)
    line = outcome.line()

    def deliver() -> None:
        if is_name(record.asker):
            mail = store.new_record(name, len(line), record.priority, 0, SERVER)
            store.deliver(layout.message_key(name, outcome.seq), mail, [record.asker], False)
        end(batch, key, record, inboxes, how, outcome.seq)

    posting.post(batch, name, room, [line], None, seq, deliver)
    return outcome.seq


def end_unanswered(
    batch: Batch, key: bytes, record: Pending, inboxes: Sequence[str], how: Transition, text: str
) -> int:
    """End a task that nobody acted on. That is no reason to bring back a room that has gone."""
    if batch.room(layout.split_message_key(key)[0]).live:
        return end_by_server(batch, key, record, inboxes, how, text)
    end(batch, key, record, inboxes, how, 0)
    return 0


def may_retry(record: Pending, proofs: Sequence[str]) -> bool:
    return record.sender[:1] == "~" or (record.owner or record.sender) in proofs


def is_redacted(batch: Batch, key: bytes, record: Pending) -> bool:
    """Such a task must never run again, since nothing says what it asked for."""
    line = record.line or batch.line(*layout.split_message_key(key))
    return decode_message(line or b"").redacted


def blocking_need(batch: Batch, room: str, record: Pending) -> int | None:
    """Return a need that has failed, or has gone without being done."""
    for seq in record.unmet:
        need = batch.inboxes.task(layout.message_key(room, seq))
        if need is None or need.failure:
            return seq
    return None


def reopen(
    batch: Batch, key: bytes, record: Pending, inboxes: Sequence[str], proofs: tuple[str, ...]
) -> None:
    """Give a task fresh tries. It must have no `blocking_need`."""
    store, room = batch.inboxes, layout.split_message_key(key)[0]
    for inbox in inboxes:
        delivery = record.deliveries[inbox]
        delivery.attempts = delivery.outcome = 0
        delivery.worker, delivery.reason, delivery.cause = "", "", None
        store.move(key, record, inbox, states.REOPEN)
    for seq in record.unmet:
        if (need := store.task(layout.message_key(room, seq))) and need.is_done:
            store.meet_need(key, record, seq)
    _advance(batch, key, record)
    tell_dependents(batch, FollowUp(key, 0, proofs))


def _advance(batch: Batch, key: bytes, record: Pending) -> None:
    for inbox, delivery in record.deliveries.items():
        if delivery.state is WAITING and not delivery.until:
            batch.inboxes.advance(key, record, inbox)
    batch.inboxes.save(key, record)


# Dependents


def tell_dependents(batch: Batch, job: FollowUp) -> None:
    if pending.next_dependent(batch, job.key):
        batch.enqueue(Queue.FOLLOW_UPS, batch.now, encode(job))


def follow_up_promptly(batch: Batch) -> None:
    """End a command with this, so that a small plan moves on in the same commit."""
    steps = _PROMPT_STEPS
    while steps and batch.totals.queued[Queue.FOLLOW_UPS]:
        if (own := next(batch.queue(Queue.FOLLOW_UPS, batch.now), None)) is None:
            return
        steps = follow_up(batch, *own, steps - 1)


def follow_up(batch: Batch, time: int, subject: bytes, steps: int) -> int:
    """Look at one dependent or more, and return how many of the steps are left."""
    job = _decode_follow_up(subject)
    room, need = layout.split_message_key(job.key)
    batch.dequeue(Queue.FOLLOW_UPS, time, subject)
    while seq := pending.next_dependent(batch, job.key, job.after):
        record = batch.inboxes.read(key := layout.message_key(room, seq))
        assert record is not None
        _review(batch, key, record, need, job.proofs)
        job.after, steps = seq, steps - len(record.deliveries) - len(record.needs) // 2
        if steps <= 0:
            batch.enqueue(Queue.FOLLOW_UPS, time, encode(job))
            return 0
    return steps


def _review(
    batch: Batch, key: bytes, record: Pending, need_seq: int, proofs: tuple[str, ...] | None
) -> None:
    room = layout.split_message_key(key)[0]
    need = batch.inboxes.task(layout.message_key(room, need_seq))
    if need is None or need.failure:
        if record.is_open:
            failure = need and need.failure
            cause = (failure.cause or (need_seq, failure.outcome)) if failure else (need_seq, 0)
            _lose(batch, key, record, cause)
        return
    lost = [inbox for inbox, each in record.deliveries.items() if each.cause]
    may_reopen = lost and proofs is not None and may_retry(record, proofs)
    if may_reopen and not (is_redacted(batch, key, record) or blocking_need(batch, room, record)):
        reopen(batch, key, record, lost, proofs or ())
    elif record.is_open and need.is_done:
        batch.inboxes.meet_need(key, record, need_seq)
        _advance(batch, key, record)


def _lose(batch: Batch, key: bytes, record: Pending, cause: tuple[int, int]) -> None:
    """Fail a task for a need. One outcome serves all that a sender loses to the same cause."""
    room, inboxes = layout.split_message_key(key)[0], record.open_inboxes
    for inbox in inboxes:
        record.deliveries[inbox].cause = cause
    told = Retry(batch, f"lost:{room}", record.sender, f"{cause[0]} {cause[1]}", None)
    if earlier := told.earlier():
        end(batch, key, record, inboxes, states.FAIL, earlier.number)
        return
    text = (
        f"task {cause[0]} did not get done, so this has failed, with every other task of "
        "this sender's that depends on it"
    )
    if outcome := end_unanswered(batch, key, record, inboxes, states.FAIL, text):
        told.remember(Written(outcome, batch.wall))
