"""Finding the process that a session lives and ends with."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

_LAUNCHERS = {"sh", "bash", "dash", "zsh", "fish", "cmd", "powershell", "pwsh", "tcchat"}


class Owner(msgspec.Struct, frozen=True):
    pid: int
    started: float
    """A pid alone may come to name another process."""
    is_shared: bool = False
    """It serves several sessions at once, as an editor's Codex does."""
    is_window: bool = False
    """It is a terminal's Codex, which shows one of its daemon's threads at a time."""

    @classmethod
    def of(cls, process: psutil.Process, **traits: bool) -> "Owner":
        return cls(process.pid, _started(process), **traits)

    @property
    def is_alive(self) -> bool:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            return _started(process) == self.started and process.status() != psutil.STATUS_ZOMBIE
        return False

    def variable(self, name: str) -> str | None:
        """Codex's hooks and servers do not get the environment in which the user started it."""
        with suppress(psutil.Error):
            return psutil.Process(self.pid).environ().get(name)
        return None


def _started(process: psutil.Process) -> float:
    """Linux counts from the boot, whose time moves whenever the clock is set."""
    return round(process.create_time() - psutil.boot_time() * psutil.LINUX, 2)


def cli_process() -> psutil.Process:
    """Return the CLI that started this process, through any shell."""
    parents = psutil.Process().parents()
    return next((p for p in parents if Path(p.name()).stem.lower() not in _LAUNCHERS), parents[0])


def is_under_codex_daemon() -> bool:
    """Reaching the daemon takes a Unix socket, and finding its windows a terminal device."""
    return psutil.POSIX and "--managed-daemon" in cli_process().cmdline()


def find(directory: Path, taken: Collection[Owner]) -> Owner | None:
    """Return the owner of a new session, given the owners that have one already."""
    if is_under_codex_daemon():
        return codex_window(directory, taken)
    process = cli_process()
    return Owner.of(process, is_shared="app-server" in process.cmdline())


def codex_window(directory: Path, taken: Collection[Owner]) -> Owner | None:
    """Codex's daemon does not say which window shows a thread, and outlives them all.

    A new thread is that of the newest window that has none, or else of the one last typed in.
    """
    # psutil would remember the terminals, and miss any that has opened since.
    sys.modules["psutil._psposix"].get_terminal_map.cache_clear()
    ranks = {}
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error, OSError):
            if process.info["name"] != "codex" or not (terminal := process.terminal()):
                continue
            words = process.cmdline()[1:]
            if not {"app-server", "exec", "e", "review", "--no-daemon"}.isdisjoint(words):
                continue
            may_be_elsewhere = any(each.startswith(("-C", "--cd", "--worktree")) for each in words)
            if (is_here := os.path.samefile(process.cwd(), directory)) or may_be_elsewhere:
                owner, used = Owner.of(process, is_window=True), os.stat(terminal)
                recency = (used.st_atime, used.st_mtime) if owner in taken else (owner.started, 0)
                ranks[owner] = owner not in taken, is_here, recency
    return max(ranks, key=ranks.__getitem__, default=None)
