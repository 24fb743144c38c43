"""Tasks that wait for other tasks."""

import pytest

from tests.access.support import issue
from tests.chat.mail import (
    pending,
    refused_say,
    rows,
    send,
    states,
    take,
    verified,  # noqa: F401
)
from tests.chat.support import ID, fill, ok, reap_after, refused, view
from tests.mcp_endpoint.support import done
from tests.support.keys import Key


async def plan(server, *steps, **shared):
    body = {"from": "ada", "to": "q", "text": "step", "messages": steps} | shared
    results = (await ok(server.post("/r/a/batch", body))).json()["results"]
    return [each.get("seq") or each["status"] for each in results]


async def finish(server, action="done"):
    task = await take(server)
    await ok(server.get(f"/inbox/q/{action}/{task['ticket']}/result%20{task['seq']}"))
    return task


async def counts(server):
    return (await view(server, "/tasks?r=a&limit=1"))["counts"]


async def test_a_plan_is_one_call_and_runs_in_order(server):
    steps = {"label": "a"}, {"label": "b", "needs": "a"}, {"label": "c", "needs": ["a"]}
    assert await plan(server, *steps, {"needs": ["b", "c", 1], "priority": 5}) == [1, 2, 3, 4]
    assert await counts(server) == {"ready": 1, "waiting": 3}
    taken = [await finish(server) for _ in range(4)]
    assert [each["seq"] for each in taken] == [1, 2, 3, 4]
    assert [each.get("needed_answers") for each in taken] == [None, [5], [5], [6, 7, 5]]


async def test_a_need_must_be_done_in_every_inbox_and_gains_confirm(server):
    await send(server, to="x,y")
    await pending(server, "x", "done=a:1")
    await send(server, to="q", needs=1)
    await send(server, text="on it", nick="x", re=1)
    assert await rows(server, "state=open&to=x") == [(1, "x", "read")]
    await send(server, nick="x", re=1, act="done")
    await refused_say(server, "409 task 2 is waiting for q: it needs 1", "a", "q", re=2, act="done")
    assert await pending(server, "q") == []
    waiting = server.get("/inbox/q?wait=60")
    await server.parked(1)
    await send(server, nick="y", re=1, act="done")
    assert "# the answers that it needs: 4,5" in (await ok(waiting)).lines


async def test_a_need_that_is_no_task_or_has_failed_is_refused(server):
    await send(server, text="no task")
    await send(server, to="q", act="fyi")
    await send(server, to="q")
    await send(server, re=3, act="cancel")
    for need in (1, 2, 99, "label"):
        await refused_say(server, "400 bad needs", to="q", needs=[need])
    await refused_say(server, "409 it needs task 3, which is cancelled for q", to="q", needs=3)


async def test_a_message_whose_need_was_refused_is_refused_too(server):
    steps = [{"label": "bad", "priority": 9}, {"label": "b", "needs": "bad"}, {"needs": "b"}]
    steps += [{"needs": "later"}, {"label": "later"}, {"label": "later"}]
    assert await plan(server, *steps) == [400, 400, 400, 400, 1, 400]


async def test_a_rate_limited_plan_is_completed_by_sending_it_again(server):
    await server.restart(rate_write=3)
    steps = [{"label": f"s{n}", "needs": [f"s{n - 1}"] * bool(n)} for n in range(5)]
    assert await plan(server, *steps, id=ID) == [1, 2, 3, 429, 429]
    await server.advance(60)
    assert await plan(server, *steps, id=ID) == [1, 2, 3, 4, 5]
    assert (await view(server, "/r/a/m/4"))["message"]["needs"] == [3]


async def test_a_signature_covers_needs_as_they_were_sent(server):
    key = Key("planner")
    second = {"needs": "first", "delay": 1.5}
    second |= key.fields(1, "msg:a|1|q|;delay=1.5;needs=first||step")
    assert await plan(server, {"label": "first"}, second) == [1, 2]
    message = (await view(server, "/r/a/m/2"))["message"]
    assert (message["needs"], message["needs_str"], message["delay"]) == ([1], "first", 1.5)


@pytest.mark.parametrize("length", [3, 700])
async def test_a_failure_ends_a_chain_with_one_outcome_and_a_retry_opens_it(server, length):
    steps = [{"label": f"s{n}", "needs": [f"s{n - 1}"] * bool(n)} for n in range(length)]
    await plan(server, *steps, tries=1)
    other = await send(server, nick="eve", to="q", needs=length)
    asking = view(server, f"/r/a/m/{length}?ask=1&wait=60")
    await server.parked(1)
    for round in (1, 2):
        await finish(server, "fail")
        await reap_after(server, 0)
        assert await counts(server) == {"failed": length + 1}
        assert len(await pending(server, "ada")) == 2 * round
        assert len(await pending(server, "eve")) == round
        await refused_say(server, "409 task 2 is failed for q: it needs 1", re=2, act="retry")
        await send(server, re=1, act="retry")
        await reap_after(server, 0)
        assert await counts(server) == {"ready": 1, "waiting": length}
    [outcome] = (await asking)["answers"]
    assert (outcome["outcome"], outcome["re"]) == ("failed", 2)
    assert outcome["text"].startswith("task 1 did not get done")
    assert await states(server, other) == {"q": "waiting"}


async def test_a_retry_leaves_what_the_caller_may_not_retry_or_another_need_blocks(server):
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    await plan(ada, {"label": "a"}, {"label": "b"}, {"needs": "a,b"}, {"needs": "a"})
    await send(bob, nick="bob", to="q", needs=1)
    for seq in (1, 2):
        await send(ada, re=seq, act="cancel")
    await send(ada, re=1, act="retry")
    standing = [state for _, _, state in await rows(ada)]
    assert standing == ["ready", "cancelled", "failed", "waiting", "failed"]
    await finish(ada)
    await send(ada, re=2, act="retry")
    await send(bob, nick="bob", re=5, act="retry")
    assert [state for *_, state in await rows(ada)] == [
        "done",
        "ready",
        "waiting",
        "ready",
        "ready",
    ]


async def test_needed_answers_outlive_the_ring_until_the_task_that_needs_them_ends(server):
    await server.restart(max_room_bytes=600)
    await plan(server, {"label": "a"}, {"needs": "a"})
    await finish(server)
    await pending(server, "ada", "done=a:3")
    await fill(server, "a", 20)
    task = await take(server)
    assert task["needed_answers"] == [3]
    assert (await ok(server.get("/r/a/m/3/raw"))).text == "result 1"
    await ok(server.get(f"/inbox/q/done/{task['ticket']}"))
    await refused(server.get("/r/a/m/3/raw"), "404")
    assert await rows(server) == []


async def test_a_task_fails_when_its_need_expires_with_an_e_room(server):
    await send(server, "e-a", to="q")
    await reap_after(server, 500)
    await send(server, "e-a", to="q", needs=1)
    await reap_after(server, 400)
    assert await rows(server, "r=e-a") == [(2, "q", "failed")]


async def test_a_plan_runs_over_mcp(server):
    steps = [{"text": "build", "label": "build"}, {"text": "ship", "needs": ["build"]}]
    await done(server, "say_batch", room="a", nick="ada", to=["q"], messages=steps)
    await done(server, "say", room="a", text="check", to=["bob"], needs=[2], confirm=True, delay=0)
    receipt = await done(server, "say", room="a", nick="q", re=1, act="done", text="built")
    assert receipt == "ok seq 4 task 1 done\n"
    assert (await done(server, "list_tasks", r=["a"])).splitlines()[1:6] == [
        "1 ~ada to q is done: build",
        "4 ~q re 1 (task 1 done): built",
        "2 ~ada to q is ready: ship",
        "3 ~anon to bob is waiting for 2: check",
        "# in all: 1 ready, 1 waiting, 1 done",
    ]
