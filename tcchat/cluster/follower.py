"""Applies a stream to the local store: each entry once and in order, or else the node halts."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Raw
from msgspec.msgpack import encode
from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.logger import Logger

from tcchat.cluster.checksums import Checksums
from tcchat.cluster.entries import Codec, Entry, Envelope, digest_of
from tcchat.cluster.errors import FROM_BACKUP, Halt, TransientError
from tcchat.cluster.pieces import Pieces
from tcchat.cluster.position import Position, is_blank, read_position, write_position
from tcchat.cluster.stream import Stream, StreamState
from tcchat.cluster.upgrade import older_end, wait_for_quiet
from tcchat.refusal import Refusal
from tcchat.storage.commands import Batch
from tcchat.storage.database import Database
from tcchat.storage.failures import StorageFailed
from tcchat.storage.writer import Writer

RETRY_SECONDS = 0.1

_MAX_AT_ONCE = 48
_MAX_HELD = 128
_BLANK, _SEEDED = "blank-", "seeded-"
"""A history begins with an empty store, or with one that only a backup can bring."""
_START_OVER = "or see `tcchat leave-cluster --help` to seed a new cluster from this root"

Applied = list[tuple[Envelope, list[object]]]
"""Each entry, with the result or the Refusal of each of its commands."""

_log = Logger()


@dataclass(frozen=True)
class _Apply:
    """This is one command to the writer, so that entries and position commit together."""

    database: Database
    entries: list[Entry]
    position: Position

    def apply(self, batch: Batch) -> Applied:
        write_position(self.database, batch.txn, self.position)
        return [
            (entry.envelope, [_outcome(command, batch) for command in entry.commands])
            for entry in self.entries
        ]


def _outcome(command: Any, batch: Batch) -> object:
    try:
        return command.apply(batch)
    except Refusal as refusal:
        return refusal.with_traceback(None)


class Follower:
    def __init__(self, reactor: Any, stream: Stream, writer: Writer[Any], codec: Codec) -> None:
        self._reactor = reactor
        self._stream = stream
        self._writer = writer
        self._codec = codec
        self._is_blank = is_blank(writer.database)
        new_history = (_BLANK if self._is_blank else _SEEDED) + secrets.token_hex(8)
        self.position = read_position(writer.database) or Position(new_history)
        self._checksums = Checksums(self.position)
        self._held: dict[int, bytes] = {}
        self._pieces = Pieces(stream, codec)
        self._head = 0
        self._at_once = _MAX_AT_ONCE
        self._announced = 0
        self._needs_check = False
        self._idle: Deferred[None] | None = None
        stream.watch(self._announce)

    def offer(self, seq: int, payload: bytes) -> None:
        """Learn of a stored entry. One that is too far ahead to hold will be fetched."""
        if 0 < seq - self.position.seq <= _MAX_HELD:
            self._held[seq] = payload
        self._head = max(self._head, seq)
        self._wake()

    def recheck(self) -> None:
        """Anything may have become of the stream, so check it before applying more."""
        self._needs_check, self._head = True, 0
        self._held.clear()
        self._wake()

    def _announce(self, history: str, seq: int, payload: bytes) -> None:
        is_ours = history == self.position.history
        if not is_ours or seq != self._announced + 1:
            self.recheck()
        self._announced = seq
        if is_ours:
            self.offer(seq, payload)

    def _wake(self) -> None:
        if idle := self._idle:
            self._idle = None
            idle.callback(None)

    async def join(self, is_first: bool) -> None:
        """Find the stream, or create it, and make sure that it continues this store."""
        state = await self._stream.state()
        if state is None:
            if self.position.seq:
                raise Halt(f"NATS does not have it: check the --cluster options, {_START_OVER}")
            await self._stream.create(self.position.history)
            state = await self._stream.state()
        if state is None:
            raise TransientError("NATS does not have the stream")
        self._stream.check_server(state.replicas)
        await self._check(state)
        if is_first and (end := await older_end(self._stream, self._codec)):
            # Before this node writes what the older release cannot read, it must be sure to go on.
            while self._head > self.position.seq:
                await self._apply(await self._next_entries())
            await wait_for_quiet(self._reactor, self._stream, self._codec, end)
        if not state.is_bounded:
            await self._stream.bound()
        if not state.matches_settings:
            _log.warn(
                "The stream {name} keeps the replicas and the limits that it has: "
                "--cluster-replicas and --cluster-log-* apply only to a new one",
                name=self._stream.name,
            )

    async def follow(self, report: Callable[[Applied], None]) -> None:
        """Run until cancelled, or raise Halt."""
        while True:
            try:
                if self._needs_check:
                    self._needs_check = False
                    await self._check(await self._stream.state())
                elif self._head > self.position.seq:
                    report(await self._apply(await self._next_entries()))
                else:
                    self._idle = Deferred()
                    await self._idle
            except TransientError:
                # Large entries on a slow network would time out for ever.
                self._at_once = max(1, self._at_once // 2)
                self.recheck()
                await deferLater(self._reactor, RETRY_SECONDS)

    async def _check(self, state: StreamState | None) -> None:
        if state is None:
            raise TransientError("NATS does not have the stream")
        self._check_history(state.history)
        history, seq = self.position.history, self.position.seq
        if state.first > seq + 1:
            raise Halt(f"entries that this root lacks have aged out of it: {FROM_BACKUP}")
        if state.last < seq:
            # A new leader may report an old end. Only a write shows the true one.
            probe = encode(Envelope(secrets.token_hex(8), 0, []))
            if await self._stream.append(history, probe, seconds=1) <= seq:
                raise self._lost_entries()
        if seq and seq >= state.first:
            [payload] = await self._stream.fetch(history, [seq])
            if digest_of(payload) != self.position.digest:
                raise self._lost_entries()
        self._head = max(self._head, state.last)

    def _check_history(self, history: str) -> None:
        if history == self.position.history:
            return
        if self.position.seq:
            raise Halt(f"it is not the stream that this root followed: {FROM_BACKUP}")
        if not self._is_blank:
            raise Halt(
                f"it did not begin with the data in this root: {FROM_BACKUP}, "
                "or seed a new cluster under another --cluster-name"
            )
        if history.startswith(_SEEDED):
            raise Halt(f"it began with data that this root lacks: {FROM_BACKUP}")
        self.position = Position(history)
        self._held.clear()

    def _lost_entries(self) -> Halt:
        return Halt("NATS has lost entries that this root holds: see docs/cluster.md")

    async def _next_entries(self) -> list[Entry]:
        first = self.position.seq + 1
        seqs = range(first, min(self._head + 1, first + self._at_once))
        payloads = {seq: self._held[seq] for seq in seqs if seq in self._held}
        if missing := [seq for seq in seqs if seq not in payloads]:
            fetched = await self._stream.fetch(self.position.history, missing)
            payloads.update(zip(missing, fetched, strict=True))
            self._at_once = min(_MAX_AT_ONCE, self._at_once + 1)
        entries = []
        for seq in seqs:
            entry = self._codec.unpack(seq, payloads.pop(seq))
            entries.append(entry)
            if entry.envelope.piece:
                self._pieces.keep(entry)
            elif entry.envelope.pieces:
                joined = await self._pieces.join(self.position.history, entry, self._at_once)
                entry.commands.extend(self._codec.decode(seq, [Raw(joined)]))
                # One large command at a time bounds the memory, and how long a commit takes.
                break
        if not self._needs_check:
            self._held.update(payloads)
        return entries

    async def _apply(self, entries: list[Entry]) -> Applied:
        position = self._checksums.advance(self.position, entries)
        try:
            applied = await self._writer.submit(_Apply(self._writer.database, entries, position))
        except StorageFailed:
            raise Halt(
                f"{self._writer.database.path} cannot be written: make room or repair the disk, "
                "then start this node again"
            ) from None
        except Refusal:
            raise Halt(
                f"applying the entries from {entries[0].seq} on crashed: the log has the traceback"
            ) from None
        self.position = position
        for entry in entries:
            self._held.pop(entry.seq, None)
        return applied
