"""MCP messages written by hand, for what the SDK would never send."""

import re
import shlex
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


def next_call(text, opening="next: "):
    """Return the tool and the arguments that a reply's line gives, all of them as strings."""
    [line] = [each for each in text.splitlines() if each.startswith(opening)]
    tool, *arguments = shlex.split(line.removeprefix(opening))
    return tool, dict(each.split("=", 1) for each in arguments)


async def follow(server, text, opening="next: ", path="/mcp"):
    tool, arguments = next_call(text, opening)
    return await done(server, tool, path=path, **arguments)


def in_tool_style(text):
    """Turn a route's short reply for one room, without its next line, into a tool's."""
    text = re.sub(r"(?m)^\[(\d+)\](.*?) <(\S+)>", r"\1 \3\2:", without_next(text))
    return re.sub(r"(?m)^/r/(?=\S+ seq \d+,)", "- ", text.replace("# room ", "room "))


def without_next(text):
    return re.sub(r"(?m)^next: .*\n", "", text)


async def open_session(server):
    """Return the headers that a client sends after `initialize`."""
    response = await server.post("/mcp", message("initialize", protocolVersion="2025-11-25"))
    return {"Mcp-Session-Id": response.headers["mcp-session-id"]}


def cancellation(id=1):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}
