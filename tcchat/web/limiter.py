"""Token buckets, one per caller."""

import sys
from collections import OrderedDict

from twisted.internet.interfaces import IReactorTime

from tcchat.web.callers import Caller

MAX_BUCKETS = 100_000


class Buckets:
    """Each starts full and refills steadily. A full table forgets the longest silent caller."""

    def __init__(self, clock: IReactorTime, capacity: int, period_seconds: float = 60) -> None:
        self.capacity = capacity
        self.per_second = capacity / period_seconds
        self._seconds = clock.seconds
        self._buckets: OrderedDict[bytes, list[float]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._buckets)

    @property
    def rate(self) -> str:
        if self.per_second >= 1:
            return f"{self.per_second:.1f} tokens/s"
        return f"one token every {1 / self.per_second:.0f}s"

    def take(self, caller: Caller) -> int | None:
        """Spend a token and return how many whole ones are left, or None if there was none."""
        if caller.exempt:
            return self.capacity
        now = self._seconds()
        bucket = self._buckets.get(caller.key)
        if bucket is None:
            bucket = self._add(caller, now)
        else:
            self._buckets.move_to_end(caller.key)
        tokens = bucket[0] + (now - bucket[1]) * self.per_second
        if tokens < 1:
            return None
        if tokens > self.capacity:
            tokens = self.capacity
        bucket[0], bucket[1] = tokens - 1, now
        return int(tokens) - 1

    def left(self, caller: Caller) -> int:
        """Return how many whole tokens the caller could take now."""
        if caller.exempt:
            return sys.maxsize
        tokens, counted_at = self._buckets.get(caller.key, (self.capacity, self._seconds()))
        refilled = tokens + (self._seconds() - counted_at) * self.per_second
        return max(0, int(min(refilled, self.capacity)))

    def _add(self, caller: Caller, now: float) -> list[float]:
        if len(self._buckets) >= MAX_BUCKETS:
            self._buckets.popitem(last=False)
        bucket = self._buckets[caller.key] = [self.capacity, now]
        return bucket

    def spend(self, caller: Caller, tokens: int) -> None:
        """Charge a cost that is known only afterwards. It may leave the caller in debt."""
        if not caller.exempt:
            now = self._seconds()
            bucket = self._buckets.get(caller.key) or self._add(caller, now)
            self._buckets.move_to_end(caller.key)
            held = bucket[0] + (now - bucket[1]) * self.per_second
            bucket[0], bucket[1] = (held if held < self.capacity else self.capacity) - tokens, now

    def refund(self, caller: Caller) -> None:
        if bucket := self._buckets.get(caller.key):
            bucket[0] += 1

    def retry_after(self, caller: Caller) -> int:
        """Return the seconds until a caller who was just refused has a token again."""
        tokens, counted_at = self._buckets.get(caller.key, (1, 0))
        return max(1, round(counted_at + (1 - tokens) / self.per_second - self._seconds()))
