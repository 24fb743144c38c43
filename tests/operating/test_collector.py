import sys
import weakref

import pytest
from twisted.internet.task import Clock

from tcchat.service.collector import INTERVAL_SECONDS, Collector


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def tick():
    clock = Clock()
    collector = Collector(clock)
    collector.startService()
    yield lambda: clock.advance(INTERVAL_SECONDS)
    collector.stopService()


def test_a_young_cycle_goes_at_the_next_tick(tick):
    cycle = weakref.ref(Cycle())
    assert cycle()
    tick()
    assert not cycle()


def test_an_old_cycle_goes_once_the_heap_has_doubled(tick):
    kept = Cycle()
    cycle = weakref.ref(kept)
    tick()
    del kept
    tick()
    assert cycle()
    _ballast = [object() for _ in range(sys.getallocatedblocks() + 10_000)]
    tick()
    assert not cycle()
