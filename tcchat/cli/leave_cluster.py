"""`tcchat leave-cluster`. The other nodes may have got further, so it counts as a restore."""

from argparse import Namespace

from tcchat.cli.errors import CommandError
from tcchat.cli.stores import check_is_root, lock_root
from tcchat.cli.succession import Root, take_over
from tcchat.storage.root import RootInUse


def run(args: Namespace) -> None:
    root = args.root
    check_is_root(root)
    try:
        lock = lock_root(root)
    except RootInUse:
        raise CommandError(f"{root} is in use: stop its daemon first") from None
    try:
        if (node := Root.read(root)) is None or node.feed_is_damaged:
            raise CommandError(f"{root} cannot be read: `tcchat verify --root {root}` says why")
        if node.position is None:
            print(f"{root} was in no cluster")
            return
        remark = take_over(root, node.handover, node.seqs_to_skip(args.skip))
    finally:
        lock.release()
    print(f"{root} has left its cluster", remark, sep="\n")
