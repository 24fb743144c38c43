"""How a token is sent, and where it must never end up."""

import base64
import json

import pytest

from tcchat.tokens import new_secret
from tests.access.support import Member, bearing, issue, revoke, set_access
from tests.chat.mail import next_of, send
from tests.chat.support import connect, ok, refused, settled, texts, view
from tests.cli.operating import succeeds
from tests.feed.support import post
from tests.mcp_endpoint.support import call
from tests.support.keys import Key, escape


async def test_with_no_tokens_nothing_changes(server):
    for credentials in ("Bearer for-a-proxy", "Basic YTpi"):
        said = await view(Member(server, None), "/r/a/say/ada/hi")
        assert "verified" not in said["posted"]
        await ok(server.get("/r/a", {"Authorization": credentials}))
    assert (await server.json("/whoami"))["private"] is False
    await refused(server.get("/r/a", bearing(new_secret())), "401 this token is wrong")


async def test_a_header_and_a_url_are_the_same_member(server, ada):
    prefix = ada.by_url.prefix
    for path, headers in (
        ("/whoami", bearing(ada.secret)),
        ("/whoami", {"Authorization": f"bearer  {ada.secret}"}),
        (f"{prefix}/whoami", {}),
        (f"{prefix}{prefix}/whoami", {}),  # a link, added to a base URL
        (f"{prefix}/whoami", bearing(ada.secret)),
        (f"{prefix}/whoami", {"Authorization": "Basic YTpi"}),
        (f"{prefix}/whoami", bearing("for-a-proxy")),
    ):
        assert (await ok(server.get(path, headers))).json()["name"] == "ada"
    assert (await ok(server.get(prefix))).text == (await ada.by_url.get("/llms.txt")).text


async def test_a_second_token_in_the_headers_is_never_passed_over(server, ada, bob):
    hers = f"Authorization: Bearer {ada.secret}"
    for lines in ((hers, f"authorization: Bearer {bob.secret}"), (hers, "Authorization: Basic a")):
        for each in (lines, lines[::-1]):
            with connect(server, "/whoami", *each) as wire:
                assert (await wire.reply()).status == 401


async def test_a_refusal_says_how_to_get_in(server, ada, bob):
    reply = await refused(server.get("/r/a"), "401 this server is private")
    assert "Authorization: Bearer <token>" in reply.text
    assert "/t/<token>" in reply.text
    for path in ("/nowhere", "/rooms/", "/r/a/say", "/r/%ff"):
        await refused(server.get(path), "401")
    await refused(server.get("/t//r/a"), "401 this token is wrong")
    await refused(ada.by_url.get("/r/a", bearing(bob.secret)), "401 the path and the header")
    soft = await ok(server.get("/t/tcc_cut/r/a?soft=1"))
    assert soft.text.startswith("401 this token is wrong")


async def test_a_redirect_and_a_large_file_work_under_a_url(server, ada):
    member = ada.by_url
    assert (await member.get("/rooms/?n=1")).headers["location"] == f"{member.url}/rooms?n=1"
    data = b"\0\xff" * 300_000
    await ok(member.post("/r/a/file/ada/big", data))
    assert (await member.get("/r/a/m/1/raw")).body == data


@pytest.mark.parametrize(
    "path",
    [
        "/r/a?after=0&limit=1&reply=short",
        "/r/a/m/1?limit=1",
        "/watch?r=a:0&limit=1",
        "/watch?r=a:0&limit=1&format=json",
        "/inbox/ada?limit=1",
        "/inbox/jobs/take/w1?format=json",
        "/inboxes?limit=1",
        "/rooms?limit=1&reply=short",
        "/kv/n?limit=1&reply=short",
        "/kv/n/a?reply=short",
    ],
)
async def test_next_can_be_followed_and_holds_only_the_callers_token(server, ada, bob, path):
    for key in "ab":
        await send(bob, nick="bob", to="ada,jobs", re=1 if key == "b" else None)
        await ok(bob.get(f"/kv/n/{key}/set/v"))
    assert next_of(await ok(bob.by_url.get("/r/a?reply=short"))).startswith(bob.by_url.prefix)
    link = next_of(reply := await ok(ada.by_url.get(path)))
    assert bob.secret not in reply.text
    assert next_of(await ok(server.get(link))).startswith(ada.by_url.prefix + "/")
    assert "/t/" not in (await ok(ada.get(path))).text


async def test_a_callers_nul_is_never_taken_for_a_link(ada):
    await ok(ada.post("/r/a", {"text": "x\0/r/b", "body": "y\0/r/c", "to": "ada"}))
    await ok(ada.post("/kv/n/k", {"value": "x\0/r/b"}))
    for path in ("/r/a", "/r/a?reply=short", "/inbox/ada", "/kv/n/k?reply=short", "/kv/n?values=1"):
        text = (await ok(ada.by_url.get(path))).text
        assert "x /r/b" in text or "bytes" in text
        assert f"{ada.secret}/r/b" not in text
        assert f"{ada.secret}/r/c" not in text
    assert (await ada.by_url.get("/r/a/m/1/raw")).body == b"y\0/r/c"


async def test_a_page_of_a_listed_origin_may_ask_before_it_sends_a_token(serve):
    server, origin = serve(cors_origins="https://app.example"), {"Origin": "https://app.example"}
    await issue(server, "ada")
    asking = {
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "authorization",
    }
    reply = await ok(server.request("OPTIONS", "/r/a", headers=origin | asking))
    assert "Authorization" in reply.headers["access-control-allow-headers"]
    assert "access-control-allow-origin" in (await server.get("/r/a", origin)).headers


async def test_a_write_that_holds_a_live_token_is_refused(server, ada, bob):
    await send(ada, to="jobs")
    ticket = (await view(ada, "/inbox/jobs/take/w1"))["messages"][0]["ticket"]
    pasted, before = f"see https://chat.example/t/{bob.secret}/r/a", await settled(server)
    binary = b"\xff" + pasted.encode()
    for writing in (
        ada.get(f"/r/a/say/ada/{escape(pasted)}"),
        ada.get(f"/r/a/say/ada/{escape(escape(pasted))}"),
        ada.get(f"/r/a/say/ada/tcc_tcc_{bob.secret}more"),
        ada.get(Key(1).say("a", 1, pasted)),
        ada.post("/r/a", {"text": "hi", "body": "\n" * 300 + pasted}),
        ada.post("/r/a", {"text": "hi", "body_base64": base64.b64encode(binary).decode()}),
        ada.post("/r/a/file/ada/log", binary),
        ada.post("/kv/n/k", {"value": pasted}),
        ada.post("/kv/n/k", {"value": "v", "body": pasted}),
        ada.get(Key(1).write_own("k", 1, pasted)),
        ada.post(f"/inbox/jobs/done/{ticket}", {"text": pasted}),
        ada.post(f"/inbox/jobs/fail/{ticket}", {"why": pasted}),
        *(
            ada.get(f"{path}?id={bob.secret}")
            for path in (
                "/r/a/say/ada/hi",
                "/kv/n/k/set/v",
                "/kv/n/k/delete",
                "/inbox/jobs/take/w2",
            )
        ),
    ):
        reply = await refused(writing, "400 it holds the token of bob")
        assert bob.secret not in reply.text
    [result] = (await ada.post("/r/a/batch", {"messages": [{"text": pasted}]})).json()["results"]
    assert result["status"] == 400
    assert (await call(ada, "say", room="a", text=pasted)).text.startswith("400 it holds the token")
    for fields in ({"topic": "t", "message": pasted}, {"topic": pasted, "message": "m"}):
        assert (await ada.feed.post("/messages", fields)).status == 400
    assert await settled(server) == before

    await set_access(server, "open")
    await refused(server.post("/r/a", {"from": "eve", "text": pasted}), "400 it holds the token")
    await revoke(server, "bob")
    assert texts(await view(ada, f"/r/b/say/ada/{escape(pasted)}")) == [pasted]


async def test_no_token_reaches_a_log_a_metric_or_the_disk(serve, log_lines, logged_failures):
    server = serve(feed_listen=0, metrics_listen=0, debug=1, stats_token="figures")
    ada, wrong = await issue(server, "ada"), Member(server, new_secret())
    for member in (ada, ada.by_url, wrong, wrong.by_url):
        for path in ("/r/a/say/ada/hi?to=bob", "/nowhere", "/llms.txt", "/r/%ff"):
            await member.get(path)
        await member.get(f"/r/a/say/ada/hi?id={ada.secret}")
        await member.feed.get("/topics")
    await post(ada.by_url.feed)
    server.daemon.chat.context.mirrored = None  # makes the next read fail, and log why
    assert (await ada.by_url.get("/r/a")).status == 500
    seen = [
        *log_lines,
        logged_failures.pop(),
        (await ok(server.metrics.get("/metrics"))).text,
        json.dumps((await ok(server.get("/stats", {"X-Stats-Token": "figures"}))).json()),
        await succeeds("status", "--json", "--root", server.root),
    ]
    await server.stop()
    files = [path for path in server.root.rglob("*") if path.is_file()]
    assert server.root / "chat" / "data.mdb" in files
    assert any("/r/<room> 500" in line for line in log_lines)
    for each in (ada.secret[4:], wrong.secret[4:]):
        assert [text for text in seen if each in text] == []
        assert [path for path in files if each.encode() in path.read_bytes()] == []
