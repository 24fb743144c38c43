"""`tcchat ls`. It reads in slices, since an open snapshot makes a busy store's file grow."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from heapq import nsmallest
from itertools import groupby, islice
from typing import NamedTuple

from tcchat.chat.store import layout, ready
from tcchat.chat.store.snapshot import decode_note
from tcchat.chat.store.store import Store
from tcchat.cli.errors import CommandError
from tcchat.cli.stores import CHAT, check_is_root, opened
from tcchat.cli.tables import print_json, print_table
from tcchat.storage.audit import UNREADABLE
from tcchat.storage.database import scan

_SLICE = 2000


class _Size(NamedTuple):
    name: str
    entries: int
    bytes: int


def run(args: Namespace) -> None:
    check_is_root(args.root)
    kinds = [args.kind] if args.kind else list(_KINDS)
    with opened(args.root, CHAT) as database:
        store = Store(database)
        try:
            found = {kind: nsmallest(args.limit, _KINDS[kind][0](store), _rank) for kind in kinds}
        except UNREADABLE:
            raise CommandError(f"{database.path} is damaged: `tcchat verify` says where") from None
    if args.json:
        print_json({kind: [size._asdict() for size in sizes] for kind, sizes in found.items()})
        return
    for kind, sizes in found.items():
        if sizes:
            print_table((*_KINDS[kind][1], "BYTES"), sizes)
        else:
            print(f"no {kind}\n")


def _rank(size: _Size) -> tuple[int, str]:
    return -size.bytes, size.name


def _rooms(store: Store) -> Iterator[_Size]:
    after = ""
    while True:
        with store.read() as snapshot:
            names = islice(snapshot.room_names(after=after), _SLICE)
            rooms = {name: snapshot.room(name) for name in names}
        if not rooms:
            return
        yield from (
            _Size(name, room.count, room.bytes) for name, room in rooms.items() if room.live
        )
        after = max(rooms)


def _namespaces(store: Store) -> Iterator[_Size]:
    entries = _entries(store, "notes")
    for namespace, notes in groupby(entries, lambda entry: layout.split_note_key(entry[0])[0]):
        count = size = 0
        for _, stored in notes:
            count, size = count + 1, size + decode_note(stored).size
        yield _Size(namespace, count, size)


def _inboxes(store: Store) -> Iterator[_Size]:
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for source in (ready.LISTED_ROOMS, ready.UNLISTED_ROOMS):
        for key, stored in _entries(store, "loads", source.encode()):
            inbox, load = key[len(source) + 1 :].decode(), ready.decode_load(stored)
            counts[inbox] += load.count
            sizes[inbox] += load.bytes
    return (_Size(inbox, count, sizes[inbox]) for inbox, count in counts.items())


def _entries(store: Store, table: str, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
    start = b""
    while True:
        with store.read() as snapshot:
            found = scan(snapshot.txn, getattr(snapshot.tables, table), prefix, start)
            entries = list(islice(found, _SLICE))
        if not entries:
            return
        yield from entries
        start = entries[-1][0] + b"\0"


_KINDS = {
    "rooms": (_rooms, ("ROOM", "MESSAGES")),
    "namespaces": (_namespaces, ("NAMESPACE", "NOTES")),
    "inboxes": (_inboxes, ("INBOX", "PENDING")),
}
