"""`tcchat status`."""

from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from tcchat.admin.client import AdminClient
from tcchat.admin.protocol import AskActivity
from tcchat.admin.status import Activity, ChatStatus, FeedStatus, Status, Usage
from tcchat.chat.store.store import Store
from tcchat.cli.stores import CHAT, FEED, check_is_root, opened, schemas_in
from tcchat.cli.tables import print_json
from tcchat.feed.store.store import FeedStore
from tcchat.refusal import Refusal
from tcchat.storage import disk


def run(args: Namespace) -> None:
    root = args.root
    check_is_root(root)
    daemon = _activity(root)
    feed = _feed(root, daemon.feed_cap if daemon else None) if FEED in schemas_in(root) else None
    taken = Usage(disk.taken_bytes(root), (daemon.disk_cap if daemon else 0) or None)
    status = Status(daemon, chat_status(root), feed, taken, disk.free_bytes(root))
    if args.json:
        print_json(status)
    else:
        print(status.as_text(), end="")


def disk_bound(root: Path) -> int:
    """Return the running daemon's --max-disk-bytes, or 0."""
    with suppress(Refusal, OSError):  # a silent daemon is no reason to go without a backup
        if daemon := _activity(root):
            return daemon.disk_cap
    return 0


def _activity(root: Path) -> Activity | None:
    client = AdminClient.connect(root)
    if client is None:
        return None
    with closing(client):
        return msgspec.convert(client.ask(AskActivity()), Activity)


def chat_status(root: Path) -> ChatStatus:
    with opened(root, CHAT) as database, Store(database).read() as snapshot:
        return ChatStatus.of(snapshot, database.file_bytes())


def _feed(root: Path, cap: int | None) -> FeedStatus:
    with opened(root, FEED) as database, FeedStore(database).read() as snapshot:
        totals = snapshot.totals()
        return FeedStatus(
            totals.messages, snapshot.topic_count(), Usage(totals.size, cap), database.file_bytes()
        )
