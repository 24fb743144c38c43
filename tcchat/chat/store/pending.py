"""What inboxes hold, and how to read it.

A source is what a reader may ask for: one room, all listed rooms, all unlisted ones, or one
sender. A message is indexed under each of its sources, so no stranger can make a read step over
messages that it did not ask for.
"""

from collections.abc import Iterator, Sequence
from heapq import merge

from msgspec.msgpack import Decoder

from tcchat.chat.rules.addressing import PRIORITIES
from tcchat.chat.rules.names import EPHEMERAL, UNLISTED, classes_of, is_name
from tcchat.chat.store import layout
from tcchat.chat.store.records import Queue, Record, Ticket
from tcchat.chat.store.snapshot import Snapshot
from tcchat.storage.database import scan

LISTED_ROOMS, UNLISTED_ROOMS = "+", "-"


class Delivery(Record):
    """A message's state in one inbox."""

    order: int
    is_task: bool
    """Its sender named this inbox, so it can be taken."""
    held_until: int = 0
    """In steady time. 0 if it is ready."""
    attempts: int = 0
    ticket: str = ""
    """The one that is good, even if its lease has ended."""
    reason: str = ""
    taken: int = 0
    """The steady time of its last take."""


class Pending(Record):
    deliveries: dict[str, Delivery]
    priority: int
    max_attempts: int
    size: int
    queued: int
    """When it was sent, or last found to be in use, by the clock of its queue."""
    active: int
    """The uptime when it was last sent, taken or renewed."""
    line: bytes = b""
    """Moved here when it leaves its ring."""
    sender: str = ""
    """Its author, after a ~ unless a token or a signature proved who that is."""


class Selection(Record):
    """The messages that a reader wants."""

    sources: tuple[str, ...]
    """Rooms, or kinds of room."""
    senders: tuple[str, ...] = ()
    """If any are given, only what one of them sent."""


class Load(Record):
    """What one inbox holds from one source."""

    count: int = 0
    bytes: int = 0
    held: int = 0
    ready_tasks: int = 0


decode_pending = Decoder(Pending).decode
decode_load = Decoder(Load).decode
decode_ticket = Decoder(Ticket).decode


def kind_of(room: str) -> str:
    return UNLISTED_ROOMS if classes_of(room) & UNLISTED else LISTED_ROOMS


def source_of_sender(sender: str) -> str:
    return "@" + sender


def sources_of(room: str, sender: str) -> tuple[str, str, str]:
    return room, kind_of(room), source_of_sender(sender)


def queue_of(room: str) -> Queue:
    return Queue.EPHEMERAL_PENDING if classes_of(room) & EPHEMERAL else Queue.IDLE_PENDING


def ready_prefix(inbox: str, source: str, is_task: bool) -> bytes:
    return f"{inbox}\0{source}\0{is_task:d}".encode()


def position(priority: int, order: int) -> bytes:
    """Sorts the highest priority first, then the oldest."""
    return ((PRIORITIES[-1] - priority) << 64 | order).to_bytes(9)


def load_key(source: str, inbox: str) -> bytes:
    # Unlisted names sort apart, so that a listing never has to step over one.
    return (f"{source}\1{inbox}" if classes_of(inbox) & UNLISTED else f"{source}\0{inbox}").encode()


def ticket_key(ticket: str) -> bytes:
    return b"/" + ticket.encode()


def hold_subject(inbox: str, key: bytes) -> bytes:
    return b"%b\0%b" % (inbox.encode(), key)


def read(snapshot: Snapshot, key: bytes) -> Pending | None:
    stored = snapshot.txn.get(key, None, snapshot.tables.pending)
    return decode_pending(stored) if stored else None


def keys_in(snapshot: Snapshot, room: str) -> Iterator[bytes]:
    return (key for key, _ in scan(snapshot.txn, snapshot.tables.pending, f"{room}\0".encode()))


def has_expired(room: str, pending: Pending, cutoff: int) -> bool:
    """Whether it is from an e- room, and was sent at the steady time `cutoff` or before."""
    return bool(classes_of(room) & EPHEMERAL) and pending.queued <= cutoff


def stored_line(snapshot: Snapshot, room: str, seq: int) -> bytes | None:
    """From the ring, or from an inbox that it has outlived the ring in."""
    if line := snapshot.line(room, seq):
        return line
    pending = read(snapshot, layout.message_key(room, seq))
    return pending.line if pending else None


def ticket(snapshot: Snapshot, id: str) -> Ticket | None:
    stored = snapshot.txn.get(ticket_key(id), None, snapshot.tables.tickets)
    return decode_ticket(stored) if stored else None


def load(snapshot: Snapshot, source: str, inbox: str) -> Load:
    stored = snapshot.txn.get(load_key(source, inbox), None, snapshot.tables.loads)
    return decode_load(stored) if stored else Load()


def listed_loads(snapshot: Snapshot, source: str, after: str) -> Iterator[tuple[str, Load]]:
    start = f"{source}\0".encode()
    for key, stored in scan(
        snapshot.txn, snapshot.tables.loads, start, b"%b%b\0" % (start, after.encode())
    ):
        yield key[len(start) :].decode(), decode_load(stored)


def rooms_with_ready(snapshot: Snapshot, inbox: str, start: str) -> Iterator[str]:
    """Those whose names begin with `start`."""
    cursor, prefix = snapshot.txn.cursor(snapshot.tables.ready), f"{inbox}\0{start}".encode()
    seek = prefix
    while cursor.set_range(seek) and cursor.key().startswith(prefix):
        source = cursor.key().split(b"\0", 2)[1].decode()
        if is_name(source):
            yield source
        seek = f"{inbox}\0{source}\1".encode()


def ready(
    snapshot: Snapshot,
    inbox: str,
    wanted: Selection,
    tasks_only: bool = False,
    after: Sequence[int] | None = None,
) -> Iterator[bytes]:
    """The keys of the messages that nobody holds, in the inbox's order."""
    kinds = (True,) if tasks_only else (True, False)
    senders = [source_of_sender(each) for each in wanted.senders if _may_trust(snapshot, each)]
    runs = [
        _run(snapshot, ready_prefix(inbox, source, kind), after)
        for source in (senders if wanted.senders else wanted.sources)
        for kind in kinds
    ]
    keys = (key for _, key in (runs[0] if len(runs) == 1 else merge(*runs)))
    return _within(set(wanted.sources), keys) if wanted.senders else keys


def _may_trust(snapshot: Snapshot, sender: str) -> bool:
    """Where a name has or had a token, a message that only claims that name is never trusted."""
    return not (sender.startswith("~") and snapshot.mark(layout.Mark.TOKEN, sender[1:]))


def _within(sources: set[str], keys: Iterator[bytes]) -> Iterator[bytes]:
    for key in keys:
        if (room := layout.split_message_key(key)[0]) in sources or kind_of(room) in sources:
            yield key


def _run(
    snapshot: Snapshot, prefix: bytes, after: Sequence[int] | None
) -> Iterator[tuple[bytes, bytes]]:
    ranges = [(prefix, prefix)]
    if after is not None:
        starts = (position(*each) + b"\0" for each in zip(reversed(PRIORITIES), after, strict=True))
        ranges = [(prefix + start[:1], prefix + start) for start in starts]
    for within, start in ranges:
        for index_key, key in scan(snapshot.txn, snapshot.tables.ready, within, start):
            yield index_key[-9:], key
