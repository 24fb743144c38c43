"""Telling a slow server from a busy hypervisor."""

import os
import time
from pathlib import Path

_STEAL_FIELD = 8


def _stolen_seconds() -> float:
    ticks = int(Path("/proc/stat").read_text().split()[_STEAL_FIELD])
    return ticks / os.sysconf("SC_CLK_TCK")


class Steal:
    """The share of all cores' time that the machine's host has withheld since this was made."""

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._before = _stolen_seconds()

    @property
    def share(self) -> float:
        available = (time.perf_counter() - self._started) * (os.cpu_count() or 1)
        return (_stolen_seconds() - self._before) / available
