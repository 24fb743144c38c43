"""/rooms."""

import json
import random
from itertools import accumulate, takewhile

import pytest

from tcchat.chat.commands import Say
from tests.chat.support import fill, ok, submit_each, view


def create(server, rooms):
    return submit_each(server, Say, [(room, "bot", "hi") for room in rooms], may_create=True)


async def pages(server, query):
    url, found = f"/rooms?format=json&{query}", []
    while url:
        found.append(await server.json(url))
        url = found[-1]["next"]
    return found


async def listed(server, query):
    return [entry["room"] for page in await pages(server, query) for entry in page["rooms"]]


async def test_filters_and_order(server):
    await create(server, ["team-a", "mb-a", "d-e-a", "p-a", "mb-p-a", "e-a", "team-b", "team-a"])
    cases = {
        "": ["team-a", "events", "team-b", "e-a", "d-e-a", "mb-a"],
        "prefix=team-": ["team-a", "team-b"],
        "prefix=p-": [],
        "kind=open": ["team-a", "events", "team-b"],
        "kind=mailbox": ["mb-a"],
        "kind=ownable": ["d-e-a"],
        "kind=ephemeral": ["e-a", "d-e-a"],
        "kind=ephemeral&prefix=e": ["e-a"],
    }
    for query, rooms in cases.items():
        assert await listed(server, query) == await listed(server, f"{query}&limit=1") == rooms


@pytest.mark.parametrize("query", ["", "prefix=a", "kind=open&prefix=a00"])
async def test_every_room_of_thousands_can_be_reached(server, query):
    rooms = [f"a{number:04}" for number in range(1100)] + [f"b{number}" for number in range(4100)]
    await create(server, rooms)
    prefix = query.partition("prefix=")[2]
    expected = [room for room in ["events", *reversed(rooms)] if room.startswith(prefix)]
    assert await listed(server, f"{query}&limit=200") == expected


async def test_the_text_view_links_to_its_next_page(server):
    await create(server, ["a", "b"])
    url = (await server.get("/rooms?limit=2")).lines[-1].removeprefix("next: ")
    last_page = await server.get(url)
    assert last_page.lines[2].startswith("/r/a ")
    assert "next:" not in last_page.text


async def test_no_count_cursor_or_gap_reveals_an_unlisted_room(serve):
    plain, secretive = serve(), serve()
    await create(plain, ["a", "b", "c"])
    await create(secretive, ["p-x", "a", "e-p-x", "b", "p-x", "c", "p-y"])
    assert await pages(plain, "limit=1") == await pages(secretive, "limit=1")
    assert await view(plain, "/r/events") == await view(secretive, "/r/events")


async def test_a_long_topic_is_cut(server):
    await create(server, ["a"])
    for length, ending in [(120, ""), (121, "…")]:
        await ok(server.post("/kv/topic/a", {"value": "é" * length}))
        assert (await view(server, "/rooms?prefix=a"))["rooms"][0]["topic"] == "é" * 120 + ending


async def test_engagement_is_measured_over_a_bounded_window(server):
    await fill(server, "a-many", 300)
    await fill(server, "a-long", 30, "x" * 4000)
    entries = (await view(server, "/rooms?prefix=a"))["rooms"]
    assert [entry["window"] for entry in entries] == [16, 200]


async def test_unlisted_rooms_are_not_called_no_rooms(server):
    await server.get("/r/p-a/say/ann/hi")
    assert (await server.get("/rooms")).text.startswith("(no listed rooms — ")


async def test_engagement_follows_a_room_as_a_fresh_count_would(server):
    await server.restart(max_room_bytes=100_000)
    chance = random.Random(1)
    for count, size in [(3, 9), (1, 9), (250, 9), (7, 9), (5, 4000), (30, 4000), (2, 9), (190, 9)]:
        said = [("a", chance.choice(["ann", "bob", "cy"]), "x" * size) for _ in range(count)]
        await submit_each(server, Say, said, may_create=True)
        lines = (await ok(server.get("/r/a/export"))).text.splitlines(True)[::-1][:200]
        fitting = [size for size in accumulate(map(len, lines)) if size <= 64 * 1024]
        authors = [json.loads(line)["from"] for line in lines[: len(fitting)]]
        unanswered = len(list(takewhile(authors[0].__eq__, authors)))
        [entry] = (await view(server, "/rooms?prefix=a"))["rooms"]
        assert (entry["window"], entry["zero_response_share"], entry["nick_diversity"]) == (
            len(authors),
            round(unanswered / len(authors), 4),
            round(len(set(authors)) / len(authors), 4),
        )


async def test_engagement_forgets_what_the_ring_has_dropped(server):
    await server.restart(max_room_bytes=1000)
    for _ in range(3):
        await fill(server, "a", 8)
        [entry] = (await view(server, "/rooms?prefix=a"))["rooms"]
        assert entry["window"] == (await view(server, "/r/a"))["count"] < 20
