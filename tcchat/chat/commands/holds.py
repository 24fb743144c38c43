"""Tickets, and what happens when a task's lease, delay or life runs out."""

from typing import NamedTuple

from tcchat.chat.commands import outcomes
from tcchat.chat.commands.ownership import owner_of
from tcchat.chat.rules import states
from tcchat.chat.rules.names import MAILBOX, classes_of
from tcchat.chat.rules.states import HELD
from tcchat.chat.store import layout, pending
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.pending import Pending
from tcchat.chat.store.records import Queue, Ticket
from tcchat.refusal import Conflict

GIVEN_UP_PER_ROOM = 20


class StaleTicket(Conflict):
    def __init__(self) -> None:
        super().__init__(
            "this ticket is no longer good: its task was finished, cancelled, given back or taken "
            "again. Nothing was written: drop the work, and take another."
        )


class Held(NamedTuple):
    ticket: Ticket
    key: bytes
    record: Pending


def held_by(batch: Batch, inbox: str, ticket_id: str) -> Held:
    ticket = pending.ticket(batch, ticket_id)
    if ticket is None or ticket.inbox != inbox:
        raise StaleTicket
    record = batch.inboxes.read(key := layout.message_key(ticket.room, ticket.seq))
    assert record is not None
    if pending.has_expired(ticket.room, record, batch.ephemeral_cutoff):
        raise StaleTicket
    return Held(ticket, key, record)


def give_back(batch: Batch, key: bytes, record: Pending, inbox: str, until: int = 0) -> bool:
    """Let a task be taken again, from `until` on. If it has no try left, fail it and say so."""
    delivery = record.deliveries[inbox]
    if delivery.attempts < record.max_attempts:
        how = states.POSTPONE if until else states.GIVE_BACK
        batch.inboxes.move(key, record, inbox, how, until)
        batch.inboxes.save(key, record)
        return False
    room = layout.split_message_key(key)[0]
    text = (
        f"{inbox} gave up after {delivery.attempts} {'try' if delivery.attempts == 1 else 'tries'}"
    )
    # A reason is unsigned, so it has no place in a room that takes only signed writes.
    if not (classes_of(room) & MAILBOX or owner_of(batch, room)):
        text += f": {delivery.reason or 'the lease ended'}"
    outcome = outcomes.end_by_server(batch, key, record, [inbox], states.FAIL, text)
    edited = batch.edit_room(room)
    edited.given_up = (*edited.given_up, outcome)[-GIVEN_UP_PER_ROOM:]
    return True


def end_timer(batch: Batch, subject: bytes) -> None:
    """Act on a lease or a delay that is over."""
    inbox, key = pending.split_timer_subject(subject)
    record = batch.inboxes.read(key)
    assert record is not None
    if pending.has_expired(layout.split_message_key(key)[0], record, batch.ephemeral_cutoff):
        expire(batch, key)
    elif record.deliveries[inbox].state is HELD:
        give_back(batch, key, record, inbox)
    else:
        batch.inboxes.advance(key, record, inbox)
        batch.inboxes.save(key, record)


def expire(batch: Batch, key: bytes) -> None:
    """Remove mail, or fail a task where it is open. In an e- room the task's record goes too."""
    room, record = layout.split_message_key(key)[0], batch.inboxes.task(key)
    if record and record.is_open:
        inboxes = record.open_inboxes
        text = f"it expired with no answer from {', '.join(inboxes)}"
        outcomes.end_unanswered(batch, key, record, inboxes, states.FAIL, text)
    if pending.queue_of(room) is Queue.EPHEMERAL_PENDING:
        outcomes.tell_dependents(batch, outcomes.FollowUp(key))
        batch.inboxes.remove(key)
    elif not record:
        batch.inboxes.clear_mail(key)
