"""Sessions' names, members, to=all, /me and search, under tokens and scopes."""

from tests.access.support import issue, revoke
from tests.chat.mail import pending, send, take, verified  # noqa: F401
from tests.chat.support import ok, refused, texts, view
from tests.chat.test_members import members, unknown


async def test_a_sessions_name_is_verified_and_its_inbox_is_its_tokens_alone(server, ada, bob):
    await send(bob, room="p-x", nick="bob", to="ada--x")
    posted = (await view(ada, "/r/a/say/ada--x/hi"))["posted"]
    assert (posted["verified"], posted["via"]) == (True, "ada")
    assert await pending(ada, "ada--x") == ["p-x:1"]
    assert len((await view(ada, "/tasks?to=ada--x"))["tasks"]) == 1
    assert (await view(bob, "/tasks?to=ada--x"))["tasks"] == []
    paths = "/r/a/say/ada--x/hi", "/inbox/ada--x", "/me?nick=ada--x--y", "/inbox/q/take/ada--x"
    for path in paths:
        await refused(bob.get(path), "403 the name ada--x")
    await revoke(server, "ada")
    for path in paths:
        assert "a revoked token" in (await refused(bob.get(path), "403")).text
    assert list(await members(bob)) == ["bob"]


async def test_trust_in_a_token_covers_its_sessions(ada, bob):
    await send(ada, nick="ada--x", to="q")
    await send(bob, nick="ada-x", to="q")
    assert await pending(bob, "q", "trust=ada") == ["a:1"]
    assert (await take(bob, "trust=ada"))["seq"] == 1
    await send(bob, nick="bob", to="approvers", trust="ada")
    await send(bob, nick="free", re=3, text="no")
    await send(ada, nick="ada--x", re=3, text="yes")
    thread = await view(bob, "/r/a/m/3?trust=ada")
    assert [(each["text"], each["outcome"]) for each in thread["answers"]] == [("yes", "done")]
    await send(bob, nick="bob", to="jobs", trust="ada--x")
    assert texts(await view(ada, "/inbox/jobs/take/ada--y")) == []
    assert texts(await view(ada, "/inbox/jobs/take/ada--x")) == ["hi"]


async def test_a_name_used_before_its_token_was_issued_is_never_trusted(server, bob):
    await send(bob, nick="ada--x", to="q")
    assert await pending(bob, "q", "trust=~ada--x") == ["a:1"]
    await issue(server, "ada")
    assert await pending(bob, "q", "trust=~ada--x,ada,ada--x") == []


async def test_a_session_that_gets_a_token_leaves_its_old_one(server, ada, bob):
    await send(ada, nick="ada--x", to="bob")
    await send(bob, nick="bob", re=1, act="fail")
    await refused(bob.get("/r/a/say/bob/x?re=1&act=retry"), "403")
    own = await issue(server, "ada--x")
    await refused(ada.get("/inbox/ada--x"), "403")
    await refused(ada.get("/inbox/ada--x--y"), "403")
    assert await pending(own, "ada--x") == ["a:2"]
    await refused(own.get("/r/a/say/ada--x/x?re=1&act=retry"), "403")
    await send(ada, nick="ada--y", re=1, act="retry")
    await send(own, nick="ada--x", to="bob")
    assert await pending(bob, "bob", "trust=ada") == ["a:1"]


async def test_a_ticket_is_shown_only_to_the_token_that_took_it(ada, bob):
    await send(bob, room="p-x", nick="bob", to="q")
    await send(bob, nick="bob", to="q")
    tickets = [(await take(ada, f"r={room}"))["ticket"] for room in ("p-x", "a")]
    assert [each["ticket"] for each in (await view(ada, "/me?nick=w1"))["holding"]] == tickets
    assert tickets[0] in (await ok(ada.get("/me?nick=w1"))).text
    [row] = (await view(bob, "/me?nick=w1"))["holding"]
    assert (row["room"], row.get("ticket")) == ("a", None)


async def test_members_are_every_token_and_the_names_seen_in_scope(server, ada, bob):
    scoped = await issue(server, "cy", "team-*")
    await send(ada, room="team-a", nick="near", to="bob")
    await send(ada, room="other", nick="faraway", to="bob")
    await ok(bob.get("/kv/status/ada/set/forged"))
    await ok(bob.get("/kv/status/bob/set/busy"))
    every, some = await members(ada), await members(scoped)
    assert list(some) == ["ada", "bob", "cy", "near"]
    assert [every[name]["status"] for name in ("ada", "bob")] == [None, "busy"]
    assert [some["bob"][name] for name in ("status", "pending", "seen")] == [None, 1, None]
    assert "did you mean faraway" in (await ok(ada.get("/r/a/say/ada/x?to=farawy"))).text
    assert "faraway" not in (await ok(scoped.get("/r/team-a/say/cy/x?to=farawy"))).text
    assert await unknown(ada, "bob,bob--typo") == ["bob--typo"]


async def test_all_reaches_the_tokens_that_may_read_the_room_and_their_sessions(server, ada, bob):
    await issue(server, "cy", "team-*")
    await issue(server, "left")
    await revoke(server, "left")
    for member, name in ((ada, "ada--x"), (bob, "bob--x"), (bob, "free")):
        await pending(member, name)
    asked = await view(ada, "/r/a/say/ada--x/ready?to=all&wait=0")
    assert list(asked["states"]) == ["ada", "bob", "bob--x"]


async def test_a_private_server_searches_every_listed_namespace_in_scope(server, ada):
    for place in ("team-a/k", "team-a/p-k", "p-x/k", "other/k", "topic/team-a", "topic/other"):
        await ok(ada.get(f"/kv/{place}/set/needle"))
    await ok(ada.get("/locks/team-a/take/ada?path=a&why=needle"))

    async def found(member, query=""):
        hits = (await view(member, f"/search?q=needle{query}"))["hits"]
        return {f"{each['ns']}/{each['key']}" for each in hits}

    assert await found(ada) == {"team-a/k", "other/k", "topic/team-a", "topic/other"}
    assert await found(await issue(server, "cy", "team-*")) == {"team-a/k", "topic/team-a"}
    assert await found(ada, "&ns=p-x&from=ada") == {"p-x/k"}
    assert await found(ada, "&from=bob") == await found(ada, "&r=lobby") == set()
