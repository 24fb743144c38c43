"""What `work` does about failures, shortages, long answers and hangs, in both clients."""

import errno
import re
from pathlib import Path
from threading import Event

import pytest

from tcchat import client
from tcchat.client import pacing, sending, workers
from tcchat.client.steps import Handle, Pause
from tests.client.support import add_tasks, in_thread, stored
from tests.support.client import until


def fail(task):
    raise client.Failed("broken")


@pytest.fixture
def rehearse(server, monkeypatch):
    """Run a worker whose pauses take no time. Return the time and the task of each of its tries."""
    now = 0
    monkeypatch.setattr(pacing, "time", type("Time", (), {"monotonic": lambda: now}))
    monkeypatch.setattr(pacing, "deadline", lambda seconds: now + seconds)

    def perform(handler, **terms):
        tries = []

        def hurried(steps):
            nonlocal now
            resume, outcome = steps.send, None
            while True:
                try:
                    step = resume(outcome)
                except StopIteration:
                    return tries
                resume, outcome = steps.send, None
                if isinstance(step, Pause):
                    now += max(step.seconds, 1e-6)
                    continue
                if isinstance(step, Handle):
                    tries.append((now, step.function.args[0].seq))
                try:
                    outcome = yield step
                except Exception as error:
                    resume, outcome = steps.throw, error

        with client.Client(server.url) as chat:
            return chat.run(hurried(workers.work(chat.session, "jobs", handler, **terms)))

    return lambda handler, **terms: in_thread(perform, handler, **terms)


async def test_a_failed_tasks_delay_doubles_until_it_is_given_up(connect, server):
    await add_tasks(server, 1)
    chat = connect(server.url)
    for delay in (1, 2, 4, 8):
        await in_thread(chat.work, "jobs", fail, limit=1)
        await server.advance(delay - 0.5)
        assert (await server.json("/inbox/jobs/take/w2?format=json"))["messages"] == []
        await server.advance(0.5)
    await in_thread(chat.work, "jobs", fail, limit=1)
    assert "gave up after 5 tries" in (await stored(server))[-1]["text"]


async def test_a_worker_that_fails_every_task_takes_them_ever_more_slowly(server, rehearse):
    await add_tasks(server, 20)
    times = [when for when, _ in await rehearse(fail, limit=15)]
    rests = [0, 0, 0, *(0.1 * 2**each for each in range(9)), 30, 30]
    assert times == pytest.approx([sum(rests[:each]) for each in range(15)], abs=0.01)


async def test_a_few_bad_tasks_do_not_slow_a_healthy_worker(server, rehearse):
    await add_tasks(server, 30)
    bad = {1, 2, 3, 4, 5, 11, 12, 13, 20}
    tries = await rehearse(
        lambda task: (task.seq in bad and fail(task)) or "", retry_delay=0, limit=66
    )
    assert tries[-1][0] < 0.5
    assert [each["from"] for each in (await stored(server))[30:]].count("server") == len(bad)


async def test_a_task_that_failed_here_is_left_to_a_busy_worker(server, rehearse):
    await add_tasks(server, 2)
    await server.get("/inbox/jobs/take/busy")
    [first, second] = await rehearse(fail, retry_delay=0, limit=2)
    assert first == (0, 2)
    assert second[0] == pytest.approx(900, abs=10)


@pytest.mark.parametrize(
    "shortage",
    [OSError(errno.EMFILE, "Too many"), MemoryError(), RuntimeError("can't start new thread")],
)
async def test_a_shortage_uses_no_try_and_the_lease_is_renewed(connect, server, shortage):
    await add_tasks(server, 1)
    writes, is_over = server.daemon.chat.budgets.counts, Event()

    def handle(task):
        if not is_over.is_set():
            raise shortage
        return f"try {task.attempt}"

    before = writes["write"]
    working = in_thread(connect(server.url).work, "jobs", handle, lease=0.1, limit=1)
    await until(lambda: writes["write"] > before + 3)
    is_over.set()
    await working
    assert (await stored(server))[-1]["text"] == "try 1"


async def test_a_task_that_always_needs_too_much_fails_in_the_end(connect, server, monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 0.1)
    await server.get("/r/lobby/say/ada/job?to=jobs&tries=1")
    await in_thread(connect(server.url).work, "jobs", lambda task: bytes(2**62), limit=1)
    assert "MemoryError" in (await stored(server))[-1]["text"]


async def test_a_handler_that_hangs_is_left_behind(connect, server):
    for text in ("hang", "next"):
        await server.get(f"/r/lobby/say/ada/{text}?to=jobs&tries=1")
    never = Event()

    def handle(task):
        return never.wait() if task.text == "hang" else "went on"

    await in_thread(connect(server.url).work, "jobs", handle, max_time=0.5, limit=2)
    gave_up, answer = (each["text"] for each in (await stored(server))[2:])
    assert (gave_up.endswith("it ran for over 0.5 seconds"), answer) == (True, "went on")


async def answered_with(chat, server, answer):
    await add_tasks(server, 1)
    await in_thread(chat.work, "jobs", lambda task: answer, limit=1)
    return await in_thread(chat.answer, "lobby", 1, timeout=0)


@pytest.mark.parametrize("limit", [1000, 1001, 1002, 300_000])
async def test_a_long_answer_is_cut_to_the_servers_limit_between_characters(connect, serve, limit):
    server, whole = serve(max_body_bytes=limit), f"start{'語' * 150_000}end"
    answer = await answered_with(connect(server.url), server, whole)
    start, notice, end = answer.content.split("\n")
    assert (start[:6], notice, end[-4:]) == ("start語", f"[{answer.text}]", "語end")
    assert limit - 10 < len(answer.data) <= limit
    cut, path = re.match(r"(\d+) of .* in (.*)", answer.text).groups()
    assert int(cut) == len(whole.encode()) - len((start + end).encode())
    assert Path(path).read_text() == whole


async def test_an_answer_that_fits_a_raised_limit_is_whole(connect, serve, tmp_path):
    server, whole = serve(max_body_bytes=2**21), b"\xff" * 2**21
    assert (await answered_with(connect(server.url), server, whole)).data == whole
    assert not (tmp_path / "home").exists()


async def test_a_limit_below_the_published_one_is_found(connect, serve, monkeypatch):
    """A proxy in front can have one."""

    def too_high(session):
        yield Pause(0)
        return sending.MAX_BODY_BYTES

    monkeypatch.setattr(workers, "body_limit", too_high)
    server = serve(max_body_bytes=10)
    answer = await answered_with(connect(server.url), server, "x\n" * 1000)
    assert Path(answer.text.rpartition(" in ")[2]).read_text() == "x\n" * 1000


async def test_an_output_that_cannot_be_kept_is_still_answered(connect, serve, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    server = serve(max_body_bytes=1000)
    monkeypatch.setattr("os.fsync", refuse)
    answer = await answered_with(connect(server.url), server, "x\n" * 1000)
    assert answer.text.endswith("could not be kept: No space left on device")
    assert answer.content.startswith("x\nx\n")
