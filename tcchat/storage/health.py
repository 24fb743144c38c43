"""What to do about a store that cannot be read."""

from collections.abc import Callable

import lmdb
from twisted.logger import Logger

from tcchat.refusal import InternalError, Refusal, Unavailable
from tcchat.storage.audit import UNREADABLE
from tcchat.storage.database import Database, Txn, is_damage

_log = Logger()


class Health:
    """A store with a damaged page serves what it still can. One that can serve nothing halts."""

    def __init__(
        self,
        database: Database,
        read_totals: Callable[[Txn], object],
        halt: Callable[[str], None],
        must_be_whole: bool = False,
    ) -> None:
        self.reason: str | None = None
        """The reason why reads fail. It stands until a restart."""
        self._database = database
        self._read_totals = read_totals
        self._halt = halt
        self._must_be_whole = must_be_whole
        self._advice = (
            f"{database.path} is damaged: check it with `tcchat verify`, "
            "and restore it from a backup with `tcchat restore`"
        )

    def notice(self, error: BaseException) -> Refusal | None:
        """Return how to refuse the request that met this error, if the store is to blame."""
        database, name = self._database, self._database.schema.name
        if isinstance(error, lmdb.PanicError):
            # A meta page was not written. Only opening the store again shows which commit it has.
            self.reason = f"the {name} store has failed, and the server is stopping"
            self._halt(f"a commit to {database.path} failed: check the disk, and start again")
            return Unavailable(f"{self.reason}. Retry later.", retry_after=5)
        if not is_damage(error):
            return None
        database.end_snapshots()  # one that has met damage fails every read after that
        if self.reason is None:
            self.reason = f"the {name} store is damaged"
            _log.error("{advice} ({error})", advice=self._advice, error=str(error))
        if self._must_be_whole:
            self._halt(self._advice)
        return InternalError(f"{self.reason}, and its operator must restore it.")

    def check(self) -> bool:
        """Return whether it can go on: whether what every request needs can be read."""
        try:
            with self._database.read() as txn:
                self._read_totals(txn)
        except (lmdb.Error, *UNREADABLE) as error:
            if isinstance(error, lmdb.PanicError):
                self.notice(error)
            elif is_damage(error) or isinstance(error, UNREADABLE):
                self.notice(lmdb.CorruptedError(str(error)))
                self._halt(self._advice)
            return False
        return True
