"""`tcchat backup`. A copy is made under a draft's name, and renamed once it is on the disk."""

import os
import re
import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from threading import Event, Thread

import lmdb

from tcchat.cli.errors import CommandError
from tcchat.cli.progress import progress_bar
from tcchat.cli.stores import DATA_FILE, check_is_root, creating, give_to_owner, opened, schemas_in
from tcchat.storage.database import Database
from tcchat.storage.root import RootInUse, RootLock, sync_directory

_DATED_FORMAT = "%Y-%m-%dT%H%M%S.%fZ"
_DATED = re.compile(r"\d{4}-\d\d-\d\dT\d{6}\.\d{6}Z")
_UNFINISHED = "unfinished"
_PROGRESS_SECONDS = 0.2


def run(args: Namespace) -> None:
    root, dest = args.root, args.dest.resolve()
    check_is_root(root)
    if args.keep:
        with creating(root, [dest]):
            dest.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = dest / f".{_UNFINISHED}"
        dest /= datetime.now(UTC).strftime(_DATED_FORMAT)
    elif dest.exists() and (not dest.is_dir() or any(dest.iterdir())):
        raise CommandError(f"{dest} is not empty: name a new directory, or use --keep N")
    elif dest.is_mount():
        raise CommandError(f"{dest} is a mount point: name a new directory inside it")
    else:
        draft = dest.with_name(f".{dest.name}.{_UNFINISHED}")

    with _drafting(draft):
        size = _copy_stores(root, draft)
        give_to_owner(root, [draft, *draft.rglob("*")])
        sync_directory(draft)
        draft.rename(dest)
    sync_directory(dest.parent)
    print(f"backed up {size:,} bytes to {dest}")
    if args.keep:
        _prune(dest, args.keep, root)


@contextmanager
def _drafting(draft: Path) -> Iterator[None]:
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


def _copy_stores(root: Path, draft: Path) -> int:
    # Chat comes first. It holds the bridge's cursors, which must not be ahead of the feed.
    copies = []
    for schema in schemas_in(root):
        (draft / schema.name).mkdir(mode=0o700)
        copies.append(draft / schema.name / _UNFINISHED)
        with opened(root, schema) as database:
            _copy(database, copies[-1])
    size = sum(copy.stat().st_size for copy in copies)
    # Chat's data file is what makes a directory a root, so it appears last.
    for copy in reversed(copies):
        copy.rename(copy.with_name(DATA_FILE))
        sync_directory(copy.parent)
    return size


def _copy(database: Database, path: Path) -> None:
    path.touch(0o600)
    with path.open("wb") as file, _showing_growth(path, database):
        try:
            database.env.copyfd(file.fileno(), compact=True)
            os.fsync(file.fileno())
        except (lmdb.Error, OSError) as error:
            raise CommandError(
                f"copying {database.path} failed, so no backup was made: {error}"
            ) from None


@contextmanager
def _showing_growth(path: Path, database: Database) -> Iterator[None]:
    """LMDB reports nothing while it copies, so a thread watches the file."""
    done = Event()
    with progress_bar(database.schema.name, "B", database.file_bytes()) as bar:

        def watch() -> None:
            while not done.wait(_PROGRESS_SECONDS):
                bar.update(path.stat().st_size - bar.n)

        watcher = Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()


def _prune(newest: Path, keep: int, root: Path) -> None:
    others = sorted(
        path
        for path in newest.parent.iterdir()
        if _DATED.fullmatch(path.name) and path not in (newest, root.resolve())
    )
    for path in others[::-1][keep - 1 :]:
        # Renamed first, so that an interruption cannot leave half a backup under a dated name.
        with _drafting(draft := path.with_name(f".{_UNFINISHED}")):
            path.rename(draft / path.name)
            shutil.rmtree(draft)
        print(f"deleted {path}")
