"""Turns counts that only grow into recent rates."""

from collections import deque
from collections.abc import Mapping

from twisted.application.service import Service
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall

_SAMPLE_SECONDS = 10
_SAMPLES = 7


class Rates(Service):
    def __init__(self, clock: IReactorTime, counts: Mapping[str, int]) -> None:
        self._clock = clock
        self._counts = counts
        self._samples: deque[tuple[float, Mapping[str, int]]] = deque(maxlen=_SAMPLES)
        self._timer = LoopingCall(self._sample)
        self._timer.clock = clock

    def startService(self) -> None:
        self.running = True
        self._timer.start(_SAMPLE_SECONDS)

    def stopService(self) -> None:
        self.running = False
        self._timer.stop()

    def _sample(self) -> None:
        self._samples.append((self._clock.seconds(), dict(self._counts)))

    def per_second(self, name: str) -> float:
        """Return the rate over about the last minute."""
        since, counts = self._samples[0]
        elapsed = max(1, self._clock.seconds() - since)
        return (self._counts.get(name, 0) - counts.get(name, 0)) / elapsed
