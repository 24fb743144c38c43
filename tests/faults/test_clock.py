"""The wall clock steps, either way, and a store's time only ever goes forward."""

import json
from random import Random

import pytest

from tests.faults.checkers import check
from tests.faults.support import scaled, verify
from tests.faults.workload import Workload
from tests.support.keys import Key

HOUR, DAY = 3600, 86_400


@pytest.mark.parametrize("seed", range(scaled(1, 10)))
async def test_steps_under_load_break_no_promise(serve, seed):
    server, random = serve(feed_listen=0), Random(seed)
    workload = Workload([server], seed)
    # Within a day, which is how long a retry id lasts. The last is to before 1970.
    offsets = [random.uniform(-11, 11) * HOUR for _ in range(scaled(5, 30))] + [-60 * 366 * DAY]
    for server.wall_offset in offsets:
        async with workload.running():
            await workload.progress(40)
        await server.advance(60)
    await workload.audit()
    check(workload.history)

    for client, path, field in (
        (server.chat, "/r/lobby/export", "ts"),
        (server.feed, "/corpus/messages.jsonl", "created_at"),
        (server.feed, "/corpus/messages.jsonl", "id"),
    ):
        values = [json.loads(line)[field] for line in (await client.get(path)).lines]
        assert values == sorted(values) != []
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
    assert len(server.parts.waiters) == 2
    await server.advance(51)
    assert [(await wait).status for wait in waits] == [200, 200]
    assert (await server.get("/r/lobby/say/ann/again")).status == 200


async def test_a_step_back_cannot_return_a_lease_that_another_has_taken(server):
    first = await server.json("/kv/locks/a/set/ann?ttl=60&if_absent=1&format=json")
    server.wall_offset = 61
    second = await server.json("/kv/locks/a/set/bob?ttl=60&if_absent=1&format=json")
    server.wall_offset = 0
    await server.restart()
    assert (await server.get(f"/kv/locks/a/set/ann?if_version={first['version']}")).status == 409
    assert (await server.json("/kv/locks/a?format=json"))["version"] == second["version"]


async def test_after_a_step_back_time_stands_still_until_the_clock_catches_up(server):
    server.wall_offset = HOUR
    await server.get("/r/lobby/say/ann/hello")
    server.wall_offset = 0
    await server.get("/kv/locks/a/set/ann?ttl=60")
    await server.advance(HOUR + 59)
    assert (await server.get("/kv/locks/a")).status == 200
    await server.advance(1)
    assert (await server.get("/kv/locks/a")).status == 404


async def test_a_step_forward_expires_rooms_but_not_seqs_nonces_or_the_feed(serve):
    server, signed = serve(feed_listen=0), Key("ann").say("lobby", 1, "hello")
    await server.get(signed)
    await server.feed.post("/messages", {"topic": "t", "message": "hello"})
    server.wall_offset = 2 * DAY

    await server.advance(60)
    await server.get("/r/other/say/bob/behind%20the%20reaper")
    assert (await server.json("/r/lobby?format=json"))["messages"] == []
    assert (await server.get(signed)).status == 400
    assert (await server.get("/r/lobby/say/bob/hi?reply=short")).text.startswith("ok lobby seq 2")
    assert (await server.feed.json("/messages"))["total"] == 1
