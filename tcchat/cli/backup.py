"""`tcchat backup`. A copy gets its name only once it is on the disk, and verified."""

import re
import shutil
from argparse import Namespace
from pathlib import Path

from tcchat.cli.copying import UNFINISHED, NoCopy, copy_root, dated_name, drafting
from tcchat.cli.errors import CommandError
from tcchat.cli.status import disk_bound
from tcchat.cli.stores import CHAT, FEED, check_is_root, creating, give_to_owner
from tcchat.storage.root import sync_directory

_DATED = re.compile(r"\d{4}-\d\d-\d\dT\d{6}\.\d{6}Z")


def run(args: Namespace) -> None:
    root, dest = args.root, args.dest.resolve()
    check_is_root(root)
    if any(dest.is_relative_to((root / each.name).resolve()) for each in (CHAT, FEED)):
        raise CommandError(f"{dest} is in a store, where a restore would delete it: name another")
    if args.keep:
        with creating(root, [dest]):
            dest.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = dest / f".{UNFINISHED}"
        dest /= dated_name()
    elif dest.exists() and (not dest.is_dir() or any(dest.iterdir())):
        raise CommandError(f"{dest} is not empty: name a new directory, or use --keep N")
    elif dest.is_mount():
        raise CommandError(f"{dest} is a mount point: name a new directory inside it")
    else:
        draft = dest.with_name(f".{dest.name}.{UNFINISHED}")

    with drafting(draft):
        try:
            size = copy_root(root, draft, disk_bound(root))
        except NoCopy as cause:
            raise CommandError(f"no backup was made: {cause}") from None
        give_to_owner(root, [draft, *draft.rglob("*")])
        sync_directory(draft)
        draft.rename(dest)
    sync_directory(dest.parent)
    print(f"backed up {size:,} bytes to {dest}")
    if args.keep:
        _prune(dest, args.keep, root)


def _prune(newest: Path, keep: int, root: Path) -> None:
    others = sorted(
        path
        for path in newest.parent.iterdir()
        if _DATED.fullmatch(path.name) and path not in (newest, root.resolve())
    )
    for path in others[::-1][keep - 1 :]:
        # Renamed first, so that an interruption cannot leave half a backup under a dated name.
        with drafting(draft := path.with_name(f".{UNFINISHED}")):
            path.rename(draft / path.name)
            shutil.rmtree(draft)
        print(f"deleted {path}")
