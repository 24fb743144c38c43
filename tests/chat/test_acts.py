"""Cancelling, retrying and delaying tasks, and the other ways in which one ends."""

import pytest

from tcchat.chat.commands import Reap, Redact
from tests.access.support import CAN_OPEN, issue, set_access
from tests.chat.mail import (
    labels,
    next_of,
    pending,
    refused_say,
    rows,
    send,
    states,
    take,
    ticket_for_new_task,
    verified,  # noqa: F401
)
from tests.chat.support import DAY, ID, ok, reap_after, refused, submit, view


async def mail(server, inbox="ada"):
    found = (await view(server, f"/inbox/{inbox}"))["messages"]
    return [(each["from"], each.get("outcome"), each.get("for")) for each in found]


async def test_cancel_ends_a_task_wherever_it_is_open_and_tells_who_had_read_it(server):
    await send(server, to="q,bob,eve,joe", confirm=True)
    ticket = (await take(server))["ticket"]
    await pending(server, query="done=a:1")
    await send(server, nick="joe", re=1, act="done")
    await send(server, nick="lead", re=1, act="cancel")
    assert await states(server) == dict.fromkeys(("q", "bob", "eve"), "cancelled") | {"joe": "done"}
    outcome = ("lead", "cancelled", ["q", "bob", "eve"])
    assert (await mail(server, "bob"), await mail(server, "eve")) == ([outcome], [])
    assert (await mail(server))[-1] == outcome
    await refused(server.get(f"/inbox/q/done/{ticket}"), "409")


async def test_to_picks_the_inboxes_to_cancel_and_to_retry(server):
    await send(server, to="x,y,z")
    await send(server, text="", re=1, act="cancel", to="x,y")
    await send(server, re=1, act="retry", to="y")
    assert await rows(server) == [(1, "x", "cancelled"), (1, "y", "ready"), (1, "z", "ready")]
    assert (await view(server, "/r/a/m/1"))["answers"][0]["text"] == "cancel"
    assert await pending(server, "ada") == []


async def test_a_waiting_renewal_keeps_the_lease_and_hears_of_a_cancel_at_once(server):
    ticket = await ticket_for_new_task(server, "lease=10")
    renewing = server.get(f"/inbox/q/renew/{ticket}?wait=100")
    for _ in range(6):
        await server.parked(1)
        await reap_after(server, 5)
    await server.parked(1)
    assert await states(server) == {"q": "held"}
    await send(server, re=1, act="cancel")
    await refused(renewing, "409")


async def test_a_renewal_that_waits_to_the_end_leaves_a_whole_lease(server):
    ticket = await ticket_for_new_task(server, "lease=10")
    renewing = view(server, f"/inbox/q/renew/{ticket}?wait=4")
    await server.parked(1)
    await server.advance(4)
    assert await renewing == {"lease": 10, "wait_held": True}
    await reap_after(server, 9)
    assert await states(server) == {"q": "held"}


async def test_retry_gives_fresh_tries_and_another_outcome(server):
    await ok(server.get(f"/inbox/q/fail/{await ticket_for_new_task(server, tries=1)}/broken"))
    await send(server, nick="lead", re=1, act="retry")
    task = await take(server)
    assert task["try"] == 1
    await ok(server.get(f"/inbox/q/done/{task['ticket']}"))
    outcomes = [(outcome, inboxes) for _, outcome, inboxes in await mail(server) if outcome]
    assert outcomes == [("failed", ["q"]), ("done", ["q"])]


async def test_an_act_that_can_do_nothing_is_refused_with_the_state(server):
    await send(server, to="bob")
    await send(server, text="no task")
    await refused_say(server, "409 task 1 is ready for bob: only a failed", re=1, act="retry")
    await refused_say(server, "403 task 1 is ready for bob: only bob", re=1, act="done")
    await refused_say(server, "409 task 1 is ready for bob: it was not", re=1, act="cancel", to="x")
    await refused_say(server, "409 message 2 is no task", re=2, act="cancel")
    await view(server, "/inbox/bob/take/w")
    await refused_say(server, "409 task 1 is held for bob: only its", "a", "bob", re=1, act="fail")
    await send(server, re=1, act="cancel")
    await refused_say(server, "409 task 1 is cancelled for bob", re=1, act="cancel")
    await refused_say(server, "409 task 1 is cancelled for bob", nick="bob", re=1, act="done")


@pytest.mark.parametrize(
    "fields",
    [
        {"act": "done", "to": "bob"},
        {"act": "approve", "re": 1},
        {"act": "fyi"},
        {"confirm": True},
        {"confirm": True, "re": 1},
        {"delay": 5, "to": "bob", "act": "fyi"},
        {"wait": 5, "re": 1, "act": "cancel"},
        {"delay": 30 * DAY + 1, "to": "bob"},
        {"trust": "~bob", "to": "bob"},
        {"needs": list(range(1, 66)), "to": "bob"},
        {"label": "first", "to": "bob"},
    ],
)
async def test_terms_that_cannot_be_honoured_are_refused(server, fields):
    await send(server, to="bob")
    await refused_say(server, "400", **fields)


async def test_a_stranger_cannot_cancel_and_only_the_sender_retries_a_proven_task(server):
    await server.restart(**CAN_OPEN)
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    await set_access(server, "open")
    await send(ada, to="q")
    await refused_say(server, "403 task 1 is ready for q", nick="eve", re=1, act="cancel")
    await send(bob, nick="bob", re=1, act="cancel")
    await refused(bob.post("/r/a", {"re": 1, "act": "retry"}), "403 task 1 is cancelled for q")
    await send(ada, nick="anything", re=1, act="retry")
    assert await states(server) == {"q": "ready"}


async def test_a_repeated_act_with_its_id_does_nothing_more(server):
    await send(server, to="q")
    first = await send(server, re=1, act="cancel", id=ID)
    await send(server, re=1, act="retry")
    assert await send(server, re=1, act="cancel", id=ID) == first
    await refused_say(server, "409 id was already used", text="hi", re=1, act="fyi", id=ID)
    assert await states(server) == {"q": "ready"}


async def test_a_delayed_task_waits_and_its_idle_time_starts_when_it_is_ready(server):
    await server.restart(idle_seconds=DAY)
    await send(server, to="q", delay=3 * DAY)
    page = await view(server, "/inbox/q?after=0&done=a:1")
    assert (page["messages"], page["not_cleared"]) == ([], ["a:1"])
    await send(server, to="q", act="fyi")
    cursor = next_of(await ok(server.get("/inbox/q?after=0&format=json")))
    await reap_after(server, 3 * DAY - 1)
    assert await rows(server) == [(1, "q", "waiting")]
    await reap_after(server, 1)
    assert labels(await ok(server.get(cursor))) == ["a:1"]
    await reap_after(server, DAY - 1)
    assert await rows(server) == [(1, "q", "ready")]


async def test_a_delay_beyond_the_life_of_an_e_room_is_refused(server):
    await refused_say(server, "400 bad delay: a message in an e- room", "e-a", to="q", delay=900)
    response = await ok(server.get("/r/e-a/say/ada/hi?to=q&delay=899&reply=short"))
    assert response.lines[1].endswith("this room keeps each message for 15 minutes")
    assert len((await ok(server.get("/r/e-a/say/ada/hi?reply=short"))).lines) == 1


@pytest.mark.parametrize("room", ["a", "e-a"])
async def test_an_open_task_that_expires_is_answered_by_the_server(server, room):
    await server.restart(idle_seconds=900, ephemeral_ttl_seconds=900)
    await send(server, room, to="x,y,z")
    await pending(server, "z", f"done={room}:1")
    await reap_after(server, 800)
    await send(server, room, text="the room is in use")
    asking = view(server, f"/r/{room}/m/1?after=1&ask=1&wait=200")
    await server.parked(1)
    await reap_after(server, 100)
    assert await mail(server) == [("server", "failed", ["x", "y"])]
    await server.advance(100)
    assert (await asking)["states"].items() >= {("x", "failed"), ("y", "failed")}


async def test_redaction_cancels_a_task_for_good(server):
    await send(server, to="bob", body="secret")
    await submit(server, Redact, "a", 1)
    assert await rows(server) == [(1, "bob", "cancelled")]
    assert await mail(server) == [("server", "cancelled", ["bob"])]
    await refused_say(server, "409 task 1 is cancelled for bob: it was redacted", re=1, act="retry")


async def test_a_lease_does_not_run_while_the_server_is_down(server):
    ticket = await ticket_for_new_task(server, "lease=60", tries=1)
    await server.stop()
    server.clock.advance(DAY)
    server.start()
    await reap_after(server, 59)
    assert await states(server) == {"q": "held"}
    await ok(server.get(f"/inbox/q/done/{ticket}"))


async def test_clearing_a_held_task_says_that_it_stays(server):
    await ticket_for_new_task(server)
    response = await ok(server.get("/inbox/q?done=a:1"))
    assert "# not cleared: a:1 is held. act=cancel ends a task" in response.lines


async def test_following_next_clears_nothing_for_a_day_after_a_worker_came(server):
    await server.restart(idle_seconds="never")
    await view(server, "/inbox/q/take/q")
    await send(server, to="q")
    assert "done=a:1" in next_of(await ok(server.get("/inbox/q")))
    await view(server, "/inbox/q/take/w1?r=elsewhere")
    await server.restart()
    assert labels(await ok(server.get(next_of(await ok(server.get("/inbox/q")))))) == []
    assert await pending(server, "q") == ["a:1"]
    await reap_after(server, DAY)
    assert "done=a:1" in next_of(await ok(server.get("/inbox/q")))


async def test_a_retrys_receipt_gives_only_the_tasks_state(server):
    await ok(server.get("/r/a/say/ada/go?to=q"))
    await ok(server.get("/r/a/say/ada/stop?re=1&act=cancel"))
    receipt = await ok(server.get("/r/a/say/cy/again?re=1&act=retry&reply=short"))
    assert receipt.lines[1:] == ["# task 1 is ready for q"]


async def test_a_node_that_counted_more_of_an_outage_as_uptime_cuts_no_lease_short(server):
    await ok(server.get("/r/a/say/ada/go?to=q"))
    await ok(server.get("/inbox/q/take/w1?lease=3"))
    await server.advance(1)
    context = server.daemon.chat.context
    ahead = context.clock.now()
    ahead.uptime += 5_000_000
    await context.log.submit(Reap(ahead))
    assert (await view(server, "/r/a/m/1"))["states"] == {"q": "held"}
