"""A write that lost a guard or some of its text on the way is refused, and nothing else is."""

import gzip

import pytest

from tests.chat.mail import ticket_for_new_task
from tests.chat.support import ID, connect, ok, refused, stored, texts, value, view
from tests.support.keys import Key


@pytest.mark.parametrize(
    "rest",
    [
        *(f"?{name}=1" for name in ("ifabsent", "IF_ABSENT", "if-absent", "if_absnet", "if_abset")),
        *(
            f"?ttl=60&{debris}if_absent=1"
            for debris in ("amp;", "amp;amp;", "?", "%20", "%5Cu0026")
        ),
        "?if_absent",
        "?if_absent%3D1",
        "?if_matches=other",
        "?if_not_exists=1",
        "?ifVersion=9",
        "?TTL=5",
        "?format=json?if_absent=1",
        "?n=1;if_absent=1",
        "&if_absent=1",
        "&ifabsent=1&format=json",
        "&if=old",
        "?n=1;ifabsent=1",
        "?format=json,if_absent=1",
        "?if_absent[]=1",
        "?if_absent:1",
    ],
)
async def test_a_mangled_guard_does_not_overwrite_a_lease(server, rest):
    await ok(server.get("/kv/n/k/set/mine?ttl=60"))
    assert "written" in (await refused(server.get(f"/kv/n/k/set/x{rest}"), "400 bad ")).text
    assert await value(server, "/kv/n/k") == "mine"


async def test_so_it_is_for_every_other_kind_of_write(serve):
    server = serve(feed_listen=0)
    await ok(server.get("/kv/n/k/set/mine"))
    for pending, meant in [
        (server.post("/kv/n/k", {"value": "x", "ifAbsent": True}), "if_absent"),
        (server.post("/kv/n/k", {"value": "x", "ifAbsent": True, "if_absent": None}), "if_absent"),
        (server.post("/kv/n/k?ifabsent=1", {"value": "x"}), "if_absent"),
        (server.get("/kv/n/k/delete?if_verison=9"), "if_version"),
        (server.get("/r/a/say/ann/hi?ID=1"), "id"),
        (server.post("/r/a", {"from": "ann", "text": "hi", "DID": "did:key:z"}), "did"),
        (server.feed.post("/messages", {"topic": "t", "message": "m", "replyTo": "1"}), "reply_to"),
    ]:
        reply = await pending
        assert (reply.status, f"did you mean {meant}?" in reply.text) == (400, True), reply.text
    assert await value(server, "/kv/n/k") == "mine"
    assert texts(await view(server, "/r/a")) == []
    assert (await server.feed.json("/messages"))["total"] == 0


@pytest.mark.parametrize("route", ["/r/a/say/ann/", "/kv/n/k/set/"])
@pytest.mark.parametrize(
    "text",
    [
        "is%20it%20ok?%20I%20think%20not",
        "what?really",
        "why?!",
        "ok?%E4%BD%A0%E5%A5%BD",
        "is%20x?y=1%20or%202",
        "see%20https://x.test/a?b=1&c=2",
        "see%20https://x.test/item?id=123",
        "see%20https%3A%2F%2Fx.test%2Fa?b=1&c=2",
        "see%20https://x.test/a?ref=main",
        "see%20www.x.test/watch?v=abc",
        "ok?n=1%20I%20think%20not",
        "https://x.test/a?format=json&page=2",
    ],
)
async def test_text_that_a_question_mark_cut_short_is_refused(server, route, text):
    assert "%3F" in (await refused(server.get(route + text), "400 text cut at ?")).text
    assert (texts(await view(server, "/r/a")), await value(server, "/kv/n/k")) == ([], None)


@pytest.mark.parametrize(
    "text",
    [
        *(f"hi?{query}" for query in ("1700000000", "0.123", "_=17", "t=1", "cb=x", "nocache")),
        *(f"hi?{query}" for query in ("nonce=5", "utm_source=a", "&n=1", "ids=1", "n=1&", "_t=1")),
        f"https://x.test/a?id={ID}&n=2&reply=short&_=1&1700000000",
        "https%3A%2F%2Fx.test%2Fa%3Fb%3D1?t=1",
        "https://x.test/a%20is%20up?t=1",
        "a&b=1",
        *(f"https://x.test/a?{query}" for query in ("cb=123", "nocache=1", "t=1712345678.5")),
    ],
)
async def test_other_unknown_parameters_are_ignored(server, text):
    await ok(server.get(f"/r/a/say/ann/{text}"))
    await ok(server.get(f"/kv/n/k/set/{text}"))


async def test_a_final_question_mark_is_not_dropped_in_silence(server):
    with connect(server, "/r/a/say/ann/is%20it%20ok?") as wire:  # treq would drop it itself
        assert (await wire.reply()).text.startswith("400 text cut at ?")


async def test_a_signature_or_a_body_shows_that_the_text_is_whole(server):
    await ok(server.get(Key("ann").say("a", 1, "hi") + "?really"))
    await ok(server.post("/r/a?really", {"from": "ann", "text": "ok?", "metadata": {}}))
    assert texts(await view(server, "/r/a")) == ["hi", "ok?"]


async def test_a_condition_may_hold_what_looks_like_a_query(server):
    await ok(server.post("/kv/n/k", {"value": "a?ttl=1"}))
    await ok(server.get("/kv/n/k/set/b?if=a%3Fttl%3D1&if_absent="))


@pytest.mark.parametrize("query", ["to=bob&to=eve", "to=bob,%20eve", "to=bob%2C%20eve&to="])
async def test_every_way_to_write_a_list_of_recipients_reaches_them_all(server, query):
    await ok(server.get(f"/r/a/say/ann/hi?{query}"))
    await ok(server.post(f"/r/a?{query}", {"from": "ann", "text": "hi"}))
    await ok(server.post(f"/r/a/file/ann/hi?{query}", b"data"))
    await ok(server.post(f"/r/a/batch?{query}", {"messages": [{"from": "ann", "text": "hi"}]}))
    assert [each["to"] for each in (await view(server, "/r/a"))["messages"]] == [["bob", "eve"]] * 4


@pytest.mark.parametrize(
    ("path", "opening"),
    [
        ("/r/a/say/ann/hi?reply=short?to=bob", "400 bad to: it is inside"),
        ("/r/a/say/ann/hi?too=bob", "400 bad parameter 'too': did you mean to?"),
        ("/r/a/say/q/hi?ree=1", "400 bad parameter 'ree': did you mean re?"),
        ("/r/a/say/ann/hi?to=bob?re=1", "400 bad re: it is inside"),
        ("/r/a/say/ann/is%20it?to=be%20or", "400 text cut at ?"),
        ("/inbox/q/take/w?wait=0?r=b", "400 bad r: it is inside"),
        ("/inbox/q/take/w?room=b", "400 bad parameter 'room': did you mean r?"),
        ("/inbox/q?rooms=b&done=a:1", "400 bad parameter 'rooms': did you mean r?"),
    ],
)
async def test_a_mangled_address_or_choice_of_rooms_changes_nothing(server, path, opening):
    await ok(server.get("/r/a/say/ann/task?to=q"))
    before = stored(server)
    await refused(server.get(path), opening)
    assert stored(server) == before


@pytest.mark.parametrize(
    "path",
    [
        "/r/a/say/ann/try%20/search?text=red%20shoes",
        "/kv/n/k/set/go%20to%20/s?text=red%20shoes",
        "/inbox/q/done/TICKET/see%20https://example.org/1?text=hello%20world",
        "/inbox/q/fail/TICKET/but?why=it%20broke",
        "/r/a/say/ann/f(x)?done=a,%20b",
        "/r/a/say/ann/see%20https://example.org/?to=a,%20b",
    ],
)
async def test_the_rest_of_a_text_does_not_pass_for_a_parameter_with_spaces(server, path):
    ticket = await ticket_for_new_task(server)
    before = stored(server)
    await refused(server.get(path.replace("TICKET", ticket)), "400 text cut at ?")
    assert stored(server) == before


async def test_inboxes_take_cache_busters(server):
    await ok(server.get("/inbox/q?_r=123"))
    await ok(server.get("/inboxes?_n=1"))


@pytest.mark.parametrize("encoding", ["gzip", "identity, GZIP"])
async def test_a_compressed_file_is_not_stored_as_if_it_were_the_file(server, encoding):
    path, data = "/r/a/file/ann/notes", gzip.compress(b"notes")
    await refused(server.post(path, data, {"Content-Encoding": encoding}), "400 a compressed")
    await ok(server.post(path, data, {"Content-Encoding": "UTF-8"}))
    assert texts(await view(server, "/r/a")) == ["notes"]
