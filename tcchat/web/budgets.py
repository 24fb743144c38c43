"""What each caller may spend: reads and writes a minute, and stored bytes a day."""

from collections import defaultdict
from collections.abc import Callable

from twisted.internet.interfaces import IReactorTime

from tcchat.refusal import RateLimited
from tcchat.settings import Settings
from tcchat.web.callers import Caller
from tcchat.web.limiter import Buckets
from tcchat.web.request import Request
from tcchat.web.routes import READ, Cost

DAY_SECONDS = 86_400

Explain = Callable[[Caller, Cost, Buckets, int], str]
"""This words a 429, given the seconds until a retry."""


class Budgets:
    """The rate limits of one service: for each address, and for each token."""

    def __init__(self, clock: IReactorTime, settings: Settings, explain: Explain) -> None:
        self.reads = Buckets(clock, settings.rate_read)
        self.writes = Buckets(clock, settings.rate_write)
        self.counts: defaultdict[str, int] = defaultdict(int)
        """Requests since start-up, for the operator."""
        self._members_reads = Buckets(clock, settings.rate_read_per_token)
        self._members_writes = Buckets(clock, settings.rate_write_per_token)
        self._explain = explain

    def writes_of(self, caller: Caller) -> Buckets:
        return self._members_writes if caller.token else self.writes

    def charge(self, request: Request, cost: Cost) -> None:
        """Spend one request for good, and note on it if few are left."""
        caller = request.call.caller
        if cost is READ:
            kind, buckets = "read", self._members_reads if caller.token else self.reads
        else:
            kind, buckets = "write", self.writes_of(caller)
        self.counts[kind] += 1
        left = buckets.take(caller)
        if left is None:
            request.low_budget = cost, buckets, 0
            self.counts["rate_limited"] += 1
            seconds = buckets.retry_after(caller)
            raise RateLimited(self._explain(caller, cost, buckets, seconds), seconds)
        if left * 4 <= buckets.capacity:
            request.low_budget = cost, buckets, left


def low_budget_headers(buckets: Buckets, left: int) -> bytes:
    return b"RateLimit-Limit: %d\r\nRateLimit-Remaining: %d\r\n" % (buckets.capacity, left)


class ByteBudget(Buckets):
    """All services share this. Check it before a write, then add to it. Tokens are exempt."""

    def __init__(self, clock: IReactorTime, settings: Settings) -> None:
        super().__init__(clock, settings.rate_bytes_per_day, DAY_SECONDS)

    def add(self, caller: Caller, stored: int) -> None:
        if caller.token is None:
            self.spend(caller, stored)

    def check(self, caller: Caller) -> None:
        bucket = self._buckets.get(caller.key)
        if bucket and bucket[0] + (self._seconds() - bucket[1]) * self.per_second < 1:
            seconds = self.retry_after(caller)
            raise RateLimited(
                f"storage budget spent: your IP has stored its {self.capacity} bytes a day, and "
                f"nothing was written.\nretry after: {seconds}s "
                f"(refills {self.per_second:.0f} bytes/s)\n"
                "reads still work. The operator can raise CHAT_RATE_BYTES_PER_DAY.",
                seconds,
            )
