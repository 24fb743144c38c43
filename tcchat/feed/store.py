"""The feed's store: a reader for a snapshot, or a batch for the writer."""

from tcchat.feed.batch import FeedBatch
from tcchat.feed.reader import Reader
from tcchat.feed.tables import SCHEMA, Tables
from tcchat.storage.database import Database, Txn

__all__ = ["SCHEMA", "FeedStore"]


class FeedStore:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._tables = Tables(database)

    def read(self) -> Reader:
        """A snapshot, for `with`. Never hold one across an await."""
        return Reader(self._tables, self.database.read())

    def begin(self, txn: Txn) -> FeedBatch:
        return FeedBatch(self._tables, txn)
