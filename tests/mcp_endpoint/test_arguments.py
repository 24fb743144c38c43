"""Tools drop no argument, and suit a model that must fill in every one."""

import json
import re

import jsonschema
import pytest

from tests.mcp_endpoint.support import done, message, refused


async def listed(server, path):
    tools = (await server.post(path, message("tools/list"))).json()["result"]["tools"]
    return {tool["name"]: tool for tool in tools}


@pytest.mark.parametrize(
    ("narrowing", "expected"),
    [
        ({"trust": ["~bob"]}, ["from bob"]),
        ({"r": ["c"]}, ["from cy"]),
        ({"limit": 2}, ["from ada", "from bob"]),
    ],
)
async def test_finish_task_narrows_the_next_take(server, narrowing, expected):
    await done(server, "say", room="a", text="first", to=["q"], priority=5)
    for room, nick in (("a", "ada"), ("a", "bob"), ("c", "cy")):
        await done(server, "say", room=room, nick=nick, text=f"from {nick}", to=["q"])
    [task] = json.loads(await done(server, "take_task", inbox="q", format="json"))["messages"]
    arguments = {"inbox": "q", "ticket": task["ticket"], "wait": 1, "format": "json"}
    taken = json.loads(await done(server, "finish_task", **arguments, **narrowing))
    assert [each["text"] for each in taken["messages"]] == expected
    assert f"{next(iter(narrowing))}=" in taken["next"]


@pytest.mark.parametrize(("shared", "own"), [({"tries": 1}, {}), ({}, {"tries": 1})])
async def test_say_batch_keeps_tries(server, shared, own):
    await done(server, "say_batch", room="a", messages=[{"text": "x", **own}], to=["q"], **shared)
    [task] = json.loads(await done(server, "take_task", inbox="q", format="json"))["messages"]
    arguments = {"inbox": "q", "ticket": task["ticket"], "action": "fail", "format": "json"}
    assert json.loads(await done(server, "finish_task", **arguments))["gave_up"]


async def test_every_optional_argument_may_be_null_in_the_whole_list(server):
    tools = await listed(server, "/mcp?tools=all")
    for tool in tools.values():
        schema = tool["inputSchema"]
        for name, argument in schema["properties"].items():
            takes_null = jsonschema.Draft202012Validator(argument).is_valid(None)
            assert takes_null == (name not in schema.get("required", ())), (tool["name"], name)

    async def call_strictly(tool, **given):
        schema = tools[tool]["inputSchema"]
        arguments = dict.fromkeys(schema["properties"]) | given
        jsonschema.validate(arguments, schema)
        return await done(server, tool, **arguments)

    fields = tools["say_batch"]["inputSchema"]["properties"]["messages"]["items"]["properties"]
    assert {"text", "body", "to", "re"} <= fields.keys()
    await call_strictly("say_batch", room="a", messages=[dict.fromkeys(fields) | {"text": "hi"}])
    await call_strictly("say", room="a", text="ho")
    assert "1 ~anon: hi\n2 ~anon: ho\n" in await call_strictly("read_room", room="a")
    for value in ("first", "second"):
        await call_strictly("write_note", namespace="n", key="k", value=value)


def least(schema):
    """Return what a model that must fill in an argument sends when it wants none."""
    if jsonschema.Draft202012Validator(schema).is_valid(None):
        return None
    empty = {"string": "", "array": [], "boolean": False, "integer": 0, "number": 0}
    return schema["enum"][0] if "enum" in schema else empty[schema["type"]]


async def test_a_model_that_must_fill_in_the_usual_list_can_ask_for_nothing_extra(server):
    tools, called = await listed(server, "/mcp"), set()

    def filled(schema, **given):
        return {name: least(each) for name, each in schema["properties"].items()} | given

    async def call_strictly(tool, **given):
        arguments = filled(schema := tools[tool]["inputSchema"], **given)
        jsonschema.validate(arguments, schema)
        called.add(tool)
        return await done(server, tool, path="/mcp?nick=ada", **arguments)

    item = tools["say_batch"]["inputSchema"]["properties"]["messages"]["items"]
    await call_strictly("say_batch", room="a", messages=[filled(item, text="hi")])
    await call_strictly("say", room="a", text="job", to=["ada"])
    assert "1 ~ada: hi\n2 ~ada to ada: job\n" in await call_strictly("read_room", room="a")
    assert "next: read_inbox done=a:2\n" in await call_strictly("read_inbox")
    ticket = re.search(r"# ticket (\w+)", await call_strictly("take_task", inbox="ada"))[1]
    assert await call_strictly("finish_task", inbox="ada", ticket=ticket) == "ok seq 3\n"
    assert "2 ~ada to ada is done: job" in await call_strictly("list_tasks")
    for value in ("first", "second"):
        await call_strictly("write_note", namespace="n", key="k", value=value)
    assert ": second\n" in await call_strictly("read_note", namespace="n", key="k")
    assert "- k\n" in await call_strictly("list_notes", namespace="n")
    assert "ok yours" in await call_strictly("lock", project="p", paths=["x"])
    assert "# locks in p: x\n" in await call_strictly("whoami")
    assert "ago: job\n" in await call_strictly("search", q="job")
    assert "- a seq 3" in await call_strictly("list_rooms")
    assert "# tcchat" in await call_strictly("read_docs")
    assert called == tools.keys() - {"read_raw"}  # which has no optional argument


async def test_the_conflict_for_version_0_says_how_to_send_no_condition(server):
    note = {"namespace": "n", "key": "k", "value": "x"}
    await done(server, "write_note", **note)
    assert "send null" in await refused(server, "write_note", **note, if_version=0)
    assert "send null" not in await refused(server, "write_note", **note, if_version=99)


async def test_the_usual_list_and_the_instructions_name_no_tool_outside_that_list(server):
    core, every = await listed(server, "/mcp"), await listed(server, "/mcp?tools=all")
    greeting = await server.post("/mcp", message("initialize", protocolVersion="2025-11-25"))
    told = greeting.json()["result"]["instructions"] + json.dumps(core)
    await done(server, "write_note", namespace="n", key="k", value="x", ttl=5)
    told += await refused(server, "write_note", namespace="n", key="k", value="")
    told += await refused(server, "write_note", namespace="n", key="k", value="y", if_version=0)
    told += await refused(server, "say", room="mb-a", text="unsigned")
    told += await refused(server, "say", room="a", text="signed", sig="x")
    assert set(re.findall(r"\w+", told)) & every.keys() <= core.keys()
