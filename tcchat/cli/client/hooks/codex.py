"""Waking Codex, through the JSON-RPC socket of the daemon that runs its threads.

`codex queue` would be simpler, but it cannot wake a thread before its first prompt or after Esc,
and its text counts as the user's. Here mail arrives as a tool's result.
"""

import asyncio
import os
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Any

import aiohttp

from tcchat import __version__
from tcchat.cli.client.hooks import events, files, owners, sessions, waking
from tcchat.cli.client.hooks.sessions import Session
from tcchat.client import ClientError

_LOOK_SECONDS = 2
_REPLY_SECONDS = 10


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


class _Daemon:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket, self._ids, self._has_news = socket, count(), False

    async def call(self, method: str, **params: object) -> Any:
        request = {"id": next(self._ids), "method": method, "params": params}
        await self._socket.send_json(request)
        while "method" in (reply := await self._socket.receive_json(timeout=_REPLY_SECONDS)):
            self._has_news = True
        if "error" in reply:
            raise ClientError(f"Codex refused {method}: {reply['error']}")
        return reply["result"]

    async def news(self) -> None:
        """Return once the daemon announces something, such as a new thread, or after a while."""
        if not self._has_news:
            with suppress(TimeoutError):
                await self._socket.receive(_LOOK_SECONDS)
        self._has_news = False


@asynccontextmanager
async def _daemon() -> AsyncIterator[_Daemon]:
    path = (home() / "app-server-control/app-server-control.sock").resolve()
    try:
        async with (
            aiohttp.ClientSession(connector=aiohttp.UnixConnector(str(path))) as http,
            http.ws_connect("http://localhost/") as socket,
        ):
            daemon, client = _Daemon(socket), {"name": "tcchat", "version": __version__}
            await daemon.call(
                "initialize", clientInfo=client, capabilities={"experimentalApi": True}
            )
            yield daemon
    except (aiohttp.ClientError, aiohttp.WSMessageTypeError, OSError) as error:
        raise ClientError(f"cannot reach Codex's daemon: {error}") from None


async def watch_threads(args: Namespace) -> None:
    """Name each thread of this directory as it appears, since no hook runs before a turn."""
    known, watchers = set[str](), dict[str, Thread]()
    while True:
        with suppress(ClientError, files.Busy):
            async with _daemon() as daemon:
                while True:
                    loaded = set((await daemon.call("thread/loaded/list"))["data"])
                    for thread_id in sorted(loaded - known):
                        read = await daemon.call("thread/read", threadId=thread_id)
                        await asyncio.to_thread(_adopt, args, read["thread"])
                        known.add(thread_id)
                    known &= loaded
                    await _adopt_resumed(args, daemon, loaded)
                    await asyncio.to_thread(_tend, args, loaded, watchers)
                    await daemon.news()
        await asyncio.sleep(_LOOK_SECONDS)


def _is_a_persons_here(thread: dict[str, Any]) -> bool:
    is_a_persons = not (thread.get("parentThreadId") or thread.get("ephemeral"))
    return is_a_persons and Path(thread["cwd"]).resolve() == Path.cwd()


def _adopt(args: Namespace, thread: dict[str, Any]) -> None:
    if _is_a_persons_here(thread):
        sessions.start(args, thread["id"], Path.cwd())


async def _adopt_resumed(args: Namespace, daemon: _Daemon, loaded: set[str]) -> None:
    """A thread stays loaded for a minute after a quit, and only a command line shows its resume."""
    every = sessions.newest_first()
    if not any(each.has_ended and each.ids[-1] in loaded for each in every):
        return
    taken = [each.owner for each in every if each.owner and each.is_live]
    window = await asyncio.to_thread(owners.find, Path.cwd(), taken)
    if window is None or window in taken or "resume" not in (words := window.arguments()):
        return
    named = loaded if "--last" in words else loaded.intersection(words)
    threads = [(await daemon.call("thread/read", threadId=each))["thread"] for each in named]
    if threads := [*filter(_is_a_persons_here, threads)]:
        await asyncio.to_thread(_adopt, args, max(threads, key=lambda each: each["updatedAt"]))


def _tend(args: Namespace, loaded: set[str], watchers: dict[str, Thread]) -> None:
    events.finish_the_dead(args)
    for session in sessions.newest_first():
        is_ours = session.options == str(args.options) and session.ids[-1] in loaded
        is_watched = session.key in watchers and watchers[session.key].is_alive()
        if is_ours and not is_watched and not session.has_ended and args.max_wakes:
            watchers[session.key] = Thread(target=_watch, args=(args, session), daemon=True)
            watchers[session.key].start()


def _watch(args: Namespace, session: Session) -> None:
    with suppress(files.Busy), files.locked(f"{session.key}.wake", 0):
        waking.watch(args, partial(sessions.with_key, session.key), _wake, with_text=True)


def _wake(session: Session, text: str) -> None:
    async def start_turn() -> None:
        output = {"name": "read_inbox", "namespace": "mcp__tcchat", "output": text}
        async with _daemon() as daemon:
            await daemon.call("turn/start", threadId=session.ids[-1], input=[], toolOutput=output)

    asyncio.run(start_turn())
