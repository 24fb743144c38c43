"""A tiny store for the writer to work on."""

from dataclasses import dataclass

from tcchat.refusal import Conflict
from tcchat.storage.database import Schema

SCHEMA = Schema("toy", 2, ("items",))


class Items:
    def __init__(self, database, txn):
        self.txn = txn
        self.table = database.tables["items"]
        self.changed = []

    def finish(self):
        if b"unfinishable" in self.changed:
            raise ZeroDivisionError
        return self.changed


@dataclass
class Add:
    key: bytes
    value: bytes = b"value"
    crash: bool = False

    def apply(self, batch):
        if not batch.txn.put(self.key, self.value, db=batch.table, overwrite=False):
            raise Conflict("taken")
        batch.changed.append(self.key)
        if self.crash:
            raise ZeroDivisionError
        return self.key


@dataclass
class Remove:
    keys: list

    def apply(self, batch):
        for key in self.keys:
            batch.txn.delete(key, db=batch.table)


def stored(database):
    with database.read() as txn:
        return dict(txn.cursor(database.tables["items"]))
