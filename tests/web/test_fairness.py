"""One caller's work delays only that caller. Work takes time on a timer that the test moves."""

import pytest
from twisted.internet.task import Clock

from tcchat.scheduler import Scheduler
from tests.support.client import until
from tests.web.wire import head


class Turns:
    """A reactor that runs one turn at a time."""

    def __init__(self):
        self.due = []

    def callLater(self, _delay, call):
        self.due.append(call)

    def turn(self):
        due, self.due = self.due, []
        for call in due:
            call()


def test_owners_get_equal_time_whatever_their_jobs_cost():
    reactor, timer, spent = Turns(), Clock(), {"heavy": 0, "light": 0}
    scheduler = Scheduler(reactor, timer.seconds)

    def job(owner, seconds):
        timer.advance(seconds)
        spent[owner] += seconds
        scheduler.enqueue(owner, lambda: job(owner, seconds))

    for _ in range(50):
        scheduler.enqueue("heavy", lambda: job("heavy", 0.02))
    scheduler.enqueue("light", lambda: job("light", 0.001))
    for _ in range(100):
        before = timer.seconds()
        reactor.turn()
        assert timer.seconds() - before < 0.025
    assert spent["light"] == pytest.approx(spent["heavy"], abs=0.021)


def test_a_failed_or_cancelled_job_does_not_stop_the_rest(logged_failures):
    reactor, ran = Turns(), []
    scheduler = Scheduler(reactor, Clock().seconds)
    scheduler.enqueue("a", lambda: 1 / 0)
    scheduler.turn("a").addErrback(lambda _: None).cancel()
    scheduler.turn("a").addCallback(ran.append)
    reactor.turn()
    assert (ran, reactor.due) == ([None], [])
    assert "ZeroDivisionError" in logged_failures.pop()


@pytest.mark.parametrize("proxied", [False, True])
async def test_a_bystander_does_not_wait_for_another_callers_backlog(serve_toy, proxied):
    timer = Clock()
    web = serve_toy(timer.seconds, client_ip_header="X-Real-IP" if proxied else "")
    web.toy.on_work = timer.advance

    def ask(address, count):
        request = head("/work/0.01", f"X-Real-IP: {address}")
        return web.connect(request * count, "127.0.0.1" if proxied else address)

    flood = [ask("127.0.0.2", 16) for _ in range(30)]
    await until(lambda: len(web.toy.worked) > 5)
    ahead = len(web.toy.worked)
    assert (await ask("127.0.0.3", 1).reply()).status == 200
    assert web.toy.worked.index("127.0.0.3") - ahead < 6
    for wire in flood:
        assert [(await wire.reply()).status for _ in range(16)] == [200] * 16


async def test_a_woken_waiter_does_not_wait_for_its_callers_backlog(serve_toy):
    timer = Clock()
    web = serve_toy(timer.seconds)
    web.toy.on_work = timer.advance
    waiter = web.connect(head("/wait/a"))
    await web.parked(1)
    flood = [web.connect(head("/work/0.01") * 16) for _ in range(30)]
    await until(lambda: len(web.toy.worked) > 5)
    ahead = len(web.toy.worked)
    web.waiters.wake(["a"])
    assert (await waiter.reply()).json() == ["a"]
    assert len(web.toy.worked) - ahead < 10
    for wire in flood:
        assert [(await wire.reply()).status for _ in range(16)] == [200] * 16


async def test_long_work_is_dropped_once_its_caller_has_gone(web):
    wire = web.connect(head("/endless"))
    await until(lambda: web.toy.open_streams)
    wire.close()
    await until(lambda: web.clock.advance(1) or not web.toy.open_streams)
    await until(lambda: not len(web.connections))


def test_a_costly_batch_waits_for_queued_work_but_not_for_long():
    clock, now, ran = Clock(), [0.0], []
    scheduler = Scheduler(clock, lambda: now[0])

    def work():
        now[0] += 0.003
        ran.append("work")

    scheduler.at_lull(lambda: ran.append("lone"))
    clock.advance(0)
    for _ in range(20):
        scheduler.enqueue("caller", work)
    scheduler.at_lull(lambda: ran.append("batch"))
    clock.advance(0)
    assert ran == ["lone", *["work"] * 8, "batch", *["work"] * 12]
