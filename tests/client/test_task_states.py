"""Task states through both Python clients."""

import asyncio
from itertools import islice
from time import sleep, time_ns

import pytest

from tcchat import client
from tcchat.client import Draft, Key, asking, batches, task_lists, tasks
from tests.client.support import add_tasks, in_thread, issue, stored
from tests.support.client import until


async def states(server, room="lobby"):
    return [each["state"] for each in (await server.json(f"/tasks?r={room}&format=json"))["tasks"]]


@pytest.mark.parametrize("trust", ["", [""]])
async def test_a_trust_that_names_no_one_is_refused(connect, server, trust):
    with pytest.raises(client.BadRequest, match="names no one"):
        await in_thread(connect(server.url).say, "lobby", "go?", to="bob", trust=trust)
    assert await stored(server) == []


async def test_ask_logs_comments_and_returns_only_a_done(connect, server, caplog):
    asked = in_thread(connect(server.url, nick="ada").ask, "lobby", "bob", "go?", confirm=True)
    await server.parked(1)
    await server.get("/r/lobby/say/eve/yes?re=1")
    await server.get("/r/lobby/say/bob/which%20one?re=1&to=ada")
    await until(lambda: "comment lobby:3 <~bob> which one" in caplog.text)
    await server.get("/r/lobby/say/bob/why?re=1&to=ada")
    await server.get("/r/lobby/say/bob/go?re=1&act=done")
    answer = await asked
    assert (answer.text, answer.outcome, answer.ended) == ("go", "done", ("bob",))
    assert caplog.text.count("comment lobby:2 <~eve> yes") == 1
    left = (await server.json("/inbox/ada?format=json"))["messages"]
    assert [each["text"] for each in left] == ["which one", "why"]


async def test_ask_outlasts_one_failure_but_not_all(connect, server):
    chat = connect(server.url, nick="ada")
    asked = in_thread(chat.ask, "lobby", "x,y", "well?")
    await server.parked(1)
    await server.get("/r/lobby/say/x/no?re=1&act=fail")
    await server.get("/r/lobby/say/y/yes?re=1")
    assert (await asked).text == "yes"
    asked = in_thread(chat.ask, "other", "x,y", "well?")
    await server.parked(1)
    await server.get("/r/other/say/x/busy?re=1&act=fail")
    await in_thread(chat.cancel, "other", 1, "too late")
    with pytest.raises(client.GaveUp, match="busy; too late") as raised:
        await asked
    assert raised.value.states == {"x": "failed", "y": "cancelled"}
    await in_thread(chat.retry, "other", 1, to="y")
    with pytest.raises(client.TimedOut, match="failed for x, ready for y"):
        await in_thread(chat.answer, "other", 1, timeout=0)
    await server.get("/r/other/say/y/now?re=1")
    assert (await in_thread(chat.answer, "other", 1)).text == "now"


async def test_all_needs_a_done_from_each(connect, server):
    chat = connect(server.url, nick="ada")
    asked = in_thread(chat.ask, "lobby", "x,y", "well?", all=True)
    await server.parked(1)
    for nick in "yx":
        await server.get(f"/r/lobby/say/{nick}/yes?re=1")
    assert [each.author for each in await asked] == ["x", "y"]
    asked = in_thread(chat.ask, "other", "x,y", "well?", all=True)
    await server.parked(1)
    await server.get("/r/other/say/y/no?re=1&act=fail")
    with pytest.raises(client.GaveUp, match="ready for x, failed for y: no"):
        await asked


async def test_an_answer_is_found_behind_pages_of_comments(connect, server, monkeypatch):
    monkeypatch.setattr(asking, "PAGE", 2)
    await server.get("/r/lobby/say/ada/well?to=bob")
    for nick in (*"vwxyz", "bob"):
        await server.get(f"/r/lobby/say/{nick}/yes?re=1")
    assert (await in_thread(connect(server.url).answer, "lobby", 1, timeout=0)).author == "bob"


async def test_a_message_that_is_no_task_is_answered_by_any_reply(connect, server):
    await server.get("/r/lobby/say/ada/anyone")
    waiting = in_thread(connect(server.url, nick="ada").answer, "lobby", 1)
    await server.parked(1)
    await server.get("/r/lobby/say/eve/me?re=1")
    assert (await waiting).text == "me"


async def test_a_task_that_has_gone_ends_the_wait_with_the_reason(connect, server):
    chat = connect(server.url, nick="ada")
    receipt = await in_thread(chat.say, "e-brief", "well?", to="bob")
    assert "keeps each message for" in receipt.notices[0]
    await server.get("/r/e-brief/say/ada/first")
    await server.advance(600)
    await server.get("/r/e-brief/say/ada/second")
    await server.advance(600)
    with pytest.raises((client.NotFound, client.GaveUp), match=r"no longer stored|expired"):
        await in_thread(chat.answer, "e-brief", 1)
    with pytest.raises(client.NotFound, match="no message 7"):
        await in_thread(chat.answer, "lobby", 7)


@pytest.mark.parametrize("is_seq_reused", [False, True])
async def test_a_question_that_was_undone_gets_no_other_answer(connect, serve, is_seq_reused):
    """A second server on the same port stands for a restore from before the question."""
    first, second = serve(), serve()
    if is_seq_reused:
        await second.advance(5)
        await second.get("/r/lobby/say/eve/lunch?to=bob")
        await second.get("/r/lobby/say/bob/yes?re=1")
    asked = in_thread(connect(first.url, nick="ada").ask, "lobby", "bob", "deploy?")
    await first.parked(1)
    await first.get("/r/lobby/say/bob/hm?re=1&act=fyi")
    await first.advance(30)
    await first.parked(1)
    await first.stop()
    await second.restart(listen=first.url.rpartition(":")[2])
    reason = "restore" if is_seq_reused else "no message 1"
    with pytest.raises(client.NotFound, match=reason) as gone:
        await asked
    assert not gone.value.may_have_applied, "`tcchat ask` would say that it may have been posted"


@pytest.mark.usefixtures("same_date")
@pytest.mark.parametrize("nick", [None, "ada"])
async def test_programs_with_one_key_take_apart_in_one_instant(connect, server, monkeypatch, nick):
    now, key = time_ns(), Key()
    monkeypatch.setattr("time.time_ns", lambda: now)
    await add_tasks(server, 2)
    for seq in (1, 2):
        monkeypatch.setattr(tasks, "_take_nonces", tasks._TakeNonces())  # as in a new program
        assert (await in_thread(connect(server.url, key=key, nick=nick).take, "jobs")).seq == seq


@pytest.mark.usefixtures("same_date")
async def test_only_a_trusted_key_takes_and_answers(connect, server):
    ada, key = connect(server.url, key=Key()), Key()
    asked = in_thread(ada.ask, "lobby", "approvers", "go?", trust=key.did, confirm=True)
    await server.parked(1)
    for other in (connect(server.url, nick="approvers"), connect(server.url, key=Key())):
        assert await in_thread(other.take, "approvers") is None
        with pytest.raises(client.Forbidden):
            await in_thread(other.say, "lobby", re=1, act="done")
    await in_thread(connect(server.url, key=key).work, "approvers", lambda task: "go", limit=1)
    assert (await asked).label == key.did


@pytest.mark.parametrize("body", [None, b"\xff" * 300_000], ids=["json", "file"])
async def test_every_term_is_signed_and_checked(connect, server, body):
    chat = connect(server.url, key=Key())
    await in_thread(chat.say, "lobby", "first", to="bob", delay=2.0)
    terms = {"confirm": True, "delay": 0.12345, "needs": ["01"], "trust": "bob, eve"}
    await in_thread(chat.say, "lobby", "second", body=body, to="bob", **terms)
    await in_thread(chat.cancel, "lobby", 2)
    messages = await in_thread(chat.read, "lobby")
    assert [each.signed for each in messages] == [True] * 3
    assert (messages[1].needs, messages[1].trust) == ((1,), ("bob", "eve"))


@pytest.mark.parametrize("key", [None, Key()], ids=["nick", "key"])
async def test_labels_reach_across_requests(connect, server, monkeypatch, key):
    monkeypatch.setattr(batches, "_MAX_BATCH", 2)
    plan = [
        Draft("a", label="a"),
        Draft("b", label="b", needs="a"),
        Draft("bad", label="bad", needs=99),
        Draft("c", needs=["a", "b"]),
        Draft("lost", needs="bad"),
    ]
    chat = connect(server.url, key=key)
    results = await in_thread(chat.say_many, "lobby", plan, to="jobs")
    assert [getattr(each, "status", each) for each in results] == [1, 2, 400, 3, 400]
    assert [each.get("needs") for each in await stored(server)] == [None, [1], [1, 2]]
    with pytest.raises(client.ClientError, match="same label"):
        await in_thread(chat.say_many, "lobby", [plan[0]] * 3, to="jobs")


async def test_priority_and_tries_need_no_address(connect, server):
    chat = connect(server.url)
    await in_thread(chat.say, "lobby", "a", priority=5, tries=2)
    assert await in_thread(chat.say_many, "lobby", [Draft("b", priority=5, tries=2)]) == [2]


async def test_tasks_are_filtered_paged_and_waited_for(connect, server, monkeypatch):
    monkeypatch.setattr(task_lists, "_PAGE", 2)
    chat = connect(server.url, nick="w1")
    await add_tasks(server, 5)
    waiting = in_thread(chat.tasks, "lobby", wait=0.0001)
    await server.parked(1)
    await server.advance(1)
    assert ((rows := await waiting).still_open, len(rows)) == (True, 5)
    waiting = in_thread(chat.tasks, to="jobs", wait=None)
    await in_thread(chat.cancel, "lobby", 5)
    await in_thread(chat.work, "jobs", lambda task: b"\xff" + task.data, limit=4)
    rows = await waiting
    assert (rows.counts, rows.still_open) == ({"done": 4, "cancelled": 1}, False)
    assert [each.answer.data for each in rows[:4]] == [b"\xfftask %d" % n for n in range(4)]
    some = await in_thread(chat.tasks, author="ada", state="done", limit=3)
    assert [each.seq for each in some] == [1, 2, 3]
    assert await in_thread(chat.tasks, author="bob") == []


async def test_a_held_task_is_reported_as_not_cleared(connect, server, caplog):
    chat = connect(server.url, nick="jobs")
    await add_tasks(server, 2)
    pending = await in_thread(chat.inbox)
    await in_thread(chat.take, "jobs")
    assert await in_thread(chat.clear, pending) == pending[:1]
    assert "not cleared, since held or waiting: lobby:1." in caplog.text


async def test_listening_to_a_queue_shows_each_task_once_and_clears_none(connect, server):
    await server.get("/inbox/jobs/take/w1")
    await add_tasks(server, 3)
    listening = in_thread(list, islice(connect(server.url).listen("jobs"), 4))
    await server.parked(1)
    await add_tasks(server, 1)
    assert [each.seq for each in await listening] == [1, 2, 3, 4]
    assert await states(server) == ["ready"] * 4


async def test_a_handler_learns_that_its_task_was_cancelled(server):
    told = []

    def blocks(task):
        while not task.lost:
            sleep(0.01)
        told.append("blocking")

    async def awaits(task):
        try:
            await asyncio.Future()
        finally:
            told.append("async")

    async def work():
        async with client.AsyncClient(server.url) as chat:
            await chat.work("jobs", awaits, lease=3600, limit=1)

    await add_tasks(server, 2)
    first = in_thread(client.Client(server.url).work, "jobs", blocks, lease=3600, limit=1)
    await server.parked(1)
    second = in_thread(asyncio.run, work())
    await server.parked(2)
    for seq, working in enumerate((first, second), 1):
        await server.get(f"/r/lobby/say/ada/stop?re={seq}&act=cancel")
        await working
    assert (told, await states(server)) == (["blocking", "async"], ["cancelled"] * 2)


async def test_a_waiting_task_is_not_taken_for_a_busy_worker(connect, server):
    chat = connect(server.url, token=await issue(server, "w1"))
    plan = [Draft("a", label="a"), Draft("b", needs="a")]
    await in_thread(chat.say_many, "lobby", plan, to="jobs")

    def flaky(task):
        return str(1 / (task.attempt - 1))

    await in_thread(chat.work, "jobs", flaky, retry_delay=0, limit=2)
    assert [each.state for each in await in_thread(chat.tasks)] == ["done", "ready"]
