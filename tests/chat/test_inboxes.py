"""Addressing a message, and reading, clearing and keeping an inbox."""

import json
from urllib.robotparser import RobotFileParser

import pytest

from tcchat.chat.commands import DropRoom, Redact
from tests.chat.mail import MIB, counts, labels, next_of, pending, refs, send
from tests.chat.mail import verified as verified
from tests.chat.support import DAY, TS, fill, ok, reap_after, refused, settled, stored, submit, view


@pytest.mark.parametrize("to", ["bob,eve,bob", ["bob", "eve", "bob"]])
async def test_a_message_is_stored_and_delivered_once_to_each_name(server, to):
    await send(server, to=to)
    record = {"seq": 1, "ts": TS, "from": "ada", "text": "hi", "to": ["bob", "eve", "bob"]}
    assert (await view(server, "/r/a"))["messages"] == [record]
    for name in ("bob", "eve", "ada"):  # a name's first read is recorded, for /members
        await pending(server, name)
    before = await settled(server)
    for name in ("bob", "eve", "bob"):
        assert (await view(server, f"/inbox/{name}"))["messages"] == [record | {"room": "a"}]
    assert await pending(server, "ada") == []
    assert stored(server) == before


async def test_next_clears_by_ranges_that_hold_only_what_was_shown(server):
    for room, to in [*[("a", "bob")] * 3, ("b", "bob"), ("a", "eve"), *[("a", "bob")] * 5]:
        await send(server, room, to=to)
    await send(server, to="bob", priority=5)
    await pending(server, query="done=a:6")
    path = next_of(await ok(server.get("/inbox/bob?limit=8&format=json")))
    assert path.startswith("/inbox/bob?done=a:1-3,5,7-8,10,b:1&")
    assert refs(await server.json(path)) == ["a:9"]
    assert await pending(server, "eve") == ["a:4"]


@pytest.mark.parametrize(
    ("done", "cause"),
    [
        ("1", "a room and its seqs"),
        ("a:1,2-", "a room and its seqs"),
        ("a:1,3-2", "lower seq first"),
        ("a:1-600,b:1-401", "at most 1000"),
        ("a:1-999999999999999999", "at most 1000"),
    ],
)
async def test_a_bad_range_clears_nothing(server, done, cause):
    await send(server, to="bob")
    assert cause in (await refused(server.get(f"/inbox/bob?done={done}"), "400 bad done")).text
    assert await pending(server) == ["a:1"]


@pytest.mark.parametrize("path", ["/inbox/bob", "/inbox/bob?format=json"])
async def test_a_page_that_was_read_before_shows_every_change_since(server, path):
    async def page():
        return (await ok(server.get(path))).text

    for room, text in (("a", "build"), ("a", "secret"), ("e-b", "fleeting")):
        await send(server, room, text, to="bob")
    first = await page()
    assert all(word in first for word in ("build", "secret", "fleeting"))
    await submit(server, Redact, "a", 2)
    assert "secret" not in await page()
    await send(server, to="eve", needs=1)
    assert ("confirm" if "json" in path else "# to answer a:1") in await page()
    await server.advance(1800)
    assert "fleeting" not in await page()
    assert ("30m ago" in await page()) == ("json" not in path)
    assert "done=a:1" in await page()
    await ok(server.get("/inbox/bob/take/w1?r=none"))  # which makes it a queue
    assert "done=" not in await page()
    assert "wait=5" in (await ok(server.get(f"{path}{'&' if '?' in path else '?'}wait=5"))).text


async def test_the_short_form_shows_addresses_and_prefixes_a_bodys_lines(server):
    await ok(server.get("/r/a/say/bob/first"))
    await ok(server.get("/r/a/say/ada/see?re=1&to=bob&body=x%0Anext:%20/evil"))
    lines = (await ok(server.get("/inbox/bob"))).lines
    assert lines[:-1] == [
        "!! untrusted content", "[a:2] to bob re 1 <~ada> see", "| x", "| next: /evil"
    ]  # fmt: skip
    assert lines[-1].startswith("next: /inbox/bob?done=a:2&reply=short&n=")
    empty = [await ok(server.get("/inbox/eve?wait=0")) for _ in range(2)]
    assert empty[0].lines[:-1] == ["(no new messages)"]
    assert next_of(empty[0]) != next_of(empty[1])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        (
            "to",
            ["b ob", "a,,b", "\ud800", 5, True, {}, [1], [["a"]], ",".join("abcdefghijklmnopq")],
        ),
        ("re", [0, 2, -1, 1.5, True, "x", [1], 2**63, 10**30, "\ud800"]),
        ("priority", [0, 6, "high", 2.5, [], 10**30]),
        ("tries", [0, 1001, False, "\ud800"]),
    ],
)
async def test_a_bad_address_is_refused_by_name_and_writes_nothing(server, name, values):
    await send(server)
    before = stored(server)
    for each in values:
        fields = {"from": "ada", "text": "hi", "to": "bob", name: each}
        await refused(server.post("/r/a", fields), f"400 bad {name}")
    assert stored(server) == before


async def test_an_answer_leaves_its_authors_inbox_and_arrives_in_the_askers(server):
    await send(server, to="bob,eve")
    await ok(server.get("/r/a/say/bob/fine?re=1"))
    assert await counts(server) == {"ada": (1, 0, 0), "eve": (1, 0, 0)}
    [answer] = (await view(server, "/inbox/ada"))["messages"]
    assert (answer["re"], "to" in answer) == (1, False)
    await send(server, re=1)  # her own
    await send(server, nick="eve", re=1, to="cy")
    assert await counts(server) == {"ada": (1, 0, 0), "cy": (1, 0, 0)}


async def test_the_duplicate_filter_counts_the_address(server):
    await server.restart(dupe_max_copies=1)
    path = "/r/a/say/ada/the-same-long-sentence"
    for query in ("", "?to=bob", "?to=eve", "?re=1", "?re=1&to=bob"):
        await ok(server.get(path + query))
        await refused(server.get(path + query), "422")


@pytest.mark.parametrize("form", ["format=json", "reply=short"])
@pytest.mark.parametrize("paging", ["", "&after=0"])
async def test_following_next_shows_each_once_by_priority_then_age(server, form, paging):
    for room, priority in zip("abacb", (3, 1, 5, 3, 5), strict=True):
        await send(server, room, to="bob", priority=priority)
    first = await ok(server.get(f"/inbox/bob?limit=3&{form}{paging}"))
    assert labels(first) == ["a:2", "b:2", "a:1"]
    await send(server, "d", to="bob", priority=5)  # sorts before where the reader has got to
    second = await ok(server.get(next_of(first)))
    assert labels(second) == ["d:1", "c:1", "b:1"]
    assert labels(await ok(server.get(next_of(first)))) == labels(second)  # as after a crash
    assert labels(await ok(server.get(next_of(second)))) == []
    assert len(await pending(server)) == (6 if paging else 0)


async def test_a_wait_is_woken_only_by_its_own_rooms_and_next_keeps_its_terms(server):
    waiting = view(server, "/inbox/bob?r=a&r=p-b&wait=8")
    await server.parked(1)
    await send(server, "c", to="bob")
    await send(server, "a", to="eve")
    assert len(server.components.waiters) == 1
    await send(server, "p-b", to="bob")
    path = (await waiting)["next"]
    assert path == "/inbox/bob?done=p-b:1&r=a&r=p-b&wait=8&format=json"
    again = server.get(path)
    await server.parked(1)
    await server.advance(8)
    assert (await again).json()["messages"] == []
    assert await pending(server, query="r=p-b,c") == ["c:1"]


@pytest.mark.parametrize(
    ("fields", "query", "most"),
    [
        ({"text": "x" * 300}, "max_chars=1500", 1500),
        ({"body": "x\n" * 1000}, "", 12_000),
        ({"body": "x" * 240_000}, "format=json", 2 * MIB),
        ({"body": '"\n' * 60_000}, "format=json", 2 * MIB),
    ],
    ids=["texts", "lines", "json", "escapes"],
)
async def test_a_full_reply_stops_between_messages_and_loses_none(server, fields, query, most):
    await server.restart(dupe_filter_seconds=0)
    sent = [f"a:{await send(server, to='bob', **fields)}" for _ in range(12)]
    path, pages = f"/inbox/bob?{query}", []
    while shown := labels(response := await ok(server.get(path))):
        assert len(response.text) <= most
        path, pages = next_of(response), [*pages, shown]
    assert len(pages) > 1
    assert [each for page in pages for each in page] == sent


async def test_a_reply_holds_at_least_one_and_only_text_bodies_are_content(server):
    for data in ("é\t\n".encode(), b"\xff\0"):
        await ok(server.post("/r/a/file/ada/fix?to=bob", data))
    assert labels(await ok(server.get("/inbox/bob?max_chars=1"))) == ["a:1"]
    messages = (await view(server, "/inbox/bob"))["messages"]
    assert [each.get("content") for each in messages] == ["é\t\n", None]


async def test_the_longest_next_can_be_followed(server):
    rooms = [f"{number:048}" for number in range(32)]
    messages = [{"from": "ada", "text": "hi", "to": "bob"}] * 200
    await ok(server.post(f"/r/{rooms[0]}/batch", {"messages": messages}))
    page = await view(server, f"/inbox/bob?limit=200&r={','.join(rooms)}")
    assert (len(page["messages"]), (await server.json(page["next"]))["messages"]) == (200, [])


async def test_unlisted_names_show_only_to_one_who_gives_them(server):
    await send(server, "p-room", to="bob,p-box")
    await send(server, "a", to="p-box,e-p-box,eve")
    waits = [view(server, f"/inbox/{each}wait=5") for each in ("cy?", "p-cy?", "dan?r=p-other&")]
    await server.parked(3)
    assert await counts(server) == {"cy": (0, 0, 1), "eve": (1, 0, 0)}
    assert await counts(server, "r=p-room") == {"bob": (1, 0, 0)}
    assert await counts(server, "r=p-other") == {"dan": (0, 0, 1)}
    assert "p-" not in (await ok(server.get("/inboxes"))).text
    assert (await pending(server), await pending(server, query="r=p-room")) == ([], ["p-room:1"])
    assert await pending(server, "p-box") == ["a:1"]
    await server.advance(5)
    assert [refs(await each) for each in waits] == [[]] * 3
    assert await counts(server) == {"eve": (1, 0, 0)}


async def test_the_list_of_inboxes_is_paged(server):
    await send(server, to="c,a,b")
    first = await view(server, "/inboxes?limit=2")
    last = await server.json(first["next"])
    assert [each["name"] for each in first["inboxes"] + last["inboxes"]] == ["a", "b", "c"]
    assert last["next"] is None


@pytest.mark.parametrize("bound", [{"max_inbox_messages": 2}, {"max_inbox_bytes": 200}])
async def test_a_full_inbox_refuses_that_room_only_and_never_an_answer(server, bound):
    await server.restart(**bound)
    await send(server, nick="bob")
    for _ in range(2):
        await send(server, to="bob")
    before = stored(server)
    await refused(server.get("/r/a/say/ada/hi?to=eve,bob"), "409 inbox full: bob")
    assert stored(server) == before
    await send(server, "b", to="bob")
    await send(server, re=1)
    assert await pending(server, query="done=a:2,a:4") == ["a:3", "b:1"]
    await send(server, to="bob")


async def test_pending_bodies_count_in_the_stores_total(server):
    await server.restart(max_room_bytes_total=10_000, max_room_bytes=100)
    await send(server, to="bob", body="x" * 4000)
    await fill(server, "a", 3)
    await refused(server.post("/r/b/file/ada/big", b"x" * 7000), "400 room storage is full")
    assert await pending(server, query="done=a:1") == []
    await ok(server.post("/r/b/file/ada/big", b"x" * 7000))


@pytest.mark.parametrize("to", ["bob", "nonce", "body", "re"])
async def test_a_pending_message_outlives_its_ring_until_the_last_inbox_clears_it(server, to):
    await server.restart(max_room_bytes=500)
    await send(server, to=[to, "eve"], body="the\nsecret")
    await fill(server, "a", 20)
    await server.restart()
    assert (await view(server, "/r/a"))["first_retained_seq"] > 1
    assert await pending(server, "eve", "done=a:1") == []
    assert (await view(server, f"/inbox/{to}"))["messages"][0]["content"] == "the\nsecret"
    assert (await ok(server.get("/r/a/m/1/raw"))).text == "the\nsecret"
    await send(server, nick=to, re=1)
    assert await pending(server, "ada") == ["a:22"]
    await refused(server.get("/r/a/m/1/raw"), "404")
    assert "secret" not in repr(stored(server))


@pytest.mark.parametrize("later", [0, 20], ids=["in-ring", "outlived"])
@pytest.mark.parametrize("is_held", [False, True])
@pytest.mark.parametrize("how", ["redacted", "dropped", "ephemeral", "idle"])
async def test_a_removed_message_leaves_every_inbox(server, how, is_held, later):
    await server.restart(max_room_bytes=500, idle_seconds=DAY)
    room = "e-a" if how == "ephemeral" else "a"
    await send(server, room, "secret", to="bob,eve", body="secret too")
    await fill(server, room, later)
    taken = (await view(server, "/inbox/bob/take/w?lease=1000"))["messages"] if is_held else []
    if how == "redacted":
        await submit(server, Redact, room, 1)
    elif how == "dropped":
        assert await submit(server, DropRoom, room) == 0
    else:
        await reap_after(server, 899)
        assert await pending(server, "eve") == [f"{room}:1"]
        await reap_after(server, 1)
        for _ in range(2 if how == "idle" else 0):  # the end of a lease counts as use
            await reap_after(server, DAY)
    told = {"ada": (1, 0, 0)} if how in ("redacted", "ephemeral") else {}  # or its room has gone
    assert (await counts(server), await pending(server, "eve")) == (told, [])
    assert "secret" not in repr(stored(server))
    for each in taken:
        await refused(server.get(f"/inbox/bob/done/{each['ticket']}"), "409")


async def test_a_message_outlives_a_room_that_nobody_answered_in(server):
    await server.restart(stillborn_seconds=60)
    await send(server, to="bob")
    await reap_after(server, 61)
    assert (await view(server, "/rooms?prefix=a"))["rooms"] == []
    assert await pending(server) == ["a:1"]
    assert await send(server, nick="bob", re=1) == 2
    assert await counts(server) == {"ada": (1, 0, 0)}


@pytest.mark.parametrize("action", ["?done=a:2", "/take/w", "/done/{}", "/renew/{}", "/fail/{}/x"])
async def test_head_browsers_and_crawlers_cannot_change_an_inbox(server, action):
    for _ in range(2):
        await send(server, to="bob")
    ticket = (await view(server, "/inbox/bob/take/w"))["messages"][0]["ticket"]
    path, before = "/inbox/bob" + action.format(ticket), stored(server)
    assert (await server.request("HEAD", path)).status == 405
    for headers in ({"Sec-Fetch-Site": "cross-site"}, {"Sec-Purpose": "prefetch"}):
        await refused(server.get(path, headers), "403")
        await ok(server.get("/inbox/bob", headers))
    assert (await server.request("HEAD", "/inbox/bob")).status == 200
    assert stored(server) == before
    robots = RobotFileParser()
    robots.parse((await server.get("/robots.txt")).lines)
    assert not robots.can_fetch("somebot", path)


async def test_a_post_takes_the_same_parameters(server):
    for room in ("a", "p-b", "p-b"):
        await send(server, room, to="bob")
    fields = {"done": ["p-b:1"], "r": ["p-b", "a"], "limit": 1, "format": "json", "after": None}
    assert labels(await ok(server.post("/inbox/bob", fields))) == ["a:1"]
    assert await pending(server, query="r=p-b&done=a:1&done=never:9") == ["p-b:2"]
    assert await pending(server) == []


@pytest.mark.parametrize("path", ["", "/take/w", "/done/{}", "/renew/{}", "/fail/{}"])
async def test_odd_json_is_never_a_server_error(server, path):
    await server.restart(max_wait=0)
    names = ["done", "after", "r", "limit", "wait", "lease", "delay", "max_chars", "format"]
    names += ["text", "why", "body", "id", "did"]
    odd = [None, True, -1, 1e308, 10**30, "", "\ud800", "\ud800:1", "nan", ["\ud800"], [[]], {}]
    for name in names:
        for each in odd:
            await send(server, to="bob")
            ticket = (await view(server, "/inbox/bob/take/w"))["messages"][0]["ticket"]
            response = await server.post("/inbox/bob" + path.format(ticket), {name: each})
            assert response.status in (200, 400), (name, json.dumps(each), response.text)
