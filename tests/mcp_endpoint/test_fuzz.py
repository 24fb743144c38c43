"""Whatever is sent, the reply is JSON-RPC and nothing fails. TCCHAT_SOAK=1 tries far more."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection

from hypothesis import given, settings
from hypothesis import strategies as st
from twisted.internet.threads import deferToThread

from tests.mcp_endpoint.support import CURRENT, META, message, tool_call
from tests.support.keys import Key

EXAMPLES = 10_000 if os.environ.get("TCCHAT_SOAK") == "1" else 300
KEY = Key("fuzz")

TEXTS = st.text(st.characters(exclude_categories=()) | st.sampled_from("\ud800\0\n{}%"), max_size=9)
NUMBERS = st.sampled_from([0, 1, 2, -1, 2**63, 10**400]) | st.floats()
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=4,
)
NAMES = st.sampled_from(
    ["a", "events", "d-a", "mb-a", "e-a", "room-owners", "room-allow", "room-nonce", KEY.namespace]
)
PLAUSIBLE = {
    "did": st.just(KEY.did),
    "dids": st.lists(st.just(KEY.did) | TEXTS, max_size=2),
    "sig": st.just(KEY.sign("")),
    "nonce": st.just("1"),
    "rooms": st.lists(NAMES | st.just("a:0") | TEXTS, max_size=3),
    "messages": st.lists(st.fixed_dictionaries({"text": TEXTS}, optional={"to": VALUES})),
    "array": st.lists(NAMES | st.just("a:1") | TEXTS, max_size=3),
    "ticket": st.just("0" * 24) | TEXTS,
    "path": st.sampled_from(["/r/a/m/1/raw", "/kv/a/a/raw"]) | TEXTS,
    "string": NAMES | TEXTS,
    "integer": st.integers(0, 3),
    "number": NUMBERS,
    "boolean": st.booleans(),
}


def plausible(name, schema):
    if "anyOf" in schema:
        return plausible(name, schema["anyOf"][0]) | st.none()
    if isinstance(schema["type"], list):
        return plausible(name, schema | {"type": schema["type"][0]}) | st.none()
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    return NAMES if "pattern" in schema else PLAUSIBLE.get(name, PLAUSIBLE.get(schema["type"]))


def spoiled(objects, names):
    """Up to two fields are replaced with any JSON, so that most of a call still gets far."""
    damage = st.dictionaries(st.sampled_from(names), VALUES, max_size=2)
    return objects | st.builds(dict.__or__, objects, damage)


def calls_of(tool):
    schema = tool["inputSchema"]
    optional = {name: plausible(name, each) for name, each in schema["properties"].items()}
    required = {name: optional.pop(name) for name in schema["required"]}
    arguments = st.fixed_dictionaries(required, optional=optional)
    return spoiled(arguments, [*schema["properties"], "x"]).map(
        lambda given: tool_call(tool["name"], **given)
    )


def fuzz(server, requests, check):
    @settings(max_examples=EXAMPLES)
    @given(requests)
    def send(request):
        body, headers = request
        with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=30)) as connection:
            raw = body if isinstance(body, bytes) else json.dumps(body)
            connection.request("POST", "/mcp", raw, headers)
            response = connection.getresponse()
            check(response.status, response.read())

    return deferToThread(send)


async def test_any_arguments_give_a_result(serve):
    server = serve(max_wait=0)
    tools = (await server.post("/mcp?tools=all", message("tools/list"))).json()["result"]["tools"]
    outcomes = set()

    def check(status, body):
        assert status == 200, body
        result = json.loads(body)["result"]
        assert not result["isError"] or result["content"][0]["text"].startswith("4")
        outcomes.add(result["isError"])

    await fuzz(server, st.tuples(st.one_of(*map(calls_of, tools)), st.just({})), check)
    assert outcomes == {False, True}


async def test_any_message_gives_a_json_rpc_reply(server):
    methods = st.sampled_from(["tools/call", "initialize", "server/discover", "tools/list", "ping"])
    params = spoiled(
        st.fixed_dictionaries(
            {"name": st.just("whoami")}, optional={"_meta": spoiled(st.just(META), [*META])}
        ),
        ["name", "arguments", "_meta", "protocolVersion"],
    )
    messages = st.builds(lambda method, each: message(method, **each), methods, params)
    bodies = spoiled(messages, ["jsonrpc", "id", "method", "params"]) | VALUES | st.binary()
    junk = st.text(st.characters(min_codepoint=33, max_codepoint=255, exclude_characters="\x7f"))
    headers = st.fixed_dictionaries(
        {},
        optional={
            "MCP-Protocol-Version": st.sampled_from([CURRENT, "2025-06-18"]) | junk,
            "Mcp-Method": methods,
            "Mcp-Name": st.just("whoami") | junk,
            "Origin": st.just(server.url) | junk,
        },
    )

    def check(status, body):
        assert status in (200, 202, 400, 403, 404), body
        if status != 202:
            reply = json.loads(body)
            for response in reply if isinstance(reply, list) else [reply]:
                assert set(response) - {"jsonrpc", "id"} in ({"result"}, {"error"})

    await fuzz(server, st.tuples(bodies, headers), check)
