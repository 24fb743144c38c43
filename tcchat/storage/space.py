"""Keeps a store from filling its disk, its bound or its map.

Even a delete needs free pages, so a store that filled any of them could never shrink. The reserve
is allocated past the end of the data file, where no other program can take it.
"""

from contextlib import suppress
from threading import Lock

import lmdb

from tcchat.storage import disk
from tcchat.storage.database import Database, Txn

_MIN_RESERVE = 512 * 1024
_MAX_RESERVE = 64 * 2**20

_allocating = Lock()
"""The stores of a root share its bound."""


class NoSpace(lmdb.Error):
    """Its message names the cause and the way out."""


def _reserve_for(used: int) -> int:
    """A commit copies each page that it changes, and in a small store that can be all of them."""
    return min(_MIN_RESERVE + used, _MAX_RESERVE)


class Space:
    def __init__(self, database: Database, bound: int = 0) -> None:
        self._database = database
        self._bound = bound
        self._allocated = self._most = 0
        """The bytes that the data file has, and that it may have."""
        self._is_measured = False
        self._reached_freely = database.reached_bytes()
        """How far the file had got before another process's snapshot pushed it into the reserve."""

    def provide(self) -> None:
        """Allocate the reserve ahead of any write."""
        with self._database.read() as txn:
            self._provide_for(self._database.used_bytes(txn), self._database.reached_bytes())

    def look_again(self) -> None:
        """Have the next batch look at the disk. That is all that another thread may ask."""
        self._is_measured = False

    def shortage(self, txn: Txn) -> NoSpace | None:
        """Return why an ordinary write must not be committed, if it must not."""
        database = self._database
        used, reached = database.used_bytes(txn), database.reached_bytes()
        self._provide_for(used, reached)
        reserve, capacity = _reserve_for(used), min(self._allocated, self._most)
        pid = database.stale_reader() if reached + reserve // 2 > self._allocated else None
        if pid is None:
            self._reached_freely = reached
        elif reached > self._reached_freely:
            return NoSpace(f"process {pid} keeps freed pages from being used again: end it")
        if used > database.map_bytes * 3 // 4:
            cause = "the map is full: raise --map-bytes"
        elif used + reserve <= capacity:
            return None
        elif self._bound and self._most - self._allocated < disk.free_bytes(database.path):
            cause = "the stores fill --max-disk-bytes: raise it"
        else:
            cause = "the disk is full: make room"
        with database.read() as before:
            if used <= database.used_bytes(before):
                return None
        return NoSpace(f"{cause}, or drop something that `tcchat ls` shows")

    def _provide_for(self, used: int, reached: int) -> None:
        database, reserve = self._database, _reserve_for(used)
        needed = max(used, reached) + reserve
        if self._is_measured and self._allocated >= min(needed, self._most):
            return
        self._is_measured = True
        with _allocating, suppress(OSError):  # then it makes do with what it has
            self._most = self._allocated = max(self._allocated, disk.file_bytes(database.data_file))
            most = self._allocated + disk.room_bytes(database.path, self._bound)
            if self._allocated < min(needed, most):
                end = min(needed + reserve // 8, most)
                disk.allocate(database.data_file, end)
                self._allocated = end
            self._most = most
