"""Lists of tasks, oldest first: a room's, an inbox's, a sender's and a worker's.

A list has a row for each inbox of each task, and is stored in groups by state, so that ended tasks
never stand in the way of open ones. Its tally counts its rows by status. A status is a state, but
for one more that tells a read task that is still open from one that is not.
"""

from collections.abc import Collection, Iterator
from heapq import merge

from msgspec.msgpack import Decoder

from tcchat.chat.rules.names import UNLISTED, classes_of
from tcchat.chat.rules.states import HELD, READ, READY, WAITING, State
from tcchat.chat.store.pending import Delivery, Pending, check_is_migrated
from tcchat.chat.store.ready import LISTED_ROOMS, UNLISTED_ROOMS, kind_of
from tcchat.chat.store.snapshot import Snapshot
from tcchat.storage.database import scan

READ_AND_OPEN = len(State)
STATUSES = range(READ_AND_OPEN + 1)
OPEN_STATUSES = frozenset((WAITING, READY, HELD, READ_AND_OPEN))

GROUPS = tuple(bytes([READY if status == HELD else status]) for status in STATUSES)
"""Ready and held tasks share a group, so a take moves no row."""

_decode_tally = Decoder(list[int]).decode


def status_of(record: Pending, delivery: Delivery) -> int:
    return READ_AND_OPEN if record.confirm and delivery.state is READ else delivery.state


def state_of(status: int) -> State:
    return READ if status == READ_AND_OPEN else State(status)


def in_source(source: str) -> bytes:
    return to_inbox("", source)


def to_inbox(inbox: str, source: str) -> bytes:
    """The empty name stands for every listed inbox."""
    return f"{inbox}\0{source}\0".encode()


def from_sender(name: str, kind: str) -> bytes:
    return f"@{name}\0{kind}\0".encode()


def held_by(worker: str) -> bytes:
    """This list has only tasks that are held, and no tally."""
    return f"&{worker}\0\0".encode()


def lists_of(room: str, asker: str, inbox: str) -> tuple[bytes, ...]:
    """An unlisted room or inbox is only in the lists of those who already know its name."""
    kind = kind_of(room)
    if classes_of(inbox) & UNLISTED:
        return to_inbox(inbox, kind), from_sender(asker, UNLISTED_ROOMS)
    lists = to_inbox(inbox, kind), from_sender(asker, kind), in_source(room)
    return (*lists, in_source(kind)) if kind == LISTED_ROOMS else lists


def tallies_of(room: str, asker: str, inbox: str) -> tuple[bytes, ...]:
    """An inbox is also counted room by room, so that a scope can be added up."""
    return *lists_of(room, asker, inbox), to_inbox(inbox, room)


def row_suffix(status: int, row: int) -> bytes:
    return GROUPS[status] + row.to_bytes(9)


def tally(snapshot: Snapshot, name: bytes) -> list[int]:
    stored = snapshot.txn.get(name, None, snapshot.tables.tallies)
    return _decode_tally(stored) if stored else [0] * len(STATUSES)


def rooms_with_tasks(snapshot: Snapshot, inbox: str, start: str) -> Iterator[str]:
    """Yield the rooms whose names begin with `start` that have sent an inbox tasks."""
    wanted, first_room = f"{inbox}\0{start}".encode(), f"{inbox}\0{0}".encode()
    for name, _ in scan(snapshot.txn, snapshot.tables.tallies, wanted, first_room):
        yield name.split(b"\0")[1].decode()


def rows(
    snapshot: Snapshot, lists: Collection[bytes], statuses: Collection[int], after: int
) -> Iterator[tuple[int, bytes]]:
    """Yield each row's number and its task's key. Asking for ready or held tasks gives both."""
    check_is_migrated(snapshot, "a list of tasks")
    txn, table, first = snapshot.txn, snapshot.tables.tasks, (after + 1).to_bytes(9)
    groups = {name + GROUPS[status] for name in lists for status in statuses}
    runs = (
        ((int.from_bytes(row[-9:]), key) for row, key in scan(txn, table, group, group + first))
        for group in groups
    )
    return merge(*runs)
