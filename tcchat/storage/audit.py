"""What every store's verifier does: run its checks, count its progress, and compare figures."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from msgspec import MsgspecError

from tcchat.storage.database import Table, Txn, scan

T = TypeVar("T")

Faults = Iterator[str]
Progress = Callable[[int], object]
"""It is told how many more entries have been checked."""

UNREADABLE = (MsgspecError, ValueError, OverflowError)

_PROGRESS_STEP = 1000


class Audit:
    def __init__(self, txn: Txn, progress: Progress) -> None:
        self._txn = txn
        self._progress = progress
        self._seen = 0

    def run(self, *checks: Callable[[], Faults]) -> Faults:
        """Yield a line for each inconsistency. A check that cannot go on does not stop the rest."""
        for check in checks:
            try:
                yield from check()
            except UNREADABLE:
                yield f"checking {check.__name__} stopped at a missing or unreadable record"
        self._progress(self._seen % _PROGRESS_STEP)

    def entries(self, table: Table, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        return self.counting(scan(self._txn, table, prefix))

    def counting(self, entries: Iterable[T]) -> Iterator[T]:
        for entry in entries:
            yield entry
            self._seen += 1
            if self._seen % _PROGRESS_STEP == 0:
                self._progress(_PROGRESS_STEP)

    def length(self, table: Table) -> int:
        return self._txn.stat(table)["entries"]


def compare(what: str, stated: object, counted: object) -> Faults:
    if stated != counted:
        yield f"{what} is {stated}, but the records make it {counted}"
