"""The daemon's reading of the store's three clocks. `Time` says what each is for."""

from collections.abc import Callable

from twisted.application.service import Service
from twisted.internet.task import LoopingCall

from tcchat.chat.store.records import Time
from tcchat.chat.store.store import Store
from tcchat.runtime import MICROSECONDS, Runtime

_TICK_SECONDS = 1


class StoreClock(Service):
    """Steady time and uptime go on from what the store last recorded, by the monotonic clock."""

    def __init__(self, runtime: Runtime, store: Store, is_writable: Callable[[], bool]) -> None:
        self._runtime = runtime
        self._seconds = runtime.clock.seconds
        self._store = store
        self._is_writable = is_writable
        self._max_gap = runtime.max_stall * MICROSECONDS
        self._timer = LoopingCall(self._tick)
        self._timer.clock = runtime.clock
        self._resume()

    def _resume(self) -> None:
        self._last = self._store.latest().read_totals().resume(self._runtime.now())
        """The time at the last tick."""
        self._offset = self._last.steady - int(self._seconds() * MICROSECONDS)

    def startService(self) -> None:
        self.running = True
        self._resume()  # a node of a cluster has caught up by now
        self._timer.start(_TICK_SECONDS, now=False)

    def stopService(self) -> None:
        self.running = False
        self._timer.stop()

    def steady(self) -> int:
        return int(self._seconds() * MICROSECONDS) + self._offset

    def now(self) -> Time:
        steady, last = self.steady(), self._last
        gap = steady - last.steady
        return Time(self._runtime.now(), steady, last.uptime + (gap if gap < self._max_gap else 0))

    def skew(self) -> int:
        return self._store.latest().read_totals().skew_at(self.now())

    def last_stored(self) -> float | None:
        """The wall time of the store's last change, in seconds."""
        totals = self._store.latest().read_totals()
        return (totals.now + totals.skew) / MICROSECONDS if totals.now else None

    def _tick(self) -> None:
        now, stored = self.now(), self._store.latest().read_totals()
        uptime = now.uptime if self._is_writable() else self._last.uptime
        # In a cluster, another node's reading may be a little ahead of this one's.
        steady = max(now.steady, stored.now)
        self._last = Time(now.wall, steady, stored.uptime_at(steady, uptime))
        self._offset += self._last.steady - now.steady
