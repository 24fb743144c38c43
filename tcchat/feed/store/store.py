"""The feed's store: a snapshot to read, or a batch for the writer."""

from tcchat.feed.store.batch import FeedBatch
from tcchat.feed.store.layout import Tables
from tcchat.feed.store.snapshot import FeedSnapshot
from tcchat.storage.database import Database, Txn


class FeedStore:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._tables = Tables(database)

    def read(self) -> FeedSnapshot:
        """Return a snapshot to use in `with`. Never hold one across an await."""
        return FeedSnapshot(self._tables, self.database.read())

    def begin(self, txn: Txn) -> FeedBatch:
        return FeedBatch(self._tables, txn)
