"""Running a worker's command on one task."""

import asyncio
import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tcchat.cli.client.guardian import MARK, Family, Guardian
from tcchat.client import Failed, Task
from tcchat.client.outputs import Output

_MAX_OUTPUT_BYTES = 2**30
"""A command that writes more is stopped, before an endless one can fill the disk."""
_REASON_BYTES = 900
_DRAIN_SECONDS = 1
"""The output of a command that has ended gets this long, since its children may hold the pipes."""
_GRACE_SECONDS = 5
_CANNOT_START = {
    errno.ENOENT: "it is missing, or its #! line names no program, as when that ends in CRLF",
    errno.ENOEXEC: "it is not a program. A script needs a #! line, with no BOM before it",
    errno.EACCES: "it, or the program on its #! line, is not executable",
}
"""These would fail every try of every task, so they stop the worker."""


class _Pipes(asyncio.SubprocessProtocol):
    def __init__(self, task: Task) -> None:
        self.output = Output(task)
        self.last_errors = b""
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self.settled = asyncio.Event()
        """This is set once the command has exited, has written too much, or is no longer wanted."""

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.last_errors = (self.last_errors + data)[-_REASON_BYTES:]
            with suppress(OSError):
                sys.stderr.buffer.write(data)
                sys.stderr.buffer.flush()
        elif self.output.size <= _MAX_OUTPUT_BYTES:
            self.output.write(data)
        else:
            self.settled.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.settled.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


class Runner:
    def __init__(self, command: list[str]) -> None:
        loop = asyncio.get_running_loop()
        self.broken: asyncio.Future[str] = loop.create_future()
        """Its result says why the command can never be started."""
        self._command = command
        self._running: set[asyncio.Task[None]] = set()
        self._guardian = Guardian()
        if sys.version_info < (3, 12):
            # The default needs a thread for each command, and loses the command if it gets none.
            asyncio.set_child_watcher(watcher := asyncio.SafeChildWatcher())
            watcher.attach_loop(loop)

    async def aclose(self) -> None:
        await asyncio.gather(*self._running, return_exceptions=True)
        self._guardian.close()

    async def run(self, task: Task) -> Output:
        """If this is cancelled it returns at once, and the command is stopped in the background."""
        pipes = _Pipes(task)
        running = asyncio.create_task(self._execute(task, pipes))
        self._running.add(running)
        running.add_done_callback(self._running.discard)

        def forget(_: object) -> None:
            pipes.output.discard()
            if not running.cancelled():
                running.exception()  # Otherwise asyncio logs the failure of a stopped command.

        try:
            await asyncio.wait([running])
            if self.broken.done() and running.exception():
                await asyncio.Future()  # This job must take no other task before it is cancelled.
            running.result()
        except BaseException:
            pipes.settled.set()
            running.add_done_callback(forget)
            raise
        return pipes.output

    async def _execute(self, task: Task, pipes: _Pipes) -> None:
        data = task.data
        with _needed_files(task) as files, self._guardian.watching() as key:
            process = await self._start(variables_of(task, files) | {MARK: key}, pipes)
            self._guardian.tell(key, process.get_pid())
            with closing(process):
                if isinstance(stdin := process.get_pipe_transport(0), asyncio.WriteTransport):
                    stdin.write(data)
                    stdin.write_eof()
                await pipes.settled.wait()
                if pipes.exited.is_set():
                    await _wait(pipes.drained, _DRAIN_SECONDS)
                else:
                    await _stop(Family(process.get_pid()), pipes)
        if pipes.output.size > _MAX_OUTPUT_BYTES:
            raise Failed(f"it was stopped after {_MAX_OUTPUT_BYTES} bytes of output")
        if status := process.get_returncode():
            cause = f"exit status {status}" if status > 0 else f"killed by signal {-status}"
            errors = pipes.last_errors.decode(errors="replace").strip()
            raise Failed(f"{cause}: {errors}" if errors else cause)

    async def _start(self, variables: dict[str, str], pipes: _Pipes) -> asyncio.SubprocessTransport:
        try:
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: pipes,
                *self._command,
                env=os.environ | variables,
                start_new_session=True,  # Whatever it starts can then be stopped with it.
            )
        except OSError as error:
            if error.errno in _CANNOT_START and not self.broken.done():
                self.broken.set_result(
                    f"cannot run {self._command[0]}: {_CANNOT_START[error.errno]}"
                )
            raise
        return process


async def _stop(family: Family, pipes: _Pipes) -> None:
    family.send(signal.SIGTERM)
    await _wait(pipes.drained, _GRACE_SECONDS)
    family.send(signal.SIGKILL)
    await pipes.exited.wait()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


@contextmanager
def _needed_files(task: Task) -> Iterator[list[Path]]:
    """Put each answer that the task needed in a file, which only this user can open."""
    if not task.needed:
        yield []
        return
    from tempfile import TemporaryDirectory  # This is slow to import, and seldom needed.

    with TemporaryDirectory(prefix="tcchat-", ignore_cleanup_errors=True) as directory:
        files = [Path(directory, str(each.seq)) for each in task.needed]
        for file, answer in zip(files, task.needed, strict=True):
            # A line gets its end, as `tcchat ask` prints it, so that `cat` keeps answers apart.
            file.write_bytes(answer.data if answer.body else answer.data + b"\n")
        yield files


def variables_of(task: Task, needed_files: list[Path]) -> dict[str, str]:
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
        "NEEDED_ANSWERS": ",".join(map(str, task.needed_answers)),
        "NEEDED_FILES": "\n".join(map(str, needed_files)),
    }
    return {f"TCCHAT_{name}": str(value) for name, value in values.items()}
