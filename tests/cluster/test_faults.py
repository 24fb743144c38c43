"""Three NATS servers and three daemons under load, and one fault after another."""

import json
import signal
from contextlib import suppress
from itertools import cycle

from twisted.internet import reactor
from twisted.internet.defer import Deferred, gatherResults

from tests.cluster.support import FAR_AHEAD, SOAK, answered, eventually, pause, resume, tcchat
from tests.faults.checkers import check
from tests.faults.history import PLANS
from tests.faults.inbox_checkers import check_tasks_were_worked
from tests.faults.task_workload import TASK_ROOMS, TaskWorkload
from tests.faults.workload import ROOMS
from tests.support.client import until

WRITES = 1000 if SOAK else 100


async def leader_of(servers):
    asked = cycle(servers)

    async def named():
        with suppress(Exception):
            return (await next(asked).info()).cluster.leader

    name = await eventually(named)
    return next(server for server in servers if server.name == name)


async def in_step(servers, patience=20):
    """Wait until every server has both streams, so that one of them can be spared again.

    NATS can be slow to bring a copy up to date, or stall. Such a server is restarted.
    """
    for stream in ("tcchat-chat", "tcchat-feed"):
        for _ in range(4):
            if not (behind := await still_behind(servers, stream, patience)):
                break
            behind[0].kill()
            await behind[0].start()
        else:
            raise AssertionError(f"NATS never brought {stream} up to date on {behind[0].name}")


async def still_behind(servers, stream, seconds):
    """Under load, two followers may seldom be current at the same moment."""
    deadline, current, asked = reactor.seconds() + seconds, set(), cycle(servers)

    async def is_settled():
        with suppress(Exception):
            if (cluster := (await next(asked).info(stream)).cluster).leader:
                current.update([cluster.leader], (p.name for p in cluster.replicas if p.current))
        return len(current) == len(servers) or reactor.seconds() > deadline

    await eventually(is_settled, seconds + 40)
    return [server for server in servers if server.name not in current]


async def all_ready(nodes):
    for node in nodes:
        await answered(node.chat, f"/r/lobby?after={FAR_AHEAD}")
        await answered(node.feed, f"/corpus/changes.jsonl?after={FAR_AHEAD}")


def holds_lease(node):
    return node.log.count("has taken the lease") > node.log.count("has given up the lease")


async def exports(node):
    chat = [f"/r/{room}/export" for room in (*ROOMS, "events")] + ["/kv/plans?values=1"]
    chat += [f"/r/{room}/export?bodies=1" for room in (*TASK_ROOMS, PLANS)]
    chat += ["/inboxes?format=json", "/tasks?format=json&limit=200"]
    bodies = [(await answered(node.chat, path)).body for path in chat]
    corpus = await answered(node.feed, "/corpus/messages.jsonl")
    # The signals depend on when they are read.
    return bodies, [json.loads(line) | {"signals": None} for line in corpus.lines]


async def test_no_fault_breaks_a_promise_and_every_node_ends_alike(start_nats, spawn):
    servers = await start_nats(3)
    mirror = await spawn(feed_listen=0)
    urls = [server.url for server in servers]
    settings = {"feed_listen": 0, "reap_seconds": 1, "bridge_rooms": "lobby"}
    settings["bridge_url"] = mirror.feed.url
    nodes = await gatherResults(
        [
            Deferred.fromCoroutine(spawn(cluster_url=",".join(urls[n:] + urls[:n]), **settings))
            for n in range(3)
        ]
    )
    workload = TaskWorkload(nodes, seed=1, workers=6, lagging=True)

    async def kill_the_daemon_that_bridges():
        [victim] = await until(lambda: [node for node in nodes if holds_lease(node)])
        workload.nodes.remove(victim)
        await victim.stop(signal.SIGKILL)
        await workload.progress(WRITES)
        await until(lambda: any(map(holds_lease, workload.nodes)))
        workload.nodes.append(await victim.start())

    async def kill_the_leader():
        leader = await leader_of(servers)
        leader.kill()
        await all_ready(nodes)
        await workload.progress(WRITES)
        await leader.start()

    async def pause_the_leader():
        leader = await leader_of(servers)
        pause(leader)
        await all_ready(nodes)
        await workload.progress(WRITES)
        resume(leader)

    async def lose_the_quorum():
        leader = await leader_of(servers)
        followers = [server for server in servers if server is not leader]
        for server in followers:
            server.kill()
        for node in nodes:
            await answered(node.chat, "/healthz", 503)
            assert (await node.chat.get("/r/other/say/a/refused")).status == 503
            assert (await node.chat.get("/r/lobby")).status == 200
        for server in followers:
            await server.start()

    # Each election after a freeze may choose the server that thawed, and so tests its copy.
    faults = [kill_the_daemon_that_bridges, pause_the_leader, kill_the_leader, lose_the_quorum]
    if SOAK:
        faults = [*faults, *[pause_the_leader] * 3] * 2
    async with workload.running():
        for fault in faults:
            await in_step(servers)
            await workload.progress(WRITES)
            await fault()
        await in_step(servers)
        await workload.progress(WRITES)

    await all_ready(nodes)
    await workload.drain()
    await workload.audit()
    check(workload.history)
    check_tasks_were_worked(workload.history)
    assert workload.history.statuses[503]
    first, *others = [await exports(node) for node in nodes]
    assert others == [first, first]

    said = [json.loads(line)["text"] for line in first[0][0].splitlines()]

    async def mirrored():
        lines = (await mirror.feed.get("/corpus/messages.jsonl")).lines
        return len(lines) >= len(said) and [json.loads(line)["message"] for line in lines]

    posts = await eventually(mirrored)
    assert len(posts) == len(said)
    assert all(text in post for text, post in zip(said, posts, strict=True))
    await until(lambda: sum(map(holds_lease, nodes)) == 1)
    for node in nodes:
        assert "Traceback" not in node.log
        await tcchat("verify", "--root", node.root)
