"""The open chat store."""

from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Tables
from tcchat.chat.store.snapshot import RememberingSnapshot, Snapshot
from tcchat.storage.database import Database, Txn

_MOST_REMEMBERED_ROOMS = 4096


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._tables = Tables(database)
        self._latest: RememberingSnapshot | None = None
        database.after_commit.append(self._outdate)

    def latest(self) -> Snapshot:
        """For the daemon's reactor: it holds every acknowledged write. Ask again after an await.

        All requests share it until the next commit, so it pins no page that LMDB could reuse,
        and none may change a record that it gives.
        """
        if self._latest is None:
            self._latest = RememberingSnapshot(self._tables, self.database.read())
        elif len(self._latest.rooms) > _MOST_REMEMBERED_ROOMS:
            self._latest.rooms.clear()
        return self._latest

    def _outdate(self) -> None:
        if self._latest is not None:
            self._latest.close()
            self._latest = None

    def read(self) -> Snapshot:
        """For `with`, in a process that has no writer to tell it of commits."""
        return Snapshot(self._tables, self.database.read())

    def begin(self, txn: Txn) -> Batch:
        return Batch(self._tables, txn)
