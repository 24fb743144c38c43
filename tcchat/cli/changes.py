"""Applies commands through the running daemon, or directly to the store when there is none."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tcchat.admin.client import AdminClient
from tcchat.admin.protocol import SOCKET_NAME, ChangeChat, ChangeFeed
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.records import Time
from tcchat.chat.store.store import Store
from tcchat.cli.errors import CommandError
from tcchat.cli.stores import CHAT, lock_root, opened
from tcchat.cluster.position import read_position
from tcchat.feed.store.store import FeedStore
from tcchat.storage.database import Schema, Txn
from tcchat.storage.root import RootInUse, RootLock

Submit = Callable[[Any], Any]
"""It returns a command's result once that is committed, or raises its Refusal."""

UNTIMED = Time()
"""This stands in for a command's `at`, which is set where the command is applied."""

_ATTEMPTS = 100
_RETRY_SECONDS = 0.1


@contextmanager
def changing(root: Path, schema: Schema) -> Iterator[Submit]:
    with ExitStack() as resources:
        access = _gain_access(root)
        if isinstance(access, AdminClient):
            client = resources.enter_context(closing(access))
            request = ChangeChat if schema is CHAT else ChangeFeed
            yield lambda command: client.ask(request(command))
            return
        resources.callback(access.release)
        database = resources.enter_context(opened(root, schema, writable=True))
        if read_position(database) is not None:
            raise CommandError(
                f"{root} belongs to a cluster, and the other nodes would miss this change: "
                "start this node, or run the command on one that is up"
            )
        resources.callback(database.pad)
        yield partial(apply_directly, Store(database) if schema is CHAT else FeedStore(database))


def _gain_access(root: Path) -> AdminClient | RootLock:
    # A daemon that is starting or stopping holds the lock, but has no socket.
    for _ in range(_ATTEMPTS):
        if client := AdminClient.connect(root):
            return client
        with suppress(RootInUse):
            return lock_root(root)
        time.sleep(_RETRY_SECONDS)
    raise CommandError(
        f"{root} is in use, but nothing answers on its {SOCKET_NAME}: wait for the other "
        "tcchat command to finish, or for the daemon to start"
    )


def apply_directly(store: Store | FeedStore, command: Any) -> Any:
    with store.database.write() as txn:
        return apply_in(store, txn, command)


def apply_in(store: Store | FeedStore, txn: Txn, command: Any) -> Any:
    batch = store.begin(txn)
    wall = time.time_ns() // 1000
    at = batch.totals.resume(wall) if isinstance(batch, Batch) else wall
    result = replace(command, at=at).apply(batch)
    batch.finish()
    return result
