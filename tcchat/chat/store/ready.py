"""What each inbox shows, in its order, and how much it holds.

A source is what a reader may ask for: one room, all listed rooms or all unlisted ones, from anyone
or from one sender. A message is indexed under each of its sources, so no stranger can make a read
step over messages that it did not ask for.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import chain, groupby, islice, takewhile
from operator import itemgetter

from msgspec.msgpack import Decoder

from tcchat.changes import InTurn
from tcchat.chat.rules.addressing import PRIORITIES
from tcchat.chat.rules.names import UNLISTED, classes_of, is_name
from tcchat.chat.store import layout, pending
from tcchat.chat.store.records import Record
from tcchat.chat.store.snapshot import Snapshot
from tcchat.storage.database import scan
from tcchat.tokens import owning_names

LISTED_ROOMS, UNLISTED_ROOMS = "+", "-"

# Within a source, each kind of message has its own run. A task with `trust` is in the run that
# readers see, and in one for each name that may take it.
MAIL, FREE_TASKS, RESERVED_TASKS = "0", "1", "2"
SHOWN = MAIL, FREE_TASKS, RESERVED_TASKS

_PAST_ANY_POSITION = b"\xff" * 9


class Selection(Record):
    """The messages that a reader wants."""

    sources: tuple[str, ...]
    """Each is a room, or a kind of room."""
    trust: tuple[str, ...] = ()
    """If any senders are given, the reader wants only what one of them sent."""


class Load(Record):
    """What one inbox holds from one source."""

    count: int = 0
    bytes: int = 0
    hidden: int = 0
    """These tasks are held or waiting."""
    free_tasks: int = 0
    """Anyone may take these now."""
    mail: int = 0
    mail_bytes: int = 0

    @property
    def shown(self) -> int:
        return self.count - self.hidden

    @property
    def reserved_tasks(self) -> int:
        return self.count - self.hidden - self.mail - self.free_tasks


decode_load = Decoder(Load).decode


def kind_of(room: str) -> str:
    return UNLISTED_ROOMS if classes_of(room) & UNLISTED else LISTED_ROOMS


def reserved_for(name: str) -> str:
    return f"3{name}\0"


def takeable_with(proofs: Sequence[str]) -> tuple[str, ...]:
    return FREE_TASKS, *map(reserved_for, proofs)


def from_sender(sender: str, source: str) -> str:
    return f"*{sender} {source}"


def prefix(inbox: str, source: str, kind: str) -> bytes:
    return f"{inbox}\0{source}\0{kind}".encode()


def position(priority: int, order: int) -> bytes:
    """Sort the highest priority first, then the oldest."""
    return ((PRIORITIES[-1] - priority) << 64 | order).to_bytes(9)


def load_key(source: str, inbox: str) -> bytes:
    # Unlisted names sort apart, so that a listing never has to step over one.
    return (f"{source}\1{inbox}" if classes_of(inbox) & UNLISTED else f"{source}\0{inbox}").encode()


def pile_key(source: str, inbox: str, load: Load) -> bytes | None:
    """A pile is the mail that one inbox holds from one room."""
    if not load.mail or source in (LISTED_ROOMS, UNLISTED_ROOMS):
        return None
    return layout.rounded(load.mail_bytes) + f"{source}\0{inbox}".encode()


def readers_topic(inbox: str, source: str) -> tuple[str, str, str]:
    return "inbox", inbox, source


def takers_topic(inbox: str, source: str, kind: str) -> InTurn:
    return InTurn(("take", inbox, source, kind))


def load(snapshot: Snapshot, source: str, inbox: str) -> Load:
    stored = snapshot.txn.get(load_key(source, inbox), None, snapshot.tables.loads)
    return decode_load(stored) if stored else Load()


def listed_loads(snapshot: Snapshot, source: str, after: str) -> Iterator[tuple[str, Load]]:
    start = f"{source}\0".encode()
    for key, stored in scan(
        snapshot.txn, snapshot.tables.loads, start, b"%b%b\0" % (start, after.encode())
    ):
        yield key[len(start) :].decode(), decode_load(stored)


def rooms(snapshot: Snapshot, inbox: str, start: str) -> Iterator[str]:
    """Yield the rooms that the inbox shows something from, if their names begin with `start`."""
    cursor, wanted = snapshot.txn.cursor(snapshot.tables.ready), f"{inbox}\0{start}".encode()
    seek = max(wanted, f"{inbox}\0{0}".encode())  # only a room's name sorts from a digit on
    while cursor.set_range(seek) and cursor.key().startswith(wanted):
        source = cursor.key().split(b"\0", 2)[1].decode()
        if is_name(source):
            yield source
        seek = f"{inbox}\0{source}\1".encode()


def keys(
    snapshot: Snapshot,
    inbox: str,
    wanted: Selection,
    kinds: Sequence[str] = SHOWN,
    after: Sequence[int] | None = None,
) -> Iterator[bytes]:
    """Yield the keys of the messages that are ready, in the inbox's order."""
    sources: Sequence[str] = wanted.sources
    if wanted.trust:
        pending.check_is_migrated(snapshot, "trust=")
        senders = [each for each in wanted.trust if may_trust(snapshot, each)]
        sources = [from_sender(sender, source) for sender in senders for source in sources]
    starts = [prefix(inbox, source, kind) for source in sources for kind in kinds]
    if len(starts) > 1:  # most are empty, and one seek is far cheaper than merging them in
        cursor = snapshot.txn.cursor(snapshot.tables.ready)
        starts = [e for e in starts if cursor.set_range(e) and cursor.key().startswith(e)]
    runs = [_run(snapshot, start, after) for start in starts]
    if len(runs) < 2:
        return map(itemgetter(1), chain(*runs))
    merged = merge(*[((place[-9:], key) for place, key in run) for run in runs])
    return (key for (_, key), _ in groupby(merged))  # a message can be in several runs


def may_trust(snapshot: Snapshot, sender: str) -> bool:
    """Where a name has or had a token, a message that only claims that name is never trusted."""
    names = owning_names(sender[1:]) if sender.startswith("~") else ()
    return not any(snapshot.mark(layout.Mark.TOKEN, name) for name in names)


def oldest_mail(snapshot: Snapshot, room: str, inbox: str) -> bytes:
    """Return the key of the oldest message in a pile, whatever its priority."""
    txn, table, start = snapshot.txn, snapshot.tables.ready, prefix(inbox, room, MAIL)
    runs = (scan(txn, table, start + position(each, 0)[:1]) for each in PRIORITIES)
    return min(key for run in runs for _, key in islice(run, 1))


def _run(
    snapshot: Snapshot, start: bytes, after: Sequence[int] | None
) -> Iterator[tuple[bytes, bytes]]:
    """Give the index's entries from one source, with no Python step for each."""

    def entries(first: bytes, end: bytes) -> Iterator[tuple[bytes, bytes]]:
        cursor = snapshot.txn.cursor(snapshot.tables.ready)
        return takewhile((end,).__gt__, cursor.iternext() if cursor.set_range(first) else ())

    if after is None:
        return entries(start, start + _PAST_ANY_POSITION)
    places = (position(*each) for each in zip(reversed(PRIORITIES), after, strict=True))
    return chain.from_iterable(
        entries(start + place + b"\0", start + place[:1] + _PAST_ANY_POSITION) for place in places
    )
