"""Runs the cycle collector often and briefly.

Left alone, it waits for the count of objects to rise. Waiters replace one another without raising
it, so when it does run, every waiter is still young: 5,000 of them stall the daemon for 0.1 s.
"""

import gc
import sys

from twisted.application.service import Service
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall

INTERVAL_SECONDS = 0.25

_BURST_OBJECTS = 20_000
_NEVER = 2**31 - 1


class Collector(Service):
    """Old objects seldom end in a cycle, so it looks at them only when the heap has doubled."""

    def __init__(self, clock: IReactorTime) -> None:
        self._timer = LoopingCall(self._collect)
        self._timer.clock = clock

    def startService(self) -> None:
        self.running = True
        self._thresholds = gc.get_threshold()
        gc.freeze()
        gc.set_threshold(_BURST_OBJECTS, _NEVER, _NEVER)
        self._fewest_blocks = sys.getallocatedblocks()
        self._timer.start(INTERVAL_SECONDS, now=False)

    def stopService(self) -> None:
        self.running = False
        self._timer.stop()
        gc.set_threshold(*self._thresholds)
        gc.unfreeze()

    def _collect(self) -> None:
        gc.collect(0)
        blocks = sys.getallocatedblocks()
        if blocks > 2 * self._fewest_blocks:
            gc.collect()
            self._fewest_blocks = sys.getallocatedblocks()
        else:
            self._fewest_blocks = min(self._fewest_blocks, blocks)
