"""From earlier releases to this one."""

import signal

from twisted.internet.defer import Deferred, gatherResults
from twisted.internet.task import LoopingCall

from tcchat.cluster.entries import VERSION
from tests.chat.support import ok, view
from tests.cluster.support import (
    FAR_AHEAD,
    answered,
    publish,
    refusal,
    say,
    tcchat,
    texts,
)
from tests.formats.old_work import check_work_goes_on, leave_work, shown
from tests.support.keys import Key
from tests.support.releases import FORMAT_2, FORMAT_3, checked_out

STILL_RUNNING = "older tcchat are still running"


def together(starting):
    return gatherResults([*map(Deferred.fromCoroutine, starting)])


async def contents(node):
    await answered(node.chat, f"/r/lobby?after={FAR_AHEAD}")
    await answered(node.feed, f"/corpus/changes.jsonl?after={FAR_AHEAD}")
    note = await node.chat.json("/kv/plans/next?format=json")
    paths = (node.chat, "/r/lobby/export"), (node.feed, "/corpus/changes.jsonl")
    return note["value"], note["version"], [(await each.get(path)).text for each, path in paths]


async def test_one_node_cannot_be_upgraded_alone_and_all_together_lose_nothing(
    spawn, broker, options, tmp_path
):
    released = checked_out(FORMAT_2, tmp_path)
    settings = options | {"feed_listen": 0}
    # The first holds the lease and stops last, so no other starts to reap meanwhile.
    others = [await spawn(popen=released, **settings)]
    early, other = await together(spawn(popen=released, **settings) for _ in range(2))
    others.insert(0, other)
    assert (await early.chat.get("/inbox/ann")).status == 404, "this is not the release"
    signed = Key(1).say("lobby", 7, "signed")
    await answered(early.chat, signed)
    await answered(others[0].chat, "/kv/plans/next/set/ready")
    await others[1].feed.post("/messages", {"topic": "tea", "message": "oolong"})

    await contents(early)
    await early.stop()
    assert STILL_RUNNING in await refusal(early.root, **settings)
    for number, node in enumerate(others):
        await say(node, f"unharmed{number}")
    before = await contents(others[0])
    assert before == await contents(others[1])
    for node in others:
        await node.stop()

    # The one that left early has missed commands that only the release can apply.
    assert "from an older tcchat" in await refusal(early.root, **settings)
    upgraded = await together(spawn(node.root, **settings) for node in others)
    await tcchat("backup", "--root", upgraded[0].root, copy := early.root.with_name("copy"))
    upgraded.append(await spawn(copy, **settings))
    for node in upgraded:
        assert await contents(node) == before
    assert (await upgraded[0].chat.get(signed)).status == 400
    await say(upgraded[2], "after")
    assert await texts(upgraded[0]) == ["signed", "unharmed0", "unharmed1", "after"]
    for stream in ("tcchat-chat", "tcchat-feed"):
        assert (await broker.info(stream)).config.max_bytes == 4 * 2**30


async def test_work_that_is_under_way_goes_on_after_every_node_is_upgraded(
    spawn, options, tmp_path
):
    released = checked_out(FORMAT_3, tmp_path)
    old = await together(spawn(popen=released, **options) for _ in range(2))
    work = await leave_work(old[0].chat)
    before = await shown(old[0].chat)
    assert await shown(old[1].chat) == before
    await together(node.stop() for node in old)

    first, second = await together(spawn(node.root, **options) for node in old)
    for node in (first, second):
        await answered(node.chat, f"/r/jobs?after={FAR_AHEAD}")
        assert await shown(node.chat) == before
    await check_work_goes_on(first.chat, work)
    assert await view(second.chat, "/tasks") == await view(first.chat, "/tasks")
    exports = [(await ok(node.chat.get("/r/jobs/export"))).text for node in (first, second)]
    assert exports[0] == exports[1]
    for node in (first, second):
        await tcchat("verify", "--root", node.root)


async def test_a_node_writes_nothing_while_an_older_one_does(spawn, broker, options):
    """With heartbeats made by hand, so that it needs no history."""
    node = await spawn(**options)
    await node.stop(signal.SIGKILL)
    sent = []

    async def beat():
        await publish(broker, ["older", len(sent), [], None, VERSION - 1])
        sent.append(None)

    await beat()
    before = (await broker.info()).state.last_seq - 1
    older = LoopingCall(lambda: Deferred.fromCoroutine(beat()))
    beating = older.start(0.2)
    try:
        assert STILL_RUNNING in await refusal(node.root, **options)
    finally:
        older.stop()
        await beating
    assert (await broker.info()).state.last_seq == before + len(sent)
