"""A store's place in the cluster's log. It commits with the commands that it counts."""

from msgspec import Struct
from msgspec.msgpack import decode, encode

from tcchat.storage.database import Database, Txn

_KEY = b"cluster"


class Position(Struct, array_like=True):
    history: str
    """This tells the stream from any other that has had its name."""
    seq: int = 0
    digest: str = ""
    """The hash of the entry at `seq` reveals a stream that lost its end and grew again."""
    checksum: int = 0
    """The checksum covers every entry so far."""
    holder: str = ""
    """The node that has the lease."""
    renewed: int = 0
    """The entry with which it last took or renewed the lease."""


def read_position(database: Database) -> Position | None:
    with database.read() as txn:
        stored = txn.get(_KEY, None, database.meta)
    return decode(stored, type=Position) if stored else None


def write_position(database: Database, txn: Txn, position: Position) -> None:
    txn.put(_KEY, encode(position), db=database.meta)


def forget_position(database: Database, txn: Txn) -> None:
    """Make the store a single node's again."""
    txn.delete(_KEY, db=database.meta)


def is_blank(database: Database) -> bool:
    """Return whether the store holds nothing but its format version."""
    with database.read() as txn:
        tables = database.meta, *database.tables.values()
        return sum(txn.stat(table)["entries"] for table in tables) == 1
