import os

import pytest

from tests.cli.operating import fails, operate, succeeds
from tests.support.keys import Key

either_way = pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
WEEK = 7 * 86_400


@either_way
async def test_a_redacted_message_leaves_every_view_but_keeps_its_seq_and_nonce(server, running):
    signed = Key(1).say("lobby", 7, "abuse")
    await server.get(signed)
    await server.get("/r/lobby/say/ada/fine")
    views = ["/r/lobby", "/r/lobby?format=json", "/r/lobby/export", "/watch?r=lobby:0"]
    for path in views:
        assert "abuse" in (await server.get(path)).text

    await operate(server, running, "redact", "lobby", 1)

    for path in views:
        assert "abuse" not in (await server.get(path)).text
    first, second = (await server.json("/r/lobby?format=json"))["messages"]
    assert (first["seq"], first["nonce"], second["text"]) == (1, 7, "fine")
    assert "sig" not in first
    assert (await server.get(signed)).status == 400
    await succeeds("verify", "--root", server.root)


@either_way
async def test_a_feed_message_is_redacted(serve, running):
    server = serve(feed_listen=0)
    posted = await server.feed.post("/messages", {"topic": "t", "message": "abuse"})
    path = "/messages/" + (id := posted.headers["location"].rpartition("/")[2])
    assert "abuse" in (await server.feed.get(path)).text
    await operate(server, running, "redact", "--feed", id)
    assert "abuse" not in (await server.feed.get(path)).text


@either_way
async def test_a_dropped_room_is_empty_and_its_seqs_go_on(server, running):
    for number in range(1100):
        await server.get(f"/r/spam/say/ada/{number}?reply=short")
    await operate(server, running, "drop", "spam")
    assert (await server.get("/r/spam/export")).body == b""
    posted = await server.json("/r/spam/say/ada/again?format=json")
    assert (posted["posted"]["seq"], posted["generation"]) == (1101, 2)


async def test_dropping_a_note_wakes_its_waiters(server):
    version = (await server.json("/kv/plans/a/set/secret?format=json"))["version"]
    waiting = server.get(f"/kv/plans/a?version={version}&wait=10")
    await server.parked(1)
    await operate(server, True, "drop", "plans/a")
    assert (await waiting).status == 404


@either_way
async def test_a_blocked_key_cannot_write_until_it_is_unblocked(server, running):
    key = Key(1)
    await operate(server, running, "block", key.did)
    assert (await server.get(key.say("lobby", 1, "hi"))).status == 403
    assert (await server.get(Key(2).say("lobby", 1, "hi"))).status == 200
    await operate(server, running, "unblock", key.did)
    assert (await server.get(key.say("lobby", 1, "hi"))).status == 200


@either_way
async def test_a_blocked_network_is_refused_until_it_is_unblocked(server, running):
    assert "127.0.1.0/24" in await operate(server, running, "block", "127.0.1.9/24")
    assert (await server.client(source="127.0.1.5").get("/rooms")).status == 403
    assert (await server.get("/rooms")).status == 200
    await operate(server, running, "unblock", "::ffff:127.0.1.0/120")
    assert (await server.client(source="127.0.1.5").get("/rooms")).status == 200


async def test_what_is_pinned_outlives_the_reaper(server):
    for name in ("kept", "idle"):
        await server.get(f"/r/{name}/say/ada/hi")
        await server.get(f"/kv/{name}/a/set/1")
    await operate(server, True, "pin", "kept")
    await operate(server, False, "pin", "--namespace", "kept")

    async def survivors():
        await server.get("/kv/other/a/set/1")  # the reaper's previous run has ended
        await server.advance(2 * WEEK)
        await server.get("/kv/other/a/set/1")  # committed after the reaper's command
        rooms = [name for name in ("kept", "idle") if (await server.get(f"/r/{name}/export")).body]
        notes = [n for n in ("kept", "idle") if (await server.get(f"/kv/{n}/a")).status == 200]
        return rooms, notes

    assert await survivors() == (["kept"], ["kept"])
    await operate(server, True, "unpin", "kept")
    assert await survivors() == ([], ["kept"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["redact", "lobby", "9"], "holds no message 9"),
        (["redact", "lobby"], "ROOM SEQ"),
        (["redact", "lobby", "-1"], "whole number"),
        (["redact", "--feed", "abc"], "holds no feed"),
        (["drop", "Lobby"], "bad name"),
        (["drop", "plans/a"], "no note plans/a"),
        (["block", "did:key:z6Mk…abcd"], "bad did:key"),
        (["block", "example.org"], "a network like"),
        (["unblock", "2001:db8::1"], "2001:db8::/64 is not blocked"),
    ],
)
async def test_a_mistake_gets_one_line(server, arguments, cause):
    assert cause in await fails(*arguments, "--root", server.root)


@pytest.mark.parametrize(
    "arguments", [["status"], ["verify"], ["backup", "copy"], ["pin", "lobby"]], ids=lambda a: a[0]
)
async def test_a_mistyped_root_is_not_created(tmp_path, arguments):
    error = await fails(*arguments, cwd=tmp_path, env=os.environ | {"CHAT_ROOT": "typo"})
    assert "typo is not a tcchat data directory" in error
    assert not any(tmp_path.iterdir())
