"""Clearing an inbox's messages, and taking them as work. A worker's answer is a `Say`."""

import hashlib
from itertools import islice

from tcchat.chat.commands.base import Command, Retry, Written
from tcchat.chat.commands.holds import held_by, release
from tcchat.chat.commands.reap import STEPS_PER_COMMAND, reap_queue
from tcchat.chat.store import layout, pending
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.pending import Selection
from tcchat.chat.store.records import Queue, Ticket
from tcchat.runtime import MICROSECONDS

TICKET_BYTES = 12
_TIME_BYTES = 3
_TICK_MICROSECONDS = 10_000


def retry_target(inbox: str) -> str:
    """No room or note has a colon in its name."""
    return f"inbox:{inbox}"


class Clear(Command):
    inbox: str
    messages: list[tuple[str, int]]

    def apply(self, batch: Batch) -> None:
        batch.set_time(self.at)
        for room, seq in self.messages:
            record = pending.read(batch, key := layout.message_key(room, seq))
            delivery = record.deliveries.get(self.inbox) if record else None
            if record and delivery and not (delivery.ticket and delivery.held_until):
                batch.inboxes.clear(key, record, [self.inbox])


class Take(Command):
    inbox: str
    worker: str
    rooms: tuple[str, ...]
    """As they were asked for, to be kept with the tickets."""
    wanted: Selection
    lease: float
    limit: int
    max_bytes: int
    """It stops short of these, though it takes at least one: the reply must show all it takes."""
    secret: bytes
    """Random. The tickets are made from it."""
    retry_id: str | None = None

    def apply(self, batch: Batch) -> tuple[Ticket, ...]:
        batch.set_time(self.at)
        retry = None
        if self.retry_id is not None:
            asked = (*self.rooms, *map(pending.source_of_sender, self.wanted.senders))
            retry = Retry(batch, retry_target(self.inbox), self.worker, self.retry_id, asked)
            if earlier := retry.earlier():
                return earlier.tickets
        for queue in (Queue.EPHEMERAL_PENDING, Queue.HOLDS):
            reap_queue(batch, queue, STEPS_PER_COMMAND)
        tickets: list[Ticket] = []
        spare = self.max_bytes
        for key in list(islice(pending.ready(batch, self.inbox, self.wanted, True), self.limit)):
            (room, seq), record = layout.split_message_key(key), pending.read(batch, key)
            assert record is not None
            if pending.has_expired(room, record, batch.ephemeral_cutoff):
                batch.inboxes.remove(key)
                continue
            if (spare := spare - record.size) < 0 and tickets:
                break
            delivery = record.deliveries[self.inbox]
            delivery.attempts += 1
            delivery.taken = batch.now
            id = _ticket_id(batch.wall, key, self.secret)
            terms = self.worker, self.lease, self.rooms, self.wanted.senders
            tickets.append(Ticket(id, self.inbox, room, seq, delivery.attempts, *terms))
            batch.inboxes.set_ticket(delivery, tickets[-1])
            batch.inboxes.hold(key, record, self.inbox, _from_now(batch, self.lease))
        if retry and tickets:
            retry.remember(Written(0, batch.wall, tickets=tuple(tickets)))
        return tuple(tickets)


class Renew(Command):
    inbox: str
    ticket: str
    lease: float | None
    """None for the one that it was taken with."""

    def apply(self, batch: Batch) -> float:
        """Return the seconds that the lease now has."""
        batch.set_time(self.at)
        ticket, key, record = held_by(batch, self.inbox, self.ticket)
        lease = self.lease or ticket.lease
        batch.inboxes.hold(key, record, self.inbox, _from_now(batch, lease))
        return lease


class Fail(Command):
    inbox: str
    ticket: str
    reason: str
    delay: float

    def apply(self, batch: Batch) -> bool:
        """Return whether that was its last try."""
        batch.set_time(self.at)
        retry = Retry(batch, retry_target(self.inbox), "", f"fail {self.ticket}", None)
        if earlier := retry.earlier():
            return bool(earlier.number)
        _, key, record = held_by(batch, self.inbox, self.ticket)
        delivery = record.deliveries[self.inbox]
        delivery.reason = self.reason or "no reason was given"
        batch.inboxes.set_ticket(delivery, None)
        until = _from_now(batch, self.delay) if self.delay else 0
        gave_up = release(batch, key, record, self.inbox, until)
        retry.remember(Written(int(gave_up), batch.wall))
        return gave_up


def _ticket_id(now: int, key: bytes, secret: bytes) -> str:
    """The time, then 72 random bits. Receipts are kept by ticket, so a commit's lie together."""
    tick = now // _TICK_MICROSECONDS % (1 << 8 * _TIME_BYTES)
    random = hashlib.blake2b(key, key=secret, digest_size=TICKET_BYTES - _TIME_BYTES)
    return tick.to_bytes(_TIME_BYTES).hex() + random.hexdigest()


def _from_now(batch: Batch, seconds: float) -> int:
    return batch.now + round(seconds * MICROSECONDS)
