"""What a store takes over from the root that it replaces, for `restore` and `leave-cluster`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

import lmdb
from msgspec import Struct, field
from msgspec.msgpack import decode, encode
from msgspec.structs import replace

from tcchat.chat.commands.restoring import Gate, Issued, KeepGate, SkipIssued
from tcchat.chat.store import access
from tcchat.chat.store.messages import decode_message
from tcchat.chat.store.records import Totals
from tcchat.chat.store.store import Store
from tcchat.cli.apart import Crashed, apart
from tcchat.cli.changes import UNTIMED, apply_in
from tcchat.cli.errors import CommandError
from tcchat.cli.stores import CHAT, FEED, opened
from tcchat.cluster.position import Position, forget_position, read_position
from tcchat.feed.commands import SkipSequences
from tcchat.feed.store.store import FeedStore
from tcchat.runtime import MICROSECONDS
from tcchat.storage.audit import UNREADABLE
from tcchat.storage.database import Database, Schema
from tcchat.storage.root import StoreError

T = TypeVar("T")

SKIP_PER_SECOND = 100_000
"""A daemon stores fewer. So a second restore of a backup starts above all that the first led to."""

_DEFERRED_KEY = b"deferred"


class Handover(Struct):
    gate: Gate | None = None
    issued: Issued = field(default_factory=Issued)
    sequence: int = 0
    """The last that the feed gave out."""


class _Deferred(Struct):
    """A cluster's copy must equal the other nodes, so its handover waits until it leaves them."""

    handover: Handover
    gate_below: int
    """From this entry of the log on, the store's own access and tokens are the newer."""


class Root(Struct):
    """What a chat store and its feed say of themselves."""

    path: Path
    handover: Handover
    totals: Totals
    position: Position | None
    is_private: bool
    feed_is_damaged: bool = False

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return None if it is missing, or too damaged."""
        if (root := _read(path, CHAT, cls._of_chat)) and Database.exists(path, FEED):
            sequence = _read(path, FEED, _last_sequence)
            root.feed_is_damaged = sequence is None
            root.handover.sequence = max(root.handover.sequence, sequence or 0)
        return root

    @classmethod
    def _of_chat(cls, database: Database) -> Self:
        position = read_position(database)
        with Store(database).read() as snapshot:
            handover = Handover(Gate.of(snapshot), Issued.of(snapshot))
            if position and (stored := snapshot.txn.get(_DEFERRED_KEY, None, database.meta)):
                deferred = decode(stored, type=_Deferred)
                earlier = deferred.handover
                gate = earlier.gate if position.seq < deferred.gate_below else None
                issued = handover.issued.merged(earlier.issued)
                handover = Handover(gate or handover.gate, issued, earlier.sequence)
                if gate:  # it knows of tokens up to there, should another restore ask
                    position.seq = deferred.gate_below - 1
            totals, is_private = snapshot.read_totals(), access.is_private(snapshot)
        return cls(database.path.parent, handover, totals, position, is_private)

    def knows_all_since(self, copy: "Root") -> bool:
        """Say whether this root went on from the copy, and alone.

        One that a daemon made in place of a lost root did not, though it may have taken writes.
        """
        ours, theirs = self.handover, copy.handover
        if self.position or self.feed_is_damaged or ours.sequence < theirs.sequence:
            return False
        if any(ours.issued.seq(name) < seq for name, seq in theirs.issued.seqs.items()):
            return False
        now, then = self.totals, copy.totals
        is_older = now.uptime >= then.uptime and now.counters.messages >= then.counters.messages
        was_restored_since = now.generation_floor > then.generation_floor
        if not (was_restored_since or (is_older and ours.gate is not None)):
            return False
        # Counts alone could agree by chance, but the times of messages could not.
        times = partial(_times, theirs.issued.seqs)
        here, there = (_read(each.path, CHAT, times) for each in (self, copy))
        return (
            here is not None
            and there is not None
            and all(there.get(name, ts) == ts for name, ts in here.items())
        )

    def seqs_to_skip(self, least: int) -> int:
        """Allow for all that can have been written elsewhere since this store's last change."""
        age = time.time_ns() // 1000 - (self.totals.now + self.totals.skew)
        return least + max(0, age) * SKIP_PER_SECOND // MICROSECONDS


def _read(root: Path, schema: Schema, read: Callable[[Database], T]) -> T | None:
    def attempt() -> T:
        with opened(root, schema) as database:
            return read(database)

    try:
        return apart(attempt)
    except (Crashed, CommandError, StoreError, lmdb.Error, *UNREADABLE):
        return None


def _times(seqs: dict[str, int], database: Database) -> dict[str, str]:
    """Return the timestamp of each of these messages that is stored."""
    with Store(database).read() as snapshot:
        lines = ((name, snapshot.line(name, seq)) for name, seq in seqs.items())
        return {name: decode_message(line).ts for name, line in lines if line}


def _last_sequence(database: Database) -> int:
    with FeedStore(database).read() as snapshot:
        return snapshot.totals().next_sequence - 1


def take_over(root: Path, handover: Handover, skip: int) -> str:
    """Make the stores a single daemon's, and return what the operator should know.

    Each changes in one transaction, and chat last, so after an interruption this can run again.
    """
    # A feed that is missing here may have been started elsewhere since.
    if skip or handover.sequence or Database.exists(root, FEED):
        with opened(root, FEED, writable=True) as database:
            with database.write() as txn:
                apply_in(FeedStore(database), txn, SkipSequences(0, handover.sequence, skip))
                forget_position(database, txn)
            database.pad()
    with opened(root, CHAT, writable=True) as database:
        store = Store(database)
        with database.write() as txn:
            if handover.gate:
                apply_in(store, txn, KeepGate(UNTIMED, handover.gate))
            apply_in(store, txn, SkipIssued(UNTIMED, handover.issued, skip))
            forget_position(database, txn)
            txn.delete(_DEFERRED_KEY, db=database.meta)
        database.pad()
        with store.read() as snapshot:
            is_private, tokens = access.is_private(snapshot), access.count_tokens(snapshot)
    state = f"it is {'private' if is_private else 'open to all'} (tokens: {tokens:,})"
    if tokens and (skip or not (handover.gate and handover.gate.stated)):
        state += ". Check `tcchat token list`, and revoke again any that is back"
    if skip:
        return f"{state}\nseqs skip {skip:,}, to pass any that were given out since"
    return f"{state}\nseqs go on from where the old root's ended"


def defer(root: Path, copy: Root, old: Root) -> None:
    """Keep the old root's handover in a cluster's copy, where no command or reader looks."""
    assert copy.position is not None
    ours, theirs = old.position, copy.position
    is_same_log = ours is not None and ours.history == theirs.history
    last = ours.seq if ours and is_same_log else theirs.seq
    if last < theirs.seq or not (old.handover.gate and old.handover.gate.stated):
        gate, last = copy.handover.gate, theirs.seq
    else:
        gate = old.handover.gate
    issued = old.handover.issued.merged(copy.handover.issued).without_names()
    deferred = _Deferred(replace(old.handover, gate=gate, issued=issued), last + 1)
    with opened(root, CHAT, writable=True) as database:
        with database.write() as txn:
            txn.put(_DEFERRED_KEY, encode(deferred), db=database.meta)
        database.pad()
