"""A store's log in a cluster: commands go to the stream, and are answered when they come back.

An entry without commands is a barrier. When it comes back, this node holds everything that was
acknowledged before it, and the stream has a quorum. So it also serves as the heartbeat.

A large command takes its place in the order once its pieces are stored, so small ones can pass it.
"""

import secrets
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, TypeVar

from msgspec import Raw
from msgspec.msgpack import encode
from twisted.internet.defer import CancelledError, Deferred, fail
from twisted.internet.interfaces import IDelayedCall
from twisted.internet.task import deferLater
from twisted.logger import Logger
from twisted.python.failure import Failure

from tcchat.cluster.entries import PIECE_BYTES, Codec, Envelope, PieceId, digest_of
from tcchat.cluster.errors import Halt, NotSent, TransientError
from tcchat.cluster.follower import RETRY_SECONDS, Applied, Follower
from tcchat.cluster.lease import Lease
from tcchat.cluster.link import MAX_MESSAGE
from tcchat.cluster.stream import Stream
from tcchat.cluster.uploads import Uploads
from tcchat.refusal import Refusal, Unavailable
from tcchat.storage.commands import Batch, Command, Subscriber
from tcchat.storage.writer import MAX_QUEUED, Writer

B = TypeVar("B", bound=Batch)
R = TypeVar("R")

_FULL_COMMANDS = 256
_FULL_BYTES = MAX_MESSAGE // 4
_HEARTBEAT_SECONDS = 2
_ANSWER_SECONDS = 5
_PUBLISH_SECONDS = 3
_PROBE_SECONDS = 0.5
_BARRIER_GAP_SECONDS = 0.005
"""Any reader can ask for a barrier, and each costs every node a commit."""

_log = Logger()


class _NotWritten(Unavailable):
    def __init__(self, cause: str = "the cluster's log is unavailable") -> None:
        super().__init__(f"{cause}: nothing was written. Retry in a moment.")


class _OutcomeUnknown(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "the cluster did not confirm this write in time, so its outcome is unknown. "
            "A retry with the same id (on the feed, the same Idempotency-Key) is safe."
        )


class _Behind(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "this node may lack what you ask for, and cannot reach the cluster's log. "
            "Retry in a moment with the same request."
        )


@dataclass(slots=True)
class _PendingEntry:
    """An entry in the making or under way, and who waits for it."""

    number: int
    deadline: IDelayedCall
    commands: list[Raw] = field(default_factory=list)
    size: int = 0
    pieces: tuple[PieceId, ...] = ()
    writers: list[Deferred[Any]] = field(default_factory=list)
    readers: list[Deferred[None]] = field(default_factory=list)
    sent_at: float | None = None

    @property
    def is_full(self) -> bool:
        # A large command must be the last of its entry.
        return bool(self.pieces) or len(self.commands) >= _FULL_COMMANDS or self.size >= _FULL_BYTES

    def answer(self, outcomes: list[object]) -> None:
        for writer, outcome in zip(self.writers, outcomes, strict=True):
            writer.callback(Failure(outcome) if isinstance(outcome, Refusal) else outcome)
        for reader in self.readers:
            reader.callback(None)

    def refuse(self) -> None:
        for writer in self.writers:
            writer.errback(_NotWritten() if self.sent_at is None else _OutcomeUnknown())
        for reader in self.readers:
            reader.errback(_Behind())


class SharedLog(Generic[B]):
    """Its timers are the real reactor's, because other machines keep the time too."""

    def __init__(
        self,
        reactor: Any,
        stream: Stream,
        writer: Writer[B],
        commands: Any,
        halt: Callable[[str], None],
    ) -> None:
        self._node = secrets.token_hex(8)
        self.failure_reason: str | None = "this node is joining its cluster"
        self.lease = Lease(reactor, self._node)
        self._reactor = reactor
        self._stream = stream
        self._writer = writer
        self._halt = halt
        self._codec = Codec(commands)
        self._follower = Follower(reactor, stream, writer, self._codec)
        self._numbers = count(1)
        self._unanswered: dict[int, _PendingEntry] = {}
        self._unsent: deque[_PendingEntry] = deque()
        self._uploads = Uploads(self._send_piece, self._send_list, _NotWritten)
        self._queued = 0
        self._is_sending = False
        self._is_closed = False
        self._last_sent_at = 0.0
        self._current_at = 0.0
        self._last_cause = ""
        self._heartbeat: IDelayedCall | None = None
        self._joined: Deferred[None] = Deferred()
        self._following: Deferred[None] | None = None

    def subscribe(self, subscriber: Subscriber) -> None:
        self._writer.subscribe(subscriber)

    def submit(self, command: Command[B, R]) -> Deferred[R]:
        if self.failure_reason:
            return fail(_NotWritten())
        if self._queued + len(self._uploads) >= MAX_QUEUED:
            return fail(_NotWritten("too many writes are queued"))
        packed = self._codec.pack(command)
        if len(packed) > PIECE_BYTES:
            return self._uploads.add(packed)
        entry = self._open_entry()
        entry.size += len(packed)
        entry.commands.append(packed)
        return self._add_writer(entry)

    def catch_up(self) -> Deferred[None]:
        if self.failure_reason:
            return fail(_Behind())
        readers = self._open_entry().readers
        readers.append(Deferred())
        return readers[-1]

    def is_current(self) -> bool:
        """Check the time too, since a node that was frozen has yet to notice anything."""
        age: float = self._reactor.seconds() - self._current_at
        return not self.failure_reason and age < _HEARTBEAT_SECONDS + _ANSWER_SECONDS

    async def nats_time(self) -> float:
        await self.catch_up()
        return await self._stream.time_of(self._follower.position.seq)

    def join(self, is_first: bool = True) -> Deferred[None]:
        """Start following the stream, and fire once this store has caught up with it.

        Every node writes to the first of a node's streams, so that one shows who is running.
        """
        self._following = Deferred.fromCoroutine(self._follow(is_first))
        return self._joined

    def close(self) -> None:
        """Refuse whoever still waits, and apply no more."""
        self._is_closed, self.failure_reason = True, "this node is stopping"
        if self._heartbeat and self._heartbeat.active():
            self._heartbeat.cancel()
        if self._following:
            self._following.cancel()
        self.lease.drop()
        self._refuse([*self._unanswered.values()])

    async def _follow(self, is_first: bool) -> None:
        try:
            while not await self._try_to_join(is_first):
                await deferLater(self._reactor, RETRY_SECONDS)
            self._beat_in(0)
            await self._follower.follow(self._answer)
        except CancelledError:
            return
        except Halt as halt:
            self._halt(f"cannot follow the stream {self._stream.name}: {halt}")
        except Exception:
            _log.failure("Following {stream} crashed", stream=self._stream.name)
            self._halt(f"following the stream {self._stream.name} crashed")

    async def _try_to_join(self, is_first: bool) -> bool:
        try:
            await self._follower.join(is_first)
        except TransientError as error:
            self._report(str(error))
            return False
        return True

    def _open_entry(self) -> _PendingEntry:
        if not self._unsent or self._unsent[-1].is_full:
            number, cause = next(self._numbers), "this node is behind it"
            deadline = self._reactor.callLater(_ANSWER_SECONDS, self._give_up, number, cause)
            self._unanswered[number] = _PendingEntry(number, deadline)
            self._unsent.append(self._unanswered[number])
            if not self._is_sending:
                self._is_sending = True
                Deferred.fromCoroutine(self._send_all())
        return self._unsent[-1]

    def _add_writer(self, entry: _PendingEntry) -> Deferred[Any]:
        self._queued += 1
        entry.writers.append(Deferred())
        return entry.writers[-1]

    async def _send_piece(self, piece: bytes) -> PieceId:
        """A failure costs only that write: heartbeats decide whether this node is in touch."""
        payload = encode(Envelope(self._node, next(self._numbers), [], piece=piece))
        history = self._follower.position.history
        try:
            seq = await self._stream.append(history, payload, _PUBLISH_SECONDS)
        except TransientError as error:
            self._report(str(error))
            raise
        self._follower.offer(seq, payload)
        return seq, digest_of(payload)

    def _send_list(self, pieces: list[PieceId]) -> Deferred[Any]:
        entry = self._open_entry()
        entry.pieces = tuple(pieces)
        return self._add_writer(entry)

    async def _send_all(self) -> None:
        """Send one entry at a time, which keeps commands in order and lets the next gather."""
        try:
            while self._unsent:
                pause = self._last_sent_at + _BARRIER_GAP_SECONDS - self._reactor.seconds()
                # Let this turn end first, so that requests that came together go together.
                await deferLater(self._reactor, 0 if self._unsent[0].writers else max(0, pause))
                if self._unsent:
                    await self._send(self._unsent.popleft())
        finally:
            self._is_sending = False

    async def _send(self, entry: _PendingEntry) -> None:
        position = self._follower.position
        # A node that is catching up must not vouch for what it has yet to compare.
        seen = None if self.failure_reason else (position.seq, position.checksum)
        claim = self.lease.claim()
        payload = encode(
            Envelope(
                self._node, entry.number, entry.commands, claim, seen=seen, pieces=entry.pieces
            )
        )
        entry.sent_at = self._last_sent_at = self._reactor.seconds()
        seconds = _PROBE_SECONDS if self.failure_reason else _PUBLISH_SECONDS
        try:
            seq = await self._stream.append(position.history, payload, seconds)
        except TransientError as error:
            if isinstance(error, NotSent):
                entry.sent_at = None
            self._follower.recheck()
            self._give_up(entry.number, str(error))
        else:
            self._follower.offer(seq, payload)

    def _answer(self, applied: Applied) -> None:
        ours = [
            (self._unanswered[envelope.number], outcomes)
            for envelope, outcomes in applied
            if envelope.node == self._node and envelope.number in self._unanswered
        ]
        for entry, _ in ours:
            self._forget(entry)
        if ours:
            self._current_at = ours[-1][0].sent_at or 0
            self._recover()
        self.lease.observe(self._follower.position, ours[-1][0].sent_at if ours else None)
        for entry, outcomes in ours:
            entry.answer(outcomes)
        if ours and not self._joined.called:
            self._joined.callback(None)

    def _recover(self) -> None:
        if self.failure_reason:
            _log.info("In step with the stream {stream}", stream=self._stream.name)
        self.failure_reason, self._last_cause = None, ""
        self._beat_in(_HEARTBEAT_SECONDS)

    def _give_up(self, number: int, cause: str) -> None:
        """Refuse this entry and the unsent ones, and all writes until a heartbeat comes back."""
        if entry := self._unanswered.get(number):
            self.failure_reason = "this node is out of touch with the cluster's log"
            self._report(cause)
            self._beat_in(RETRY_SECONDS)
            self._refuse([entry, *(each for each in self._unsent if each is not entry)])

    def _refuse(self, entries: list[_PendingEntry]) -> None:
        self._unsent.clear()
        for entry in entries:
            self._forget(entry)
        self._uploads.refuse()
        for entry in entries:
            entry.refuse()

    def _forget(self, entry: _PendingEntry) -> None:
        del self._unanswered[entry.number]
        self._queued -= len(entry.writers)
        if entry.deadline.active():
            entry.deadline.cancel()

    def _beat_in(self, seconds: float) -> None:
        if self._heartbeat and self._heartbeat.active():
            self._heartbeat.reset(seconds)
        elif not self._is_closed:
            self._heartbeat = self._reactor.callLater(seconds, self._open_entry)

    def _report(self, cause: str) -> None:
        if cause != self._last_cause:
            self._last_cause = cause
            _log.warn("Waiting for the stream {name}: {cause}", name=self._stream.name, cause=cause)
