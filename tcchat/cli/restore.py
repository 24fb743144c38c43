"""`tcchat restore`. The copy is readied inside the root, and then takes each store's place."""

import os
import shutil
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from tcchat.cli.copying import UNFINISHED, NoCopy, copy_root, dated_name, drafting
from tcchat.cli.errors import CommandError
from tcchat.cli.stores import CHAT, FEED, give_to_owner, lock_root, schemas_in
from tcchat.cli.succession import Handover, Root, defer, take_over
from tcchat.storage.database import Database, recache
from tcchat.storage.disk import DATA_FILE
from tcchat.storage.root import RootInUse, sync_directory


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
        old = Root.read(root)
        _check_may_open(copy, old, args)  # now, since copying takes long
        with drafting(draft := root / f".{UNFINISHED}"):
            try:
                copy_root(copy, draft)
            except NoCopy as cause:
                raise CommandError(f"nothing was restored: {cause}") from None
            remark = _make_ready(draft, old, args)
            give_to_owner(root, draft.rglob("*"))
            aside = _swap(root, draft)
            shutil.rmtree(draft)
    for schema in schemas_in(root):
        recache(root, schema)
    print(f"restored {root} from {copy}", remark, sep="\n")
    if aside:
        print(f"what it held is in {aside}: delete that when you no longer need it")


def _check_may_open(copy: Path, old: Root | None, args: Namespace) -> None:
    if args.open or (old and old.handover.gate):
        return
    if (found := Root.read(copy)) and not found.is_private:
        raise CommandError(
            f"{args.root} cannot tell who was let in, and {args.copy} is open to all. Add --open "
            "to restore it so; `tcchat token add` can make it private before you start the daemon"
        )


def _make_ready(draft: Path, old: Root | None, args: Namespace) -> str:
    """Return what the operator should know."""
    if (copy := Root.read(draft)) is None:
        raise CommandError(f"nothing was restored: `tcchat verify --root {args.copy}` says why")
    _check_may_open(draft, old, args)
    if copy.position is not None:
        if old:
            defer(draft, copy, old)
        return "it belongs to a cluster, and will catch up from the cluster's log"
    skip = 0 if old and old.knows_all_since(copy) else copy.seqs_to_skip(args.skip)
    return take_over(draft, old.handover if old else Handover(), skip)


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
