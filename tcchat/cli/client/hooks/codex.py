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
from tcchat.cli.client.hooks import events, files, options, owners, sessions, waking
from tcchat.cli.client.hooks.sessions import Session
from tcchat.client import ClientError

_LOOK_SECONDS = 2
_REPLY_SECONDS = 10
_MAX_FAULTS = 3


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


class _Daemon:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket, self._ids, self._has_news = socket, count(), False
        self.unloaded: set[str] = set()
        """A resume unloads a thread and loads it again, too quickly for any list to show."""

    def _note(self, notice: dict[str, Any]) -> None:
        is_status = notice.get("method") == "thread/status/changed"
        if is_status and notice["params"]["status"]["type"] == "notLoaded":
            self.unloaded.add(notice["params"]["threadId"])

    async def call(self, method: str, **params: object) -> Any:
        request = {"id": next(self._ids), "method": method, "params": params}
        await self._socket.send_json(request)
        while "method" in (reply := await self._socket.receive_json(timeout=_REPLY_SECONDS)):
            self._has_news = True
            self._note(reply)
        if "error" in reply:
            raise ClientError(f"Codex refused {method}: {reply['error']}")
        return reply["result"]

    async def news(self) -> None:
        """Return once the daemon announces something, such as a new thread, or after a while."""
        if not self._has_news:
            with suppress(TimeoutError):
                self._note(await self._socket.receive_json(timeout=_LOOK_SECONDS))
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


def watch_threads(args: Namespace) -> None:
    """One process does this for a project, until Codex's daemon stops or the project leaves."""
    os.chdir(Path.home())  # It may outlast the worktree.
    with files.locked(f"{Path(args.options).stem}.watch", 0):
        asyncio.run(_watch_threads(args))


async def _watch_threads(args: Namespace) -> None:
    """Name each thread as it appears, since no hook runs before a turn."""
    known, watchers, faults = set[str](), dict[str, Thread](), 0
    while faults < _MAX_FAULTS and Path(args.options).exists():
        with suppress(ClientError, files.Busy):
            async with _daemon() as daemon:
                while Path(args.options).exists():
                    joined, faults = options.completed(args), 0
                    loaded = set((await daemon.call("thread/loaded/list"))["data"])
                    known = (known & loaded) - daemon.unloaded
                    daemon.unloaded.clear()
                    for thread_id in sorted(loaded - known):
                        read = await daemon.call("thread/read", threadId=thread_id)
                        await asyncio.to_thread(_adopt, joined, read["thread"])
                        known.add(thread_id)
                    await asyncio.to_thread(_tend, joined, loaded, watchers)
                    await daemon.news()
        faults += 1
        await asyncio.sleep(_LOOK_SECONDS)


def _adopt(args: Namespace, thread: dict[str, Any]) -> None:
    directory = Path(thread["cwd"])
    is_a_persons = not (thread.get("parentThreadId") or thread.get("ephemeral"))
    if is_a_persons and options.find("codex", directory) == Path(args.options):
        sessions.start(args, thread["id"], directory, find_owner=owners.codex_window)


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
