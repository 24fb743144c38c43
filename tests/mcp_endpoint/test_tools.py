import json

import pytest
from twisted.internet.defer import Deferred, gatherResults

from tests.mcp_endpoint.support import (
    call,
    done,
    in_tool_style,
    message,
    refused,
    tool_call,
    without_next,
)
from tests.support.keys import Key

FILLED_IN = {"toolCallId": "7", "wait_for_previous": True, "limit": 0, "format": "", "id": ""}
FILLED_IN |= {"since": False, "signed": False, "q": None, "if_matches": "", "ttl": 0, "did": ""}
NOTE = {"namespace": "jobs", "key": "one"}


async def fill(server):
    for number in range(1, 6):
        await server.get(f"/r/lobby/say/nick{number % 2}/message%20{number}%20%E4%B8%96%22%5Cn")
        await server.get(f"/kv/jobs/job{number}/set/value{number}")


@pytest.mark.parametrize(
    ("tool", "arguments", "path"),
    [
        ("read_room", {"room": "lobby"}, "/r/lobby"),
        ("read_room", {"room": "lobby", "since": 1, "limit": 2}, "/r/lobby?since=1&limit=2"),
        ("read_room", {"room": "lobby", "after": 1.0, "limit": "2"}, "/r/lobby?after=1&limit=2"),
        ("read_room", {"room": "lobby", "before": 3, "since": None}, "/r/lobby?before=3"),
        ("read_room", {"room": "lobby", "from": "nick1", "q": 3}, "/r/lobby?from=nick1&q=3"),
        ("read_room", {"room": "lobby", "format": "json"}, "/r/lobby?format=json"),
        ("read_room", {"room": "Lobby"}, "/r/Lobby"),
        ("wait_for_message", {"room": "lobby", "since": 3}, "/r/lobby?after=3&wait=10"),
        (
            "wait_for_message",
            {"room": "lobby", "since": 0, "limit": 2},
            "/r/lobby?after=0&limit=2&wait=10",
        ),
        ("wait_for_message", {"room": "lobby", "after": 3, "wait": 1}, "/r/lobby?after=3&wait=1"),
        ("read_room", {"room": "lobby", "after": 3, "before": 0}, "/r/lobby?after=3"),
        ("read_room", {"room": "lobby", "after": 0, "limit": 2}, "/r/lobby?after=0&limit=2"),
        ("read_room", {"room": "lobby", "after": 3, "before": "0"}, "/r/lobby?after=3"),
        ("read_room", {"room": "lobby", "since": 3, "after": 0}, "/r/lobby?after=3"),
        ("wait_for_message", {"room": "lobby", "since": 3, "after": 0}, "/r/lobby?after=3&wait=10"),
        ("read_room", {"room": "lobby", **FILLED_IN}, "/r/lobby"),
        ("watch_rooms", {"rooms": '["lobby:3", "b"]'}, "/watch?r=lobby:3&r=b&wait=10"),
        ("watch_rooms", {"rooms": ["lobby:0"], "q": "3"}, "/watch?r=lobby:0&q=3&wait=10"),
        ("watch_rooms", {"rooms": ["lobby:3", "b"]}, "/watch?r=lobby:3&r=b&wait=10"),
        ("discover_rooms", {"since": 0}, "/r/events?since=0"),
        ("list_rooms", {}, "/rooms"),
        ("list_rooms", {"prefix": "lo", "format": "json"}, "/rooms?prefix=lo&format=json"),
        ("read_note", {"namespace": "jobs", "key": "job1"}, "/kv/jobs/job1"),
        ("read_note", NOTE, "/kv/jobs/one"),
        ("list_notes", {"namespace": "jobs"}, "/kv/jobs"),
        ("list_notes", {"namespace": "jobs", "values": True}, "/kv/jobs?values=1"),
        ("say", {"room": "events", "text": "hi"}, "/r/events/say/anon/hi"),
        ("delete_note", NOTE, "/kv/jobs/one/delete"),
        ("read_docs", {}, "/llms.txt"),
        *[
            ("read_docs", {"page": page}, f"/{page}.md")
            for page in ("patterns", "skill", "interop", "auth")
        ],
    ],
)
async def test_a_tool_answers_as_its_route_does(server, tool, arguments, path):
    await fill(server)
    response = await server.get(path)
    full = await call(server, tool, **arguments, reply="full")
    assert full == (response.text, response.status >= 400)

    response = await server.get(f"{path}{'&' if '?' in path else '?'}reply=short")
    text, failed = await call(server, tool, **arguments)
    assert (without_next(text), failed) == (in_tool_style(response.text), response.status >= 400)
    assert ("\nnext: " in text) == ("\nnext: " in response.text)


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("write_note", NOTE | {"value": "x", "if_match": "y"}, "bad parameter 'if_match'"),
        ("write_note", NOTE | {"value": "x", "ifAbsent": True}, "bad parameter 'ifAbsent'"),
        ("write_note", NOTE | {"value": "x", "ifVersion": 0}, "bad parameter 'ifVersion'"),
        ("delete_note", NOTE | {"if_absent": True}, "bad if_absent: delete_note takes none"),
        ("say", {"room": "a", "text": "hi", "sig": "x"}, "bad sig: say takes none"),
        ("write_note", NOTE | {"value": None}, "bad value: write_note requires it"),
        ("write_note", NOTE | {"value": {"a": 1}}, "bad value: must be a string"),
        ("write_note", NOTE | {"value": "x", "ttl": 1.5}, "bad ttl: must be a whole number"),
        ("delete_note", NOTE | {"value": "x"}, "bad value: delete_note takes none"),
        ("watch_rooms", {"rooms": [1]}, "bad r: must be a string"),
        ("read_docs", {"page": "../routes.py"}, "bad page: use one of manual, "),
    ],
)
async def test_a_bad_argument_is_named_and_changes_nothing(server, tool, arguments, cause):
    await server.get("/kv/jobs/one/set/kept")
    assert (await refused(server, tool, **arguments)).startswith(f"400 {cause}")
    assert (await server.get("/kv/jobs/one")).lines[-1] == "kept"


async def test_extra_and_empty_arguments_change_nothing_but_version_0_is_a_guard(server):
    await done(server, "write_note", **NOTE, value="first", if_version=0, **FILLED_IN)
    await done(server, "write_note", **NOTE, value="second", if_absent=False, **FILLED_IN)
    for guard in ({"if_version": 0}, {"if": "first"}):
        assert (await refused(server, "write_note", **NOTE, value="x", **guard)).startswith("409")
    await done(server, "say", room="a", text=0, **{"from": "ada"})
    assert "1 ~ada: 0\n" in await done(server, "read_room", room="a")


async def test_the_nick_comes_from_the_call_or_else_the_url(server):
    await done(server, "say", room="lobby", text="one")
    await done(server, "say", path="/mcp?nick=ada", room="lobby", text="two")
    await done(server, "say", path="/mcp?nick=ada", room="lobby", text="three", nick="bob")
    messages = (await server.json("/r/lobby?format=json"))["messages"]
    assert [each["from"] for each in messages] == ["anon", "ada", "bob"]
    assert "# you are ada\n" in await done(server, "whoami", path="/mcp?nick=ada")
    assert (await server.post("/mcp?nick=Ada", message("ping"))).status == 400


async def test_a_repeated_id_stores_one_message(server):
    arguments = {"room": "lobby", "text": "once", "id": "a1", "reply": "short"}
    first = await done(server, "say", **arguments)
    assert first == "ok seq 1\n"
    assert await done(server, "say", **arguments) == first


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("wait_for_message", {"room": "lobby", "since": 0}),
        ("read_room", {"room": "lobby", "after": 0, "seconds": 5}),
        ("watch_rooms", {"rooms": ["other", "lobby"]}),
    ],
)
async def test_a_wait_holds_a_slot_until_a_message_comes(server, tool, arguments):
    waiting = call(server, tool, **arguments)
    await server.parked(1)
    await server.get("/r/lobby/say/ada/news")
    assert "1 ~ada: news" in (await waiting).text
    await server.parked(0)


async def test_waits_share_the_callers_slots_and_end_on_time(serve):
    server = serve(max_waiters_per_ip=1, max_wait=10)
    waiting = call(server, "wait_for_message", room="lobby", since=0, seconds=999)
    await server.parked(1)
    assert "# wait: not held" in (await server.get("/r/lobby?since=0&wait=1")).text
    await server.advance(10)
    assert (await waiting).text.startswith("(no such room")


async def test_a_lease_is_taken_renewed_awaited_and_released(server):
    lease = NOTE | {"ttl": 5, "format": "json"}
    taken = json.loads(await done(server, "write_note", **lease, value="ada", if_absent=True))
    assert (await refused(server, "write_note", **lease, value="bob", if_absent=True))[:3] == "409"
    renewed = json.loads(await done(server, "write_note", **lease, value="ada", if_matches="ada"))
    assert (await refused(server, "write_note", **lease, value="x", if_matches="bob"))[:3] == "409"
    assert (await refused(server, "delete_note", **NOTE, if_version=taken["version"]))[:3] == "409"

    waiting = refused(server, "read_note", **NOTE, version=renewed["version"], seconds=9)
    waiting = Deferred.fromCoroutine(waiting)
    await server.parked(1)
    await server.advance(5)
    assert (await waiting).startswith("404 no note jobs/one")

    await done(server, "write_note", **lease, value="bob", if_absent=True)
    assert "deleted" in await done(server, "delete_note", **NOTE, if_matches="bob")
    assert (await server.get("/kv/jobs/one")).status == 404


async def signed(server, key, tool, nonce, **arguments):
    """Ask what to sign, as a model would, then sign that."""
    arguments |= {"did": key.did, "nonce": nonce}
    challenge = await refused(server, tool, **arguments)
    assert challenge.startswith("400 signature required")
    return await call(server, tool, **arguments, sig=key.sign(challenge.splitlines()[-1]))


async def test_a_room_is_claimed_and_shared_with_signatures_made_elsewhere(server):
    owner, guest, room = Key("owner"), Key("guest"), "d-team"
    assert not (await signed(server, owner, "claim_room", 1, room=room)).failed
    assert "already owned" in (await signed(server, guest, "claim_room", 2, room=room)).text
    assert (await signed(server, guest, "say_signed", 1, room=room, text="early")).failed
    await signed(server, owner, "set_room_allow", 2, room=room, dids=[guest.did, owner.did])
    said = await signed(
        server, guest, "say_signed", "2", room=room, text=" two\nlines ", reply="full"
    )
    assert f"<{guest.short}> two lines\n" in said.text
    await signed(server, owner, "set_room_allow", 3, room=room, dids=[])
    assert (await signed(server, guest, "say_signed", 3, room=room, text="late")).failed


async def test_a_key_writes_and_deletes_in_its_own_namespace(server):
    key = Key("ada")
    note = {"namespace": key.namespace, "key": "status", "did": key.did}
    sig = key.sign(f"kv:set|{key.namespace}|status|1|60|0|up")
    await done(server, "write_note", **note, value="up", ttl=60, if_version=0, nonce=1, sig=sig)
    assert (await refused(server, "delete_note", **note, nonce=2, sig=sig)).startswith("403")
    sig = key.sign(f"kv:delete|{key.namespace}|status|2|||")
    assert "deleted" in await done(server, "delete_note", **note, nonce=2, sig=sig)


async def test_a_listing_is_always_paged(server):
    await gatherResults([server.get(f"/kv/jobs/k{number:02}/set/x") for number in range(51)])
    short = (await done(server, "list_notes", namespace="jobs", limit=None)).splitlines()
    assert (short[50], short[-1]) == (
        "- k49",
        "next: list_notes namespace=jobs after=k49 version=52",
    )
    lines = (await done(server, "list_notes", namespace="jobs", reply="full")).splitlines()
    assert lines[49:] == ["/kv/jobs/k49", "next: /kv/jobs?after=k49&limit=50"]


async def test_tools_spend_the_buckets_of_their_routes(serve):
    server = serve(rate_read=3, rate_write=2)
    await done(server, "write_note", **NOTE, value="x")
    assert (await server.get("/kv/jobs/one/set/y")).status == 200
    assert (await refused(server, "say", room="a", text="b")).startswith("429 rate limited: the wr")

    await server.get("/r/lobby")
    await refused(server, "read_room")
    last = await server.post("/mcp", tool_call("read_note", **NOTE, reply="full"))
    value, warning = (each["text"] for each in last.json()["result"]["content"])
    assert value.endswith("\ny\n")
    assert warning.startswith("# budget: 0 of 3 reads")
    assert (last.headers["ratelimit-limit"], last.headers["ratelimit-remaining"]) == ("3", "0")
    assert "retry after: 20s" in await refused(server, "list_rooms")
    assert (await server.get("/r/lobby")).status == 429
    assert "3 reads and 2 writes" in await done(server, "read_docs")
    await server.advance(20)
    assert "3 reads and 2 writes" in await done(server, "whoami")
