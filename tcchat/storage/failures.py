"""How a write is refused when its store fails, and how a recovery is noticed."""

from dataclasses import dataclass

import lmdb

from tcchat.refusal import InternalError, Unavailable
from tcchat.storage.commands import Batch
from tcchat.storage.database import Table

_PROBE_KEYS = tuple(b"probe %d" % number for number in range(64))
_PROBE_VALUE = bytes(1024)


class StorageFailed(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "storage failed: the server's disk is full or faulty, and nothing was written. "
            "Reads still work; retry the write later.",
            retry_after=5,
        )


class Crashed(InternalError):
    def __init__(self) -> None:
        super().__init__("the write failed, and nothing was written.")


class InDoubt(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "storage failed during this write, so its outcome is unknown. "
            "A retry with the same id (on the feed, the same Idempotency-Key) is safe.",
            retry_after=5,
        )


def is_storage_fault(error: Exception) -> bool:
    """Tell a fault of the storage from a bug, such as a key that is empty or too long."""
    return isinstance(error, lmdb.Error) and not isinstance(error, lmdb.BadValsizeError)


@dataclass(frozen=True)
class Probe:
    """A write of no meaning, to learn whether a failed disk takes writes again."""

    table: Table
    erase: bool

    def apply(self, batch: Batch) -> None:
        # Write many small values, because a large one would need its free pages side by side.
        for key in _PROBE_KEYS:
            if self.erase:
                batch.txn.delete(key, db=self.table)
            else:
                batch.txn.put(key, _PROBE_VALUE, db=self.table)
