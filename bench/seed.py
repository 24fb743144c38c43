"""Fills a store before its daemon starts, through the commands that the daemon itself applies."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bench.traffic import SHORT
from tcchat.chat.commands import AddToken, Say, Take, WriteNote
from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.bodies import Body
from tcchat.chat.store.formats import SCHEMA
from tcchat.chat.store.ready import LISTED_ROOMS, Selection
from tcchat.chat.store.records import Time
from tcchat.chat.store.store import Store
from tcchat.storage.database import Database, recache
from tcchat.tokens import Token, digest_of

FULL_RING_MESSAGES = 85_000
"""Enough short messages to fill 10 MiB."""

_BATCH = 20_000


def now() -> int:
    return time.time_ns() // 1000


def moment(seconds_ago: int = 0) -> Time:
    at = now() - seconds_ago * 10**6
    return Time(at, at, at)


def name(prefix: str, number: int) -> str:
    """Names in no order, as real ones are."""
    return f"{prefix}{hashlib.blake2b(number.to_bytes(8), digest_size=7).hexdigest()}"


def messages(room: str, count: int, text: str = SHORT, at: Time | None = None) -> Iterator[Say]:
    for number in range(count):
        yield Say(
            at or moment(), room, f"agent-{number % 7}", f"{number:012} {text}", may_create=True
        )


def mail(room: str, inbox: str, count: int, text: str = SHORT) -> Iterator[Say]:
    return (replace(each, address=Address((inbox,))) for each in messages(room, count, text))


def thread(room: str, count: int, text: str = SHORT) -> Iterator[Say]:
    """In a new room: a message, and answers to it."""
    for number, each in enumerate(messages(room, count, text)):
        yield replace(each, address=Address(re=1)) if number else each


def held(inbox: str) -> Take:
    """A worker takes one task, for a day."""
    wanted = Selection((LISTED_ROOMS,))
    return Take(moment(), inbox, "worker", (), wanted, 86_400, 1, 2**20, os.urandom(16))


def file(room: str, body: Body) -> Say:
    return Say(moment(), room, "agent", "a file", may_create=True, body=body)


def note(
    namespace: str, key: str, value: str = SHORT, at: Time | None = None, body: Body | None = None
) -> WriteNote:
    return WriteNote(at or moment(), namespace, key, value, body=body)


def token(name: str, secret: str, scopes: tuple[str, ...] = ()) -> AddToken:
    return AddToken(moment(), Token(name, digest_of(secret.encode()), scopes))


def apply(database: Database, begin: Any, commands: Iterable[Any]) -> None:
    commands = iter(commands)
    while some := list(islice(commands, _BATCH)):
        with database.write() as txn:
            batch = begin(txn)
            for command in some:
                command.apply(batch)
            batch.finish()
    database.close()
    recache(database.path.parent, database.schema)  # as `tcchat import` does


def chat(root: Path, *sources: Iterable[Any]) -> Path:
    root.mkdir(exist_ok=True)
    database = Database(root, SCHEMA)
    apply(database, Store(database).begin, (each for source in sources for each in source))
    return root
