"""Figures for the operator. No name appears in them."""

from collections import deque
from collections.abc import Collection, Hashable
from typing import Any

from msgspec.structs import asdict
from twisted.internet.defer import Deferred

from tcchat.chat.operations.context import Context
from tcchat.chat.operations.directory import Directory
from tcchat.chat.operations.overview import listed_rooms, note_figures, pooled_engagement
from tcchat.chat.rules.duplicates import REF_TOKEN
from tcchat.chat.rules.names import KINDS, is_of_kind
from tcchat.chat.rules.queries import DirectoryQuery
from tcchat.chat.rules.text import MAX_MESSAGE_CHARS, MAX_NOTE_CHARS
from tcchat.web.budgets import Budgets
from tcchat.web.callers import UNKNOWN, Callers
from tcchat.web.calls import Call
from tcchat.web.limiter import Buckets

_SAMPLE_SECONDS = 300
_HISTORY_SECONDS = 30 * 3600
_COUNTED = ("read", "write", "rate_limited", "duplicate", "followed")


class Stats:
    def __init__(
        self,
        context: Context,
        directory: Directory,
        budgets: Budgets,
        new_rooms: Buckets,
        callers: Callers,
    ) -> None:
        self._runtime = context.runtime
        self._context = context
        self._directory = directory
        self._budgets = budgets
        self._new_rooms = new_rooms
        self._callers = callers
        self._started = self._next_sample = context.runtime.clock.seconds()
        self._history: deque[dict[str, Any]] = deque(maxlen=_HISTORY_SECONDS // _SAMPLE_SECONDS)

    def count_ref(self, query: dict[str, str]) -> None:
        """A caller who sends back the token of a 422 has read its advice."""
        if "ref" in query and REF_TOKEN.fullmatch(query["ref"]):
            self._budgets.counts["followed"] += 1

    def notice(self, changed: Collection[Hashable]) -> None:
        """Hear of a commit, and now and then take a sample if a room or note has changed."""
        now = self._runtime.clock.seconds()
        if now >= self._next_sample and any(isinstance(each, str) for each in changed):
            self._next_sample = now + _SAMPLE_SECONDS
            Deferred.fromCoroutine(self._sample())

    async def _sample(self) -> None:
        # Few enough rooms to need no second turn, in which the store might have been closed.
        self._history.append({"t": int(self._runtime.wall())} | await self._figures())

    async def _figures(self) -> dict[str, Any]:
        overview = await self._directory.overview(Call(UNKNOWN), DirectoryQuery())
        totals, limits = overview.totals, overview.limits
        total, listed = sum(totals.rooms_by_classes), listed_rooms(totals)
        counts = list(enumerate(totals.rooms_by_classes))
        kinds = {
            kind: sum(count for classes, count in counts if is_of_kind(classes, kind))
            for kind in KINDS
        }
        rooms = {"total": total, "listed": listed, "unlisted": total - listed}
        return {
            "rooms": rooms | kinds | {"capacity": limits.rooms},
            "bytes": {
                "rooms": totals.message_bytes,
                "notes": totals.note_bytes,
                "rooms_capacity": limits.room_bytes_total,
            },
            "notes": note_figures(overview),
            "counters": asdict(totals.counters),
            "engagement": pooled_engagement(overview.entries),
        }

    async def report(self) -> dict[str, Any]:
        budgets, runtime = self._budgets, self._runtime
        requests = {name: budgets.counts[name] for name in _COUNTED} | dict(budgets.counts)
        uptime = int(runtime.clock.seconds() - self._started)
        oldest = runtime.wall() - _HISTORY_SECONDS
        return await self._figures() | {
            "history": [sample for sample in self._history if sample["t"] >= oldest],
            "requests": requests | {"uptime_seconds": uptime, "scope": "per_worker", "workers": 1},
            "capacity_limits": {
                "message_chars": MAX_MESSAGE_CHARS,
                "note_chars": MAX_NOTE_CHARS,
                "room_bytes": self._context.limits.room_bytes,
                "read_per_min": budgets.reads.capacity,
                "write_per_min": budgets.writes.capacity,
                "new_rooms_per_day": self._new_rooms.capacity,
                "room_bytes_total": self._context.limits.room_bytes_total,
            },
            "client_identity": {
                "client_ip_header": self._callers.proxy_header.decode() or None,
                "distinct_identities": max(len(budgets.reads), len(budgets.writes)),
                "proxied_requests_ignored": self._callers.ignored_proxy_headers,
            },
        }
