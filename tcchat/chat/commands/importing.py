"""Adding rooms and notes that another server wrote, without replacing what was written here.

Caps are not applied: the reaper trims what is over them, once the operator has had the chance to
raise them. Idle time runs from the import, since nobody could write meanwhile. Applying the same
command again changes nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import astuple

from tcchat.chat.commands.base import Command
from tcchat.chat.rules.names import ALLOW_LISTS, NONCES, OWNERS
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Mark
from tcchat.chat.store.messages import decode_message
from tcchat.chat.store.records import Counters, Room

_IMPORTED_UP_TO = b"imported"
"""In the meta table: every note of this version or an earlier one came from an import."""


class Outcome(IntEnum):
    ADDED = 0
    PRESENT = 1
    DIFFERS = 2
    """The store holds something else under that name, and keeps it."""


class _Item(Struct, tag=True, array_like=True, gc=False):
    pass


class RoomPart(_Item):
    """Consecutive messages. A room's later part begins with the last line of the one before."""

    name: str
    generation: int
    written: int
    first_seq: int
    lines: list[bytes]
    is_first: bool

    def add_to(self, batch: Batch) -> Outcome:
        name, room = self.name, batch.room(self.name)
        last_seq = self.first_seq + len(self.lines) - 1
        if not (opens := self.is_first and not room.live and room.head < self.first_seq):
            if room.is_undone(min(room.head, last_seq)):
                return Outcome.DIFFERS  # the room has gone on without it, after a restore
            if last_seq < room.floor:
                return Outcome.PRESENT  # trimmed, reaped or dropped since
            if not self._agrees_at(batch, min(room.head, last_seq)):
                return Outcome.DIFFERS
            if last_seq <= room.head:
                return Outcome.PRESENT
        with _with_own_seqs(batch, name) as room:
            if opens:
                generation = max(self.generation, room.generation + 1 if room.head else 0)
                room.head, room.floor = self.first_seq - 1, self.first_seq
                batch.open_room(name)
                room.generation = generation
            self._append(batch, self.lines[room.head + 1 - self.first_seq :])
        _keep_from_bridge(batch, name)
        return Outcome.ADDED

    def _agrees_at(self, batch: Batch, seq: int) -> bool:
        stored = batch.line(self.name, seq)
        if stored is None or seq < self.first_seq:
            return False
        ours, theirs = decode_message(stored), decode_message(self.lines[seq - self.first_seq])
        return ours == theirs or (ours.redacted and ours.ts == theirs.ts)

    def _append(self, batch: Batch, lines: list[bytes]) -> None:
        name, totals = self.name, batch.totals
        last_rank = totals.last_rank
        lookalikes: dict[str, bool] = {}
        for line in lines:
            message = decode_message(line)
            if message.nonce is not None:
                if message.author not in lookalikes:
                    lookalikes[message.author] = batch.last_nonce(name, message.author)[1]
                batch.use_nonce(name, message, lookalikes[message.author])
            batch.append(name, [line])
        room = batch.room(name)
        room.written = min(self.written, batch.wall)
        if room.rank:
            # Listed by when it was written, not by when it was imported.
            room.rank = max(1, room.written - batch.skew)
            totals.last_rank = max(last_rank, room.rank)


class ReapedRoom(_Item):
    """All that is left of it is where its seqs and generations go on from."""

    name: str
    generation: int
    head: int

    def add_to(self, batch: Batch) -> Outcome:
        room = batch.room(self.name)
        if room.head >= self.head:
            return Outcome.PRESENT
        if room.live:
            return Outcome.DIFFERS
        with _with_own_seqs(batch, self.name) as room:
            room.head, room.floor = self.head, self.head + 1
        room.generation = max(room.generation, self.generation)
        batch.schedule_room(self.name)
        _keep_from_bridge(batch, self.name)
        return Outcome.ADDED


class NoteFile(_Item):
    namespace: str
    key: str
    written: int
    value: bytes
    owner: bytes | None = None
    """For an allow-list, who owned the room: the list must not outlast a change of owner."""

    def add_to(self, batch: Batch, imported_up_to: int) -> Outcome:
        old = batch.stored_note(self.namespace, self.key)
        if old is not None:
            if old.value == self.value:
                return Outcome.PRESENT
            if self.namespace == NONCES:
                if int(old.value) >= int(self.value):
                    return Outcome.PRESENT
            elif old.version > imported_up_to or old.written > self.written:
                return Outcome.DIFFERS
        if self.namespace == ALLOW_LISTS:
            owner = batch.stored_note(OWNERS, self.key)
            if owner is not None and owner.value != self.owner:
                return Outcome.DIFFERS
        written = min(max(1, self.written, old.written if old else 0), batch.wall)
        batch.put_note(self.namespace, self.key, self.value, old, written=written)
        return Outcome.ADDED


class LifetimeCounters(_Item):
    counters: Counters

    def add_to(self, batch: Batch) -> Outcome:
        before = batch.totals.counters
        batch.totals.counters = Counters(*map(max, astuple(before), astuple(self.counters)))
        return Outcome.PRESENT if batch.totals.counters == before else Outcome.ADDED


Item = RoomPart | ReapedRoom | NoteFile | LifetimeCounters


class Import(Command):
    items: list[Item]

    def apply(self, batch: Batch) -> list[Outcome]:
        batch.set_time(self.at)
        meta = batch.tables.meta
        imported_up_to = int(batch.txn.get(_IMPORTED_UP_TO, b"0", meta))
        only_imports = imported_up_to == batch.totals.last_version
        outcomes = [
            item.add_to(batch, imported_up_to) if isinstance(item, NoteFile) else item.add_to(batch)
            for item in self.items
        ]
        if only_imports:
            batch.txn.put(_IMPORTED_UP_TO, b"%d" % batch.totals.last_version, db=meta)
        return outcomes


@contextmanager
def _with_own_seqs(batch: Batch, name: str) -> Iterator[Room]:
    """Imported messages keep their seqs even if a restore skipped those. New ones go on above."""
    room = batch.edit_room(name)
    issued = room.next_seq - 1
    room.skip_to(room.head)
    yield room
    room.skip_to(issued)


def _keep_from_bridge(batch: Batch, name: str) -> None:
    """A bridge would take the room for a new one, and publish what nobody wrote for a feed."""
    if any(batch.marks(Mark.BRIDGE)):
        batch.put_mark(Mark.BRIDGE, name, batch.room(name).head.to_bytes(8))
