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


@pytest.mark.parametrize("path", ["/mcp", "/mcp?tools=all"])
async def test_every_optional_argument_may_be_null(server, path):
    tools = await listed(server, path)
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
    assert "[1] <~anon> hi\n[2] <~anon> ho\n" in await call_strictly("read_room", room="a")
    for value in ("first", "second"):
        await call_strictly("write_note", namespace="n", key="k", value=value)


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
