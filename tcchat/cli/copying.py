"""What backup and restore share: a verified copy of a root, made under a draft's name."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import lmdb

from tcchat.cli.apart import Crashed, apart
from tcchat.cli.errors import CommandError
from tcchat.cli.progress import progress_bar
from tcchat.cli.stores import opened, schemas_in
from tcchat.cli.verify import first_fault
from tcchat.storage import disk
from tcchat.storage.copying import GaveUp, copy_store
from tcchat.storage.database import Schema, is_damage
from tcchat.storage.root import RootInUse, RootLock, sync_directory

UNFINISHED = "unfinished"


class NoCopy(Exception):
    """Its message says why no copy could be made."""


def dated_name() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%fZ")


@contextmanager
def drafting(draft: Path) -> Iterator[None]:
    draft.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = RootLock(draft)
    except RootInUse:
        raise CommandError(f"another backup is writing to {draft}: wait for it") from None
    try:
        for left_by_a_crash in filter(Path.is_dir, draft.iterdir()):
            shutil.rmtree(left_by_a_crash)
        yield
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    finally:
        lock.release()


def copy_root(root: Path, draft: Path, bound: int = 0) -> int:
    """Return the copy's size. `bound` is the daemon's limit on the root's disk use, or 0."""
    # Chat comes first. It holds the bridge's cursors, which must not be ahead of the feed.
    copies = {}
    for schema in schemas_in(root):
        (draft / schema.name).mkdir(mode=0o700)
        copies[schema.name] = copy = draft / schema.name / UNFINISHED
        try:
            apart(partial(_copy, root, schema, copy, bound))
        except Crashed as cause:
            raise _damaged(root / schema.name, cause) from None
    size = sum(copy.stat().st_size for copy in copies.values())
    # Chat's data file is what makes a directory a root, so it appears last.
    for copy in reversed(copies.values()):
        copy.rename(copy.with_name(disk.DATA_FILE))
        sync_directory(copy.parent)
    for schema in schemas_in(draft):
        if fault := first_fault(draft, schema):
            raise _damaged(root / schema.name, fault)
        disk.uncache(draft / schema.name / disk.DATA_FILE)
    return size


def _copy(root: Path, schema: Schema, path: Path, bound: int) -> None:
    with opened(root, schema, scanning=True) as database:
        with database.read() as txn:
            entries = sum(txn.stat(table)["entries"] for table in database.tables.values())
        try:
            with progress_bar(f"copying {schema.name}", " entries", entries) as bar:
                copy_store(database, path, bound, bar.update)
        except (GaveUp, lmdb.Error, OSError) as error:
            if is_damage(error) or isinstance(error, lmdb.BadValsizeError):
                raise _damaged(database.path, error) from None
            raise NoCopy(f"copying {database.path} failed: {error}") from None


def _damaged(store: Path, cause: object) -> NoCopy:
    return NoCopy(f"{store} is damaged ({cause}). `tcchat verify --root {store.parent}` says more")
