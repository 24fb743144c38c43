"""The record of a message that was delivered, which holds a task's one state for each inbox.

Mail is any delivered message that is not a task: an answer, a comment or an `fyi`. It leaves no
record once it is cleared. A task's record lasts as long as its message.
"""

from collections.abc import Iterator
from functools import lru_cache

from msgspec.msgpack import Decoder

from tcchat.chat.rules.names import EPHEMERAL, classes_of
from tcchat.chat.rules.states import CANCELLED, DONE, FAILED, HELD, READY, WAITING, State, is_open
from tcchat.chat.store import layout
from tcchat.chat.store.records import Queue, Record, Ticket
from tcchat.chat.store.snapshot import Snapshot
from tcchat.refusal import Unavailable
from tcchat.storage.database import scan, scan_back

ROWS_PER_TASK = 256


class Delivery(Record):
    """How a message stands in one inbox."""

    order: int
    """This is its place among the inbox's messages of the same priority."""
    is_task: bool
    until: int = 0
    """This is when its lease ends if it is held, or its delay if it is waiting for one."""
    attempts: int = 0
    ticket: str = ""
    """This ticket is good, even if its lease has ended."""
    reason: str = ""
    """Its last worker gave it back for this reason."""
    taken: int = 0
    """This is the steady time of its last take."""
    state: State = READY
    row: int = 0
    """This is a task's place in listings. It is unique in the store, and never changes."""
    worker: str = ""
    outcome: int = 0
    """This is the seq of the message that ended it, if there is one."""
    cause: tuple[int, int] | None = None
    """If it failed for a need, these are the seqs of the first task to fail and of its outcome."""


class Pending(Record):
    deliveries: dict[str, Delivery]
    priority: int
    max_attempts: int
    size: int
    queued: int
    """This is when it was sent, or last found to be in use, by the clock of its queue."""
    active: int
    """This is the uptime of its last change of state."""
    line: bytes = b""
    """The message moves here when it leaves its ring."""
    sender: str = ""
    """This is its author, after a ~ unless a token or a signature proved who that is."""
    is_open: bool = True
    """It was open in some inbox when it was last saved."""
    is_quiet: bool = False
    """It is mail that should wake no one."""
    confirm: bool = False
    trust: tuple[str, ...] = ()
    not_before: int = 0
    """This is the steady time at which its own delay ends."""
    needs: tuple[int, ...] = ()
    unmet: tuple[int, ...] = ()
    """It has yet to learn that these needs are done. The `needs` table has an entry for each."""
    needed_by: int = 0
    """This many open tasks need it."""
    is_kept: bool = False
    """It is the answer to a task that `keeps_answers`."""
    owner: str = ""
    """This names the token that proved the sender, if the token has another name."""

    @property
    def is_task(self) -> bool:
        for delivery in self.deliveries.values():
            return delivery.is_task
        return False

    @property
    def keeps_answers(self) -> bool:
        return self.is_open or self.needed_by > 0

    @property
    def is_retained(self) -> bool:
        """Say whether its message would outlive the ring."""
        return self.is_open or self.needed_by > 0 or self.is_kept

    @property
    def asker(self) -> str:
        return self.sender.removeprefix("~")

    @property
    def is_done(self) -> bool:
        return all(each.state is DONE for each in self.deliveries.values())

    @property
    def failure(self) -> Delivery | None:
        """Return a delivery that keeps it from ever being done in all its inboxes."""
        ended = (each for each in self.deliveries.values() if each.state in (FAILED, CANCELLED))
        return next(ended, None)

    @property
    def answers(self) -> list[int]:
        """Return the seqs of the outcomes that are `done`."""
        return sorted({each.outcome for each in self.deliveries.values() if each.state is DONE})

    @property
    def open_inboxes(self) -> list[str]:
        return [name for name, each in self.deliveries.items() if is_open(each.state, self.confirm)]

    @property
    def states(self) -> dict[str, str]:
        return {inbox: each.state.word for inbox, each in self.deliveries.items()}


decode_pending = Decoder(Pending).decode
decode_ticket = Decoder(Ticket).decode


@lru_cache(1024)
def queue_of(room: str) -> Queue:
    return Queue.EPHEMERAL_PENDING if classes_of(room) & EPHEMERAL else Queue.IDLE_PENDING


def ticket_key(ticket: str) -> bytes:
    return b"/" + ticket.encode()


def timer_subject(inbox: str, key: bytes) -> bytes:
    return b"%b\0%b" % (inbox.encode(), key)


def split_timer_subject(subject: bytes) -> tuple[str, bytes]:
    inbox, _, key = subject.partition(b"\0")
    return inbox.decode(), key


def need_key(room: str, need: int, dependent: int) -> bytes:
    return layout.message_key(room, need) + dependent.to_bytes(8)


def topic(key: bytes) -> tuple[str, bytes]:
    """Name the change that those who wait on one task's state are woken by."""
    return "task", key


def read(snapshot: Snapshot, key: bytes) -> Pending | None:
    stored = snapshot.txn.get(key, None, snapshot.tables.pending)
    record = decode_pending(stored) if stored else None
    if record and not snapshot.tables.is_complete:
        _infer_states(snapshot, record)
    return record


def as_stored(snapshot: Snapshot, keys: list[bytes]) -> list[tuple[bytes, bytes]]:
    """Return each key with its record's bytes, in one call."""
    return snapshot.txn.cursor(snapshot.tables.pending).getmulti(keys) if keys else []


def _infer_states(snapshot: Snapshot, record: Pending) -> None:
    """Format 3 stored no state, and one time for the end of both a lease and a delay."""
    for number, delivery in enumerate(record.deliveries.values()):
        delivery.row = delivery.order * ROWS_PER_TASK + number
        if held := ticket(snapshot, delivery.ticket):
            delivery.worker = held.worker
        if delivery.until:
            delivery.state = HELD if held else WAITING


def check_is_migrated(snapshot: Snapshot, wanted: str) -> None:
    """An older store lacks some indexes, and to find nothing in them would be a wrong answer."""
    if not snapshot.tables.is_complete:
        raise Unavailable(
            f"{wanted} needs this store to be upgraded, which happens as soon as the server can "
            "write to it. Its operator should check for a full disk."
        )


def task(snapshot: Snapshot, room: str, seq: int) -> Pending | None:
    record = read(snapshot, layout.message_key(room, seq))
    return record if record and record.is_task else None


def keys_in(snapshot: Snapshot, room: str) -> Iterator[bytes]:
    """Yield the keys of a room's records, the newest first."""
    found = scan_back(snapshot.txn, snapshot.tables.pending, f"{room}\0".encode())
    return (key for key, _ in found)


def records_in(
    snapshot: Snapshot, room: str, first: int, last: int
) -> Iterator[tuple[int, Pending]]:
    start = layout.message_key(room, first)
    for key, stored in scan(snapshot.txn, snapshot.tables.pending, start[:-8], start):
        if (seq := int.from_bytes(key[-8:])) > last:
            return
        yield seq, decode_pending(stored)


def next_dependent(snapshot: Snapshot, key: bytes, after: int = 0) -> int | None:
    """Return the lowest seq above `after` that is still waiting for this task."""
    start = key + (after + 1).to_bytes(8)
    for found, _ in scan(snapshot.txn, snapshot.tables.needs, key, start):
        return int.from_bytes(found[-8:])
    return None


def needed_answers(snapshot: Snapshot, room: str, record: Pending) -> list[int]:
    needs = filter(None, (task(snapshot, room, seq) for seq in record.needs))
    return [answer for need in needs for answer in need.answers]


def has_expired(room: str, pending: Pending, cutoff: int) -> bool:
    """Say whether it is from an e- room, and was sent at the steady time `cutoff` or before."""
    return bool(classes_of(room) & EPHEMERAL) and pending.queued <= cutoff


def stored_line(snapshot: Snapshot, room: str, seq: int) -> bytes | None:
    """Find a message in its ring, or in the record that it has outlived the ring in."""
    if line := snapshot.line(room, seq):
        return line
    pending = read(snapshot, layout.message_key(room, seq))
    return pending.line if pending else None


def ticket(snapshot: Snapshot, id: str) -> Ticket | None:
    stored = snapshot.txn.get(ticket_key(id), None, snapshot.tables.tickets)
    return decode_ticket(stored) if stored else None
