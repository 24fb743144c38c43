"""Files that several of a user's processes share, on any system."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from tcchat.client import directories

T = TypeVar("T")


class Busy(Exception):
    """Another process holds the lock."""


def name_for(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def replace(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Write a file whole or not at all. A file that is already there keeps its mode and links."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    temporary.touch(path.stat().st_mode & 0o777 if path.exists() else mode)
    temporary.write_bytes(data)
    temporary.replace(path)


@contextmanager
def locked(name: str, patience: float) -> Iterator[None]:
    """Of the standard library, only SQLite locks a file in the same way on every system."""
    path = directories.for_state() / f"{name}.lock"
    with closing(sqlite3.connect(path, patience, isolation_level=None)) as database:
        try:
            database.execute("pragma journal_mode = off")
            database.execute("begin exclusive")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise Busy from None
            raise
        os.utime(path)  # Otherwise it would be removed as old.
        yield


def read(name: str, kind: type[T]) -> T:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode((directories.for_state() / name).read_bytes(), type=kind)
    return kind()


@contextmanager
def editing(name: str, kind: type[T], patience: float) -> Iterator[T]:
    """The value is saved only if the block ends well, so at worst mail is shown twice."""
    with locked(name, patience):
        before = msgspec.json.encode(value := read(name, kind))
        yield value
        if (after := msgspec.json.encode(value)) != before:
            replace(directories.for_state() / name, after)
