"""What the walk cannot reach: a scope over time, across pages, and in what is only implied."""

import pytest_twisted

from tests.access.support import issue
from tests.chat.mail import pending, refs, send, verified  # noqa: F401
from tests.chat.support import ID, ok, refused, view
from tests.feed.support import post
from tests.mcp_endpoint import support as mcp
from tests.support.keys import Key


@pytest_twisted.async_fixture()
async def cy(server):
    return await issue(server, "cy", "team-*", "p-team-*", "d-team-*", "*-shared")


async def test_an_inbox_shows_only_rooms_in_scope_and_in_order(ada, cy):
    for room in ("hush", "team-b", "p-hush", "p-team-a", "our-shared", "team-a", "team-b"):
        await send(ada, room, to="cy,jobs")
    listed = ["team-b:1", "our-shared:1", "team-a:1", "team-b:2"]
    assert await pending(cy, "jobs") == listed
    assert await pending(cy, "cy") == [listed[0], "p-team-a:1", *listed[1:]]
    assert await pending(cy, "jobs", "trust=ada") == listed
    assert refs(await view(cy, "/inbox/jobs/take/w1?limit=9")) == listed
    assert await pending(ada, "jobs") == ["hush:1"]


async def test_a_seq_without_a_room_is_not_taken_for_a_room(ada, cy):
    for _ in range(4):
        await send(ada, "team-a", to="cy")
    assert await pending(cy, "cy", "done=team-a:1,3-4") == ["team-a:2"]


async def test_every_way_of_naming_a_room_is_checked(ada, cy):
    await send(ada, "hush", to="cy")
    for asking in (
        cy.get("/r/h%75sh"),
        cy.get("/watch?r=team-a&r=hush:0"),
        cy.get("/watch?r=hush", {"Accept": "text/event-stream"}),
        cy.get("/watch?r=events:0"),
        cy.get("/inbox/cy?r=team-a,%20hush"),
        cy.get("/inbox/cy?r=hush&r=team-a"),
        cy.get("/inbox/cy?done=team-a:1,hush:1"),
        cy.get("/inbox/cy?done=team-a:1,2,hush:1-2,3"),
        cy.post("/inbox/cy?r=team-a", {"r": ["team-a", "hush"]}),
        cy.post("/inbox/cy?r=hush", {}),
        cy.get("/inboxes?r=team-a&r=hush"),
        cy.feed.get("/messages?topic=team-a&topic=hush"),
        cy.feed.get("/messages?topic=team-a&topic="),
        cy.feed.post("/messages?topic=team-a", {"topic": "hush", "message": "m"}),
    ):
        assert (await asking).status == 403
    for tool, arguments in (
        ("read_inbox", {"rooms": ["hush"]}),
        ("read_inbox", {"done": "team-a:1 hush:1"}),
        ("watch_rooms", {"rooms": ["hush:0"], "r": ["team-a"]}),
        ("discover_rooms", {"room": "team-a"}),
        ("list_notes", {"namespace": "hush", "ns": "team-a"}),
    ):
        assert (await mcp.refused(cy, tool, **arguments)).startswith("403")
    assert await pending(ada, "ada") == []


async def test_a_rooms_topic_and_owner_follow_the_room(cy):
    key = Key(1)
    await ok(cy.get("/kv/topic/team-a/set/ours"))
    await ok(cy.get(key.claim("d-team-a")))
    for namespace in ("room-owners", "room-nonce"):
        await ok(cy.get(f"/kv/{namespace}/d-team-a"))
    for path in ("/kv/topic/hush/set/x", key.claim("d-hush"), "/kv/room-allow/d-hush"):
        await refused(cy.get(path), "403")
    for namespace in ("topic", "room-owners", "room-allow", "room-nonce"):
        await refused(cy.get(f"/kv/{namespace}"), "403")


async def test_paging_rooms_finds_all_in_scope_and_no_cursor_names_another(ada, cy, monkeypatch):
    monkeypatch.setattr("tcchat.chat.operations.directory._MAX_SCANNED", 3)
    rooms = ["team-a", *(f"hush{n}" for n in range(8)), "our-shared", "team-b", "hush-last"]
    for room in rooms:
        await send(ada, room)
    found, path = [], "/rooms?limit=1&format=json"
    for _ in rooms:
        reply = await ok(cy.get(path))
        assert "hush" not in reply.text
        found += [each["room"] for each in reply.json()["rooms"]]
        if not (path := reply.json().get("next")):
            break
    assert found == ["team-b", "our-shared", "team-a"]


async def test_a_waiting_taker_with_a_scope_holds_up_nobody(server, ada, cy):
    dee, takers = await issue(server, "dee", "ops-*"), []
    for member in (cy, cy, dee, ada):
        takers.append(view(member, f"/inbox/jobs/take/w{len(takers)}?wait=60"))
        await server.parked(len(takers))
    reading = view(cy, "/inbox/jobs?wait=60&trust=nobody")
    for room, taker in (("hush", 3), ("ops-a", 2), ("team-a", 0), ("team-b", 1)):
        await send(ada, room, to="jobs")
        assert refs(await takers[taker]) == [f"{room}:1"]
    await server.parked(1)
    await server.advance(60)
    assert refs(await reading) == []


async def test_a_waiting_reader_sleeps_through_rooms_outside_its_scope(server, ada, cy):
    reading = view(cy, "/inbox/cy?wait=60")
    await server.parked(1)
    for room in ("hush", "p-hush", "p-team-new"):
        await send(ada, room, to="cy")
    assert refs(await reading) == ["p-team-new:1"]


async def test_anothers_ticket_or_retry_id_reaches_nothing_outside(ada, cy):
    await send(ada, "hush", to="jobs")
    await send(ada, "team-a", to="jobs")
    take = f"/inbox/jobs/take/w1?id={ID}"
    [task] = (await view(ada, take))["messages"]
    assert "hush" not in (await cy.get(take)).text
    for action in ("done", "renew", "fail"):
        reply = await refused(cy.get(f"/inbox/jobs/{action}/{task['ticket']}"), "403")
        assert "hush" not in reply.text

    # A ticket remembers the rooms that its taker asked for.
    await send(ada, "hush", to="jobs", priority=1)
    [task] = (await view(ada, "/inbox/jobs/take/w2?r=hush&r=team-a"))["messages"]
    went_on = await ok(cy.get(f"/inbox/jobs/done/{task['ticket']}?wait=0"))
    assert "hush" not in went_on.text


async def test_a_reply_in_the_feed_does_not_name_its_parents_topic(ada, cy):
    parent = await post(ada.feed, topic="hush")
    fields = {"topic": "team-a", "message": "m", "reply_to": parent}
    reply = await cy.feed.post("/messages", fields)
    assert (reply.status, "hush" in reply.text) == (403, False)
    assert "hush" in (await ada.feed.post("/messages", fields)).text
