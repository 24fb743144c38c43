"""The services that send commands of their own accord."""

from collections.abc import Awaitable, Callable

from twisted.application.service import Service
from twisted.internet.defer import Deferred, succeed
from twisted.internet.task import LoopingCall, deferLater
from twisted.logger import Logger

from tcchat.chat.commands import Reap
from tcchat.chat.operations.context import Context
from tcchat.chat.store.records import PROMPT_QUEUES, Queue
from tcchat.refusal import Refusal

_RETRY_SECONDS = 1
_PROMPT_SECONDS = 0.25
_MAX_REST_SECONDS = 0.05
"""Stopping the service waits for this."""
_EXTRA_IN_A_FLOOD = 41
"""A round has more commands while a table is over its bound, to outrun a full queue of writes."""

_log = Logger()


class _Periodic(Service):
    """A chore runs at start and then at an interval, never twice at once. It outlives a refusal."""

    def __init__(self, context: Context, interval: float) -> None:
        self._context = context
        self._interval = interval
        self._timer = LoopingCall(self._tick)
        self._timer.clock = context.runtime.clock
        self._run: Deferred[None] = succeed(None)

    async def work(self) -> None:
        raise NotImplementedError

    def startService(self) -> None:
        self.running = True
        self._timer.start(self._interval)

    def stopService(self) -> Deferred[None]:
        self.running = False
        self._stop_timer()
        return self._run

    def _stop_timer(self) -> None:
        if self._timer.running:
            self._timer.stop()

    def _tick(self) -> None:
        if self._run.called:
            self._run = Deferred.fromCoroutine(self._attempt())

    async def _attempt(self) -> None:
        try:
            await self.work()
        except Refusal:
            pass  # the log has reported why it cannot write, and the next tick tries again
        except Exception:
            _log.failure("{service} failed", service=type(self).__name__)


class Reaper(_Periodic):
    async def work(self) -> None:
        runtime, store = self._context.runtime, self._context.store
        while self.running:
            started = runtime.reactor.seconds()
            is_flood = any(map(store.latest().read_totals().is_over_bound, Queue))
            more_is_due = self._reap()
            for _ in range(_EXTRA_IN_A_FLOOD if is_flood else 0):
                self._reap().addErrback(lambda failure: failure.trap(Refusal))
            if not await more_is_due:
                return
            # What has expired is seldom in memory. Leave the disk to callers half of the time.
            rest = min(runtime.reactor.seconds() - started, _MAX_REST_SECONDS)
            if not is_flood:
                await deferLater(runtime.reactor, rest)

    def _reap(self) -> Deferred[bool]:
        return self._context.log.submit(Reap(self._context.clock.now()))


class PromptReaper(_Periodic):
    """It acts on leases, delays and follow-ups as they fall due, which wakes whoever waits."""

    def __init__(self, context: Context) -> None:
        super().__init__(context, _PROMPT_SECONDS)

    async def work(self) -> None:
        context = self._context
        while self.running and any(map(self._is_due, PROMPT_QUEUES)):
            if not await context.log.submit(Reap(context.clock.now(), only_prompt=True)):
                return

    def _is_due(self, queue: Queue) -> bool:
        context = self._context
        first = next(context.store.latest().queue(queue), None)
        if first is None:
            return False
        now = context.clock.now()
        time = queue.time(context.store.latest().time(now.steady), now.uptime)
        return first[0] + context.limits.retention(queue) <= time


class AtStart(_Periodic):
    """It does one job ahead of any caller's write, and keeps at it until the log has taken it."""

    def __init__(self, context: Context, job: Callable[[], Awaitable[object]]) -> None:
        super().__init__(context, _RETRY_SECONDS)
        self._job = job

    async def work(self) -> None:
        await self._job()
        self._stop_timer()
