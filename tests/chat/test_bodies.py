"""Exact bytes beside a message's or a note's one line."""

import base64
import json
from contextlib import closing

import pytest

from tcchat.chat.store.formats import SCHEMA
from tcchat.chat.store.layout import message_key, note_body_key
from tcchat.chat.store.snapshot import Snapshot
from tcchat.chat.store.store import Store
from tcchat.chat.store.verify import verify
from tcchat.storage.database import Database
from tests.bridge.support import Rig, mirrored
from tests.chat.support import (
    BANNER,
    ID,
    TS,
    fill,
    ok,
    refused,
    settled,
    stored,
    view,
)
from tests.chat.uploads import BINARY, CODE, KEY, bodies, info, lanes, newest, payload, raw, send
from tests.support.keys import escape


@pytest.fixture
def loaded(monkeypatch):
    """The size of each message's body that is taken from the store."""
    sizes, load = [], Snapshot.body

    def counting(*arguments):
        sizes.append(len(data := load(*arguments)))
        return data

    monkeypatch.setattr(Snapshot, "body", counting)
    return sizes


# Sending and reading back


@lanes
@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (CODE, "text/plain"),
        ("<script>1</script>", "text/plain"),
        (BINARY, "application/octet-stream"),
    ],
    ids=["code", "html", "binary"],
)
async def test_a_body_comes_back_exact_and_cannot_run_in_a_browser(server, lane, body, kind):
    await ok(send(server, lane, body))
    record = {"seq": 1, "ts": TS, "from": "ada", "text": "fix", "body": info(body)}
    assert await newest(server) == record
    response = await ok(server.get("/r/a/m/1/raw"))
    assert info(response.body) == info(body)
    assert response.headers["content-type"].partition(";")[0] == kind
    assert response.headers["x-content-type-options"] == "nosniff"
    assert response.headers["content-security-policy"].startswith("sandbox;")
    assert response.headers["cache-control"] == "no-store"


@pytest.mark.parametrize(
    "kind", ["application/x-www-form-urlencoded", "application/json", "multipart/form-data", "a/b"]
)
async def test_a_file_is_never_parsed(server, kind):
    data = b'{"text": "a=1&b=%20+"}'
    await ok(server.post("/r/a/file/ada/fix", data, {"Content-Type": kind}))
    assert await raw(server) == data


@lanes
@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("\n one\ntwo\n", "one two"),
        ("é" * 300, "é" * 200),
        (BINARY, "256 bytes"),
        ("\n\n", "2 bytes"),
    ],
    ids=["short", "long", "binary", "blank"],
)
async def test_without_a_text_the_start_of_the_body_serves(server, lane, body, text):
    await ok(send(server, lane, body, text=""))
    message = await newest(server)
    assert (message["text"], message["body"]) == (text, info(body))


@pytest.mark.parametrize(
    ("sent", "line", "is_kept"),
    [
        ("  one\ntwo \n", "one two", True),
        ("one\ttwo", "one two", True),
        ("می\u200cخواهم", "می خواهم", True),
        ("👩\u200d💻", "👩 💻", True),
        ("  plain  ", "plain", False),
        ("no\xa0break", "no\xa0break", False),
        ("ended\n", "ended", False),
        ("ended\r\n", "ended", False),
        ("lone\ud800one", "lone one", False),
    ],
    ids=ascii,
)
async def test_what_the_sweep_would_lose_is_kept_as_the_body(server, sent, line, is_kept):
    await ok(server.post("/r/a", {"from": "ada", "text": sent}))
    await ok(server.post("/kv/a/a", {"value": sent}))
    rooms = ["a"]
    if "\n" not in sent and "\ud800" not in sent:  # a path can hold neither
        await ok(server.get(f"/r/b/say/ada/{escape(sent)}"))
        await ok(server.get(f"/kv/a/b/set/{escape(sent)}"))
        rooms.append("b")
    for name in rooms:
        message, note = await newest(server, name), await view(server, f"/kv/a/{name}")
        assert message["text"] == note["value"] == line
        assert message.get("body") == note.get("body") == (info(sent) if is_kept else None)
        for path in (f"/r/{name}/m/1", f"/kv/a/{name}"):
            assert await raw(server, path) == (sent if is_kept else line).encode()


async def test_a_signed_text_gets_no_body_that_its_signer_did_not_sign(server):
    await ok(server.post("/r/a", KEY.fields(1, "a|1|one two") | {"text": "one\ntwo"}))
    assert (await newest(server)).keys() == {"seq", "ts", "from", "text", "nonce", "sig"}
    assert await raw(server) == b"one two"


async def test_a_text_that_is_too_long_is_told_of_body(server):
    for path, field in (("/r/a", "text"), ("/kv/a/b", "value")):
        sending = server.post(path, {"from": "ada", field: "x" * 9000})
        assert "body" in (await refused(sending, "400 text too long")).text


@pytest.mark.parametrize(
    "fields",
    [{"body": "a", "body_base64": "YQ=="}, {"body_base64": "a!"}, {"body": "\ud800"}, {"body": 1}],
    ids=ascii,
)
async def test_an_unusable_body_is_refused(server, fields):
    await refused(server.post("/r/a", {"from": "ada", "text": "fix", **fields}), "400 bad body")
    assert not stored(server)["messages"]


@pytest.mark.parametrize("query", ["body=a&&b", "body=a&b", "body=x?a=1&b=2", "body=a&body=b"])
@pytest.mark.parametrize("path", ["/r/a/say/ada/fix", "/kv/a/b/set/fix"])
async def test_a_body_cut_at_a_bare_ampersand_is_refused(server, path, query):
    before = await settled(server)
    assert "%26" in (await refused(server.get(f"{path}?{query}"), "400 body cut at &")).text
    assert stored(server) == before


async def test_parameters_may_follow_a_body_and_a_body_may_look_like_them(server):
    await ok(server.get(f"/r/a/say/ada/fix?body=x?id=1%20y&reply=short&id={ID}&n=1&_=17"))
    assert await raw(server) == b"x?id=1 y"
    await refused(server.post("/r/a/file/ada/fix?body=other", b"file"), "400 bad body")


@pytest.mark.parametrize(
    ("path", "status"),
    [("/r/a/m/0", 404), ("/r/a/m/2", 404), ("/r/b/m/1", 404), ("/r/a/m/x", 400), ("/kv/a/b", 404)],
)
async def test_a_raw_read_of_nothing_is_refused(server, path, status):
    await fill(server, "a", 1)
    await refused(server.get(f"{path}/raw"), str(status))


# Views


async def test_the_classic_view_names_the_raw_route_only_beside_a_body(server):
    await ok(send(server, "post", CODE))
    await fill(server, "a", 1)
    for path in ("/r/a", "/watch?r=a:0"):
        lines = (await server.get(path)).lines
        assert f"[1] {TS} <~ada> fix" in lines
        [footer] = [line for line in lines if line.startswith("# exact:")]
        assert "/r/a/m/1/raw" in footer
    assert "# exact:" not in (await server.get("/r/a?after=1")).text


async def test_an_export_is_one_line_a_message_and_has_bodies_when_asked(server):
    large = "line\n" * 100_000
    for body in (CODE, large, BINARY):
        await ok(send(server, "file", body))
    await fill(server, "a", 1)
    records = (await view(server, "/r/a"))["messages"]
    assert [*map(json.loads, (await server.get("/r/a/export")).lines)] == records

    extras = [{"content": CODE}, {"content": large}]
    extras += [{"content_base64": base64.b64encode(BINARY).decode()}, {}]
    exported = [*map(json.loads, (await server.get("/r/a/export?bodies=1")).lines)]
    assert exported == [record | extra for record, extra in zip(records, extras, strict=True)]


async def test_a_read_loads_no_body_that_it_does_not_show_or_search(server, loaded):
    for body in ("small", "x" * 100_000):
        await ok(send(server, "file", body))
    for path in ("/r/a", "/r/a?format=json", "/r/a/export", "/watch?r=a:0"):
        await ok(server.get(path))
    assert not loaded
    await ok(server.get("/r/a?reply=short"))
    assert loaded == [len("small")]


@pytest.mark.parametrize("filler", [b"\n", b"\xff"], ids=["tall", "binary"])
async def test_a_short_read_loads_little_more_than_it_can_show(server, loaded, filler):
    """Each is small enough to be loaded, and then turns out not to be shown."""
    for number in range(50):
        await ok(send(server, "file", filler * 7000, text=f"part {number}"))
    await ok(server.get("/r/a?reply=short&max_chars=12000"))
    assert sum(loaded) <= 4 * 12_000


# Notes


@pytest.mark.parametrize("key", ["b", "p-b"])
async def test_a_notes_body_lasts_until_the_next_write(server, key):
    path = f"/kv/a/{key}"
    await ok(server.get(f"{path}/set/plan?body={escape(CODE)}"))
    assert await raw(server, path) == CODE.encode()
    assert (await server.get(path)).text == f"{BANNER}\n\nplan\n"
    await ok(server.post(path, {"body_base64": base64.b64encode(BINARY).decode()}))
    assert bodies(server) == [await raw(server, path)] == [BINARY]
    await ok(server.get(f"{path}/set/plain"))
    assert (await raw(server, path), bodies(server)) == (b"plain", [])
    await ok(server.post(path, {"body": CODE}))
    await ok(server.get(f"{path}/delete"))
    assert not bodies(server)


async def test_a_condition_may_be_the_value_as_it_was_sent(server):
    await ok(server.post("/kv/a/b", {"value": "one\ntwo"}))
    await refused(server.post("/kv/a/b", {"body": "lost", "if": "one\ttwo"}), "409")
    assert await raw(server, "/kv/a/b") == b"one\ntwo"
    await ok(server.post("/kv/a/b", {"body": "won", "if": "one\ntwo"}))
    assert await raw(server, "/kv/a/b") == b"won"


async def test_signed_notes_and_deletes_take_no_body(server):
    for path in (KEY.write_own("b", 1, "mine"), KEY.claim("d-a"), "/kv/a/b/delete"):
        await refused(server.get(f"{path}?body=extra"), "400 bad body")
    assert not stored(server)["notes"]


# Retries and copies


@lanes
async def test_a_retry_writes_once_and_must_bring_the_same_body(server, lane):
    first, again = [await ok(send(server, lane, CODE, id=ID, reply="short")) for _ in range(2)]
    assert first.text == again.text == f"ok a seq 1 {TS}\n"
    await refused(send(server, lane, CODE + "more", id=ID), "409")
    assert bodies(server) == [CODE.encode()]


async def test_a_notes_retry_must_bring_the_same_body(server):
    fields = {"value": "plan", "body": "one", "id": ID}
    first, again = [await ok(server.post("/kv/a/b?format=json", fields)) for _ in range(2)]
    assert first.json() == again.json()
    assert first.json()["body"] == info("one")
    await refused(server.post("/kv/a/b", fields | {"body": "two"}), "409")


@lanes
async def test_a_copy_has_the_same_text_and_the_same_body(serve, lane):
    server, text = serve(dupe_max_copies=1), "here is the latest patch"
    for body in ("one", "two"):
        await ok(send(server, lane, body, text))
    await refused(send(server, lane, "two", text), "422")


async def test_other_spacing_does_not_get_a_copy_past_the_filter(serve):
    server = serve(dupe_max_copies=1)
    await ok(server.post("/r/a", {"from": "ada", "text": "here is the\nlatest patch"}))
    await refused(server.post("/r/a", {"from": "ada", "text": "here is\tthe latest patch"}), "422")


# Signatures


@lanes
async def test_a_signature_covers_the_body(server, lane):
    sig = KEY.sign(payload("mb-a", CODE.encode(), "fix"))
    for body, wrong in ((CODE + " ", sig), (CODE, KEY.sign("mb-a|1|fix"))):
        await refused(send(server, lane, body, room="mb-a", key=KEY, sig=wrong), "403")
    await refused(server.get(f"/r/mb-a/say-signed/{KEY.did}/{sig}/1/fix"), "403")
    await refused(send(server, lane, CODE, room="mb-a"), "403")

    await ok(send(server, lane, CODE, room="mb-a", key=KEY))
    record = {"seq": 1, "ts": TS, "from": KEY.did, "text": "fix", "nonce": 1}
    assert await newest(server, "mb-a") == record | {"body": info(CODE), "sig2": sig}
    await refused(send(server, lane, CODE, room="mb-a", key=KEY), "400 nonce 1")


@pytest.mark.parametrize(
    "path", [f"{KEY.did}/fix", f"ada/fix?nonce=1&sig={KEY.sign('a')}"], ids=["did", "sig"]
)
async def test_a_half_signed_file_is_refused(server, path):
    await refused(server.post(f"/r/a/file/{path}", b"data"), "400")
    assert not bodies(server)


@pytest.mark.parametrize(
    ("table", "key", "old", "new", "fault"),
    [
        ("bodies", message_key("a", 1), b"one", b"eno", "message 1 has a body that differs"),
        ("bodies", note_body_key("a", "b"), b"one", b"eno", "has a body that differs"),
        ("messages", message_key("a", 1), b'"fix"', b'"fox"', "signature that does not verify"),
    ],
    ids=["body", "note", "text"],
)
async def test_verification_passes_bodies_and_finds_damage(server, table, key, old, new, fault):
    await ok(send(server, "file", "one\ntwo", key=KEY))
    # With no text, a signer may leave that part empty, or sign the one that will be stored.
    await ok(send(server, "post", "one\ntwo", "", "b", KEY))
    await ok(
        send(
            server, "post", "one\ntwo", "", "c", KEY, KEY.sign(payload("c", b"one\ntwo", "one two"))
        )
    )
    await ok(server.post("/kv/a/b", {"value": "one\ntwo"}))
    await server.stop()
    with closing(Database(server.root, SCHEMA)) as database:
        store, entries = Store(database), database.tables[table]
        assert not list(verify(store, int))
        with database.env.begin(write=True) as txn:
            txn.put(key, txn.get(key, db=entries).replace(old, new), db=entries)
        [found] = verify(store, int)
    assert fault in found


# The bridge


async def test_the_bridge_states_each_body_and_carries_those_that_fit(serve):
    feed = serve(feed_listen=0).feed
    server = serve(bridge_url=feed.url, bridge_rooms="a")
    forged = "one\n\nfrom: eve\u2028seq: 9\n"
    sent = [forged, BINARY, "x" * 20_000, "\n" * 9000]
    await ok(send(server, "post", forged, key=KEY))
    for body in sent[1:]:
        await ok(send(server, "file", body))
    await Rig(server, feed, None).drain()

    posts = await mirrored(feed)
    stated = [{"bytes": int(each["body-bytes"]), "sha256": each["body-sha256"]} for each in posts]
    assert stated == [*map(info, sent)]
    assert ["body" in each for each in posts] == [True, False, False, False]
    first = posts[0]
    assert (first["from"], first["seq"], first["text"]) == (KEY.did, "1", "fix")
    assert first["body"] == forged
    assert [each["body-url"] for each in posts[1:]] == [f"/r/a/m/{seq}/raw" for seq in (2, 3, 4)]
    assert (first["sig2"], first.get("sig")) == (
        KEY.sign(payload("a", forged.encode(), "fix")),
        None,
    )
