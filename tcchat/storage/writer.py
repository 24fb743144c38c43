"""Group commit: one thread applies whatever has queued in one transaction, then syncs once."""

import math
import time
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from itertools import compress
from operator import not_
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, Generic, TypeVar

from twisted.application.service import Service
from twisted.internet.defer import Deferred, fail
from twisted.internet.task import LoopingCall
from twisted.logger import Logger
from twisted.python.failure import Failure

from tcchat.refusal import Refusal, Unavailable
from tcchat.runtime import Runtime
from tcchat.storage.commands import Batch, Command, Subscriber
from tcchat.storage.database import Database, Txn, is_damage
from tcchat.storage.failures import Crashed, InDoubt, Probe, StorageFailed, is_storage_fault
from tcchat.storage.health import Health
from tcchat.storage.space import NoSpace, Space

B = TypeVar("B", bound=Batch)
R = TypeVar("R")

MAX_QUEUED = 4096
_MAX_BATCH = 512
_MAX_APPLY_WAIT_SECONDS = 0.005
_MAINTENANCE_SECONDS = 1
_HUNG_SECONDS = 20

_log = Logger()


@dataclass(slots=True)
class _Job:
    commands: list[Command[Any, Any]]
    replies: list[Deferred[Any]]
    applying: Lock = field(default_factory=Lock)
    outcomes: list[object] = field(default_factory=list)
    changed: Collection[Hashable] = ()
    error: Exception | None = None
    damage: Exception | None = None
    """Damage fails only the command that met it."""
    seconds: float = 0


class Writer(Service, Generic[B]):
    def __init__(
        self,
        runtime: Runtime,
        database: Database,
        begin: Callable[[Txn], B],
        health: Health | None = None,
        space: Space | None = None,
        may_use_reserve: Callable[[object], bool] = lambda _: False,
    ) -> None:
        self.database = database
        self.health = health or Health(database, begin, halt=lambda _: None)
        self.failure_reason: str | None = None
        self.failure_cause = ""
        """The cause is shown only to the operator."""
        self.on_commit: Callable[[int, float], object] | None = None
        """This is told each batch's size, and its duration in seconds."""
        self._reactor = runtime.reactor
        self._scheduler = runtime.scheduler
        self._begin = begin
        self._space = space or Space(database)
        self._may_use_reserve = may_use_reserve
        self._next_batch = _MAX_BATCH
        self._subscribers: list[Subscriber] = []
        self._commands: list[Command[B, Any]] = []
        self._replies: list[Deferred[Any]] = []
        self._busy = False
        self._dispatched_at = math.inf
        self._drained: Deferred[None] | None = None
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = Thread(target=self._work, name=f"{database.schema.name}-writer", daemon=True)
        self._maintenance = LoopingCall(self._maintain)
        self._maintenance.clock = runtime.clock

    @property
    def queued(self) -> int:
        return len(self._commands)

    def subscribe(self, subscriber: Subscriber, first: bool = False) -> None:
        self._subscribers.insert(0 if first else len(self._subscribers), subscriber)

    def catch_up(self) -> None:
        return None

    def submit(self, command: Command[B, R]) -> Deferred[R]:
        if not self.running:
            return fail(Unavailable("shutting down: nothing was written. Retry in a moment."))
        if len(self._commands) >= MAX_QUEUED:
            return fail(Unavailable("too many writes are queued: nothing was written. Retry."))
        reply: Deferred[R] = Deferred()
        self._commands.append(command)
        self._replies.append(reply)
        if not self._busy:
            self._busy = True
            # Wait a moment, so that requests that arrived together commit together.
            self._scheduler.at_lull(self._dispatch)
        return reply

    def startService(self) -> None:
        self.running = True
        self._space.provide()
        self._thread.start()
        self._maintenance.start(_MAINTENANCE_SECONDS, now=False)

    def stopService(self) -> Deferred[None]:
        """Commit and answer everything queued, then end the thread."""
        self.running = False
        self._maintenance.stop()
        drained = self._drained = Deferred()
        if not self._busy:
            self._dispatch()
        return drained

    def _dispatch(self) -> None:
        self._busy = bool(self._commands)
        if self._busy:
            size, self._next_batch = self._next_batch, _MAX_BATCH
            job = _Job(self._commands[:size], self._replies[:size])
            del self._commands[:size], self._replies[:size]
            job.applying.acquire()
            self._dispatched_at = time.monotonic()
            self._jobs.put(job)
            # Every LMDB call releases the GIL, and two threads trading it that often slow each
            # other badly. So wait while the writer applies, but never while it syncs: without
            # this, a loaded daemon takes a tenth to a quarter fewer writes.
            job.applying.acquire(timeout=_MAX_APPLY_WAIT_SECONDS)
        elif self._drained is not None:
            self._jobs.put(None)
            self._thread.join()
            self.database.pad()
            self._drained.callback(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            started = time.perf_counter()
            try:
                try:
                    txn = self._apply(job)
                finally:
                    job.applying.release()
                txn.commit()
            except Exception as error:
                job.error = error
            job.seconds = time.perf_counter() - started
            self._reactor.callFromThread(self._answer, job)

    def _apply(self, job: _Job) -> Txn:
        """Return the open transaction. If a command crashes, start over without it."""
        crashed: set[int] = set()
        while True:
            txn = self.database.write()
            try:
                if self._apply_all(job, self._begin(txn), crashed):
                    shortage = self._space.shortage(txn)
                    if shortage and not all(map(self._may_use_reserve, job.commands)):
                        raise shortage
                    return txn
            except BaseException:
                txn.abort()
                raise
            txn.abort()

    def _apply_all(self, job: _Job, batch: B, crashed: set[int]) -> bool:
        outcomes = job.outcomes = []
        for index, command in enumerate(job.commands):
            if index in crashed:
                outcomes.append(Crashed())
                continue
            try:
                outcomes.append(command.apply(batch))
            except Refusal as refusal:
                outcomes.append(refusal.with_traceback(None))
            except Exception as error:
                if is_damage(error):
                    job.damage = error
                elif is_storage_fault(error):
                    raise
                else:
                    _log.failure("{command} crashed", command=type(command).__name__)
                crashed.add(index)
                return False
        job.changed = batch.finish()
        return True

    def _answer(self, job: _Job) -> None:
        self._dispatched_at = math.inf
        self.database.end_snapshots()
        if job.damage is not None:
            self.notice(job.damage)
        if job.error is not None:
            refusal = self._note_failure(job.error)
            if refusal is StorageFailed:
                self._requeue_those_that_free(job)
            job.outcomes, job.changed, job.error = [refusal() for _ in job.replies], (), None
        elif self.on_commit:
            with _log.failuresHandled("A commit's observer failed"):
                self.on_commit(len(job.commands), job.seconds)
        # The next batch syncs while this one's replies go out.
        if self._commands and not self._scheduler.is_behind:
            self._dispatch()
        else:
            self._scheduler.at_lull(self._dispatch)
        if job.changed:
            for subscriber in self._subscribers:
                with _log.failuresHandled("A commit's subscriber failed"):
                    subscriber(job.changed)
        for reply, outcome in zip(job.replies, job.outcomes, strict=True):
            if isinstance(outcome, Refusal):
                reply.errback(Failure(outcome))
            else:
                reply.callback(outcome)

    def _requeue_those_that_free(self, job: _Job) -> None:
        """Retry them as a batch of their own, so that a flood of writes cannot fail them too."""
        frees = list(map(self._may_use_reserve, job.commands))
        if any(frees) and not all(frees):
            self._next_batch = sum(frees)
            self._commands[:0] = compress(job.commands, frees)
            self._replies[:0] = compress(job.replies, frees)
            job.replies = list(compress(job.replies, map(not_, frees)))

    def notice(self, error: BaseException) -> Refusal | None:
        """Note why a read failed, and return how to refuse it if the store is to blame."""
        refusal = self.health.notice(error)
        self.failure_reason = self.health.reason or self.failure_reason
        return refusal

    def _note_failure(self, error: Exception) -> Callable[[], Refusal]:
        """Log why a whole batch failed, and say how to refuse its commands."""
        if not self._is_readable():
            return InDoubt
        if self.notice(error):
            return Crashed
        if not is_storage_fault(error):
            _log.failure("A batch crashed", Failure(error))
            return Crashed
        name = self.database.schema.name
        cause = str(error) if isinstance(error, NoSpace) else repr(error)
        if self.failure_reason is None:
            _log.error("Writes to the {store} store are failing: {cause}", store=name, cause=cause)
        self.failure_reason = self.health.reason or f"the {name} store cannot be written"
        self.failure_cause = cause
        return StorageFailed

    def _is_readable(self) -> bool:
        is_readable = self.health.check()
        self.failure_reason = self.health.reason or self.failure_reason
        return is_readable

    def _maintain(self) -> Deferred[None] | None:
        if not self._is_readable():
            return None
        # A reader that died, such as a killed backup, would pin freed pages for ever.
        self.database.env.reader_check()
        self._space.look_again()
        if not self._busy:
            self.database.pad()
        elif time.monotonic() - self._dispatched_at > _HUNG_SECONDS and not self.failure_reason:
            name = self.database.schema.name
            self.failure_reason = f"the {name} store is waiting for its disk"
            _log.error("A commit to the {store} store has hung: check the disk", store=name)
        if self.failure_reason is None or self.health.reason:
            return None
        return Deferred.fromCoroutine(self._probe())

    async def _probe(self) -> None:
        try:
            await self.submit(Probe(self.database.meta, erase=False))
            await self.submit(Probe(self.database.meta, erase=True))
        except Refusal:
            return
        self.failure_reason, self.failure_cause = self.health.reason, ""
        _log.info("The {store} store takes writes again", store=self.database.schema.name)
