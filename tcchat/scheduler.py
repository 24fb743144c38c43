"""Shares the reactor's time, so that a caller's work delays only that caller.

Every piece of work has an owner: a caller, or a background service. It runs at once if this turn of
the reactor has time left and its owner has nothing queued. Otherwise it joins its owner's queue.
Each turn ends with a slice of time for those queues, and the owner who has had the least goes next.
"""

from collections import deque
from collections.abc import Callable, Hashable
from heapq import heappop, heappush
from itertools import count
from time import perf_counter
from typing import Any

from twisted.internet.defer import Deferred
from twisted.logger import Logger

Job = Callable[[], object]

_SLICE_SECONDS = 0.004
"""Work that runs at once gets this much of a turn, and the queues get as much again."""
_PATIENCE_SECONDS = 0.02
"""How long a costly batch waits for the queues to empty."""
_MAX_IDLE_OWNERS = 10_000

_log = Logger()


def replies_to(owner: Hashable) -> Hashable:
    """Return the owner of what a commit lets finish, which need not queue behind new requests."""
    return owner, "replies"


class Scheduler:
    def __init__(self, reactor: Any, timer: Callable[[], float] = perf_counter) -> None:
        self._reactor = reactor
        self._timer = timer
        self._queues: dict[Hashable, deque[Job]] = {}
        self._ready: list[tuple[float, int, Hashable]] = []
        """A heap of the owners who have a queue, by the seconds that each has used."""
        self._least_used = 0.0
        """A new owner starts from this, so that being idle earns no credit."""
        self._used: dict[Hashable, float] = {}
        """This remembers owners whose queue ran empty, so that they gain nothing by coming back."""
        self._arrivals = count()
        self._running: Hashable | None = None
        self._deadline = 0.0
        self._is_turn_open = False
        self._at_turn_end: list[Job] = []
        self._patient: list[Job] = []
        self._patience_ends = 0.0

    @property
    def is_behind(self) -> bool:
        return bool(self._ready)

    def may_run(self, owner: Hashable) -> bool:
        """Return whether this owner's work can start, or go on, without being queued."""
        if not self._is_turn_open:
            self._open_turn()
            return True
        if self._running is None:
            return owner not in self._queues and self._timer() < self._deadline
        return owner == self._running and self._timer() < self._deadline

    def run(self, owner: Hashable, job: Job) -> None:
        if self.may_run(owner):
            job()
        else:
            self.enqueue(owner, job)

    def enqueue(self, owner: Hashable, job: Job) -> None:
        if owner not in self._queues:
            self._queues[owner] = deque()
            used = max(self._least_used, self._used.pop(owner, 0))
            heappush(self._ready, (used, next(self._arrivals), owner))
        self._queues[owner].append(job)
        if not self._is_turn_open:
            self._open_turn()

    def turn(self, owner: Hashable) -> Deferred[None]:
        """A long job awaits this between its steps. It can be cancelled."""
        reached: Deferred[None] = Deferred()
        self.enqueue(owner, lambda: None if reached.called else reached.callback(None))
        return reached

    def at_turn_end(self, job: Job) -> None:
        """Run `job` before the reactor next waits. This suits work that is cheaper in batches."""
        self._at_turn_end.append(job)
        if not self._is_turn_open:
            self._open_turn()

    def at_lull(self, job: Job) -> None:
        """Run `job` like `at_turn_end`, but let queued work join its costly batch first."""
        if not self._patient:
            self._patience_ends = self._timer() + _PATIENCE_SECONDS
        self._patient.append(job)
        if not self._is_turn_open:
            self._open_turn()

    def _open_turn(self) -> None:
        self._is_turn_open = True
        self._deadline = self._timer() + _SLICE_SECONDS
        self._reactor.callLater(0, self._end_turn)

    def _end_turn(self) -> None:
        self._run_batches()
        if self._ready:
            self._run_queues()
            self._run_batches()
        self._is_turn_open = False
        if self._ready:
            self._open_turn()

    def _run_batches(self) -> None:
        while True:
            if self._at_turn_end:
                jobs, self._at_turn_end = self._at_turn_end, []
            elif self._patient and (not self._ready or self._timer() >= self._patience_ends):
                jobs, self._patient = self._patient, []
            else:
                return
            for job in jobs:
                _run_logged(job)

    def _run_queues(self) -> None:
        now = self._timer()
        self._deadline = now + _SLICE_SECONDS
        while self._ready and now < self._deadline:
            self._least_used, _, owner = heappop(self._ready)
            queue, started, self._running = self._queues[owner], now, owner
            _run_logged(queue.popleft())
            now = self._timer()
            while queue and not self._ready and now < self._deadline:  # no one else is waiting
                _run_logged(queue.popleft())
                now = self._timer()
            used = self._least_used + now - started
            if queue:
                heappush(self._ready, (used, next(self._arrivals), owner))
            else:
                del self._queues[owner]
                self._used[owner] = used
        self._running = None
        if not self._ready or len(self._used) > _MAX_IDLE_OWNERS:
            self._used.clear()


def _run_logged(job: Job) -> None:
    try:
        job()
    except Exception:
        _log.failure("A scheduled job failed")
