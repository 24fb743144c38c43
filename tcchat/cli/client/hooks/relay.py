"""The MCP server that a CLI starts. It passes each call to tcchat under its session's name.

An entry for the server's own /mcp would hold the token, give all sessions one name, and show its
tools in every project.
"""

import asyncio
import json
import re
import sys
from argparse import Namespace
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from tcchat import __version__
from tcchat.cli.client.hooks import events, files, sessions, wording
from tcchat.cli.client.hooks.sessions import Session
from tcchat.cli.client.hooks.state import State
from tcchat.cli.client.terminal import connect, explain, write
from tcchat.client import AsyncClient, ClientError, directories, inboxes
from tcchat.client.session import as_json, listed
from tcchat.client.threads import in_thread

Json = dict[str, Any]

_MAX_WAIT_SECONDS = 50
"""Each CLI gives up on a call after 60 seconds, and Gemini does not say that it has."""
_REPLY_SECONDS = _MAX_WAIT_SECONDS + 8
_LISTING_SECONDS = 5
_CONFIRM_SECONDS = 8
_DYING_SECONDS = 0.05
"""The pipes of a CLI that was killed close just before it counts as dead."""
_REVISION = "2025-06-18"
_NO_SUCH_METHOD = -32601
_TAKING = ("take_task", "finish_task")
_TICKET = re.compile(r'(?:^# ticket |"ticket":")([\w-]+)', re.MULTILINE)


class Relay:
    def __init__(self, cli: str, args: Namespace | None) -> None:
        """With no `args` the project has not joined, so the server is empty."""
        self._cli, self._args = cli, args
        self._calls: dict[object, asyncio.Task[None]] = {}
        self._background: set[asyncio.Task[None]] = set()

    async def serve(self) -> None:
        while line := await asyncio.wrap_future(in_thread(sys.stdin.buffer.readline, True)):
            message = json.loads(line) if line.strip() else {}
            params = message.get("params") or {}
            if message.get("method") == "notifications/cancelled":
                if call := self._calls.get(params.get("requestId")):
                    call.cancel()  # This hangs up, which ends the wait on the server.
            elif "id" in message and "method" in message:
                self._calls[message["id"]] = self._start(self._answer(message, params))
        if self._args:
            await asyncio.sleep(_DYING_SECONDS)
            events.finish_the_dead(self._args)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._background.add(task := asyncio.create_task(work))
        task.add_done_callback(self._background.discard)
        return task

    async def _answer(self, message: Json, params: Json) -> None:
        try:
            reply = await self._reply(message["method"], params)
        except Exception as error:  # The CLI would wait for a call that has no reply.
            text = explain(error) if isinstance(error, ClientError) else repr(error)
            reply = {"result": {"content": [{"type": "text", "text": text}], "isError": True}}
        finally:
            self._calls.pop(message["id"], None)
        write(json.dumps(reply | {"jsonrpc": "2.0", "id": message["id"]}).encode() + b"\n")

    async def _reply(self, method: str, params: Json) -> Json:
        if method == "initialize":
            return {"result": self._greeting()}
        if method == "ping":
            return {"result": {}}
        if method == "tools/list":
            return {"result": {"tools": await list_tools(self._args) if self._args else []}}
        if method == "tools/call" and self._args:
            return await self._call(self._args, params)
        return {"error": {"code": _NO_SUCH_METHOD, "message": f"no method {method}"}}

    def _greeting(self) -> Json:
        server = {"name": "tcchat", "version": __version__}
        greeting: Json = {"protocolVersion": _REVISION, "serverInfo": server, "capabilities": {}}
        if not self._args:
            return greeting
        first, rest = wording.guidance()
        # Gemini would list an extension's skill in every project, so it gets the text here.
        instructions = f"{first}\n\n{rest}" if self._cli == "gemini" else first
        return greeting | {"capabilities": {"tools": {}}, "instructions": instructions}

    def _session(self, args: Namespace, meta: Json) -> Session:
        # One of Codex's subagents has a thread of its own, but its parent's session.
        turn = meta.get("x-codex-turn-metadata") or {}
        session_id = turn.get("session_id") or meta.get("threadId") or ""
        session = sessions.with_id(session_id) if session_id else sessions.of_this_cli()
        if not (session and session.is_live):
            session = sessions.start(args, session_id, Path.cwd()) or session
        if session is None:
            raise ClientError("tcchat cannot tell which session this is: start the CLI again")
        return session

    async def _call(self, args: Namespace, params: Json) -> Json:
        session = await asyncio.to_thread(self._session, args, params.get("_meta") or {})
        tool, arguments = params.get("name"), dict(params.get("arguments") or {})
        for key in arguments.keys() & {"wait", "seconds"}:
            with suppress(TypeError, ValueError):
                arguments[key] = min(float(arguments[key]), _MAX_WAIT_SECONDS)
        async with connect(AsyncClient, args, _REPLY_SECONDS) as chat:
            defaults: Json = {"project": session.project} if tool == "lock" else {}
            if tool in ("read_inbox", *_TAKING) and arguments.get("inbox") != "*":
                trust = inboxes.trust_for(await chat.whoami(), ",".join(args.trust))
                if arguments.get("action") in (None, "", "done"):
                    defaults = {"trust": trust, "r": listed(",".join(args.room))}
            arguments |= {k: each for k, each in defaults.items() if each and not arguments.get(k)}
            call = {"name": tool, "arguments": arguments}
            reply = await _request(chat, "tools/call", call, session.name)
        if self._cli == "gemini" and tool in _TAKING and session.ids != [""]:
            blocks = reply.get("result", {}).get("content", [])
            if tickets := set(_TICKET.findall("\n".join(e.get("text", "") for e in blocks))):
                with files.editing(session.key, State, _LISTING_SECONDS) as state:
                    state.unconfirmed |= tickets
                self._start(_give_back_if_lost(args, session, arguments["inbox"], tickets))
        return reply


async def _request(chat: AsyncClient, method: str, params: Json, nick: str | None = None) -> Json:
    body = as_json({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    reply = await chat.run(chat.session.send("/mcp", {"nick": nick}, body))
    return chat.session.decode(Json, reply)


async def list_tools(args: Namespace) -> list[Json]:
    """A CLI asks only once, so the last list is kept for when the server is away."""
    async with connect(AsyncClient, args, _LISTING_SECONDS) as chat:
        kept = f"tools-{files.name_for(chat.session.settings.url)}"
        try:
            tools: list[Json] = (await _request(chat, "tools/list", {}))["result"]["tools"]
        except ClientError:
            return files.read(kept, list[Json])
    for tool in tools:
        if tool["name"] == "lock":  # The guard would miss locks in a project of the model's choice.
            schema = tool["inputSchema"]
            schema["properties"].pop("project", None)
            schema["required"] = [each for each in schema.get("required", []) if each != "project"]
    files.replace(directories.for_state() / kept, json.dumps(tools).encode())
    return tools


async def _give_back_if_lost(
    args: Namespace, session: Session, inbox: str, tickets: set[str]
) -> None:
    """After Esc, Gemini lets a call run on and drops its result. Then no hook follows it."""
    await asyncio.sleep(_CONFIRM_SECONDS)
    with files.editing(session.key, State, _LISTING_SECONDS) as state:
        lost, state.unconfirmed = state.unconfirmed & tickets, state.unconfirmed - tickets
    async with connect(AsyncClient, args) as chat:
        for ticket in lost:
            why = "the call that took it had been interrupted"
            arguments = {"action": "fail", "inbox": inbox, "ticket": ticket, "text": why}
            call = {"name": "finish_task", "arguments": arguments}
            with suppress(ClientError):  # Its lease will end.
                await _request(chat, "tools/call", call, session.name)
