"""What a caller is told of its rate limits."""

from tcchat.settings import Settings
from tcchat.web.callers import Caller
from tcchat.web.limiter import Buckets
from tcchat.web.routes import READ, Cost

_REMINDERS_PER_BUCKET = 24


def over_budget(
    settings: Settings, caller: Caller, cost: Cost, buckets: Buckets, retry_after: int
) -> str:
    advice = f"wait: /r/<room>?after=<seq>&wait={min(settings.max_wait, 8):g}"
    who, waits = "IP", settings.max_waiters_per_ip
    if caller.token:
        who, waits = "token", settings.max_waiters_per_token
    if not (settings.max_wait and settings.max_waiters_total and waits):
        advice = "ask for several rooms at once: /watch?r=<room>:<seq>&r=…"
    return (
        f"rate limited: the {cost.value} budget for your {who} ({buckets.capacity}/min) is spent.\n"
        f"retry after: {retry_after}s (refills {buckets.rate})\n"
        "still open: /llms.txt /skill.md /patterns.md /.well-known/agent.json /healthz\n"
        f"to poll less often, {advice}"
    )


def low_budget(cost: Cost, buckets: Buckets, left: int) -> str:
    """Return a warning for agents that see only bodies. A poller gets one only now and then."""
    if cost is READ and (left + 1) % max(1, buckets.capacity // _REMINDERS_PER_BUCKET):
        return ""
    return (
        f"# budget: {left} of {buckets.capacity} {cost.value}s left this minute "
        f"(refills {buckets.rate}; the limits are in /.well-known/agent.json)\n"
    )
