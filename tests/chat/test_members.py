"""Who is here: /members, unknown addressees, to=all and /me."""

from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.authenticity import is_authentic
from tcchat.chat.store import sightings
from tests.chat.mail import pending, send, take, verified  # noqa: F401
from tests.chat.support import DAY, ID, ok, refused, settled, view
from tests.mcp_endpoint.support import tool_call
from tests.support.keys import Key


async def members(server, query=""):
    return {each["name"]: each for each in (await view(server, f"/members?{query}"))["members"]}


async def unknown(server, to):
    return (await view(server, f"/r/a/say/ada/hi?to={to}")).get("unknown")


async def tool(server, name, **arguments):
    result = (await ok(server.post("/mcp", tool_call(name, **arguments)))).json()["result"]
    return result["content"][0]["text"]


async def test_members_are_those_who_posted_read_or_took_in_the_last_day(server):
    await send(server, nick="old")
    await server.advance(DAY - 100)
    await send(server, to=["bob", "q", "nobody"])
    await ok(server.get("/kv/status/ada/set/reviewing"))
    await server.advance(130)
    await pending(server)
    await take(server)
    await ok(server.get("/r/a/say/w1/later?to=q&delay=60"))
    found = await members(server)
    assert list(found) == ["ada", "bob", "q", "w1"]
    assert found["ada"] == {
        "name": "ada",
        "verified": False,
        "seen": 130,
        "waiting": False,
        "pending": 0,
        "held": 0,
        "status": "reviewing",
    }
    assert (found["bob"]["pending"], found["q"]["held"]) == (1, 1)
    assert "- <~ada> 2m ago: reviewing" in (await ok(server.get("/members"))).lines
    first = await view(server, "/members?limit=3")
    assert [each["name"] for each in (await server.json(first["next"]))["members"]] == ["w1"]


async def test_unlisted_names_and_those_seen_only_in_unlisted_rooms_are_left_out(server):
    await send(server, room="p-secret", nick="spy")
    await send(server, nick="p-me")
    await pending(server, "lurker", "r=p-secret")
    assert await members(server) == {}
    assert await unknown(server, "spy,p-me,lurker") is None


async def test_a_head_or_a_prefetch_makes_no_one_a_member(server):
    for path in ("/inbox/bob", "/me?nick=bob"):
        await ok(server.request("HEAD", path))
        await ok(server.get(path, {"Sec-Purpose": "prefetch"}))
    assert await members(server) == {}


async def test_a_member_is_waiting_while_it_listens(server):
    reading, taking = view(server, "/inbox/bob?wait=5"), view(server, "/inbox/q/take/w1?wait=5")
    await server.parked(2)
    assert [each["waiting"] for each in (await members(server)).values()] == [True] * 3
    await send(server, to=["bob", "q"])
    await reading, await taking
    assert not any(each["waiting"] for each in (await members(server)).values())


async def test_reading_again_writes_nothing_and_a_restart_forgets_no_one(server):
    await pending(server)
    await send(server, nick="eve")
    await server.advance(30)
    before = (await settled(server))["marks"]
    await pending(server)
    assert (await settled(server))["marks"] == before
    assert (await members(server))["bob"]["seen"] == 0
    await server.restart()
    await server.advance(3 * DAY)
    assert await unknown(server, "bob,eve,zed") == ["zed"]


async def test_the_longest_unused_name_is_forgotten_at_the_bound(server, monkeypatch):
    monkeypatch.setattr(sightings, "MAX_NAMES", 3)
    for nick in ("zed", "yan", "ada", "xi"):
        await send(server, nick=nick)
        await server.advance(DAY)
    assert await unknown(server, "zed,yan,xi") == ["zed"]


async def test_every_receipt_names_an_unknown_addressee(server):
    await pending(server)
    line = "# unknown: no one has used the name bobb: did you mean bob? It is stored for bobb"
    for form in ("", "&reply=short", "&wait=0"):
        assert line in (await ok(server.get(f"/r/a/say/ada/hi?to=bob,bobb{form}"))).lines
    assert line in await tool(server, "say", room="a", text="hi", to=["bobb"])
    assert await unknown(server, "bob,bobb") == await unknown(server, "bobb&wait=0") == ["bobb"]
    batch = {"from": "ada", "messages": [{"text": "x", "to": to} for to in ("bob", "bobb")]}
    results = (await ok(server.post("/r/a/batch", batch))).json()["results"]
    assert [each.get("unknown") for each in results] == [None, ["bobb"]]
    assert len(await pending(server, "bobb")) == 7
    assert await unknown(server, "bobb") is None


async def test_an_addressee_who_comes_while_an_ask_waits_is_not_called_unknown(server):
    asking = view(server, "/r/a/say/ada/ready?to=bob&wait=5")
    await server.parked(1)
    await send(server, nick="bob", re=1)
    assert "unknown" not in await asking


async def test_an_addressee_may_be_written_as_people_write_it(server):
    for to in ("Bob", "@bob", "@BOB,bob"):
        assert set((await view(server, f"/r/a/say/ada/hi?to={to}"))["posted"]["to"]) == {"bob"}
    assert await pending(server) == ["a:1", "a:2", "a:3"]
    await refused(server.get("/r/a/say/ada/hi?to=b.b"), "400 bad to")


async def test_all_tells_those_who_read_lately_but_not_the_sender_or_a_queue(server):
    await pending(server, "gone")
    await server.advance(DAY + 1)
    for name in ("ada", "bob", "cy", "q", "p-hid"):
        await pending(server, name)
    await ok(server.get("/inbox/q/take/w1"))
    await send(server, nick="poster")
    receipt = await ok(server.get("/r/a/say/ada/frozen?to=all&reply=short"))
    assert receipt.lines[1].startswith("# to=all reached bob, cy. It wakes no one")
    [mail] = (await view(server, "/inbox/bob"))["messages"]
    assert (mail["to"], mail["act"], mail["quiet"]) == (["all"], "fyi", True)
    assert (await view(server, "/tasks"))["tasks"] == await pending(server, "all") == []

    asked = await view(server, "/r/a/say/ada/ready?to=all&wait=0")
    assert asked["states"] == {"bob": "ready", "cy": "ready"}
    await send(server, re=3, act="cancel", to="all")
    assert (await view(server, "/tasks"))["counts"] == {"cancelled": 2}


async def test_all_without_wait_ends_no_task_and_keeps_a_signature_good(server):
    await pending(server, "cy")
    await send(server, to="bob")
    await send(server, nick="bob", re=1, to="all")
    assert (await view(server, "/tasks"))["counts"] == {"ready": 1}
    address = Address(("all",))
    fields = Key("k").fields(1, address.payload("a", "1", "hi", ""))
    await ok(server.post("/r/a", fields | {"text": "hi", "to": "all"}))
    assert is_authentic("a", server.daemon.chat.context.store.latest().message("a", 3), None)
    assert await pending(server, "cy") == ["a:2", "a:3"]


async def test_all_is_refused_where_it_cannot_work(server):
    assert "reached no one" in (await ok(server.get("/r/a/say/ada/hi?to=all"))).text
    await refused(server.get("/r/a/say/ada/x?to=all&wait=1"), "409 nobody is asked")
    await refused(server.get("/r/p-a/say/ada/x?to=all"), "400 bad to: all would tell")
    await refused(server.get("/r/a/say/ada/x?to=all&confirm=1"), "400 bad confirm")
    for number in range(256):
        await pending(server, f"n{number}")
    resend = f"/r/a/say/ada/x?to=all&wait=0&id={ID}"
    assert len((await view(server, resend))["states"]) == 256
    await pending(server, "one-more")
    await refused(server.get("/r/a/say/ada/x?to=all"), "400 bad to: all may reach 256")
    assert (await view(server, resend))["posted"]["seq"] == 2


async def test_an_inbox_called_all_can_still_be_read(server):
    await send(server, nick="all")
    await send(server, re=1)
    assert await pending(server, "all") == ["a:2"]


async def test_me_gives_mail_read_tasks_held_tasks_and_open_sent_ones(server):
    await send(server, text="approve", to="bob", confirm=True)
    await send(server, text="read and over", to="bob")
    await pending(server, "bob", "done=a:1,a:2")
    await send(server, text="new", to="bob")
    await send(server, text="job", to="q")
    ticket = (await take(server, worker="bob"))["ticket"]
    for text in ("open", "ended"):
        await send(server, nick="bob", text=text, to="cy")
    await send(server, nick="bob", re=6, act="cancel")
    await send(server, room="p-hid", to="bob")
    me = await view(server, "/me?nick=bob")
    lists = [[each["text"] for each in me[name]] for name in ("mail", "holding", "sent")]
    assert lists == [["new", "approve"], ["job"], ["open"]]
    assert (me["name"], me["locks"], me["more"]) == ("bob", [], {})
    short = (await ok(server.get("/me?nick=bob"))).text
    assert "# holding\n[a:4] to q <~ada> job\n# sent\n[a:5] to cy is ready: open\n" in short
    assert ticket not in short + str(me)
    whoami = await tool(server, "whoami", nick="bob")
    assert "# holding\nroom a\n4 ~ada to q: job\n# sent\nroom a\n5 to cy is ready: open\n" in whoami
    assert "# members\n- ~ada 0s ago\n" in whoami
    assert await pending(server) == ["a:3"]
    await refused(server.get("/me"), "400 bad nick")


async def test_me_says_where_the_rest_of_each_list_is(server):
    for _ in range(3):
        await send(server, to="bob")
        await send(server, nick="bob", to="q")
        await take(server, worker="bob")
    more = (await view(server, "/me?nick=bob&limit=2"))["more"]
    rest = {what: await server.json(path) for what, path in more.items()}
    assert [each["seq"] for each in rest["mail"]["messages"]] == [5]
    assert [each["seq"] for what in ("holding", "sent") for each in rest[what]["tasks"]] == [6, 6]
