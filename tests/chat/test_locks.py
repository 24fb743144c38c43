"""Locks on paths."""

from tcchat.chat.commands import locks as commands
from tests.access.support import CAN_OPEN, issue, set_access
from tests.chat.mail import verified  # noqa: F401
from tests.chat.support import connect, ok, reap_after, refused, settled, stored, view
from tests.mcp_endpoint import support as mcp
from tests.support.client import until


async def held(server, query=""):
    found = (await view(server, f"/locks/p?{query}"))["locks"]
    return [(each["nick"], each["path"]) for each in found]


async def test_a_take_gets_all_its_paths_or_none_and_a_refusal_names_the_holder(server):
    await ok(server.get("/locks/p/take/ada?path=src/api/**&path=a,b.md&why=auth%20refactor&ttl=90"))
    await server.advance(30)
    before = await settled(server)
    response = await refused(server.get("/locks/p/take/bob?path=docs/&path=src/*/x.py"), "409")
    assert stored(server) == before
    assert "ada holds src/api/** for another 60s" in response.text
    assert "auth refactor" in response.text
    assert "/r/p/say/bob/<text>?to=ada" in response.text
    await ok(server.post("/locks/p/take/bob", {"path": ["docs/", "a"]}))
    await ok(server.get("/locks/other/take/bob?path=src/api/**"))
    assert await held(server) == [
        ("bob", "a"),
        ("ada", "a,b.md"),
        ("bob", "docs/**"),
        ("ada", "src/api/**"),
    ]
    [lock] = (await view(server, "/locks/p?path=src/api/v1/x.py&path=b"))["locks"]
    assert lock == {"path": "src/api/**", "nick": "ada", "why": "auth refactor", "expires_in": 60}


async def test_taking_ones_own_renews_it_and_it_ends_with_its_time(server):
    await ok(server.get("/locks/p/take/ada?path=a&why=tests"))
    await reap_after(server, 1799)
    await ok(server.get("/locks/p/take/ada?path=a&path=*"))
    await server.restart()
    await reap_after(server, 1799)
    assert [each["why"] for each in (await view(server, "/locks/p"))["locks"]] == ["", "tests"]
    await reap_after(server, 1)
    assert (await held(server), stored(server)["notes"]) == ([], [])


async def test_release_takes_all_or_those_named_and_never_anothers(server):
    await ok(server.get("/locks/p/take/ada?path=a&path=b&path=c/"))
    await ok(server.get("/locks/p/take/bob?path=d"))
    released = await view(server, "/locks/p/release/ada?path=./a&path=c/&path=d")
    assert released == {"released": ["a", "c/**"], "not_held": ["d"]}
    await refused(server.get("/locks/p/release/ada?path="), "400 bad path: it is empty")
    assert (await ok(server.get("/locks/p/release/ada"))).text == "ok released 1\n"
    assert await held(server) == [("bob", "d")]


async def test_waiters_get_the_lock_in_turn_as_it_is_released_or_expires(server):
    await ok(server.get("/locks/p/take/ada?path=src/"))
    waiters = []
    for nick in ("bob", "eve", "joe"):
        waiters.append(server.get(f"/locks/p/take/{nick}?path=src/x.py&ttl=10&wait=15"))
        await server.parked(len(waiters))
    await ok(server.get("/locks/p/release/ada"))
    await ok(waiters[0])
    await server.parked(2)
    await server.advance(10)
    await ok(waiters[1])
    await server.parked(1)
    await server.advance(5)
    assert "eve holds src/x.py" in (await refused(waiters[2], "409")).text


async def test_a_waiter_that_has_gone_takes_nothing(server):
    await ok(server.get("/locks/p/take/ada?path=a"))
    with connect(server, "/locks/p/take/bob?path=a&wait=60"):
        await server.parked(1)
    await until(lambda: not len(server.components.waiters))
    await ok(server.get("/locks/p/release/ada"))
    assert await held(server) == []


async def test_a_tokens_locks_are_its_own_and_a_scope_covers_projects(server):
    await server.restart(**CAN_OPEN)
    ada, scoped = await issue(server, "ada"), await issue(server, "ci", "team-*")
    await set_access(server, "open")
    await ok(ada.get("/locks/p/take/ada?path=a"))
    await ok(ada.get("/locks/p/take/w1?path=b"))
    for nick in ("ada", "w1"):
        await refused(server.get(f"/locks/p/release/{nick}"), "403")
    await refused(server.get("/locks/p/take/w1?path=b&ttl=1"), "409")
    await refused(server.get("/locks/p/take/anon?path=c"), "403 anon cannot hold a lock")
    await refused(ada.get(f"/locks/p/take/ada?path=c&why={ada.secret}"), "400 it holds the token")
    await refused(scoped.get("/locks/p"), "403")
    await ok(scoped.get("/locks/team-a/take/ci?path=a"))
    lines = (await ok(server.get("/locks/p"))).lines
    assert lines[1:] == ["- <ada> for 1800s: a", "- <~w1> for 1800s: b"]


async def test_locks_are_bounded_in_number_and_in_the_work_of_comparing_them(server, monkeypatch):
    await refused(server.get("/locks/p/take/ada"), "400 bad path")
    await refused(server.post("/locks/p/take/ada", {"path": [*map(str, range(65))]}), "400")
    costly = [f"*{'?' * 180}x{n}*" for n in range(64)]
    await ok(server.post("/locks/p/take/ada", {"path": costly}))
    response = await refused(server.post("/locks/p/take/bob", {"path": "a" * 380}), "400")
    assert "too many locks" in response.text
    monkeypatch.setattr(commands, "MAX_LOCKS", 64)
    await refused(server.get("/locks/p/take/ada?path=d/e"), "400 p may hold 64 locks")


async def test_one_tool_takes_lists_and_releases(server):
    assert await mcp.done(server, "lock", project="p", nick="ada", paths=["src/"], why="refactor")
    assert "ada holds" in await mcp.refused(server, "lock", project="p", nick="bob", paths=["src"])
    listed = await mcp.done(server, "lock", project="p", action="list")
    assert listed.endswith("- ~ada for 1800s: src/** (refactor)\n")
    await mcp.done(server, "lock", project="p", nick="ada", action="release")
    assert await held(server) == []


async def test_me_lists_ones_own_locks_in_the_projects_that_the_caller_may_see(server):
    ada = await issue(server, "ada")
    for path in ("p-x/take/ada?path=a", "shop/take/ada?path=b&path=c/", "p-x/take/w1?path=d"):
        await ok(ada.get(f"/locks/{path}"))
    assert (await ok(ada.get("/me"))).lines[-2:] == [
        "# locks in p-x: a",
        "# locks in shop: b, c/**",
    ]
    assert (await view(ada, "/me?nick=w1"))["locks"] == []
    own = await view(ada, "/me?limit=2")
    assert [each["project"] for each in own["locks"]] == ["p-x", "shop"]
    assert len((await ada.json(own["more"]["locks"]))["locks"]) == 2


async def test_a_nicks_own_locks_follow_renewal_release_and_expiry(server):
    nick, project, long = "n" * 48, "p" * 48, "x" * 383 + "*"

    async def own():
        return [each["path"] for each in (await view(server, f"/me?nick={nick}"))["locks"]]

    await ok(server.post(f"/locks/{project}/take/{nick}", {"path": ["a", "b", long], "ttl": 60}))
    await ok(server.get(f"/locks/p/take/{nick}?path=c"))
    await ok(server.get(f"/locks/{project}/take/{nick}?path=a&ttl=5"))
    await ok(server.get(f"/locks/{project}/release/{nick}?path=b"))
    assert sorted(await own()) == ["a", "c", long]
    server.clock.advance(6)
    await ok(server.get(f"/locks/{project}/take/bob?path=a"))
    assert (await view(server, f"/locks/p/release/{nick}"))["released"] == ["c"]
    assert await own() == [long]
    assert (await view(server, f"/locks/{project}/release/{nick}"))["released"] == [long]
    assert (await view(server, f"/locks/{project}/release/bob"))["released"] == ["a"]
    await reap_after(server, 60)
    assert (await view(server, "/rooms"))["notes"]["total"] == 0
