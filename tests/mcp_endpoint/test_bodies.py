"""Bodies, short replies and the two lists of tools."""

import base64
import hashlib

import pytest

from tests.chat.support import fill, ok, settled, stored
from tests.mcp_endpoint.support import (
    done,
    in_tool_style,
    message,
    refused,
    tool_call,
    without_next,
)
from tests.support.keys import Key

CONTROLS = "\ufeff" + "".join(map(chr, range(1, 160))) + '\u2028\\"👩\u200d💻\r\n'
WRITES = [
    ("say", {"room": "a"}, "/r/a/m/1/raw"),
    ("write_note", {"namespace": "a", "key": "b"}, "/kv/a/b/raw"),
]
writes = pytest.mark.parametrize(("tool", "target", "path"), WRITES, ids=["message", "note"])


async def tools(server, path):
    listed = (await ok(server.post(path, message("tools/list")))).json()["result"]["tools"]
    return {tool["name"]: tool["inputSchema"].get("properties", {}) for tool in listed}


@writes
@pytest.mark.parametrize("repeats", [1, 300], ids=["short", "long"])
async def test_a_text_body_comes_back_with_its_control_characters(
    server, tool, target, path, repeats
):
    body = CONTROLS * repeats
    await done(server, tool, **target, body=body, body_base64="")
    assert (await server.get(path)).body == body.encode()
    for each in (path, server.url + path):
        result = (await server.post("/mcp", tool_call("read_raw", path=each))).json()["result"]
        assert result["content"] == [{"type": "text", "text": body}]


@writes
@pytest.mark.parametrize("data", [bytes(range(256)), b"valid\0utf-8"], ids=["bytes", "nul"])
async def test_a_binary_body_comes_back_as_a_resource(server, tool, target, path, data):
    await done(server, tool, **target, body="", body_base64=base64.encodebytes(data).decode())
    assert (await server.get(path)).body == data
    result = (await server.post("/mcp", tool_call("read_raw", path=path))).json()["result"]
    [block] = result["content"]
    assert (block["type"], block["resource"]["mimeType"]) == (
        "resource",
        "application/octet-stream",
    )
    assert base64.b64decode(block["resource"]["blob"]) == data


@writes
async def test_a_body_that_cannot_be_stored_is_an_error(serve, tool, target, path):
    server = serve(max_body_bytes=1000)
    before = await settled(server)
    assert "1000" in await refused(server, tool, **target, body="x" * 1001)
    for bad in ({"body_base64": "a!"}, {"body": "a", "body_base64": "YQ=="}):
        assert (await refused(server, tool, **target, **bad)).startswith("400 bad body")
    assert stored(server) == before
    for each, status in ((path, "404"), ("/r/a/say/ada/hi", "400")):
        result = (await server.post("/mcp", tool_call("read_raw", path=each))).json()["result"]
        assert (result["isError"], result["content"][0]["text"][:3]) == (True, status)


async def test_a_signer_is_told_the_line_that_covers_the_body(server):
    key, sent = Key(1), {"room": "a", "text": "fix", "body": "one\ntwo", "nonce": "7"}
    line = (await refused(server, "say_signed", **sent)).splitlines()[-1]
    digest = hashlib.sha256(sent["body"].encode()).hexdigest()
    assert line == f"msg:a|7|||{digest}|fix"
    await done(server, "say_signed", **sent | key.fields(7, line))
    assert (await server.json("/r/a?format=json"))["messages"][0]["sig2"] == key.sign(line)


@pytest.mark.parametrize(
    ("tool", "arguments", "path"),
    [
        ("read_room", {"room": "a"}, "/r/a?"),
        ("wait_for_message", {"room": "a", "since": 0}, "/r/a?after=0&wait=10"),
        ("watch_rooms", {"rooms": ["a:0"]}, "/watch?r=a:0&wait=10"),
        ("discover_rooms", {}, "/r/events?"),
        ("list_rooms", {}, "/rooms?"),
        ("read_note", {"namespace": "a", "key": "b"}, "/kv/a/b?"),
        ("list_notes", {"namespace": "a", "values": True}, "/kv/a?values=1"),
    ],
)
async def test_replies_are_short_unless_asked_to_be_full(server, tool, arguments, path):
    assert await done(server, "say", room="a", text="one\ntwo") == "ok seq 1\n"
    await done(server, "write_note", namespace="a", key="b", value="one\ntwo")
    short = await done(server, tool, **arguments)
    over_http = (await server.get(f"{path}&reply=short")).text
    assert short.startswith("!! untrusted content\n")
    assert without_next(short) == in_tool_style(over_http)
    assert "!! UNTRUSTED " in await done(server, tool, **arguments, reply="full")


async def test_a_reply_stops_at_max_chars_and_an_empty_one_means_the_default(server):
    await fill(server, "a", 3)
    assert "next: read_room room=a after=1 max_chars=1\n" in await done(
        server, "read_room", room="a", max_chars=1
    )
    unused = {"max_chars": 0, "reply": "", "before": 0, "limit": 0, "q": ""}
    assert "next: read_room room=a after=3\n" in await done(server, "read_room", room="a", **unused)


def without_null(schema):
    schema = schema.get("anyOf", [schema])[0]
    kind = schema["type"][0] if isinstance(schema["type"], list) else schema["type"]
    inner = {"items": without_null(schema["items"])} if "items" in schema else {}
    if "properties" in schema:
        inner["properties"] = {name: without_null(e) for name, e in schema["properties"].items()}
    return schema | inner | {"type": kind}


def is_part_of(brief, whole):
    if isinstance(brief, dict):
        return all(key in whole and is_part_of(brief[key], whole[key]) for key in brief)
    if isinstance(brief, list):
        return len(brief) == len(whole) and all(map(is_part_of, brief, whole))
    return brief == whole


async def test_the_usual_list_is_a_core_of_the_whole(server):
    core, every = await tools(server, "/mcp?nick=ada"), await tools(server, "/mcp?tools=all")
    assert {"say", "read_room", "write_note", "read_raw"} <= core.keys() < every.keys()
    assert len(core) <= 16
    assert "body" in core["say"].keys() & core["write_note"].keys()
    for name, arguments in core.items():
        for argument, schema in arguments.items():
            assert is_part_of(without_null(schema), without_null(every[name][argument]))
    for name in every:  # an unknown tool would get an error in place of a result
        assert "result" in (await server.post("/mcp", tool_call(name))).json(), name
