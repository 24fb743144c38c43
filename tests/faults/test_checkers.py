"""Each checker passes a real history, and catches a fault planted in it or in the server."""

import copy
import itertools
import shutil
from random import Random

import pytest
import pytest_twisted
from msgspec.structs import replace

from tests.faults import inbox_faults, plan_faults
from tests.faults.checkers import PROMISES, breaches, check
from tests.faults.history import (
    FEED,
    Append,
    History,
    NoteRead,
    NoteWrite,
    Outcome,
    Publication,
    Read,
    Visit,
)
from tests.faults.inbox_checkers import check_tasks_were_worked
from tests.faults.linearizability import first_impossible
from tests.faults.task_workload import TaskWorkload
from tests.faults.workload import NOTES
from tests.support.server import Server


async def run(workload, writes):
    async with workload.running():
        await workload.progress(writes)


@pytest_twisted.async_fixture(scope="module")
async def recorded(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("recorded") / "root", feed_listen=0).start()
    try:
        workload = TaskWorkload([server])
        for _ in range(4):
            await run(workload, 100)
            await server.advance(1)
        await workload.drain()
        await workload.audit()
    finally:
        await server.stop()
    return workload.history


def test_a_real_history_keeps_every_promise(recorded):
    check(recorded)
    assert {200, 201, 400, 403, 409} <= set(recorded.statuses)
    check_tasks_were_worked(recorded)


def test_a_history_without_tasks_is_not_taken_as_proof():
    with pytest.raises(AssertionError, match="finished"):
        check_tasks_were_worked(History())


def acknowledged(history, log):
    return [each for each in history.of(Append) if each.log == log and each.id]


def long_read(history, log):
    return next(each for each in history.of(Read) if each.log == log and len(each.entries) > 2)


def lose_a_write(history, log):
    lost = acknowledged(history, log)[-1].id
    for read in history.of(Read):
        if read.log == log:
            read.entries = [entry for entry in read.entries if entry.id != lost]


def show_a_refused_write(history, log):
    text = acknowledged(history, log)[0].text
    for append in history.of(Append):
        if append.text == text:
            append.outcome = Outcome.REFUSED


def reuse_a_seq(history, log):
    first, *_, last = acknowledged(history, log)
    history.events.append(replace(last, text="another", id=first.id))


def leave_a_gap(history, log):
    del long_read(history, log).entries[1]


def skip_a_message(history, log):
    del long_read(history, log).entries[0]


def repeat_a_page(history, log):
    read = long_read(history, log)
    history.events.insert(history.events.index(read), read)


def store_a_resend(history, log):
    first, second = acknowledged(history, log)[0], long_read(history, log).entries[-1]
    history.events.append(replace(first, text=second.text, id="new"))


def accept_a_replay(history, _):
    replay = next(e for e in history.of(NoteWrite) if e.signed and e.outcome is Outcome.DONE)
    history.events.append(replay)


def let_both_win(history, _):
    loser = next(each for each in history.of(NoteWrite) if each.conflicted)
    loser.conflicted, loser.outcome, loser.version = False, Outcome.DONE, 10**9


def list_a_secret(history, _):
    history.of(Publication)[0].body += "/r/p-room-s3cret"


def let_a_stranger_in(history, _):
    """test_members.py plants more."""
    history.add(Visit, 0, name=None, room="lobby", text=None, status=200, shown=[])


PLANTED = {
    lose_a_write: "durable",
    show_a_refused_write: "committed",
    reuse_a_seq: "contiguous",
    leave_a_gap: "contiguous",
    skip_a_message: "lossless",
    repeat_a_page: "lossless",
    store_a_resend: "once",
}
CASES = [
    *((plant, promise, log) for plant, promise in PLANTED.items() for log in ("lobby", FEED)),
    (accept_a_replay, "once", None),
    (let_both_win, "linearizable", None),
    (list_a_secret, "unlisted", None),
    (let_a_stranger_in, "only_members", None),
    *((plant, promise, None) for plant, promise in inbox_faults.PLANTED.items()),
    *((plant, promise, None) for plant, promise in plan_faults.PLANTED.items()),
]


@pytest.mark.parametrize(("plant", "promise", "log"), CASES)
def test_a_planted_fault_is_caught(recorded, plant, promise, log):
    assert {case[1] for case in CASES} == {each.__name__ for each in PROMISES}
    history = History()
    history.events, history.secrets = [copy.copy(e) for e in recorded.events], recorded.secrets
    for read in history.of(Read):
        read.entries = list(read.entries)
    plant(history, log)
    assert promise in breaches(history)


async def test_a_store_that_forgets_its_last_commits_is_caught(serve, tmp_path):
    server = serve(feed_listen=0)
    workload = TaskWorkload([server])
    await run(workload, 50)
    await server.stop()
    shutil.copytree(server.root, tmp_path / "earlier")
    server.start()
    await run(workload, 200)
    await server.stop()
    workload.nodes = [serve(tmp_path / "earlier", feed_listen=0)]
    await run(workload, 100)
    await workload.audit()
    broken = set(breaches(workload.history))
    assert {"durable", "committed", "contiguous", "linearizable", "pending"} <= broken


def small_history(random):
    """Overlapping operations with made-up replies, some of them lost."""
    times, events = random.sample(range(1, 11), 10), []
    for text in "abcde":
        start, end = sorted((times.pop(), times.pop()))
        earlier = [None, *(each.text for each in events if isinstance(each, NoteWrite))]
        expected, found = random.choice(earlier), random.choice(earlier)
        write = NoteWrite(start=start, end=end, key=NOTES[0], text=text, outcome=Outcome.DONE)
        if random.random() < 0.5:
            text = None if expected and random.random() < 0.4 else text
            write = replace(write, conditional=True, expected=expected, text=text)
        read = NoteRead(start=start, end=end, key=NOTES[0], value=found)
        lost = replace(write, outcome=Outcome.UNKNOWN)
        conflict = replace(write, outcome=Outcome.REFUSED, conflicted=True, found=found)
        events.append(random.choice([write, read, lost, lost, conflict]))
    return events


def explains(order):
    value = None
    for index, event in enumerate(order):
        is_write = isinstance(event, NoteWrite)
        for later in order[index + 1 :]:
            if later.end < event.start and getattr(later, "outcome", None) is not Outcome.UNKNOWN:
                return False
        holds = is_write and (not event.conditional or event.expected == value)
        if not is_write or event.conflicted:
            if holds or value != (event.found if is_write else event.value):
                return False
        elif holds:
            value = event.text
        elif event.outcome is Outcome.DONE:
            return False
    return True


def test_the_search_agrees_with_trying_every_order():
    random, verdicts = Random(0), set()
    for _ in range(3000):
        events = small_history(random)
        # A condition can only name a value that its sender has seen.
        seen = {getattr(e, "value", None) or getattr(e, "found", None) for e in events}
        seen |= {e.text for e in events if getattr(e, "outcome", None) is Outcome.DONE}
        if all(getattr(event, "expected", None) in {*seen, None} for event in events):
            verdict = any(map(explains, itertools.permutations(events)))
            assert (first_impossible(events) is None) == verdict, events
            verdicts.add(verdict)
    assert verdicts == {True, False}
