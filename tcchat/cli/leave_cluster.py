"""`tcchat leave-cluster`."""

from argparse import Namespace

from tcchat.cli.errors import CommandError
from tcchat.cli.stores import check_is_root, lock_root, opened, schemas_in
from tcchat.cluster.position import forget_position
from tcchat.storage.root import RootInUse


def run(args: Namespace) -> None:
    root, left = args.root, False
    check_is_root(root)
    try:
        lock = lock_root(root)
    except RootInUse:
        raise CommandError(f"{root} is in use: stop its daemon first") from None
    try:
        for schema in schemas_in(root):
            with opened(root, schema, writable=True) as database:
                left |= forget_position(database)
    finally:
        lock.release()
    print(f"{root} has left its cluster" if left else f"{root} was in no cluster")
