"""Keeping true all that is derived from a delivery: indexes, counts and timers."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from itertools import filterfalse
from operator import add, itemgetter
from typing import Any, NamedTuple

from msgspec.msgpack import encode

from tcchat.chat.rules.states import HELD, READY, WAITING
from tcchat.chat.store import pending, ready, task_lists
from tcchat.chat.store.pending import Pending
from tcchat.chat.store.ready import Load
from tcchat.chat.store.records import Queue
from tcchat.chat.store.task_lists import GROUPS, STATUSES
from tcchat.chat.store.transaction import Transaction
from tcchat.storage.database import scan_back

_HOLDS, _DELAYS = Queue.HOLDS, Queue.DELAYS


class Places(NamedTuple):
    """Where a delivery is counted and indexed, and whom it wakes by becoming ready."""

    loads: tuple[tuple[str, str], ...]
    runs: tuple[bytes, ...]
    lists: tuple[bytes, ...]
    tallies: tuple[bytes, ...]
    topics: frozenset[Hashable]


def places_of(room: str, record: Pending, inbox: str) -> Places:
    is_task = record.deliveries[inbox].is_task
    # A task with `trust` has many places, and few others share them, so they are not cached.
    find = _places.__wrapped__ if record.trust else _places
    return find(room, record.sender, record.owner, inbox, is_task, record.trust)


@lru_cache(1024)
def _places(
    room: str, sender: str, owner: str, inbox: str, is_task: bool, trust: tuple[str, ...]
) -> Places:
    sources = room, ready.kind_of(room)
    senders = filter(None, (sender, owner))
    narrow = [ready.from_sender(name, source) for name in senders for source in sources]
    taken_from = [*map(ready.reserved_for, trust)] or [ready.FREE_TASKS] * is_task
    shown_in = [ready.RESERVED_TASKS] if trust else [] if is_task else [ready.MAIL]
    runs = [ready.prefix(inbox, s, k) for s in (*sources, *narrow) for k in taken_from + shown_in]
    topics: list[Hashable] = [ready.readers_topic(inbox, each) for each in sources]
    topics += [ready.takers_topic(inbox, each, kind) for each in sources for kind in taken_from]
    task = room, sender.removeprefix("~"), inbox
    return Places(
        tuple((source, inbox) for source in sources),
        tuple(runs),
        task_lists.lists_of(*task),
        task_lists.tallies_of(*task),
        frozenset(topics),
    )


class Indexes:
    """Counts and lists are written once, however many of a batch's commands changed them."""

    __slots__ = ("_changes", "_loads", "_piles", "_rows")

    def __init__(self) -> None:
        self._loads: dict[tuple[str, str], Load] = {}
        self._piles: dict[tuple[str, str], bytes | None] = {}
        """This has the key that each of those loads still has in `piles`."""
        self._changes: dict[tuple[bytes, ...], list[int]] = {}
        """This has what to add to each of some tallies. No command reads a tally or a list."""
        self._rows: dict[bytes, bytes | None] = {}

    def load(self, batch: Transaction, source: str, inbox: str) -> Load:
        if (load := self._loads.get((source, inbox))) is None:
            load = self._loads[source, inbox] = ready.load(batch, source, inbox)
            self._piles[source, inbox] = ready.pile_key(source, inbox, load)
        return load

    def count(
        self, batch: Transaction, key: bytes, record: Pending, inbox: str, at: Places, change: int
    ) -> None:
        """Add a delivery to its inbox as it now stands, or with -1 take it out."""
        delivery = record.deliveries[inbox]
        if (state := delivery.state) > WAITING:
            return
        size = change * record.size
        for load_key in at.loads:
            load = self._loads.get(load_key) or self.load(batch, *load_key)
            load.count += change
            load.bytes += size
            if state is not READY:
                load.hidden += change
            elif not delivery.is_task:
                load.mail += change
                load.mail_bytes += size
            elif not record.trust:
                load.free_tasks += change
        if state is READY:
            txn, table = batch.txn, batch.tables.ready
            end = ready.position(record.priority, delivery.order)
            if change > 0:
                batch.changed |= at.topics
                for start in at.runs:
                    txn.put(start + end, key, db=table)
            else:
                for start in at.runs:
                    txn.delete(start + end, db=table)
            return
        if delivery.until:
            step = batch.enqueue if change > 0 else batch.dequeue
            queue = _HOLDS if state is HELD else _DELAYS
            step(queue, delivery.until, pending.timer_subject(inbox, key))
        if state is HELD:
            row = task_lists.held_by(delivery.worker) + task_lists.row_suffix(HELD, delivery.row)
            self._rows[row] = key if change > 0 else None

    def relist(self, key: bytes, row: int, at: Places, old: int | None, new: int | None) -> None:
        """Move a task's row from one status to another. None is not to be listed."""
        if (changes := self._changes.get(at.tallies)) is None:
            changes = self._changes[at.tallies] = [0] * len(STATUSES)
        rows, number = self._rows, row.to_bytes(9)
        before = after = b""
        if old is not None:
            changes[old] -= 1
            before = GROUPS[old] + number
        if new is not None:
            changes[new] += 1
            after = GROUPS[new] + number
        if before != after:
            for name in at.lists:
                if before:
                    rows[name + before] = None
                if after:
                    rows[name + after] = key

    def largest_pile(self, batch: Transaction) -> tuple[int, str, str] | None:
        """Return its rounded size, its room and its inbox."""
        self._write_loads(batch)
        for key, _ in scan_back(batch.txn, batch.tables.piles):
            room, inbox = key[8:].decode().split("\0")
            return int.from_bytes(key[:8]), room, inbox
        return None

    def write(self, batch: Transaction) -> None:
        self._write_loads(batch)
        if not self._changes:
            return
        txn, tables = batch.txn, batch.tables
        added: Iterable[Any] = filter(itemgetter(1), self._rows.items())
        txn.cursor(tables.tasks).putmulti(added)
        for row in filterfalse(self._rows.get, self._rows):
            txn.delete(row, db=tables.tasks)
        tallies: dict[bytes, list[int]] = {}
        for names, changes in self._changes.items():
            for name in names:
                before = tallies.get(name) or task_lists.tally(batch, name)
                tallies[name] = [*map(add, before, changes)]
        for name, tally in tallies.items():
            if any(tally):
                txn.put(name, encode(tally), db=tables.tallies)
            else:
                txn.delete(name, db=tables.tallies)

    def _write_loads(self, batch: Transaction) -> None:
        txn, tables = batch.txn, batch.tables
        for names, load in self._loads.items():
            if load.count:
                txn.put(ready.load_key(*names), encode(load), db=tables.loads)
            else:
                txn.delete(ready.load_key(*names), db=tables.loads)
            batch.move_entry(tables.piles, self._piles[names], ready.pile_key(*names, load))
        self._loads.clear()
