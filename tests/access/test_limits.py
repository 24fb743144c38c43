"""Limits follow the token, and a private server keeps things."""

import resource
from contextlib import ExitStack

import pytest

from tcchat.refusal import Conflict
from tests.access.support import CAN_OPEN, Member, issue, set_access
from tests.chat.mail import pending, send
from tests.chat.support import DAY, connect, fill, ok, reap_after, refused, seqs, value, view
from tests.feed.support import post


async def statuses(member, path, times):
    return [(await member.get(path)).status for _ in range(times)]


async def test_each_token_has_budgets_of_its_own_wherever_it_calls_from(serve):
    limits = {"rate_read_per_token": 3, "rate_write_per_token": 2, "rate_read": 1, "rate_write": 1}
    server = serve(**limits, **CAN_OPEN)
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    await set_access(server, "open")
    for member, reads, writes in ((ada, 3, 2), (Member(server, None), 1, 1), (bob.by_url, 3, 2)):
        assert await statuses(member, "/r/a", reads + 1) == [200] * reads + [429]
        assert await statuses(member, "/kv/n/k/set/v", writes + 1) == [200] * writes + [429]
    elsewhere = server.client(source="127.0.0.2")
    reply = await refused(elsewhere.get(f"{ada.by_url.prefix}/r/a"), "429")
    assert "token" in reply.text.lower()
    await ok(elsewhere.get("/r/a"))


async def test_batches_and_bodies_are_charged_to_the_token(serve):
    server = serve(rate_write_per_token=3, rate_write=1)
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    batch = await ada.post("/r/a/batch", {"messages": [{"text": "hi"}] * 4})
    assert [each["status"] for each in batch.json()["results"]] == [200, 200, 200, 429]
    await ok(bob.post("/r/a/file/bob/big", b"x" * 70_000))
    await refused(bob.get("/r/a/say/bob/hi"), "429")


async def test_a_token_has_no_duplicate_filter_room_budget_or_byte_budget(serve):
    server = serve(feed_listen=0, rate_rooms_per_day=1, rate_bytes_per_day=100, dupe_max_copies=1)
    ada, text = await issue(server, "ada"), "the same words once again " * 10
    for room in "aaabc":
        await send(ada, room, text)
        await ok(ada.post(f"/kv/n/{room}", {"value": text}))
        await post(ada.feed, text)


async def test_a_token_holds_1024_waits_from_one_address(serve):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    server = serve()
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    defaults = (await server.json("/config"))["settings"]
    assert (defaults["rate_read_per_token"], defaults["rate_write_per_token"]) == (6000, 3000)
    path = "/r/a?after=0&wait=60"
    with ExitStack() as stack:
        wires = []
        # As many at once as the kernel's queue is sure to hold.
        for _ in range(8):
            wires += [
                stack.enter_context(connect(server, ada.by_url.prefix + path)) for _ in range(128)
            ]
            await server.parked(len(wires))
        assert "cap of 1024 waits" in (await ok(ada.get(path))).text
        other = bob.get(path)
        await server.parked(1025)
        await send(bob, nick="bob", text="all of you")
        for reply in [await other] + [await wire.reply() for wire in wires]:
            assert "all of you" in reply.text


async def test_a_private_server_keeps_what_an_open_one_would_drop(serve):
    server = serve(fsync=0)
    await send(server, "before", nick="eve")
    ada = await issue(server, "ada")
    await send(ada, "once", to="bob")
    await ok(ada.get("/kv/n/k/set/kept"))
    await ok(ada.get("/kv/n/lease/set/v?ttl=60"))
    await send(ada, "e-brief")
    await fill(server, "long", 2700, "{} " + "x" * 4000)
    await server.restart()
    await reap_after(server, 400 * DAY)
    assert [seqs(await view(ada, f"/r/{room}")) for room in ("before", "once")] == [[1], [1]]
    assert seqs(await view(ada, "/r/long?after=0&limit=1")) == [1]
    assert (await pending(ada), await value(ada, "/kv/n/k")) == (["once:1"], "kept")
    assert (await value(ada, "/kv/n/lease"), seqs(await view(ada, "/r/e-brief"))) == (None, [])


async def test_the_operators_limits_hold_on_a_private_server(serve):
    server = serve(idle_seconds=DAY, max_room_bytes=1000)
    ada = await issue(server, "ada")
    await fill(server, "long", 50)
    assert 1 not in seqs(await view(ada, "/r/long?after=0"))
    await reap_after(server, 2 * DAY)
    assert seqs(await view(ada, "/r/long")) == []


@pytest.mark.parametrize("given", [{}, {"idle_seconds": DAY}, {"max_room_bytes": 1000}])
async def test_it_opens_only_once_both_limits_are_given(serve, given):
    server = serve(**given)
    ada = await issue(server, "ada")
    await send(ada)
    with pytest.raises(Conflict, match="--idle-seconds and --max-room-bytes"):
        await set_access(server, "open")
    await refused(server.get("/r/a"), "401")

    await server.restart(idle_seconds=DAY, max_room_bytes=1000)
    await refused(server.get("/r/a"), "401")
    await set_access(server, "open")
    await issue(server, "bob")  # only the first token closes it
    assert "<ada>" in (await ok(server.get("/r/a"))).text
    await reap_after(server, 2 * DAY)
    assert seqs(await view(server, "/r/a")) == []


async def test_limits_that_are_left_out_hold_while_it_is_open_and_go_once_it_is_private(serve):
    server = serve(idle_seconds=30 * DAY, max_room_bytes=2**25)
    ada = await issue(server, "ada")
    await send(ada, "old")
    await set_access(server, "open")
    await server.restart(idle_seconds="", max_room_bytes="")
    assert (await server.json("/config"))["settings"]["max_room_bytes"] == 2**25
    await reap_after(server, 20 * DAY)
    assert seqs(await view(server, "/r/old")) == [1]
    await reap_after(server, 20 * DAY)
    assert seqs(await view(server, "/r/old")) == []

    await send(ada, "kept")
    await set_access(server, "private")
    await reap_after(server, 400 * DAY)
    # Were the old limits remembered, opening would delete this unasked.
    with pytest.raises(Conflict, match="--idle-seconds and --max-room-bytes"):
        await set_access(server, "open")
    assert seqs(await view(ada, "/r/kept")) == [1]
