"""A write honours a parameter or refuses it, whichever way it is sent."""

import json
import re

import pytest

from tests.chat.support import ok, refused, stored, texts, view
from tests.mcp_endpoint import support as mcp

NOTE = {"namespace": "n", "key": "k"}
ON_TICKET = {"inbox": "q", "ticket": "TICKET"}
WRITES = {
    "say": ("/r/a/say/ada/hi", "/r/a", {"from": "ada", "text": "hi"}),
    "batch": (None, "/r/a/batch", {"from": "ada", "messages": [{"text": "hi"}]}),
    "set": ("/kv/n/k/set/new", "/kv/n/k", {"value": "new"}),
    "delete": ("/kv/n/k/delete", None, None),
    "take": ("/inbox/q/take/w", "/inbox/q/take/w", {}),
    **{each: (*[f"/inbox/q/{each}/TICKET"] * 2, {}) for each in ("done", "renew", "fail")},
}
TOOLS = {
    "say": ("say", {"room": "a", "text": "hi"}),
    "batch": ("say_batch", {"room": "a", "messages": [{"text": "hi"}]}),
    "set": ("write_note", NOTE | {"value": "new"}),
    "delete": ("delete_note", NOTE),
    "take": ("take_task", {"inbox": "q"}),
    **{each: ("finish_task", ON_TICKET | {"action": each}) for each in ("done", "renew", "fail")},
}
FOREIGN = {
    "say": "ttl if_version lease value",
    "batch": "ttl wait",
    "set": "to priority wait",
    "delete": "ttl value if_absent",
    "take": "to ttl",
    "done": "room to priority",
    "renew": "to text",
    "fail": "to lease",
}
HARMLESS = {"n": "7", "_": "1", "cb": "x1", "ts": "1800000000", "toolCallId": "c1", "cc": ""}


async def prepare(server):
    """Store a note and two tasks, and return the ticket of the first."""
    await ok(server.get("/kv/n/k/set/old"))
    for text in ("one", "two"):
        await ok(server.get(f"/r/a/say/ada/{text}?to=q"))
    return (await view(server, "/inbox/q/take/w"))["messages"][0]["ticket"]


async def send(server, write, way, ticket, extra):
    """Return the text of the reply."""
    get, post, body = WRITES[write]
    if way == "mcp":
        tool, arguments = TOOLS[write]
        arguments = json.loads(json.dumps(arguments).replace("TICKET", ticket))
        return (await mcp.call(server, tool, **arguments, **extra)).text
    if way == "json":
        return (await server.post(post.replace("TICKET", ticket), body | extra)).text
    query = "&".join(f"{name}={value}" for name, value in extra.items())
    path = f"{get or post}?{query}".replace("TICKET", ticket)
    return (await (server.get(path) if get else server.post(path, body))).text


every_way = pytest.mark.parametrize(
    ("write", "way"),
    [(w, way) for w in WRITES for way in ("query", "json", "mcp") if WRITES[w][1] or way != "json"],
)


@every_way
async def test_a_write_refuses_what_it_cannot_honour(server, write, way):
    ticket = await prepare(server)
    before = stored(server)
    for name in (*FOREIGN[write].split(), "at", "cc", "schedule", "depends", "approval"):
        text = await send(server, write, way, ticket, {name: "5"})
        assert re.match(r"400 bad \w+: .+ takes none, so nothing was written. It takes \w+", text)
        assert text.startswith(f"400 bad {name}:")
    assert stored(server) == before


@every_way
async def test_a_write_passes_over_cache_busters_and_a_harness_arguments(server, write, way):
    text = await send(server, write, way, await prepare(server), HARMLESS)
    assert not re.match(r"[45]\d\d ", text), text
    assert '"error"' not in text


async def test_a_refusal_lists_what_the_write_takes(server):
    response = await server.get("/kv/n/k/delete?ttl=5")
    assert "It takes if, if_version, did, sig, " in response.text


async def test_a_message_in_a_batch_is_refused_by_itself(server):
    messages = [{"text": "late", "at": "2030-01-01"}, {"text": "now"}]
    reply = await ok(server.post("/r/a/batch", {"from": "ada", "messages": messages}))
    assert reply.json()["results"][0]["error"].startswith("bad at:")
    assert texts(await view(server, "/r/a")) == ["now"]


@pytest.mark.parametrize("name", ["priority", "tries"])
async def test_a_task_option_needs_an_address_unless_it_is_a_batchs_default(server, name):
    await refused(server.get(f"/r/a/say/ada/hi?{name}=2"), f"400 bad {name}: it needs to or re")
    messages = [{"text": "plain"}, {"text": "task", "to": "q"}]
    await ok(server.post("/r/a/batch", {"from": "ada", "messages": messages, name: 2}))
    assert texts(await view(server, "/r/a")) == ["plain", "task"]
