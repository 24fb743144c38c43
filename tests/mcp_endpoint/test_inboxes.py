"""Inboxes, threads, tasks and batches as tools, with arguments as models send them."""

import json
import re

import pytest

from tests.chat.mail import counts, pending, send, verified  # noqa: F401
from tests.chat.support import ID, fill_notes, view
from tests.mcp_endpoint.support import call, done, refused
from tests.support.keys import Key

KEY = Key("model")
UNUSED = {"to": [], "re": 0, "wait": 0, "priority": 0, "tries": None, "body": "", "id": ""}


def ticket_in(text):
    return re.search(r"^# ticket (\w+)( try \d+)?$", text, re.MULTILINE)[1]


@pytest.mark.parametrize(
    "to", [["bob", "eve"], "bob,eve", "bob, eve", '["bob", "eve"]', ["bob,eve"]]
)
async def test_recipients_come_in_many_shapes(server, to):
    await done(server, "say", room="a", nick="ada", text="hi", **UNUSED | {"to": to})
    assert await counts(server) == {"bob": (1, 0, 0), "eve": (1, 0, 0)}


@pytest.mark.parametrize("seq", [1, "1", 1.0])
async def test_asking_answering_and_reading_the_thread(server, seq):
    asking = call(server, "say", room="a", nick="ada", text="port", to="bob", wait="8", id=ID)
    await server.parked(1)
    await done(server, "say", room="a", nick="bob", text="8080", **UNUSED | {"re": seq})
    assert (await asking).text.endswith("\n2 ~bob re 1: 8080\n# task 1 is done for bob\n")
    assert await counts(server) == {}
    await done(server, "say", room="a", nick="eve", text="aside", **UNUSED)
    thread = await done(server, "read_room", room="a", thread=seq, after=0, wait=0, q="")
    assert ("8080" in thread, "aside" in thread) == (True, False)
    assert "8080" not in await done(server, "read_room", room="a", to="bob")


@pytest.mark.parametrize("cleared", [["a:1", "p-b:1"], "a:1,p-b:1", '["a:1", "p-b:1"]'])
async def test_reading_and_clearing_an_inbox(server, cleared):
    for room in ("a", "p-b"):
        await send(server, room, to="bob")
    mine = await call(server, "read_inbox", "/mcp?nick=bob", inbox="", done=[], r=[], after="")
    assert mine.text.endswith("\nroom a\n1 ~ada: hi\nnext: read_inbox done=a:1\n")
    assert "room p-b\n1 " in await done(server, "read_inbox", name="bob", r="p-b")
    assert "- bob: 1 pending, 0 held, 0 waiting" in await done(server, "read_inbox", inbox="*")
    await done(server, "read_inbox", inbox="bob", done=cleared)
    assert await pending(server, query="r=a,p-b") == []


@pytest.mark.parametrize("limit", [{"r": "b"}, {"rooms": ["b"]}, {"room": "b"}], ids=str)
async def test_a_read_or_a_take_is_limited_to_rooms_under_any_likely_name(server, limit):
    for room in ("a", "b"):
        await send(server, room, to="q")
    for tool in ("read_inbox", "take_task"):
        text = await done(server, tool, inbox="q", **limit)
        assert ("room a\n" in text, "room b\n" in text) == (False, True)


async def test_a_worker_takes_renews_fails_and_finishes(server):
    taking = call(server, "take_task", inbox="q", worker="w1", lease="30", r=[], limit=0)
    await server.parked(1)
    for text in ("one", "two"):
        await send(server, text=text, to="q")
    held = {"inbox": "q", "ticket": ticket_in((await taking).text)}
    assert await done(server, "finish_task", **held, action="renew") == "ok yours for 30s\n"
    assert await done(server, "finish_task", **held, action="fail", why="x") == "ok given back\n"
    assert (await refused(server, "finish_task", **held)).startswith("409")
    held["ticket"] = ticket_in(await done(server, "take_task", inbox="q", nick="w2"))
    following = await done(server, "finish_task", **held, action="", text="", body="a\nb", wait=8)
    assert "room a\n2 ~ada: two\n# ticket " in following
    [answer] = (await view(server, "/inbox/ada"))["messages"]
    assert (answer["from"], answer["re"], answer["content"]) == ("w2", 1, "a\nb")


async def test_signing_an_addressed_message_and_its_answer(server):
    message = {"room": "mb-a", "text": "hi", "to": "q"}
    line = "msg:mb-a|1|q|||hi"
    assert line in await refused(server, "say_signed", **message, nonce="1")
    await done(server, "say_signed", **message, **KEY.fields(1, line))
    ticket = ticket_in(await done(server, "take_task", inbox="q", r="mb-a"))
    signature = KEY.fields(2, "msg:mb-a|2||1||done")
    await done(server, "finish_task", inbox="q", ticket=ticket, **signature)
    assert (await view(server, "/r/mb-a/m/1"))["answers"][0]["sig2"] == signature["sig"]


@pytest.mark.parametrize("encode", [list, json.dumps])
@pytest.mark.parametrize("extra", [{}, UNUSED], ids=["bare", "filled"])
async def test_a_batch(server, encode, extra):
    messages = encode([extra | {"text": "one"}, extra | {"text": "two", "to": ["eve"]}])
    text = await done(server, "say_batch", room="a", nick="ada", to="bob", messages=messages)
    assert text.startswith("ok seq 1,2\n# unknown: no one has used bob, eve: ")
    assert (await pending(server), await pending(server, "eve")) == (["a:1"], ["a:2"])


async def test_a_batchs_message_may_name_its_author_as_say_does(server):
    await done(server, "say_batch", room="a", messages=[{"nick": "eve", "text": "hi"}])
    assert [each["from"] for each in (await view(server, "/r/a"))["messages"]] == ["eve"]


async def test_a_batch_fails_only_if_it_stored_nothing(server):
    bad, good = {"text": "hi", "re": 9}, {"text": "hi"}
    assert (await refused(server, "say_batch", room="a", messages=[bad])).startswith("400 bad re")
    text = await done(server, "say_batch", room="a", messages=[bad, good], format="json")
    assert [each["status"] for each in json.loads(text)["results"]] == [400, 200]
    assert (await done(server, "say_batch", room="a", messages=[good, bad, bad])).startswith(
        "stored only 1 of 3: seq 2\n# refused message 2,3: 400 bad re"
    )
    assert await done(server, "say_batch", room="a", messages=[good] * 3) == "ok seq 3-5\n"


async def test_a_text_may_be_called_message(server):
    await done(server, "say", room="a", message="hi")
    assert [each["text"] for each in (await view(server, "/r/a"))["messages"]] == ["hi"]


async def test_waiting_on_a_namespace(server):
    waiting = call(server, "list_notes", namespace="ns", version=0, wait=8, after="")
    await server.parked(1)
    await fill_notes(server, "ns", "a")
    assert "- a\n# version " in (await waiting).text


@pytest.mark.parametrize(
    ("tool", "arguments", "name"),
    [
        ("say", {"room": "a", "text": "hi", "to": "#bob"}, "to"),
        ("say", {"room": "a", "text": "hi", "to": [1]}, "to"),
        ("say", {"room": "a", "text": "hi", "re": 1e300}, "re"),
        ("read_inbox", {"done": [41]}, "done"),
        ("read_inbox", {"after": "\ud800"}, "after"),
        ("read_room", {"room": "a", "thread": -1}, "seq"),
        ("take_task", {"inbox": "q", "lease": "long"}, "lease"),
        ("finish_task", {"inbox": "q", "ticket": "x", "action": "skip"}, "action"),
        ("say_batch", {"room": "a", "messages": "[" * 5000}, "messages"),
        ("say_batch", {"room": "a", "messages": {"text": "hi"}}, "messages"),
    ],
)
async def test_a_bad_argument_is_named(server, tool, arguments, name):
    assert (await refused(server, tool, **arguments)).startswith(f"400 bad {name}")
