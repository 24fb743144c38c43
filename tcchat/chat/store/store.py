"""The open chat store."""

from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Tables
from tcchat.chat.store.snapshot import SharedSnapshot, Snapshot
from tcchat.storage.database import Database, Txn


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._tables = Tables(database)
        self._latest: SharedSnapshot | None = None
        database.after_commit.append(self._outdate)

    def latest(self) -> Snapshot:
        """For the daemon's reactor: it holds every acknowledged write. Ask again after an await.

        All requests share it until the next commit, so it pins no page that LMDB could reuse.
        """
        if self._latest is None:
            self._latest = SharedSnapshot(self._tables, self.database.read())
        return self._latest

    def _outdate(self) -> None:
        if self._latest is not None:
            self._latest.close()
            self._latest = None

    def read(self) -> Snapshot:
        """A snapshot of its own, for `with`. Never hold one across an await."""
        return Snapshot(self._tables, self.database.env.begin())

    def begin(self, txn: Txn) -> Batch:
        return Batch(self._tables, txn)
