"""Retry ids and short replies."""

import pytest
from twisted.internet.defer import gatherResults

from tests.chat.support import DAY, ID, TS, fill, ok, reap_after, refused, stored, value, view
from tests.support.keys import Key

KEY = Key("retry")


@pytest.mark.parametrize(
    "path",
    [
        "/r/a/say/ann/hi?format=json",
        KEY.say("a", 1, "hi") + "?format=json",
        "/r/a/say/ann/hi?reply=short",
        "/kv/n/k/set/v?if_absent=1&ttl=9&format=json",
        "/kv/n/old/delete?if=v&format=json",
        KEY.claim("d-a") + "?format=json",
        KEY.write_own("k", 1, "v", if_version=0),
    ],
    ids=["say", "signed", "short", "lease", "delete", "claim", "key-owned"],
)
async def test_a_repeat_gets_the_first_answer_for_a_day_and_stores_nothing(serve, path):
    server = serve(stillborn_seconds=7 * DAY)
    await ok(server.get("/kv/n/old/set/v"))
    first = await ok(server.get(f"{path}&id={ID}"))
    await server.restart()
    await reap_after(server, DAY - 1)
    before = stored(server)
    assert (await server.get(f"{path}&id={ID}")).text == first.text
    assert stored(server) == before


async def test_an_id_is_the_same_in_a_query_a_field_or_a_header(server):
    body = {"from": "ann", "text": "hi", "reply": "short"}
    for attempt in (
        server.get("/r/a/say/ann/hi?reply=short&id=x"),
        server.get("/r/a/say/ann/hi?reply=short", {"Idempotency-Key": '"x"'}),
        server.post("/r/a", body | {"id": "x"}),
        server.post("/r/a?id=x", body),
        server.post("/r/a?id=x", body | {"id": None}),
        server.post("/r/a", body, {"Idempotency-Key": "x"}),
    ):
        assert (await attempt).text == f"ok a seq 1 {TS}\n"
    await refused(server.get("/r/a/say/ann/hi?id=x", {"Idempotency-Key": "y"}), "400 bad id:")


async def test_an_id_belongs_to_one_place_and_one_author(server):
    for path in ("/r/a/say/ann/1", "/r/a/say/bob/2", KEY.say("a", 1, "3"), "/r/b/say/ann/4"):
        await ok(server.get(f"{path}?id={ID}"))
    for key in "ab":
        await ok(server.get(f"/kv/n/{key}/set/{key}?id={ID}"))
    assert [(await view(server, f"/r/{room}"))["count"] for room in "ab"] == [3, 1]
    assert await value(server, "/kv/n/b") == "b"


async def test_the_same_id_with_another_request_is_a_conflict(server):
    for path in ("/r/a/say/ann/hi", KEY.say("a", 1, "hi"), "/kv/n/k/set/v"):
        await ok(server.get(f"{path}?id={ID}"))
    before = stored(server)
    messages = ["/r/a/say/ann/ho?", KEY.say("a", 2, "hi") + "?"]
    for path in (*messages, "/kv/n/k/set/w?", "/kv/n/k/set/v?ttl=5&", "/kv/n/k/delete?"):
        await refused(server.get(f"{path}id={ID}"), "409 id was already used")
    assert stored(server) == before


async def test_a_late_repeat_does_not_undo_a_later_write(server):
    await ok(server.get(f"/kv/n/k/set/old?id={ID}"))
    await ok(server.get("/kv/n/k/set/new"))
    assert (await view(server, f"/kv/n/k/set/old?id={ID}"))["version"] == 1
    assert await value(server, "/kv/n/k") == "new"


async def test_a_refused_request_does_not_use_up_its_id(server):
    await refused(server.get(f"/kv/n/k/set/v?if=x&id={ID}"), "409")
    await ok(server.get(f"/kv/n/k/set/v?id={ID}"))


async def test_an_id_is_forgotten_after_a_day(server):
    await ok(server.get("/r/a/say/ann/hi?id=x"))
    await server.advance(DAY)
    assert (await view(server, "/r/a/say/ann/hi?id=x"))["posted"]["seq"] == 2
    await reap_after(server, DAY)
    assert stored(server)["receipts"] == []


async def test_concurrent_repeats_store_one_message_and_are_never_duplicates(server):
    path = "/r/a/say/ann/long-enough-to-count-as-a-copy?id=x&reply=short"
    replies = await gatherResults([server.get(path) for _ in range(12)])
    assert {reply.text for reply in replies} == {f"ok a seq 1 {TS}\n"}


async def test_a_repeat_outlives_its_message_and_only_a_digest_is_kept(serve):
    server = serve(max_room_bytes=200)
    first = await view(server, "/r/a/say/ann/a-secret?id=x")
    await fill(server, "a", 5)
    assert (await view(server, "/r/a/say/ann/a-secret?id=x"))["posted"] == first["posted"]
    assert "a-secret" not in repr(stored(server))
