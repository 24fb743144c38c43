"""MCP messages written by hand, for what the SDK would never send."""

from typing import NamedTuple

from twisted.internet.defer import Deferred

CURRENT = "2026-07-28"
REVISION_KEY = "io.modelcontextprotocol/protocolVersion"
META = {REVISION_KEY: CURRENT, "io.modelcontextprotocol/clientCapabilities": {}}


class Result(NamedTuple):
    text: str
    failed: bool


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def tool_call(tool, **arguments):
    return message("tools/call", name=tool, arguments=arguments)


def call(server, tool, path="/mcp", **arguments):
    """Starts at once, so that a test can park it."""

    async def result():
        response = await server.post(path, tool_call(tool, **arguments))
        assert response.status == 200, response.text
        fields = response.json()["result"]
        return Result(fields["content"][0]["text"], fields["isError"])

    return Deferred.fromCoroutine(result())


async def done(server, tool, **arguments):
    text, failed = await call(server, tool, **arguments)
    assert not failed, text
    return text


async def refused(server, tool, **arguments):
    text, failed = await call(server, tool, **arguments)
    assert failed, text
    return text


async def open_session(server):
    """Return the headers that a client sends after `initialize`."""
    response = await server.post("/mcp", message("initialize", protocolVersion="2025-11-25"))
    return {"Mcp-Session-Id": response.headers["mcp-session-id"]}


def cancellation(id=1):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}
