"""A process that ends a worker's commands once the worker has gone, even by SIGKILL.

It reads a pipe that only the worker can write to, so the pipe ends when the worker does. Each line
has the key of one run, and its state: starting, then its pid, then over. This file is run by its
path, so it imports nothing of tcchat's.
"""

import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

MARK = "TCCHAT_RUN"

_STARTING, _OVER = "starting", "over"
_HAS_GROUPS = hasattr(os, "killpg")
_GRACE_SECONDS = 1
"""This is short because the tasks may soon be tried again."""


class Family:
    """A family is a command that leads a process group, with all that it has started."""

    def __init__(self, leader: int) -> None:
        self._leader = leader
        # These are found before any signal, since a parent's death hides its children.
        self.members: list[psutil.Process] = []
        with suppress(psutil.Error, OSError):
            process = psutil.Process(leader)
            self.members = [process, *process.children(recursive=True)]

    def terminate(self) -> None:
        self._send(signal.SIGTERM)

    def kill(self) -> None:
        """Windows has only SIGTERM, which no program there can catch."""
        self._send(getattr(signal, "SIGKILL", signal.SIGTERM))

    def _send(self, number: signal.Signals) -> None:
        """Signal the group, and each member that has left it, as the program `timeout` does."""
        if _HAS_GROUPS:
            with suppress(OSError):
                os.killpg(self._leader, number)
        for member in self.members:
            with suppress(psutil.Error, OSError):
                if not _HAS_GROUPS or os.getpgid(member.pid) != self._leader:
                    member.send_signal(number)


class Guardian:
    """The worker starts the guardian process, and tells it of each command, through this."""

    def __init__(self) -> None:
        # The reading end stays open here too, so that another guardian can replace a dead one.
        self._reader, self._writer = os.pipe()
        self._process: subprocess.Popen[bytes] | None = None

    @contextmanager
    def watching(self) -> Iterator[str]:
        """Give the key for one run of a command, which must have it in the variable `MARK`."""
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=self._reader,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # A signal to the worker's whole group must spare it.
            )
        self.tell(key := secrets.token_hex(8), _STARTING)
        try:
            yield key
        finally:
            self.tell(key, _OVER)

    def tell(self, key: str, state: int | str) -> None:
        os.write(self._writer, f"{key} {state}\n".encode())

    def close(self) -> None:
        os.close(self._writer)
        os.close(self._reader)
        if self._process:
            self._process.wait()


def _leaders(lines: Iterable[str]) -> set[int]:
    """Read until the worker has gone, and return the commands that it left running."""
    states: dict[str, str] = {}
    for key, state in map(str.split, lines):
        states[key] = state
        if state == _OVER:
            del states[key]
    leaders = {int(each) for each in states.values() if each != _STARTING}
    if _STARTING in states.values():  # The worker died before it could give a command's pid.
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if states.get(process.environ().get(MARK, "")) == _STARTING:
                    leaders.add(os.getsid(process.pid) if _HAS_GROUPS else process.pid)
    return leaders


def _end(families: list[Family]) -> None:
    for family in families:
        family.terminate()
    psutil.wait_procs([each for family in families for each in family.members], _GRACE_SECONDS)
    for family in families:
        family.kill()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows it shares the worker's console.
    _end([Family(each) for each in _leaders(sys.stdin)])
