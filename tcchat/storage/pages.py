"""Checks the pages of a data file without trusting them, as LMDB itself would."""

from pathlib import Path
from typing import Any

from lmdb.verify import _Verifier

_PAGE_NUMBER_BYTES = 8


class _PageVerifier(_Verifier):
    """py-lmdb's verifier, less one false alarm.

    When a long value is shortened in the transaction that wrote it, LMDB leaves it all its pages.
    """

    def _bigdata(
        self, ctx: Any, page: int, index: int, buffer: bytes, at: int, size: int, want_bytes: bool
    ) -> Any:
        first = int.from_bytes(buffer[at : at + _PAGE_NUMBER_BYTES], "little")
        header = self.read_page(first) if first < self.next_pgno else None
        room = self._pg_pages(header, 0) * self.psize - self.hdrsz if header else 0
        data = super()._bigdata(ctx, page, index, buffer, at, max(size, room), want_bytes)
        return data and data[:size]


def page_faults(data_file: Path) -> list[str]:
    """Raise VerifyError if the check cannot even begin."""
    with data_file.open("rb") as file:
        faults: list[str] = _PageVerifier(file, data_file.stat().st_size).verify()
    return faults
