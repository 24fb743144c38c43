"""Downtime and steps of the wall clock lose nothing, and a correction takes effect at once."""

import json
from dataclasses import replace
from random import Random

import pytest

from tcchat.chat.store.clock import StoreClock
from tests.chat.support import ID, TS, ok, reap_after, refused, seqs, value, view
from tests.faults.checkers import check
from tests.faults.inbox_checkers import check_tasks_were_worked
from tests.faults.support import scaled, verify
from tests.faults.task_workload import TaskWorkload
from tests.feed.support import post
from tests.support.keys import Key

HOUR, DAY = 3600, 86_400
YEAR = 365 * DAY
ANN = Key("ann")
SIGNED = ANN.say("lobby", 1, "hello")


async def write_one_of_each(server):
    for path in (SIGNED, "/kv/n/k/set/v", ANN.claim("d-a"), f"/r/once/say/ann/hi?id={ID}"):
        await ok(server.get(path))


async def check_all_is_kept(server):
    await reap_after(server, 60)
    assert seqs(await view(server, "/r/lobby")) == [1]
    assert await value(server, "/kv/n/k") == "v"
    await refused(server.get(Key("stranger").claim("d-a", 2)), "403 /r/d-a is already owned")
    await refused(server.get(SIGNED), "400 nonce 1")
    assert seqs(await view(server, f"/r/once/say/ann/hi?id={ID}")) == [1]


async def stop_for(server, seconds):
    await server.stop()
    server.clock.advance(seconds)
    server.start()


@pytest.mark.parametrize("seed", range(scaled(1, 10)))
async def test_steps_under_load_break_no_promise(serve, seed):
    server, random = serve(feed_listen=0), Random(seed)
    workload = TaskWorkload([server], seed)
    # Within a day, which is how long a key of the feed lasts. The last is to before 1970.
    offsets = [random.uniform(-11, 11) * HOUR for _ in range(scaled(5, 30))] + [-60 * YEAR]
    for server.wall_offset in offsets:
        # The step falls on the leases that the last round left, and must not end them.
        for seconds in (60, 0):
            async with workload.running():
                await workload.progress(20)
            await server.advance(seconds)
    await workload.drain()
    await workload.audit()
    check(workload.history)
    check_tasks_were_worked(workload.history)

    corpus = await server.feed.get("/corpus/messages.jsonl")
    ids = [json.loads(line)["id"] for line in corpus.lines]
    assert ids == sorted(ids) != []
    await server.stop()
    await verify(server.root)


@pytest.mark.parametrize("step", [-DAY, DAY])
async def test_a_step_moves_neither_a_wait_nor_a_rate_limit(serve, step):
    server = serve(feed_listen=0, rate_write=1)
    assert (await server.get("/r/lobby/say/ann/hello")).status == 200
    waits = [
        server.get("/r/lobby?after=1&wait=10"),
        server.feed.get("/corpus/changes.jsonl?wait=10"),
    ]
    await server.parked(2)
    server.wall_offset = step
    await server.advance(9)
    assert (await server.get("/r/lobby/say/ann/again")).status == 429
    assert len(server.components.waiters) == 2
    await server.advance(51)
    assert [(await wait).status for wait in waits] == [200, 200]
    assert (await server.get("/r/lobby/say/ann/again")).status == 200


async def test_downtime_is_not_idle_time(server):
    await write_one_of_each(server)
    await stop_for(server, 14 * DAY)
    await check_all_is_kept(server)


async def test_idle_time_adds_up_across_restarts(server):
    await ok(server.get("/kv/n/k/set/v"))
    for _ in range(6):
        await reap_after(server, DAY)
        await stop_for(server, 14 * DAY)
    await reap_after(server, DAY - 1)
    assert await value(server, "/kv/n/k") == "v"
    await reap_after(server, 1)
    assert await value(server, "/kv/n/k") is None


async def test_leases_and_ephemeral_messages_run_out_during_downtime(server):
    for path in ("/kv/n/short/set/v?ttl=900", "/kv/n/long/set/v?ttl=901", "/r/e-a/say/ann/hi"):
        await ok(server.get(path))
    await stop_for(server, 900)
    assert (await view(server, "/kv/n"))["keys"] == ["long"]
    assert seqs(await view(server, "/r/e-a")) == []


async def test_time_in_which_nobody_could_write_is_not_idle_time(server):
    await write_one_of_each(server)
    server.components.writers["chat"].failure_reason = "the disk is full"
    await server.advance(14 * DAY)
    await check_all_is_kept(server)


async def test_a_frozen_process_is_down(server):
    context = server.daemon.chat.context
    clock = StoreClock(replace(context.runtime, max_stall=3), context.store, lambda: True)
    clock.startService()
    for seconds in (1, 14 * DAY, 2):
        await server.advance(seconds)
    assert clock.now().uptime == 3 * 10**6
    clock.stopService()


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("step", [-YEAR, YEAR])
async def test_a_step_and_its_correction_remove_nothing(server, step, restarts):
    await write_one_of_each(server)
    for server.wall_offset in (step, 0):
        if restarts:
            await server.restart()
        await ok(server.get("/kv/n/other/set/v"))
        await check_all_is_kept(server)
    await reap_after(server, 7 * DAY)
    assert await value(server, "/kv/n/k") is None


@pytest.mark.parametrize("step", [-YEAR, YEAR])
async def test_leases_and_ephemeral_messages_last_their_time_through_steps(server, step):
    for number, server.wall_offset in enumerate((0, step, 0)):
        await ok(server.get(f"/kv/n/{number}/set/v?ttl=900"))
        await ok(server.get("/r/e-a/say/ann/hi"))
        await reap_after(server, 100)
    lease = await view(server, "/kv/n/1")
    assert lease["expires_at"] == "2027-01-15T08:16:40.000000Z"
    await reap_after(server, 499)
    for left in (3, 2, 1, 0):
        await server.advance(100)
        assert len((await view(server, "/kv/n"))["keys"]) == left
        assert (await view(server, "/r/e-a"))["count"] == left


@pytest.mark.parametrize("step", [-YEAR, YEAR])
async def test_a_worker_holds_a_task_for_its_lease_through_a_step(server, step):
    await ok(server.get("/r/jobs/say/ann/build?to=builds"))
    [first] = (await view(server, "/inbox/builds/take/w1?lease=300"))["messages"]
    server.wall_offset = step
    await reap_after(server, 299)
    assert seqs(await view(server, "/inbox/builds/take/w2")) == []
    await reap_after(server, 1)
    [second] = (await view(server, "/inbox/builds/take/w2"))["messages"]
    server.wall_offset = 0
    await server.restart()
    await refused(server.get(f"/inbox/builds/done/{first['ticket']}"), "409 this ticket")
    await ok(server.get(f"/inbox/builds/done/{second['ticket']}"))


async def test_downtime_neither_ends_a_workers_lease_nor_removes_its_task(server):
    await ok(server.get("/r/jobs/say/ann/build?to=builds"))
    assert seqs(await view(server, "/inbox/builds/take/w1?lease=300")) == [1]
    await stop_for(server, 14 * DAY)
    await reap_after(server, 299)
    assert seqs(await view(server, "/inbox/builds/take/w2")) == []
    await reap_after(server, 1)
    [task] = (await view(server, "/inbox/builds/take/w2"))["messages"]
    assert (task["seq"], task["try"]) == (1, 2)


@pytest.mark.parametrize("restarts", [False, True])
async def test_timestamps_and_new_leases_follow_a_correction(server, restarts):
    server.wall_offset = YEAR
    assert (await view(server, "/r/a/say/ann/one"))["posted"]["ts"].startswith("2028-")
    server.wall_offset = 0
    if restarts:
        await server.restart()
    assert (await view(server, "/r/a/say/ann/two"))["posted"]["ts"] == TS
    assert (await view(server, "/kv/n/k/set/v?ttl=1"))["ts"] == TS
    await server.advance(1)
    assert await value(server, "/kv/n/k") is None


async def test_a_slight_step_back_leaves_timestamps_in_order(server):
    await ok(server.get("/r/a/say/ann/one"))
    server.wall_offset = -0.5
    assert (await view(server, "/r/a/say/ann/two"))["posted"]["ts"] == TS


async def test_a_step_back_cannot_return_a_lease_that_another_has_taken(server):
    first = await server.json("/kv/locks/a/set/ann?ttl=60&if_absent=1&format=json")
    await server.advance(61)
    second = await server.json("/kv/locks/a/set/bob?ttl=60&if_absent=1&format=json")
    server.wall_offset = -61
    await server.restart()
    assert (await server.get(f"/kv/locks/a/set/ann?if_version={first['version']}")).status == 409
    assert (await server.json("/kv/locks/a?format=json"))["version"] == second["version"]


async def test_the_feeds_signals_follow_a_correction(serve):
    server = serve(feed_listen=0)
    root = await post(server.feed)
    for server.wall_offset in (0, YEAR, 0):
        await server.advance(2 * HOUR)
        await post(server.feed, reply_to=root)
    for last_hour in (2, 0):
        signals = (await server.feed.json(f"/messages/{root}"))["signals"]
        assert (signals["replies_last_hour"], signals["replies_last_24_hours"]) == (last_hour, 3)
        assert signals["last_activity_at"] == "2027-01-15T14:00:00.000Z"
        await server.advance(2 * HOUR)
    await server.stop()
    await verify(server.root)
