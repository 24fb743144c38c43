"""Which HTTP dates tell a resource's present state from its earlier ones."""

from typing import NamedTuple


class Modified(NamedTuple):
    """When a resource changed, in milliseconds. An HTTP date has only seconds."""

    last: int
    previous: int | None
    now: int

    def date(self) -> int:
        """Return the second of the last change, or the next once it comes if two were close."""
        return min(self._first_safe_date(), self.now // 1000)

    def is_unchanged_since(self, date: float) -> bool:
        return self._first_safe_date() <= date <= self.now // 1000

    def _first_safe_date(self) -> int:
        """Return the earliest date that cannot have been sent with an earlier state."""
        second = self.last // 1000
        return second + (self.previous is not None and self.previous // 1000 + 1 >= second)
