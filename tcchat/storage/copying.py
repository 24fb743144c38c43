"""Copies a store entry by entry.

LMDB's own copy takes whole pages, and those hold scraps of what was deleted: after the end of a
long value, and in the keys that only steer a search.
"""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

import lmdb

from tcchat.storage import disk
from tcchat.storage.database import MAX_TABLES, Database, Table, Txn

T = TypeVar("T")
_Entries = list[tuple[bytes, bytes]]

_STEP_BYTES = 2 * 2**20
_ENTRY_BYTES = 10
"""What LMDB adds to a key and its value."""
_LOOK_SECONDS = 0.05
_STALL_SECONDS = 120


class GaveUp(Exception):
    pass


def copy_store(
    database: Database, path: Path, bound: int = 0, progress: Callable[[int], object] = int
) -> None:
    """Copy the store as of one instant, and sync it. `bound` is the root's disk limit, or 0.

    `progress` is told how many more entries have been copied.
    """
    copier = _Copier(database, bound)
    try:
        copier.run(path, progress)
    finally:
        copier.thread.shutdown(wait=False)
    with path.open("rb") as file:
        os.fsync(file.fileno())


class _Copier:
    """It writes on another thread, so that it can end its snapshot if the copy's disk hangs."""

    def __init__(self, database: Database, bound: int) -> None:
        self.thread = ThreadPoolExecutor(1)
        self._database = database
        self._bound = bound
        self._began_at = database.file_bytes()

    def run(self, path: Path, progress: Callable[[int], object]) -> None:
        database = self._database
        with database.read() as txn:
            env = self._do(_create, path, database.map_bytes)
            for name, table in {"meta": database.meta, **database.tables}.items():
                copied = 0
                for entries in _steps(txn, table):
                    copied += self._do(_append, env, name, entries)
                    progress(len(entries))
                if copied != txn.stat(table)["entries"]:
                    raise lmdb.CorruptedError(f"the {name} table has lost its order or its count")
        env.close()

    def _do(self, write: Callable[..., T], *arguments: Any) -> T:
        writing, started = self.thread.submit(write, *arguments), time.monotonic()
        while True:
            self._check_growth()
            if wait([writing], _LOOK_SECONDS).done:
                return writing.result()
            if time.monotonic() - started > _STALL_SECONDS:
                raise GaveUp(f"the copy's disk has taken nothing for {_STALL_SECONDS} seconds")

    def _check_growth(self) -> None:
        """While a snapshot is open, the daemon cannot reuse freed pages."""
        database = self._database
        grown = database.file_bytes() - self._began_at
        if grown and grown > disk.spare_bytes(database.path, self._bound):
            raise GaveUp(
                "meanwhile the store grew by half of the room that it had left. Make room, "
                "or copy to a faster disk or at a quieter time"
            )


def _steps(txn: Txn, table: Table) -> Iterator[_Entries]:
    """Yield at least one step, so that an empty table is made too."""
    entries: _Entries = []
    size = 0
    for entry in txn.cursor(table):
        entries.append(entry)
        size += len(entry[0]) + len(entry[1]) + _ENTRY_BYTES
        if size >= _STEP_BYTES:
            yield entries
            entries, size = [], 0
    yield entries


def _create(path: Path, map_bytes: int) -> lmdb.Environment:
    return lmdb.open(
        str(path), map_bytes, subdir=False, lock=False, sync=False, mode=0o700, max_dbs=MAX_TABLES
    )


def _append(env: lmdb.Environment, name: str, entries: _Entries) -> int:
    table = env.open_db(name.encode())
    with env.begin(write=True) as txn:
        return txn.cursor(table).putmulti(entries, append=True)[1]
