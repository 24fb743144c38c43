"""A token's name, its inbox, and `trust=`."""

import pytest

from tests.access.support import Member, free, issue, revoke, set_access
from tests.chat.mail import counts, next_of, pending, refs, send, verified  # noqa: F401
from tests.chat.support import ID, ok, refused, texts, view
from tests.mcp_endpoint import support as mcp
from tests.support.keys import Key

KEY = Key("trusted")


def authors(page):
    return [(each["from"], each.get("verified", False)) for each in page["messages"]]


async def send_signed(member, text, to, nonce=1, key=KEY):
    signature = key.fields(nonce, f"msg:a|{nonce}|{to}|||{text}")
    await ok(member.post("/r/a", {"text": text, "to": to} | signature))


async def test_only_a_tokens_own_name_is_verified(ada, bob):
    await ok(ada.get("/r/a/say/ada/mine?to=bob"))
    await ok(ada.get("/r/a/say/w1/a%20worker?to=bob"))
    assert authors(await view(bob, "/r/a")) == [("ada", True), ("w1", False)]
    for path in ("/r/a", "/r/a?reply=short", "/watch?r=a:0", "/inbox/bob"):
        text = (await ok(bob.get(path))).text
        assert ("<ada>" in text, "<~w1>" in text, "~ada" in text) == (True, True, False), text
    assert ['"verified":true' in line for line in (await bob.get("/r/a/export")).lines] == [1, 0]


async def test_a_caller_cannot_claim_to_be_verified(ada):
    await ada.post("/r/a", {"from": "w1", "text": "hi", "verified": True})
    await ok(ada.post("/r/a", {"from": "w1", "text": '","verified":true'}))
    assert set(authors(await view(ada, "/r/a"))) == {("w1", False)}


async def test_the_tokens_name_is_the_default(ada):
    await ok(ada.post("/r/a", {"text": "post", "to": "ada"}))
    await ok(ada.post("/r/a/batch", {"messages": [{"text": "batch"}]}))
    await mcp.done(ada, "say", room="a", text="tool")
    await mcp.done(ada, "say_batch", room="a", messages=[{"text": "tools"}])
    assert authors(await view(ada, "/r/a")) == [("ada", True)] * 4
    assert "\n1 ada: post\n" in await mcp.done(ada, "read_inbox")
    assert "# you are ada\n" in await mcp.done(ada, "whoami")


@pytest.mark.parametrize("who", ["member", "stranger"])
async def test_anothers_name_and_inbox_are_refused(server, ada, bob, who):
    await send(bob, nick="bob", to="bob,jobs")
    await send(bob, nick="bob", to="bob")
    ticket = (await view(bob, "/inbox/bob/take/bob"))["messages"][0]["ticket"]
    shared = (await view(bob, "/inbox/jobs/take/bob"))["messages"][0]["ticket"]
    if who == "stranger":
        await set_access(server, "open")
    caller = ada if who == "member" else Member(server, None)
    for asking in (
        caller.get("/r/a/say/bob/hi"),
        caller.get("/r/a/say/b%6Fb/hi"),
        caller.post("/r/a", {"from": "bob", "text": "hi"}),
        caller.post("/r/a/file/bob/hi", b"bytes"),
        caller.get("/inbox/bob"),
        caller.post("/inbox/bob", {"done": "a:2"}),
        caller.get("/inbox/bob/take/w1"),
        caller.get("/inbox/jobs/take/bob"),
        caller.get(f"/inbox/jobs/done/{shared}"),
        *(caller.get(f"/inbox/bob/{action}/{ticket}") for action in ("done", "renew", "fail")),
    ):
        await refused(asking, "403 the name bob")
    batch = await caller.post("/r/a/batch", {"messages": [{"from": "bob", "text": "hi"}]})
    assert batch.json()["results"][0]["status"] == 403
    for tool, arguments in (
        ("say", {"room": "a", "text": "hi", "nick": "bob"}),
        ("say", {"room": "a", "text": "hi", "path": "/mcp?nick=bob"}),
        ("read_inbox", {"inbox": "bob", "name": "ada"}),
        ("read_inbox", {"name": "bob"}),
        ("read_inbox", {"path": "/mcp?nick=bob"}),
        ("take_task", {"inbox": "bob"}),
        ("take_task", {"inbox": "jobs", "worker": "bob"}),
        ("finish_task", {"inbox": "bob", "ticket": ticket}),
    ):
        assert (await mcp.refused(caller, tool, **arguments)).startswith("403 the name bob")
    assert (await view(bob, "/r/a"))["last_seq"] == 2
    assert await counts(bob) == {"bob": (1, 1, 0), "jobs": (0, 1, 0)}


@pytest.mark.parametrize("cause", ["revoked", "expired"])
async def test_a_name_outlasts_its_token_until_it_is_freed(server, ada, cause):
    await issue(server, "bob", seconds=1)
    await send(ada, "a", to="bob")
    await (revoke(server, "bob") if cause == "revoked" else server.advance(1))
    for _ in range(2):
        for path in ("/inbox/bob", "/inbox/bob/take/w1", "/inbox/q/take/bob", "/r/a/say/bob/hi"):
            await refused(ada.get(path), "403 the name bob")
        assert (await mcp.refused(ada, "read_inbox", inbox="bob")).startswith("403")
        await server.restart()
    await free(server, "bob")
    assert await pending(ada) == ["a:1"]
    assert authors(await view(ada, "/r/b/say/bob/hi")) == [("bob", False)]


async def test_the_last_revoked_name_is_reserved_on_an_open_server(server, bob):
    await set_access(server, "open")
    await revoke(server, "bob")
    await refused(server.get("/r/a/say/bob/hi"), "403 the name bob")
    await ok(server.get("/r/a", {"Authorization": "Bearer of-a-proxy"}))


async def test_a_name_that_is_issued_again_has_its_mail(server, ada, bob):
    await revoke(server, "bob")
    await send(ada, to="bob")
    assert await pending(await issue(server, "bob")) == ["a:1"]


@pytest.mark.parametrize("state", ["live", "revoked", "freed"])
async def test_a_nick_is_never_trusted_once_its_name_has_had_a_token(server, bob, state):
    await send(bob, text="forged before", to="jobs")
    await send(await issue(server, "ada"), text="proven", to="jobs")
    await send(bob, text="a free nick", nick="w1", to="jobs")
    if state != "live":
        await revoke(server, "ada")
    if state == "freed":
        await free(server, "ada")
        await send(bob, text="forged after", to="jobs")
    for path in ("/inbox/jobs", "/inbox/jobs/take/w2"):
        assert texts(await view(bob, f"{path}?trust=~ada")) == []
        found = await view(bob, f"{path}?trust=ada,~ada,~w1&limit=9")
        assert texts(found) == ["proven", "a free nick"]


async def test_an_answer_to_a_task_is_verified_if_its_worker_is_the_token(ada, bob):
    for worker in ("bob", "w1"):
        await send(ada, to="jobs")
        [task] = (await view(bob, f"/inbox/jobs/take/{worker}"))["messages"]
        await ok(bob.get(f"/inbox/jobs/done/{task['ticket']}/green"))
    assert authors(await view(ada, "/inbox/ada")) == [("bob", True), ("w1", False)]


async def test_only_its_own_token_sees_an_inboxs_unlisted_rooms(server, ada, bob):
    waiting = view(bob, "/inbox/bob?wait=60")
    await server.parked(1)
    await send(ada, "p-secret", to="bob,jobs")
    assert refs(await waiting) == ["p-secret:1"]
    await send(ada, "a", to="bob,jobs")
    assert await pending(bob) == ["p-secret:1", "a:1"]
    assert await pending(bob, "jobs") == ["a:1"]
    assert await counts(bob) == {"bob": (1, 0, 0), "jobs": (1, 0, 0)}
    assert refs(await view(bob, "/inbox/bob/take/w1")) == ["p-secret:1"]


async def test_a_read_only_token_clears_its_own_inbox_and_no_other(server, ada):
    reader = await issue(server, "reader", read_only=True)
    for _ in range(2):
        await send(ada, to="reader,jobs")
    await refused(reader.get("/inbox/jobs?done=a:1"), "403 your token is read-only")
    await refused(reader.post("/inbox/jobs", {"done": ["a:1"]}), "403 your token is read-only")
    assert (await mcp.refused(reader, "read_inbox", inbox="jobs", done=["a:1"])).startswith("403")
    assert await pending(reader, "jobs") == ["a:1", "a:2"]
    assert await pending(reader, "reader", "done=a:1") == ["a:2"]
    await mcp.done(reader, "read_inbox", done=["a:2"])
    assert await pending(reader, "reader") == []


async def test_trust_gives_only_what_the_named_senders_provably_sent(server, bob):
    await send(bob, text="before ada had a token", to="bob", priority=5)
    ada = await issue(server, "ada")
    await send(ada, text="a free nick", nick="w1", to="bob")
    await send(bob, text="another member", nick="bob", to="bob")
    await send(ada, text="verified", to="bob")
    await send(ada, "p-secret", text="unlisted", to="bob,jobs")
    await send_signed(bob, "signed", "bob")
    await send_signed(bob, "another key", "bob", key=Key("other"))
    for query, expected in {
        "trust=ada": ["verified", "unlisted"],
        "trust=ada&r=a": ["verified"],
        f"trust={KEY.did}": ["signed"],
        f"trust=ada,{KEY.did}&r=a": ["verified", "signed"],
        f"trust=ada&trust={KEY.did}&r=a": ["verified", "signed"],
        "trust=w1,server": [],
    }.items():
        assert texts(await view(bob, f"/inbox/bob?{query}")) == expected, query
    assert await pending(bob, "jobs", "trust=ada") == []
    posted = await bob.post("/inbox/bob", {"trust": ["ada", KEY.did], "r": "a", "format": "json"})
    assert texts(posted.json()) == ["verified", "signed"]
    assert texts(await view(bob, "/inbox/bob/take/w1?trust=ada&limit=9")) == [
        "verified",
        "unlisted",
    ]
    assert len(await pending(bob)) == 5


async def test_trust_is_kept_by_every_way_of_going_on(ada, bob):
    for text in ("untrusted", "one", "two", "three"):
        await send(ada, text=text, nick="w1" if text == "untrusted" else "ada", to="bob,jobs")
    first = await ok(bob.get("/inbox/bob?trust=ada&limit=1&format=json"))
    assert texts(await bob.json(next_of(first))) == ["two"]
    shown = await mcp.done(bob, "read_inbox", trust=["ada"], limit=1)
    assert "\n3 ada to bob,jobs: two\n" in shown
    assert "trust=ada" in shown.splitlines()[-1]
    shown = await mcp.done(bob, "take_task", inbox="bob", trust=["ada"])
    ticket = shown.split("# ticket ")[1].split()[0]
    shown = await mcp.done(bob, "finish_task", inbox="bob", ticket=ticket, wait=1)
    assert "\n4 ada to bob,jobs: three\n" in shown

    taken = await view(bob, "/inbox/jobs/take/w2?trust=ada")
    assert texts(await bob.json(taken["next"])) == ["two"]
    went_on = await view(bob, f"/inbox/jobs/done/{taken['messages'][0]['ticket']}?wait=0")
    assert texts(went_on) == ["three"]
    assert texts(await bob.json(went_on["next"])) == []


async def test_a_wait_with_trust_sleeps_through_others_and_holds_up_nobody(server, ada, bob):
    reading = view(bob, "/inbox/bob?trust=ada&wait=60")
    choosy = view(bob, "/inbox/jobs/take/w1?trust=ada&wait=60")
    await server.parked(2)
    anyone = view(bob, "/inbox/jobs/take/w2?wait=60")
    await server.parked(3)
    await send(ada, text="untrusted", nick="w3", to="bob,jobs")
    assert texts(await anyone) == ["untrusted"]
    await send(ada, text="trusted", to="bob,jobs")
    assert (texts(await reading), texts(await choosy)) == (["trusted"], ["trusted"])


async def test_a_retried_take_cannot_widen_its_trust(ada, bob):
    await send(ada, nick="w1", to="jobs")
    assert refs(await view(bob, f"/inbox/jobs/take/w2?id={ID}")) == ["a:1"]
    assert (await bob.get(f"/inbox/jobs/take/w2?id={ID}&trust=ada")).status in (400, 409)


async def test_trust_works_with_signatures_on_a_server_without_tokens(server):
    await send(server, to="bob")
    await send_signed(server, "signed", "bob")
    assert texts(await view(server, f"/inbox/bob?trust=ada,{KEY.did}")) == ["signed"]


@pytest.mark.parametrize("trust", ["Ada", "ada,", "did:key:z6Mk", ",".join(map(str, range(65)))])
async def test_a_bad_trust_is_refused(server, trust):
    for path in ("/inbox/bob", "/inbox/bob/take/w1"):
        await refused(server.get(f"{path}?trust={trust}"), "400")
