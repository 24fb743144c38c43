"""Readying a backup to take a root's place. It is applied to the copy, never through a log."""

from itertools import islice
from typing import Self

from msgspec import Struct

from tcchat.chat.commands.base import Command
from tcchat.chat.store import access
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Mark
from tcchat.chat.store.limits import resolve
from tcchat.chat.store.records import Limits
from tcchat.chat.store.snapshot import Snapshot
from tcchat.runtime import MICROSECONDS
from tcchat.tokens import Token

_ROOMS_PER_COMMAND = 1000


class Issued(Struct):
    """The highest numbers that a store has given out."""

    version: int = 0
    generation: int = 0
    delivery: int = 0

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        totals = snapshot.read_totals()
        newest = max((snapshot.room(name).generation for name in snapshot.room_names()), default=0)
        return cls(
            max(totals.last_version, totals.last_listing),
            max(newest, totals.generation_floor),
            totals.last_delivery,
        )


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
    again every second.
    """

    issued: Issued
    """By the root that is being replaced, as far as is known."""

    def apply(self, batch: Batch) -> None:
        totals, own, other = batch.totals, Issued.of(batch), self.issued
        totals.last_version = totals.last_listing = max(own.version, other.version, self.at.wall)
        totals.last_delivery = max(own.delivery, other.delivery)
        seconds = self.at.wall // MICROSECONDS
        totals.generation_floor = max(own.generation, other.generation, seconds) + 1


class RenewGenerations(Command):
    after: str

    def apply(self, batch: Batch) -> str | None:
        """Return the room to go on after, until there is none."""
        names = list(islice(batch.room_names(after=self.after), _ROOMS_PER_COMMAND))
        for name in names:
            room = batch.edit_room(name)
            # The bridge must word a message as it did before, or a feed would store it twice.
            restores = (*room.restores, (room.head, room.generation))
            room.restores = tuple(each for each in restores if each[0] >= room.floor)
            room.generation = batch.totals.generation_floor
        return names[-1] if names else None
