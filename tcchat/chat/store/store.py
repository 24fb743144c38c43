"""The open chat store."""

from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Tables
from tcchat.chat.store.snapshot import Snapshot
from tcchat.storage.database import Database, Txn


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._tables = Tables(database)

    def read(self) -> Snapshot:
        """For `with`. Never hold one across an await."""
        return Snapshot(self._tables, self.database.env.begin())

    def begin(self, txn: Txn) -> Batch:
        return Batch(self._tables, txn)
