"""Clearing an inbox's messages, and taking them as work. A worker's answer is a `Say`."""

import hashlib
from itertools import islice

from tcchat.chat.commands.base import Command, Retry, Written, check_not_blocked
from tcchat.chat.commands.holds import expire, give_back, held_by
from tcchat.chat.commands.outcomes import follow_up_promptly
from tcchat.chat.commands.reap import STEPS_PER_COMMAND, reap_queue
from tcchat.chat.rules import states
from tcchat.chat.rules.states import HELD, READY, WAITING, State
from tcchat.chat.store import layout, pending, ready
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.ready import Selection
from tcchat.chat.store.records import Queue, Ticket
from tcchat.runtime import MICROSECONDS

TICKET_BYTES = 12
_TIME_BYTES = 3
_TICK_MICROSECONDS = 10_000
_TIMERS = Queue.EPHEMERAL_PENDING, Queue.HOLDS, Queue.DELAYS


def retry_target(inbox: str) -> str:
    """No room or note has a colon in its name."""
    return f"inbox:{inbox}"


class Clear(Command):
    inbox: str
    messages: list[tuple[str, int]]

    def apply(self, batch: Batch) -> list[tuple[str, int, State]]:
        """Return the tasks that stay, because they are held or have yet to be shown."""
        batch.set_time(self.at)
        staying = []
        for room, seq in self.messages:
            record = batch.inboxes.read(key := layout.message_key(room, seq))
            if not (record and (delivery := record.deliveries.get(self.inbox))):
                continue
            if delivery.state is READY or (delivery.state is WAITING and delivery.attempts):
                batch.inboxes.clear(key, record, self.inbox)
            elif delivery.state in (HELD, WAITING):
                staying.append((room, seq, delivery.state))
        return staying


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
    token: str = ""
    """This is the name of the token that it came with."""
    proofs: tuple[str, ...] = ()
    """It may also take the tasks that `trust` reserves for one of these names."""

    def apply(self, batch: Batch) -> tuple[Ticket, ...]:
        batch.set_time(self.at)
        retry, inbox, store = None, self.inbox, batch.inboxes
        for name in self.proofs:
            if name[:4] == "did:":
                check_not_blocked(batch, name)
        if self.retry_id is not None:
            asked = (*self.rooms, *(f"@{name}" for name in self.wanted.trust))
            retry = Retry(batch, retry_target(inbox), self.worker, self.retry_id, asked)
            if earlier := retry.earlier():
                return earlier.tickets
        for queue in _TIMERS:
            if batch.totals.queued[queue]:
                reap_queue(batch, queue, STEPS_PER_COMMAND)
        tickets: list[Ticket] = []
        loads = (batch.indexes.load(batch, source, inbox) for source in self.wanted.sources)
        has_reserved = self.proofs and any(load.reserved_tasks for load in loads)
        spare, kinds = self.max_bytes, ready.takeable_with(self.proofs if has_reserved else ())
        for key in list(islice(ready.keys(batch, inbox, self.wanted, kinds), self.limit)):
            (room, seq), record = layout.split_message_key(key), store.read(key)
            assert record is not None
            if pending.has_expired(room, record, batch.ephemeral_cutoff):
                expire(batch, key)
                continue
            if (spare := spare - record.size) < 0 and tickets:
                break
            delivery = record.deliveries[inbox]
            delivery.attempts += 1
            delivery.taken, delivery.worker = batch.now, self.worker
            id = _ticket_id(batch.wall, key, self.secret)
            terms = self.worker, self.lease, self.rooms, self.wanted.trust, self.token
            tickets.append(Ticket(id, inbox, room, seq, delivery.attempts, *terms))
            store.set_ticket(delivery, tickets[-1])
            store.move(key, record, inbox, states.TAKE, _after(batch.uptime, self.lease))
            store.save(key, record)
        if retry and tickets:
            retry.remember(Written(0, batch.wall, tickets=tuple(tickets)))
        return tuple(tickets)


class Renew(Command):
    inbox: str
    ticket: str
    lease: float | None
    """If it is None, the lease is as long as the one that the task was taken with."""
    least: float = 0

    def apply(self, batch: Batch) -> tuple[Ticket, float]:
        """Return the ticket, and the seconds that its lease now has."""
        batch.set_time(self.at)
        ticket, key, record = held_by(batch, self.inbox, self.ticket)
        lease = max(self.lease or ticket.lease, self.least)
        batch.inboxes.move(key, record, self.inbox, states.RENEW, _after(batch.uptime, lease))
        batch.inboxes.save(key, record)
        return ticket, lease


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
        until = _after(batch.now, self.delay) if self.delay else 0
        gave_up = give_back(batch, key, record, self.inbox, until)
        follow_up_promptly(batch)
        retry.remember(Written(int(gave_up), batch.wall))
        return gave_up


def _ticket_id(now: int, key: bytes, secret: bytes) -> str:
    """The time, then 72 random bits. Receipts are kept by ticket, so a commit's lie together."""
    tick = now // _TICK_MICROSECONDS % (1 << 8 * _TIME_BYTES)
    random = hashlib.blake2b(key, key=secret, digest_size=TICKET_BYTES - _TIME_BYTES)
    return tick.to_bytes(_TIME_BYTES).hex() + random.hexdigest()


def _after(time: int, seconds: float) -> int:
    return time + max(1, round(seconds * MICROSECONDS))
