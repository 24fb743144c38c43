"""The operator's commands, as callers see their effects."""

import json

import pytest

from tcchat.chat.commands import DropNote, DropRoom, Redact, SetMark
from tcchat.chat.store.layout import Mark
from tcchat.refusal import NotFound
from tests.chat.support import DAY, TS, fill, ok, reap_after, refused, stored, submit, value, view
from tests.support.keys import Key

KEY = Key("moderated")
VIEWS = ["/r/a", "/r/a?format=json", "/r/a?q=leak", "/r/a/export", "/watch?r=a:0"]


async def test_a_redacted_text_leaves_every_view_and_cannot_be_resent(server):
    path = KEY.say("a", 7, "leaked")
    await ok(server.get(f"{path}?id=x"))
    await fill(server, "a", 1)
    for each in VIEWS:
        assert "leaked" in (await server.get(each)).text
    await submit(server, Redact, "a", 1)

    for each in [*VIEWS, f"{path}?id=x&format=json"]:
        assert "leaked" not in (await ok(server.get(each))).text, each
    assert "leaked" not in repr(stored(server))
    export = await server.get("/r/a/export")
    kept = {"seq": 1, "ts": TS, "from": KEY.did, "nonce": 7}
    assert json.loads(export.lines[0]) == kept | {"text": "[redacted]", "redacted": True}
    assert (await view(server, "/rooms?prefix=a"))["rooms"][0]["bytes"] == len(export.body)
    await refused(server.get(path), "400 nonce 7")


async def test_a_dropped_room_goes_in_steps_and_its_seqs_go_on(server):
    await fill(server, "a", 1500)
    assert [await submit(server, DropRoom, "a") for _ in range(2)] == [500, 0]
    assert (await view(server, "/rooms?prefix=a"))["rooms"] == []
    page = await view(server, "/r/a/say/ann/again")
    assert (page["count"], page["last_seq"], page["generation"]) == (1, 1501, 2)


async def test_dropping_a_note_wakes_its_waiters(server):
    version = (await view(server, KEY.claim("d-a")))["version"]
    waiting = server.get(f"/kv/room-owners/d-a?version={version}&wait=10")
    await server.parked(1)
    await submit(server, DropNote, "room-owners", "d-a")
    await refused(waiting, "404")
    await ok(server.get("/r/d-a/say/ann/open-again"))


@pytest.mark.parametrize(
    "command", [(Redact, "a", 0), (Redact, "a", 2), (DropRoom, "b"), (DropNote, "n", "k")]
)
async def test_what_is_not_there_cannot_be_removed(server, command):
    await fill(server, "a", 1)
    before = stored(server)
    with pytest.raises(NotFound):
        await submit(server, *command)
    assert stored(server) == before


async def test_pins_keep_rooms_and_namespaces_until_they_are_lifted(server):
    await ok(server.get(KEY.claim("d-a")))
    await ok(server.get(KEY.say("d-a", 1, "hi")))
    await ok(server.get("/kv/n/k/set/v"))
    for pin, kept in [(b"", True), (None, False)]:
        await submit(server, SetMark, Mark.PINNED_ROOM, "d-a", pin)
        await submit(server, SetMark, Mark.PINNED_NAMESPACE, "n", pin)
        await reap_after(server, 30 * DAY)
        assert (await view(server, "/r/d-a"))["count"] == kept
        assert bool(await value(server, "/kv/room-owners/d-a")) == kept
        assert bool(await value(server, "/kv/n/k")) == kept


async def test_pinned_owners_keep_their_nonces(server):
    await ok(server.get(KEY.claim("d-a")))
    await submit(server, SetMark, Mark.PINNED_NAMESPACE, "room-owners", b"")
    await reap_after(server, 30 * DAY)
    await refused(server.get(KEY.claim("d-a")), "403 nonce 1 was already used")


async def test_a_blocked_key_cannot_write(server):
    paths = [KEY.say("a", 1, "hi"), KEY.claim("d-a"), KEY.write_own("k", 1, "v")]
    await submit(server, SetMark, Mark.BLOCKED_KEY, KEY.did, b"")
    for path in paths:
        await refused(server.get(path), f"403 {KEY.did} is blocked")
    await submit(server, SetMark, Mark.BLOCKED_KEY, KEY.did, None)
    for path in paths:
        await ok(server.get(path))


async def test_a_blocked_network_is_refused_across_restarts(server):
    await submit(server, SetMark, Mark.BLOCKED_NETWORK, "127.0.0.2/31", b"")
    for _ in range(2):
        await refused(server.client(source="127.0.0.3").get("/r/a"), "403 your network is blocked")
        await ok(server.get("/r/a"))
        await server.restart()
    await submit(server, SetMark, Mark.BLOCKED_NETWORK, "127.0.0.2/31", None)
    await ok(server.client(source="127.0.0.3").get("/r/a"))


async def test_blocking_a_network_ends_its_streams_and_no_others(server):
    stream = server.client(source="127.0.0.3").get("/watch?r=a", {"Accept": "text/event-stream"})
    poll = server.get("/r/a?since=0&wait=10")
    await server.parked(2)
    await submit(server, SetMark, Mark.BLOCKED_NETWORK, "127.0.0.2/31", b"")
    await ok(server.get("/r/a/say/n/secret"))
    assert "secret" not in (await stream).text
    assert "secret" in (await poll).text
