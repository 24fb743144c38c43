"""What a body may cost, and when it goes."""

from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tcchat.chat.commands import DropRoom, Redact
from tcchat.settings import SettingError
from tests.chat.support import (
    DAY,
    ok,
    reap_after,
    refused,
    seqs,
    settled,
    stored,
    submit,
    view,
)
from tests.chat.uploads import BINARY, KEY, KIB, MIB, bodies, info, lanes, newest, raw, send
from tests.web.wire import Wire, head

# Limits


@lanes
async def test_a_body_over_the_limit_is_refused_with_nothing_stored(serve, lane):
    server = serve(max_body_bytes=1000)
    await ok(send(server, lane, "x" * 1000))
    before = await settled(server)
    for sending in (send(server, lane, "é" * 501), server.post("/kv/a/b", {"body": "x" * 1001})):
        assert "1000" in (await refused(sending, "413")).text
    assert stored(server) == before


@pytest.mark.parametrize("is_chunked", [False, True], ids=["declared", "chunked"])
@pytest.mark.parametrize(
    ("path", "limit"),
    [("/r/a/file/ada/fix", MIB), ("/r/a", 256 * KIB), ("/kv/a/b", 256 * KIB), ("/mcp", 256 * KIB)],
)
async def test_only_a_file_may_make_a_large_request(server, path, limit, is_chunked):
    before, url = await settled(server), urlsplit(server.url)
    address = SimpleNamespace(host=url.hostname, port=url.port)
    with closing(Wire(address, False, "127.0.0.1")) as wire:
        if is_chunked:
            start = head(path, "Transfer-Encoding: chunked", method="POST")
            wire.send(start + b"%x\r\n%b\r\n0\r\n\r\n" % (limit + 1, b"x" * (limit + 1)))
        else:
            wire.send(head(path, f"Content-Length: {limit + 1}", method="POST"))
        assert f"the limit is {limit} bytes" in (await refused(wire.reply(), "413")).text
    assert stored(server) == before


async def test_the_limit_is_one_mib_and_may_be_eight(serve):
    for size, settings in ((MIB, {}), (8 * MIB, {"max_body_bytes": 8 * MIB})):
        server, data = serve(**settings), BINARY * (size // 256)
        await ok(send(server, "file", data))
        assert info(await raw(server)) == info(data)
    with pytest.raises(SettingError):
        serve(max_body_bytes=8 * MIB + 1)


@pytest.mark.parametrize(("size", "cost"), [(1, 1), (32 * KIB, 1), (32 * KIB + 1, 2), (100_000, 4)])
@pytest.mark.parametrize("path", ["/r/a", "/kv/a/b", "/r/a/file/ada/fix"])
async def test_each_32_kib_begun_costs_a_write(serve, path, size, cost):
    server, body = serve(rate_write=5), "x" * size
    fields = {"body": body} if path.startswith("/kv") else {"from": "a", "body": body}
    await ok(server.post(path, body.encode() if "file" in path else fields))
    statuses = [(await server.get("/r/a/say/ada/hi")).status for _ in range(5)]
    assert statuses == [200] * (5 - cost) + [429] * cost


@pytest.mark.parametrize("cap", ["max_room_bytes", "max_room_bytes_total"])
async def test_bodies_count_in_the_caps_and_go_with_their_messages(serve, cap):
    server = serve(**{cap: 25_000})
    for letter in "abcd":
        await ok(send(server, "file", letter * 10_000))
    assert seqs(await view(server, "/r/a")) == [3, 4]
    assert bodies(server) == [b"c" * 10_000, b"d" * 10_000]
    await refused(server.get("/r/a/m/2/raw"), "404")


async def test_newest_messages_cannot_carry_the_rooms_past_their_total(serve):
    server = serve(max_room_bytes_total=25_000)
    for room in "ab":
        await ok(send(server, "file", "x" * 10_000, room=room))
    await refused(send(server, "file", "x" * 10_000, room="c"), "400 room storage is full")
    assert len(bodies(server)) == 2


async def test_bodies_count_in_the_notes_cap_and_the_daily_bytes(serve):
    for settings, status in (
        ({"max_note_bytes_total": 15_000}, 400),
        ({"rate_bytes_per_day": 5000}, 429),
    ):
        server = serve(**settings)
        await ok(server.post("/kv/a/b", {"body": "x" * 10_000}))
        await refused(server.post("/kv/a/c", {"body": "x" * 10_000}), str(status))
    server = serve(rate_bytes_per_day=5000)
    await ok(send(server, "file", "x" * 10_000))
    await refused(server.get("/r/a/say/ada/hi"), "429")


# Going


async def test_a_body_goes_when_its_room_is_dropped_expires_or_idles(server):
    for room in ("dropped", "e-brief", "idle"):
        await ok(send(server, "file", room, room=room))
    await ok(server.post("/kv/a/lease", {"body": "lease", "ttl": 60}))
    await ok(server.post("/kv/a/idle", {"body": "note"}))
    await submit(server, DropRoom, "dropped")
    await reap_after(server, 901)
    for path in ("/r/dropped/m/1", "/r/e-brief/m/1", "/kv/a/lease"):
        await refused(server.get(f"{path}/raw"), "404")
    assert sorted(bodies(server)) == [b"idle", b"note"]
    await reap_after(server, 8 * DAY)
    assert not bodies(server)


async def test_redaction_takes_the_body_and_its_signature(server):
    await ok(send(server, "post", "leaked\nkey", key=KEY))
    views = ("/r/a/m/1/raw", "/r/a?reply=short", "/r/a/export?bodies=1", "/watch?r=a:0&reply=short")
    for path in views:
        assert "leaked" in (await server.get(path)).text
    await submit(server, Redact, "a", 1)

    for path in views:
        assert "[redacted]" in (text := (await server.get(path)).text)
        assert "leaked" not in text
    assert not (await newest(server)).keys() & {"body", "sig", "sig2"}
    assert "# exact:" not in (await server.get("/r/a")).text
    assert "leaked" not in repr(stored(server))
    size = len((await server.get("/r/a/export")).body)
    assert (await view(server, "/rooms?prefix=a"))["rooms"][0]["bytes"] == size


async def test_a_note_takes_a_file_on_its_usual_conditions(server):
    data = bytes(range(256)) * 4096
    assert "POST /kv/<ns>/<key>/file/<value> takes" in (await server.post("/kv/a/b", data)).text
    await ok(server.post("/kv/a/b/file/blob?if_absent=1", data))
    await refused(server.post("/kv/a/b/file/blob?if_absent=1", b"other"), "409")
    await refused(server.post("/kv/a/b/file/blob?body=two", b"other"), "400 bad body")
    assert (await server.get("/kv/a/b/raw")).body == data
