"""The commands on Linux, with what Windows or macOS lacks taken away."""

import json
import signal

import pytest

from tests.client.support import issue
from tests.support.client import until

WINDOWS = """
import asyncio, os, select, signal, sys
import psutil  # Its Linux half needs what is hidden here.

def unsupported(*_):
    raise NotImplementedError

# Windows's own event loop needs no watcher, and takes no signal handlers.
asyncio.SelectorEventLoop.add_signal_handler = unsupported
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp"]))
for module, names in {
    os: "O_PATH O_DIRECTORY O_NOFOLLOW killpg getpgid getsid geteuid getuid fork fchmod",
    signal: "SIGHUP SIGPIPE SIGKILL",
    select: "poll POLLERR POLLHUP",
    asyncio: "SafeChildWatcher",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
"""
MACOS = """
import os, select

class Poll:
    def register(self, file, _):
        self.descriptor = file if isinstance(file, int) else file.fileno()

    def poll(self, *_):
        return [(self.descriptor, select.POLLNVAL)]

import selectors
del os.O_PATH
select.poll = Poll
"""


@pytest.fixture(params=[WINDOWS, MACOS], ids=["windows", "macos"], autouse=True)
def other_system(request, tmp_path, monkeypatch):
    (tmp_path / "system").mkdir()
    (tmp_path / "system/sitecustomize.py").write_text(request.param)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "system"))


async def test_help_works_and_the_server_refuses_clearly(tcchat):
    assert "join" in "".join(await tcchat("--help").succeeds())
    for command in ["serve"], ["token", "add", "ada"]:
        assert "need Linux" in await tcchat(*command).fails()


async def test_a_worker_answers_and_stops_its_command(tcchat, server, tmp_path):
    tail = tcchat("tail", "lobby")
    script = 'read word; [ "$word" = hang ] && touch hung && exec sleep 600; echo "$word!"'
    worker = tcchat("work", "jobs", "--", "sh", "-c", script)
    assert await tcchat("ask", "lobby", "jobs", "hi").succeeds() == ["hi!"]
    await tcchat("say", "lobby", "hang", "--to=jobs").succeeds()
    await until((tmp_path / "hung").exists, 60)
    worker.process.send_signal(signal.SIGINT)
    assert (await worker.status(), "Traceback" in worker.errors) == (130, False)
    assert (await server.json("/tasks?to=jobs&format=json"))["counts"].get("ready") == 1
    await tail.printed(3)


async def test_joining_and_the_hooks_work(tcchat, server):
    token = await issue(server, "bob")
    await tcchat("join", "gemini", "--timeout=60", TCCHAT_TOKEN=token).succeeds()

    def hook(name, *options):
        event = json.dumps({"hook_event_name": name, "session_id": "s"}).encode()
        return tcchat("hook", "run", "gemini", *options, stdin=event)

    assert "your name is bob" in (await hook("SessionStart").succeeds())[0]
    waiting = hook("AfterAgent", "--wake")
    await server.parked(1)
    await server.get(f"/t/{token}/r/lobby/say/ada/hello?to=bob")
    assert (await waiting.status(), "[lobby:1]" in waiting.errors) == (2, True)
