"""Each way a request is turned down. None of them changes a stored byte."""

import pytest

from tests.chat.support import ID, connect, ok, refused, stored, value, view
from tests.support.client import until
from tests.support.keys import Key
from tests.web.wire import head

OWNER, OTHER = Key("owner"), Key("other")
SIG = OWNER.sign("something else")
NOT_A_KEY = "did:key:z6Mk" + "z" * 44

GETS = {
    "/r/Lobby": "400 bad name 'Lobby':",
    "/r/-a": "400 bad name '-a':",
    "/r/a%0A": "400 bad name 'a\\n':",
    "/r/" + "a" * 49: "400 bad name",
    "/r/A/export": "400 bad name 'A':",
    "/r/A/say/n/t": "400 bad name 'A':",
    "/r/a/say/N/t": "400 bad name 'N':",
    "/r/a%2Fsay%2Fadmin/say/n/t": "400 bad name 'a/say/admin':",
    "/r/a/say/admin%2Fx/t": "400 bad name 'admin/x':",
    "/r/a/say/n/": "400 empty text:",
    "/r/a/say/n/%20%09%E2%80%8B": "400 empty text:",
    "/r/a/say/n/%E3%85%A4": "400 empty text:",
    "/r/a/say/n/%E2%A0%80%20%EF%B8%8F%F3%A0%84%80": "400 empty text:",
    "/r/a/say/n/" + "x" * 4097: "400 text too long: 4097 characters",
    "/r/a/say/n/t?id=no+spaces": "400 bad id:",
    "/r/a/say/n/t?id=": "400 bad id:",
    "/r/a/say/n/t?id=" + "x" * 65: "400 bad id:",
    "/r/events/say/n/t": "403 /r/events is written by the server",
    OWNER.say("events", 1, "t"): "403 /r/events is written by the server",
    "/r/mb-a/say/n/t": "403 /r/mb-a is a mailbox",
    "/r/p-mb-a/say/N/": "403 /r/p-mb-a is a mailbox",
    "/r/d-own/say/n/t": "403 /r/d-own is owned:",
    "/r/d-own/say/N/t": "403 /r/d-own is owned:",
    OTHER.say("d-own", 1, "t"): f"403 {OTHER.short} is not listed for /r/d-own",
    OWNER.say("d-talk", 4, "t"): "400 nonce 4 is not greater than 5",
    OWNER.say("d-talk", 5, "t"): "400 nonce 5 is not greater than 5",
    "/r/a/say-signed/x/x/x/%20": "400 empty text:",
    "/r/a/say-signed/x/x/-1/t": "400 nonce must be 1-19 digits",
    "/r/a/say-signed/x/x/%D9%A1/t": "400 nonce must be 1-19 digits",
    f"/r/a/say-signed/x/x/{10**19}/t": "400 nonce must be 1-19 digits",
    "/r/a/say-signed/x/x/1/t": "400 bad did:key:",
    f"/r/a/say-signed/{NOT_A_KEY}/{SIG}/1/t": "400 bad did:key:",
    f"/r/a/say-signed/{OWNER.did}/{SIG}==/1/t": "400 bad signature encoding:",
    f"/r/a/say-signed/{OWNER.did}/{SIG[:-1]}B/1/t": "400 bad signature encoding:",
    f"/r/a/say-signed/{OWNER.did}/{SIG}/1/t": f"403 signature does not verify for {OWNER.did}.\n",
    "/r/a?after=-1": "400 bad after:",
    "/r/a?before=x": "400 bad before:",
    "/r/a?from=Ann": "400 bad from:",
    "/r/a?from=did:web:x": "400 bad did:key:",
    "/r/a?signed=maybe": "400 bad signed:",
    "/r/a?q=" + "x" * 201: "400 bad q:",
    "/r/a?q=" + "%C3%9F" * 101: "400 bad q:",
    "/r/a?q=" + "x%E2%80%8B" * 17: "400 bad q:",
    "/r/a/export?after=1.5": "400 bad after:",
    "/rooms?kind=secret": "400 bad kind:",
    "/rooms?prefix=A": "400 bad prefix:",
    "/rooms?cursor=1": "400 bad cursor:",
    "/watch": "400 bad r:",
    "/watch?r=a:x": "400 bad r:",
    "/watch?r=A": "400 bad name 'A':",
    "/watch?" + "&".join(f"r=r{number}" for number in range(65)): "400 bad r:",
    "/kv/N": "400 bad name 'N':",
    "/kv/n?prefix=%00": "400 bad prefix:",
    "/kv/n?after=A": "400 bad after:",
    "/kv/n?values=2": "400 bad values:",
    "/kv/n/K": "400 bad name 'K':",
    "/kv/n/k?version=x": "400 bad version:",
    "/kv/n/void": "404 no note n/void\n",
    "/kv/n/void?format=json": "404 no note n/void\n",
    "/kv/n/void/delete": "404 no note n/void\n",
    "/kv/n%2Fk/k/set/v": "400 bad name 'n/k':",
    "/kv/n/k/set/%E3%85%A4": "400 empty text:",
    "/kv/n/k/set/" + "x" * 8193: "400 text too long: 8193 characters",
    "/kv/n/k/set/v?if_absent=maybe": "400 bad if_absent:",
    "/kv/n/k/set/v?if_absent=1&if=": "400 bad if_absent:",
    "/kv/n/k/set/v?if_absent=1&if_version=1": "400 bad if_absent:",
    "/kv/n/k/set/v?if_version=": "400 bad if_version:",
    "/kv/n/k/set/v?ttl=0": "400 bad ttl:",
    "/kv/n/k/set/v?ttl=1.5": "400 bad ttl:",
    "/kv/n/k/set/v?ttl=604801": "400 bad ttl:",
    f"/kv/n/k/set/v?id={ID[1:]}": "400 bad id:",
    "/kv/n/k/delete?ttl=5": "400 bad ttl:",
    "/kv/n/k/set/v?if=": "409 note n/k changed since you read it\n",
    "/kv/n/k/set/v?if_version=0": "409 note n/k already exists\n",
    "/kv/n/k/delete?if_version=99": "409 note n/k changed since you read it\n",
    "/kv/n/void/delete?if=v": "409 note n/void changed since you read it\n",
    OWNER.set("n", "k", 1, "v"): "400 n is open to all",
    "/kv/room-nonce/d-own/set/9": "403 room-nonce is written by the server",
    OWNER.set("room-nonce", "d-own", 9, "9"): "403 room-nonce is written by the server",
    "/kv/room-nonce/d-own/delete": "400 bad delete:",
    "/kv/room-owners/d-own/delete": "400 bad delete:",
    "/kv/room-allow/d-own/delete": "400 bad delete:",
    OWNER.claim("d-new") + "?ttl=5": "400 bad ttl:",
    OWNER.claim("lobby"): "403 /r/lobby cannot be owned",
    OWNER.claim("d"): "403 /r/d cannot be owned",
    OWNER.claim("d-talk"): "403 /r/d-talk already has messages",
    OTHER.claim("d-own", 9): "403 /r/d-own is already owned",
    OWNER.claim("d-own", 3): "403 nonce 3 was already used for /r/d-own (last 3)",
    OWNER.set("room-owners", "d-new", 1, "ann"): "400 bad did:key:",
    OWNER.set("room-owners", "d-new", 1, OTHER.did): "403 a claim of /r/d-new must be signed",
    f"/kv/room-owners/d-new/set/{OWNER.did}": "403 a claim of /r/d-new must be signed",
    OWNER.set("room-allow", "d-new", 1, OTHER.did): "403 /r/d-new has no owner",
    OTHER.set("room-allow", "d-own", 9, OTHER.did): "403 only the owner of /r/d-own",
    f"/kv/room-allow/d-own/set/{OTHER.did}": "403 only the owner of /r/d-own",
    OWNER.set("room-allow", "d-own", 9, f"{OTHER.did} ann"): "400 bad did:key:",
    f"/kv/{OWNER.namespace}/k/set/v": f"403 /kv/{OWNER.namespace} takes only signed writes",
    f"/kv/{OWNER.namespace}/k/delete": f"403 /kv/{OWNER.namespace} takes only signed writes",
    OTHER.write_own("k", 1, "v", namespace=OWNER.namespace): f"403 /kv/{OWNER.namespace} takes",
    OWNER.write_own("k", 1, "v") + "?if=v": "400 bad if:",
    OWNER.write_own("k", 1, "v") + "?if_absent=1": "400 bad if_absent:",
    OWNER.write_own("k", 1, "v") + "?ttl=5": "403 signature does not verify",
    OWNER.write_own("k", 1, "v", if_version=7).partition("?")[0]: "403 signature does not verify",
    "//r/a": "404 no route matched.",
    "/r/a/shout/n/t": "404 no route matched.",
}

POSTS = [
    ("/r/a", b"from=n", "400 body must be JSON"),
    ("/r/a", b"\xff", "400 body must be JSON"),
    ("/r/a", b"[" * 120_000 + b"]" * 120_000, "400 body must be JSON"),
    ("/r/events", b"{", "400 body must be JSON"),
    ("/r/a", [], "400 body must be a JSON object"),
    ("/r/a", b"", "400 bad from: required"),
    ("/r/a", {"from": "N", "text": "t"}, "400 bad from: 'N' must match /^[a-z0-9]"),
    ("/r/a", {"from": "\ud800", "text": "t"}, "400 bad from:"),
    ("/r/a", {"from": 1, "text": "t"}, "400 bad from: must be a string"),
    ("/r/a", {"from": "n", "text": ["t"]}, "400 bad text: must be a string"),
    ("/r/a", {"from": "n", "text": "\ud800\n"}, "400 empty text:"),
    ("/r/a", {"from": "n", "text": "t", "id": 1}, "400 bad id: must be a string"),
    ("/r/a", {"text": "t", "did": OWNER.did, "nonce": 1}, "400 bad nonce: must be a string"),
    ("/r/a", {"from": "n", "text": "t", "did": OWNER.did}, "400 nonce must be 1-19 digits"),
    ("/r/a", {"from": "n", "text": "t"} | OWNER.fields(1, "x"), "403 signature does not verify"),
    ("/r/events", {"text": "t"}, "403 /r/events is written by the server"),
    ("/r/d-own", {"text": "t"}, "403 /r/d-own is owned:"),
    ("/kv/n/k", {}, "400 empty text:"),
    ("/kv/n/k", {"value": 1}, "400 bad value: must be a string"),
    ("/kv/n/k", {"value": "v", "if": 1}, "400 bad if: must be a string"),
    ("/kv/n/k", {"value": "v", "if_absent": 1}, "400 bad if_absent:"),
    ("/kv/n/k", {"value": "v", "ttl": True}, "400 bad ttl:"),
    ("/kv/n/k", {"value": "v", "ttl": 1.5}, "400 bad ttl:"),
    ("/kv/n/k", {"value": "v", "if_version": -1}, "400 bad if_version:"),
    ("/kv/n/k", {"value": "v", "if": "\ud800"}, "409 note n/k changed"),
    ("/kv/n/k?if_absent=1", {"value": "v", "if_absent": None}, "409 note n/k already exists"),
    ("/kv/n/k", {"value": "x" * 2**18}, "413 body too large:"),
    ("/r/a", {"text": "x" * 2**18}, "413 body too large:"),
]


async def furnish(server):
    for path in (OWNER.claim("d-own", 3), OWNER.say("d-talk", 5, "hi"), "/kv/n/k/set/old"):
        await ok(server.get(path))
    await server.advance(1)
    return stored(server)


async def test_refused_gets(server):
    before = await furnish(server)
    for path, opening in GETS.items():
        await refused(server.get(path), opening)
        assert stored(server) == before, path


async def test_refused_posts(server):
    before = await furnish(server)
    for path, body, opening in POSTS:
        await refused(server.post(path, body), opening)
        assert stored(server) == before, opening


async def test_a_number_nested_to_any_depth_is_a_400(server):
    # Just under the depth that the parser refuses lies one that `str` cannot print.
    for depth in range(850, 1001):
        body = b'{"value": "v", "ttl": %b}' % (b"[" * depth + b"]" * depth)
        await refused(server.post("/kv/n/k", body), "400")


async def test_a_bad_signature_is_told_exactly_what_to_sign(server):
    message = await server.get(f"/r/a/say-signed/{OWNER.did}/{SIG}/007/%20a%09b%20")
    assert message.lines[-1] == "a|007|a b"
    lane = f"{OWNER.did}/{SIG}/7"
    note = await server.get(f"/kv/room-allow/d-a/set-signed/{lane}/none")
    assert note.lines[-1] == "room-allow|d-a|7|none"
    own = await server.get(f"/kv/{OWNER.namespace}/k/delete-signed/{lane}?if_version=3")
    assert own.lines[-1] == f"kv:delete|{OWNER.namespace}|k|7||3|"


async def test_a_404_lists_the_routes_and_never_the_path(server):
    text = (await refused(server.get("/p-secret"), "404 no route matched.\n")).text
    assert "/r/<room>/say/<nick>/<text>\n" in text
    assert "/healthz" in text
    assert "secret" not in text
    assert "/stats" not in text


@pytest.mark.parametrize("path", ["/r/a/say/n/x%0Ay", "/kv/n/k/set/x%0Ay"])
async def test_a_newline_in_a_url_points_to_post(server, path):
    first_line = (await refused(server.get(path), "404 no route matched.")).lines[0]
    assert "newline" in first_line
    assert "POST" in first_line


async def test_invalid_utf8_is_named(server):
    assert "UTF-8" in (await refused(server.get("/r/a/say/n/%FF"), "400")).text


async def test_other_methods_write_nothing_and_cost_nothing(serve):
    server = serve(rate_write=1)
    for path in ("/r/a/say/n/t", OWNER.say("a", 1, "t"), "/kv/n/k/set/v", "/kv/n/k/delete"):
        response = await server.request("HEAD", path)
        assert (response.status, response.headers["allow"]) == (405, "GET")
    response = await refused(server.request("PUT", "/kv/n/k"), "405 PUT is not accepted here.\n")
    assert response.lines[1] == "this path accepts: GET, HEAD, POST."
    assert (await server.request("HEAD", "/r/a")).status == 200
    assert await value(server, "/kv/n/k") is None
    assert (await view(server, "/r/a/say/n/t"))["last_seq"] == 1


async def test_a_final_slash_redirects(server):
    response = await server.get("/r/a/?since=1")
    assert (response.status, response.headers["location"]) == (307, f"{server.url}/r/a?since=1")


async def test_oversized_heads(server):
    with connect(server, "/r/a/say/n/" + "x" * 2**18) as wire:
        assert "POST" in (await refused(wire.reply(), "414")).text
    await refused(server.get("/r/a", {"X-Pad": "x" * 8192}), "431 header block too large:")


async def test_a_body_that_never_ends(server):
    with connect(server, "/healthz") as wire:
        await ok(wire.reply())
        wire.send(head("/r/a", "Content-Length: 9", "Expect: 100-continue", method="POST"))
        await until(lambda: wire.poll() or wire.received)
        wire.received = b""
        await server.advance(11)
        response = await refused(wire.reply(), "408 body upload exceeded 10s.")
    assert response.headers["connection"] == "close"


async def test_a_store_that_cannot_be_written_says_so_and_is_still_read(serve):
    server = serve(map_bytes=2**20)
    for number in range(200):
        response = await server.post(f"/kv/n/k{number}", {"value": "x" * 8192})
        if response.status != 200:
            break
    assert response.text.startswith("503 storage failed")
    assert response.headers["retry-after"] == "5"
    await refused(server.get("/healthz"), "503")
    assert len((await view(server, "/kv/n"))["keys"]) == number


async def test_nobody_can_post_as_the_server(server):
    await refused(server.get("/r/a/say/server/hi"), "403 the nick server")
    await refused(server.post("/r/a", {"from": "server", "text": "hi"}), "403 the nick server")


async def test_a_429_recommends_no_wait_when_waits_are_off(serve):
    server = serve(rate_read=1, max_wait=0)
    await server.get("/r/a")
    assert "wait=" not in (await refused(server.get("/r/a"), "429")).text
