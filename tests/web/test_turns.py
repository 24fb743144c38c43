import time

from twisted.internet import reactor
from twisted.internet.defer import gatherResults

from tcchat.web.turns import Turns


async def test_other_work_runs_between_slow_streams_and_a_cancelled_one_is_passed():
    turns, order = Turns(reactor), []

    def slow_slice(_, name):
        order.append(name)
        reactor.callLater(0, order.append, "other")
        busy_until = time.perf_counter() + 0.003
        while time.perf_counter() < busy_until:
            pass

    first, gone, last = (turns.next().addCallback(slow_slice, name) for name in "abc")
    gone.addErrback(lambda _: None).cancel()
    await gatherResults([first, last])
    await turns.next()

    assert order == ["a", "other", "c", "other"]
