"""Deadlines for a crowd of waits, most of which end early.

Waits of one length expire in the order that they began, so they share a queue and a timer. One for
each would fill the reactor's heap with cancelled timers, which it stops everything to clear out.
"""

from collections import OrderedDict
from collections.abc import Callable

from twisted.internet.interfaces import IDelayedCall, IReactorTime

Expire = Callable[[], object]


class Deadlines:
    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock
        self._queues: dict[float, OrderedDict[Expire, float]] = {}
        self._timers: dict[float, IDelayedCall] = {}

    def add(self, seconds: float, expire: Expire) -> None:
        """Call `expire` in `seconds`, unless it is discarded first."""
        queue = self._queues.get(seconds)
        if queue is None:
            queue = self._queues[seconds] = OrderedDict()
            self._timers[seconds] = self._clock.callLater(seconds, self._expire_due, seconds)
        queue[expire] = self._clock.seconds() + seconds

    def discard(self, seconds: float, expire: Expire) -> None:
        queue = self._queues.get(seconds)
        if queue and queue.pop(expire, None) is not None and not queue:
            del self._queues[seconds]
            self._timers.pop(seconds).cancel()

    def _expire_due(self, seconds: float) -> None:
        queue, now = self._queues[seconds], self._clock.seconds()
        due = []
        while queue and next(iter(queue.values())) <= now:
            due.append(queue.popitem(last=False)[0])
        if queue:
            delay = next(iter(queue.values())) - now
            self._timers[seconds] = self._clock.callLater(delay, self._expire_due, seconds)
        else:
            del self._queues[seconds], self._timers[seconds]
        for expire in due:
            expire()
