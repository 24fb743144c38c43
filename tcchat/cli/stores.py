"""Opening a root's stores from outside the daemon."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import lmdb

from tcchat.chat.store import formats
from tcchat.cli.errors import CommandError
from tcchat.feed.store import layout
from tcchat.storage.database import Database, Schema, map_size_for
from tcchat.storage.disk import DATA_FILE, prefetch
from tcchat.storage.root import RootLock

CHAT, FEED = formats.SCHEMA, layout.SCHEMA


def schemas_in(root: Path) -> list[Schema]:
    return [schema for schema in (CHAT, FEED) if Database.exists(root, schema)]


def check_is_root(root: Path) -> None:
    if not Database.exists(root, CHAT):
        raise CommandError(f"{root} is not a tcchat data directory: set --root or CHAT_ROOT")


def lock_root(root: Path) -> RootLock:
    with creating(root, [root / "lock"]):
        return RootLock(root)


@contextmanager
def opened(
    root: Path, schema: Schema, *, writable: bool = False, scanning: bool = False
) -> Iterator[Database]:
    """Reading is safe beside a running daemon. Writing needs the root's lock.

    `scanning` says that all of it will be read.
    """
    path = root / schema.name
    size = (path / DATA_FILE).stat().st_size if Database.exists(root, schema) else 0
    readahead = scanning and size > 0 and not prefetch(path / DATA_FILE)
    with creating(root, [path, path / DATA_FILE, path / "lock.mdb"]):
        database = Database(
            root, schema, map_size_for(size), readonly=not writable, readahead=readahead
        )
    with closing(database):
        try:
            yield database
        except lmdb.Error as error:
            raise CommandError(f"cannot use {path}: {error}") from None


@contextmanager
def creating(root: Path, paths: Iterable[Path]) -> Iterator[None]:
    """Give the root's owner any of `paths` that are made inside the block."""
    absent = [path for path in paths if not path.exists()]
    try:
        yield
    finally:
        give_to_owner(root, filter(Path.exists, absent))


def give_to_owner(root: Path, paths: Iterable[Path]) -> None:
    """The daemon's user could not open what the superuser has made."""
    if os.geteuid() == 0:
        for path in paths:
            owner = root.stat()
            os.lchown(path, owner.st_uid, owner.st_gid)
