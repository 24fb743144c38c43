"""`tcchat restore`. The copy is readied inside the root, and then takes each store's place."""

import os
import shutil
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import lmdb

from tcchat.chat.commands.restoring import Gate, Issued, KeepGate, RenewGenerations, SkipIssued
from tcchat.chat.store import access
from tcchat.chat.store.snapshot import Snapshot
from tcchat.chat.store.store import Store
from tcchat.cli.apart import Crashed, apart
from tcchat.cli.changes import UNTIMED, apply_directly
from tcchat.cli.copying import UNFINISHED, NoCopy, copy_root, dated_name, drafting
from tcchat.cli.errors import CommandError
from tcchat.cli.stores import CHAT, FEED, give_to_owner, lock_root, opened, schemas_in
from tcchat.cluster.position import read_position
from tcchat.storage.audit import UNREADABLE
from tcchat.storage.database import Database, recache
from tcchat.storage.disk import DATA_FILE
from tcchat.storage.root import RootInUse, StoreError, sync_directory

T = TypeVar("T")


def run(args: Namespace) -> None:
    root, copy = args.root, args.copy
    if not Database.exists(copy, CHAT):
        raise CommandError(f"{copy} is not a backup: name the directory that holds its chat/")
    with ExitStack() as resources:
        try:
            resources.callback(lock_root(root).release)
        except RootInUse:
            raise CommandError(
                f"{root} is in use: stop its daemon first, and under systemd tcchat.socket too"
            ) from None
        gate, issued = _read(root, Gate.of), _read(root, Issued.of)
        if not (gate or args.open) and _read(copy, _is_open_to_all):
            raise CommandError(
                f"{root} cannot tell who was let in, and {copy} is open to all. Add --open to "
                "restore it so; `tcchat token add` can make it private before you start the daemon"
            )
        with drafting(draft := root / f".{UNFINISHED}"):
            try:
                copy_root(copy, draft)
            except NoCopy as cause:
                raise CommandError(f"nothing was restored: {cause}") from None
            remark = _make_ready(draft, gate, issued or Issued(), args.open)
            give_to_owner(root, draft.rglob("*"))
            aside = _swap(root, draft)
            shutil.rmtree(draft)
    for schema in schemas_in(root):
        recache(root, schema)
    print(f"restored {root} from {copy}", remark, sep="\n")
    if aside:
        print(f"what it held is in {aside}: delete that when you no longer need it")


def _read(root: Path, read: Callable[[Snapshot], T]) -> T | None:
    """Return None if the root is missing, or too damaged."""

    def attempt() -> T:
        with opened(root, CHAT) as database, Store(database).read() as snapshot:
            return read(snapshot)

    try:
        return apart(attempt)
    except (Crashed, CommandError, StoreError, lmdb.Error, *UNREADABLE):
        return None


def _is_open_to_all(snapshot: Snapshot) -> bool:
    return not access.is_private(snapshot)


def _make_ready(draft: Path, gate: Gate | None, issued: Issued, may_open: bool) -> str:
    """Return what the operator should know."""
    with opened(draft, CHAT, writable=True) as database:
        if read_position(database) is not None:
            return "it belongs to a cluster, and will catch up from the cluster's log"
        store = Store(database)
        if gate:
            apply_directly(store, KeepGate(UNTIMED, gate))
        apply_directly(store, SkipIssued(UNTIMED, issued))
        after = ""
        while after is not None:
            after = apply_directly(store, RenewGenerations(UNTIMED, after))
        database.pad()
        with store.read() as snapshot:
            is_private, tokens = access.is_private(snapshot), access.count_tokens(snapshot)
    if not (gate or is_private or may_open):
        raise CommandError("the copy is open to all: add --open to restore it so")
    state = f"it is {'private' if is_private else 'open to all'} (tokens: {tokens:,})"
    if tokens and not (gate and gate.stated):
        return f"{state}. They are the copy's, so revoke again any that you had revoked since"
    return state


def _swap(root: Path, draft: Path) -> Path | None:
    """At no moment is the root without its chat store, or a daemon would start an open, empty one.

    So the old data files are linked aside, and only then replaced.
    """
    aside, old = root / f"before-{dated_name()}", schemas_in(root)
    for schema in old:
        aside.mkdir(mode=0o700, exist_ok=True)
        (aside / schema.name).mkdir(mode=0o700)
        os.link(root / schema.name / DATA_FILE, aside / schema.name / DATA_FILE)
        give_to_owner(root, [aside, aside / schema.name])
        for directory in (aside / schema.name, aside, root):
            sync_directory(directory)
    # Chat goes first, so that the bridge's cursors are never ahead of the feed.
    for schema in (CHAT, FEED):
        store = root / schema.name
        for derived in store.glob("*"):
            if derived.is_dir():
                shutil.rmtree(derived)
            elif derived.name != DATA_FILE:
                derived.unlink()
        if Database.exists(draft, schema):
            store.mkdir(mode=0o700, exist_ok=True)
            give_to_owner(root, [store])
            (draft / schema.name / DATA_FILE).replace(store / DATA_FILE)
            sync_directory(store)
        elif store.exists():
            shutil.rmtree(store)
    sync_directory(root)
    return aside if old else None
