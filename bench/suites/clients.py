"""Each feature through the Python clients and the commands, on an open server and a private one."""

import asyncio
import json
import logging
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from subprocess import PIPE
from typing import Any

from bench import seed, servers
from bench.client import milliseconds
from bench.grid.sizes import SIZES, Size
from bench.matrix import both, rank
from bench.report import Run, at_most, figure, row, table
from bench.target import Target, checked
from bench.traffic import SHORT
from bench.ways import Way, Ways
from tcchat.chat.rules.bodies import Body
from tcchat.client import AsyncClient, Client

_CALLS, _COMMANDS, _TASKS = 50, 7, 500
_STARTS, _BACKLOG = 41, 100_000
_NOT_INHERITED = "TCCHAT_", "XDG_", "GEMINI_", "PYTHONDONTWRITEBYTECODE"
_FILE = random.Random(1).randbytes(2**20)
_COLD = [seed.name("c", number) for number in range(_CALLS)]
_HOT = _COLD[:1]
_FOLLOWED = {"short": 64_000, "long": 768}
_FOLLOWED_ROOMS = 64
_TCCHAT = servers.BIN / "tcchat"


@dataclass(frozen=True)
class _Feature:
    call: Callable[[Any, Any], Any]
    """Given either client, and a name or what `prepare` made of it."""
    worked: Callable[[Any], object] = bool
    command: str = ""
    """With {} for the name."""
    stdin: bytes = b""
    printed: bytes = b"ok "
    prepare: Callable[[Client, str], object] = lambda _, name: name


def _followed(size: Size) -> dict[str, list[str]]:
    return {"One room": [size.name], f"{_FOLLOWED_ROOMS} cold rooms": size.cold[:_FOLLOWED_ROOMS]}


def _contents() -> Iterator[object]:
    body = Body.of(_FILE)
    for name in _COLD:
        yield from (*seed.thread(name, 50), *seed.mail(f"mail-{name}", name, 50))
        yield from (seed.file(f"file-{name}", body), seed.note("file", name, body=body))
        yield from (*seed.messages(f"line-{name}", 1), seed.note("line", name))
    yield from seed.mail("mail", "agent", 50)
    for size in SIZES:
        for rooms in _followed(size).values():
            for room in rooms:
                yield from seed.messages(room, _FOLLOWED[size.name] // len(rooms), size.text)


def _sized(kind: str, data: bytes) -> dict[str, _Feature]:
    def add_task(chat: Client, name: str) -> str:
        chat.say(f"work-{name}", data, to=(inbox := f"{kind}-{name}"))
        return inbox

    return {
        "Get": _Feature(
            lambda chat, name: chat.get(f"{kind}-{name}", 1),
            lambda got: got.endswith(data),
            f"get {kind}-{{}} 1",
            printed=data,
        ),
        "Read a note of": _Feature(
            lambda chat, name: chat.note(kind, name), lambda note: note.data == data
        ),
        "Say": _Feature(
            lambda chat, name: chat.say(f"log-{name}", data), command="say log-{} -", stdin=data
        ),
        "Address": _Feature(
            lambda chat, name: chat.say(f"log-{name}", data, to=f"to-{name}"),
            command="say log-{0} - --to to-{0}",
            stdin=data,
        ),
        "Set a note of": _Feature(lambda chat, name: chat.set_note(kind, name, data)),
        "Take": _Feature(
            lambda chat, inbox: chat.take(inbox, lease=3600),
            lambda task: task.data == data,
            prepare=add_task,
        ),
        "Answer with": _Feature(
            lambda chat, task: chat.done(task, data),
            worked=lambda _: True,  # it raises otherwise
            prepare=lambda chat, name: chat.take(add_task(chat, name)),
        ),
        "Ask `tcchat work -- cat` for": _Feature(
            lambda chat, name: chat.ask(f"log-{name}", "echo", data),
            lambda answer: answer.data == data,
            "ask log-{} echo -",
            data,
            data,
        ),
    }


def _features() -> dict[str, _Feature]:
    def is_page(messages: list[object]) -> bool:
        return len(messages) == 50

    sizes = {"a line": _sized("line", SHORT.encode()), "1 MiB": _sized("file", _FILE)}
    return {
        "Read 50 messages": _Feature(lambda chat, name: chat.read(name), is_page),
        "Read a thread of 50": _Feature(lambda chat, name: chat.thread(name, 1), is_page),
        "Read an inbox of 50": _Feature(
            lambda chat, name: chat.inbox(name), is_page, "inbox --nick {}", printed=SHORT.encode()
        ),
        "A batch of 100": _Feature(
            lambda chat, name: chat.say_many(f"log-{name}", [SHORT] * 100),
            lambda seqs: all(isinstance(each, int) for each in seqs),
        ),
        **{f"{name} {size}": each for size, rows in sizes.items() for name, each in rows.items()},
    }


def _url(target: Target) -> str:
    return f"http://127.0.0.1:{target.port}" + (f"/t/{target.secret}" if target.secret else "")


async def _keep(call: Awaitable[object], results: list[object]) -> None:
    """A Runner formats each task's result, which for a file takes longer than fetching it."""
    results.append(await call)


def _called(feature: _Feature, names: Sequence[str], is_async: bool = False) -> Way:
    def way(target: Target) -> float:
        times, results = [], []
        with Client(_url(target), nick="agent") as chat, asyncio.Runner() as runner:
            other = AsyncClient(_url(target), nick="agent")

            def call(subject: object) -> None:
                if is_async:
                    runner.run(_keep(feature.call(other, subject), results))
                else:
                    results.append(feature.call(chat, subject))

            for name in islice(cycle(names), _CALLS):
                times.append(milliseconds(partial(call, feature.prepare(chat, name))))
                if not feature.worked(result := results.pop()):
                    raise RuntimeError(f"a call gave {result!r:.400}")
            runner.run(other.close())
        return statistics.median(times)

    return way


def _command_ms(
    target: Target, words: Sequence[str], stdin: bytes, printed: bytes, **variables: str
) -> float:
    environment, outputs = os.environ | {"TCCHAT_URL": _url(target)} | variables, []
    run = partial(
        subprocess.check_output, [_TCCHAT, *words], input=stdin, env=environment, stderr=PIPE
    )
    elapsed = milliseconds(lambda: outputs.append(run()))
    checked(outputs[0], printed)
    return elapsed


def _run(feature: _Feature, names: Sequence[str]) -> Way:
    return lambda target: statistics.median(
        _command_ms(target, feature.command.format(name).split(), feature.stdin, feature.printed)
        for name in islice(cycle(names), _COMMANDS)
    )


@contextmanager
def _tail(target: Target, rooms: list[str]) -> Iterator[Iterator[object]]:
    command = [_TCCHAT, "tail", f"--url={_url(target)}", *(f"{room}:0" for room in rooms)]
    with subprocess.Popen(command, stdout=PIPE) as tail:
        try:
            yield tail.stdout
        finally:
            tail.terminate()


@contextmanager
def _follow(target: Target, rooms: list[str]) -> Iterator[Iterator[object]]:
    with Client(_url(target)) as chat:
        yield chat.follow(dict.fromkeys(rooms, 0))


def _caught_up(reader: Callable[..., Any], rooms: list[str], wanted: int, target: Target) -> float:
    def seconds(rooms: list[str], wanted: int) -> float:
        started = time.perf_counter()
        with reader(target, rooms) as messages:
            for _ in range(wanted):
                next(messages)
            return time.perf_counter() - started

    starting = min(seconds([f"line-{_HOT[0]}"], 1) for _ in range(3))
    return wanted / (seconds(rooms, wanted) - starting)


def _following() -> dict[str, Ways]:
    return {
        f"{name}, {size.name}": {
            column: partial(_caught_up, reader, rooms, _FOLLOWED[size.name])
            for column, rooms in _followed(size).items()
        }
        for name, reader in (("`tcchat tail`", _tail), ("`Client.follow`", _follow))
        for size in SIZES
    }


def _over_python(run: Callable[[], object]) -> float:
    """The two take turns, so that a busy moment slows both."""
    python = partial(subprocess.check_output, [sys.executable, "-c", "pass"])
    pairs = [(milliseconds(run), milliseconds(python)) for _ in range(_STARTS)]
    ours, pythons = map(statistics.median, zip(*pairs, strict=True))
    return ours / pythons


def _starting(run: Run) -> None:
    """The hooks are those of a project that has joined. Gemini's plugin needs no Gemini."""
    (home := run.directory / "home").mkdir()
    # As in an installed copy, the first run leaves its bytecode for the others.
    kept = {k: each for k, each in os.environ.items() if not k.startswith(_NOT_INHERITED)}
    backlog = seed.mail("backlog", "agent--behind", _BACKLOG)
    with both(run.directory / "starting", backlog, dupe_filter_seconds=0) as (_, target):

        def tcchat(*words: str, stdin: bytes = b"") -> bytes:
            variables = kept | {"HOME": str(home), "TCCHAT_URL": _url(target)}
            return subprocess.check_output([_TCCHAT, *words], input=stdin, env=variables, cwd=home)

        def hook(session: str, name: str, **fields: object) -> bytes:
            event = {"hook_event_name": name, "session_id": session, "cwd": str(home), **fields}
            return tcchat("hook", "run", "gemini", stdin=json.dumps(event).encode())

        def silent(session: str, name: str = "AfterTool", **fields: object) -> None:
            if told := hook(session, name, **fields):
                raise RuntimeError(f"a hook said {told!r:.400}")

        subprocess.run(["git", "init", "-q", home], check=True)
        tcchat("join", "gemini")
        checked(hook("idle", "SessionStart", source="startup"), b"your name is agent.")
        checked(hook("full", "SessionStart", source="startup", session_title="behind"), b"more")
        edit = partial(silent, "idle", "BeforeTool", tool_input={"file_path": "a.py"})
        table("Starting, over `python -c pass`", "Measured", "Target")
        for name, action, most in (
            ("The hook after a tool, with no mail", partial(silent, "idle"), 3),
            (f"The same, with {_BACKLOG:,} messages pending", partial(silent, "full"), 3),
            ("`tcchat say`", lambda: checked(tcchat("say", "lobby", SHORT), b"ok "), 5),
            ("`tcchat get`", lambda: checked(tcchat("get", "backlog", "1"), SHORT.encode()), 5),
        ):
            row(name, *at_most(_over_python(action), most))
        row("The guard before an edit", figure(_over_python(edit)), "")


def _hooks_and_workers(run: Run, target: Target) -> None:
    def hook(session: int) -> float:
        event = json.dumps({"hook_event_name": "AfterTool", "session_id": str(session)}).encode()
        state = str(run.directory)
        return _command_ms(target, ["hook"], event, SHORT.encode(), XDG_STATE_HOME=state)

    # A session is shown each message once.
    showing = statistics.median(map(hook, range(_COMMANDS)))
    table("Hooks and workers", "Measured", "Target")
    row("`tcchat hook`, showing 50 messages", *at_most(showing, 150, "ms"))
    with Client(_url(target)) as chat:
        chat.say_many("work", [SHORT] * _TASKS, to="jobs")
        elapsed = milliseconds(lambda: chat.work("jobs", lambda _: "green", limit=_TASKS))
    row("Tasks through one `Client.work`", figure(_TASKS / elapsed * 1000, "/s"), "")


def measure(run: Run) -> None:
    logging.getLogger("tcchat.client").setLevel(logging.ERROR)  # no one reads most of these inboxes
    _starting(run)
    features = _features()
    calls = {
        name: {
            "`Client`": _called(each, _HOT),
            "`AsyncClient`": _called(each, _HOT, is_async=True),
            "Cold": _called(each, _COLD),
        }
        for name, each in features.items()
    }
    commands = {
        name: {"Command": _run(each, _HOT), "Cold": _run(each, _COLD)}
        for name, each in features.items()
        if each.command
    }
    # The same text is sent again and again.
    pair = both(run.directory / "clients", _contents(), dupe_filter_seconds=0)
    with pair as (public, private), ExitStack() as stack:
        _hooks_and_workers(run, private)
        for target in (public, private):
            command = [_TCCHAT, "work", "echo", f"--url={_url(target)}", "--", "cat"]
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
        variants = {"Token": private}
        rank("Median ms", calls, public, variants)
        rank("Median ms, with Python's start", commands, public, variants)
        rank("Messages a second, catching up", _following(), public, variants)
