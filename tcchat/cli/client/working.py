"""`tcchat work`."""

import asyncio
import errno
import os
import shutil
import signal
import sys
from argparse import Namespace
from contextlib import closing, suppress
from functools import partial
from typing import Any

from tcchat.cli.client.posting import MAX_BODY_BYTES
from tcchat.cli.client.terminal import connect
from tcchat.cli.errors import CommandError
from tcchat.client import AsyncClient, Failed, Task

_MAX_JOBS = 1000
_REASON_BYTES = 900
_DRAIN_SECONDS = 1
"""For the output of a command that has ended. What it started may keep the pipes open."""
_GRACE_SECONDS = 5
_CANNOT_START = {
    errno.ENOENT: "it is missing, or its #! line names no program, as when that ends in CRLF",
    errno.ENOEXEC: "it is not a program. A script needs a #! line, with no BOM before it",
    errno.EACCES: "it, or the program on its #! line, is not executable",
}
"""These would fail every try of every task, so they stop the worker."""
_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT, signal.SIGHUP


def run(args: Namespace) -> int:
    if not args.words:
        raise CommandError("name the command to run, as in: tcchat work INBOX -- claude -p")
    if shutil.which(args.words[0]) is None:
        raise CommandError(
            f"cannot run {args.words[0]}: there is no such program. No shell is used"
        )
    if not 1 <= args.jobs <= _MAX_JOBS:
        raise CommandError(f"--jobs must be from 1 to {_MAX_JOBS}")
    return asyncio.run(_work(args))


async def _work(args: Namespace) -> int:
    loop, runner = asyncio.get_running_loop(), _Runner(args.words)
    stopped: asyncio.Future[int] = loop.create_future()

    def stop(number: int) -> None:
        if not stopped.done():
            stopped.set_result(128 + number if number == signal.SIGINT else 0)

    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(number, stop, number)
    async with connect(AsyncClient, args) as chat:
        work = partial(chat.work, rooms=",".join(args.room), senders=",".join(args.senders))
        jobs = [
            asyncio.create_task(
                work(args.inbox, runner.run, lease=args.lease, retry_delay=args.delay)
            )
            for _ in range(args.jobs)
        ]
        endings: list[asyncio.Future[Any]] = [stopped, runner.broken, *jobs]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        for job in jobs:
            job.cancel()
        outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    await asyncio.gather(*runner.running)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    if runner.broken.done():
        raise CommandError(runner.broken.result())
    return stopped.result()


class _Output(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.out = bytearray()
        self.errors = b""
        """Only their end."""
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self.settled = asyncio.Event()
        """It has exited, or has written more than could be posted, or is no longer wanted."""

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.errors = (self.errors + data)[-_REASON_BYTES:]
            with suppress(OSError):
                sys.stderr.buffer.write(data)
                sys.stderr.buffer.flush()
        elif len(self.out) <= MAX_BODY_BYTES:
            self.out += data
        else:
            self.settled.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.settled.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


class _Runner:
    def __init__(self, command: list[str]) -> None:
        self.running: set[asyncio.Task[str]] = set()
        self.broken: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Why the command cannot be started, once that is known."""
        self._command = command

    async def run(self, task: Task) -> bytes:
        """If it is cancelled it returns at once, and the command is stopped in the background."""
        output = _Output()
        running = asyncio.create_task(self._execute(task.data, _variables(task), output))
        self.running.add(running)
        running.add_done_callback(self.running.discard)
        try:
            if failure := await asyncio.shield(running):
                if self.broken.done():
                    await asyncio.Future()  # until it is cancelled, so that it takes no other
                raise Failed(failure)
        finally:
            output.settled.set()
        return bytes(output.out)

    async def _execute(self, data: bytes, variables: dict[str, str], output: _Output) -> str:
        """Return why it failed, if it did."""
        try:
            # In a session of its own, so that whatever it starts can be stopped with it.
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: output, *self._command, env=os.environ | variables, start_new_session=True
            )
        except OSError as error:
            cause = _CANNOT_START.get(error.errno or 0, error.strerror)
            failure = f"cannot run {self._command[0]}: {cause}"
            if error.errno in _CANNOT_START and not self.broken.done():
                self.broken.set_result(failure)
            return failure
        with closing(process):
            if isinstance(stdin := process.get_pipe_transport(0), asyncio.WriteTransport):
                stdin.write(data)
                stdin.write_eof()
            await output.settled.wait()
            if output.exited.is_set():
                await _wait(output.drained, _DRAIN_SECONDS)
            else:
                await _stop(process.get_pid(), output)
        if len(output.out) > MAX_BODY_BYTES:
            return f"its output is over {MAX_BODY_BYTES} bytes, too much to post"
        if not (status := process.get_returncode()):
            return ""
        cause = f"exit status {status}" if status > 0 else f"killed by signal {-status}"
        errors = output.errors.decode(errors="replace").strip()
        return f"{cause}: {errors}" if errors else cause


async def _stop(group: int, output: _Output) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGTERM)
        await _wait(output.drained, _GRACE_SECONDS)
        os.killpg(group, signal.SIGKILL)
    await output.exited.wait()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _variables(task: Task) -> dict[str, str]:
    values = {
        "INBOX": task.inbox,
        "ROOM": task.room,
        "SEQ": task.seq,
        "FROM": task.author,
        "VERIFIED": int(task.verified or task.signed),
        "TO": ",".join(task.to),
        "RE": task.re or "",
        "TEXT": task.text,
        "TRY": task.attempt,
    }
    return {f"TCCHAT_{name}": str(value) for name, value in values.items()}
