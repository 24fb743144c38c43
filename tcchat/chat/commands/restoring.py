"""Readying a backup to take a root's place. It is applied to the copy, never through a log."""

from collections.abc import Iterator
from itertools import islice
from typing import Self

from msgspec import Struct

from tcchat.chat.commands.base import Command
from tcchat.chat.store import access
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Mark
from tcchat.chat.store.limits import resolve
from tcchat.chat.store.records import Limits
from tcchat.chat.store.snapshot import SEQ_FLOOR_KEY, Snapshot
from tcchat.runtime import MICROSECONDS
from tcchat.tokens import Token

_ROOMS_AT_ONCE = 1000


class Issued(Struct):
    """The highest numbers that a store has given out."""

    version: int = 0
    generation: int = 0
    delivery: int = 0
    seqs: dict[str, int] = {}
    seq_floor: int = 0
    """This stands for every room that is not in `seqs`."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        totals = snapshot.read_totals()
        version = max(totals.last_version, totals.last_listing)
        issued = cls(version, totals.generation_floor, totals.last_delivery)
        issued.seq_floor = snapshot.seq_floor()
        for name in snapshot.room_names():
            room = snapshot.room(name)
            issued.generation = max(issued.generation, room.generation)
            issued.seqs[name] = room.next_seq - 1
        return issued

    def seq(self, room: str) -> int:
        return self.seqs.get(room, self.seq_floor)

    def merged(self, other: "Issued") -> "Issued":
        return Issued(
            max(self.version, other.version),
            max(self.generation, other.generation),
            max(self.delivery, other.delivery),
            {name: max(self.seq(name), other.seq(name)) for name in self.seqs | other.seqs},
            max(self.seq_floor, other.seq_floor),
        )

    def skipping(self, skip: int) -> "Issued":
        """Allow for `skip` more messages in every room."""
        seqs = {name: seq + skip for name, seq in self.seqs.items()}
        return Issued(
            self.version, self.generation, self.delivery + skip, seqs, self.seq_floor + skip
        )

    def without_names(self) -> "Issued":
        highest = max([self.seq_floor, *self.seqs.values()])
        return Issued(self.version, self.generation, self.delivery, {}, highest)


class Gate(Struct):
    """Who may use a store."""

    stated: bytes | None
    tokens: list[Token]
    limits: Limits | None

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self | None:
        """None for one that was never used, such as a daemon makes in place of a lost root."""
        if (stated := access.stated(snapshot)) is None:
            counters = snapshot.read_totals().counters
            if not (counters.messages or counters.notes_written):
                return None
        return cls(stated, list(access.tokens(snapshot)), snapshot.stored_limits())


class KeepGate(Command):
    gate: Gate

    def apply(self, batch: Batch) -> None:
        gate = self.gate
        if gate.stated is None:
            return  # it was never private, so a private copy is not its own, and stays private
        # A name that only the copy knows may have mail there, so it stays reserved.
        revoked = [each if each.ended else each.end("revoked") for each in access.tokens(batch)]
        for token in revoked + gate.tokens:
            access.put_token(batch, token.name, token)
        batch.put_mark(Mark.ACCESS, "", gate.stated)
        # The limits that a private server lifts go with its access.
        if limits := gate.limits or batch.stored_limits():
            batch.set_limits(resolve(limits, limits, limits.given, access.is_private(batch)))


class SkipIssued(Command):
    """Go on from above every number that was given out, even by a root that is lost.

    That is what the clock is for: no store gives out a version a microsecond, nor makes one room
    again every second. People type seqs, so those rise only by `skip`.
    """

    issued: Issued
    """By the root that is being replaced, as far as is known."""
    skip: int
    """The most seqs that a room may have given out, unknown to `issued`."""

    def apply(self, batch: Batch) -> None:
        totals, issued = batch.totals, Issued.of(batch).skipping(self.skip).merged(self.issued)
        totals.last_version = totals.last_listing = max(issued.version, self.at.wall)
        totals.last_delivery = issued.delivery
        totals.generation_floor = max(issued.generation, self.at.wall // MICROSECONDS) + 1
        batch.txn.put(SEQ_FLOOR_KEY, b"%d" % issued.seq_floor, db=batch.tables.meta)
        for name in _in_slices(batch, iter(issued.seqs)):
            room = batch.edit_room(name)
            if room.queue is None:  # it was first made after the backup
                batch.schedule_room(name)
            # The bridge must word a message as it did before, or a feed would store it twice.
            restores = (*room.restores, (room.head, room.generation))
            room.restores = tuple(each for each in restores if each[0] >= room.floor)
            room.generation = totals.generation_floor
            room.skip_to(issued.seqs[name])


def _in_slices(batch: Batch, names: Iterator[str]) -> Iterator[str]:
    """Write each slice's rooms before the next, so that the batch does not hold them all."""
    while some := list(islice(names, _ROOMS_AT_ONCE)):
        yield from some
        batch.finish()
        batch.rooms.clear()
