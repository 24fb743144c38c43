"""Taking, waiting for, releasing and listing locks on paths."""

from __future__ import annotations

from twisted.internet.defer import Deferred

from tcchat.chat.commands.locks import Locked, ReleaseLocks, TakeLocks
from tcchat.chat.operations.context import Context
from tcchat.chat.rules.lock_queries import LockQuery, LocksQuery, UnlockQuery
from tcchat.chat.rules.parameters import MAX_PURPOSE_CHARS
from tcchat.chat.rules.text import sweep
from tcchat.chat.store import locks
from tcchat.chat.store.layout import listing_topic
from tcchat.chat.store.locks import Lock
from tcchat.web.budgets import ByteBudget
from tcchat.web.callers import Caller
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait


class Locks:
    def __init__(self, context: Context, stored_bytes: ByteBudget) -> None:
        self._context = context
        self._stored_bytes = stored_bytes

    def _now(self) -> int:
        return self._context.store.latest().time(self._context.clock.steady())

    def read(self, call: Call, query: LocksQuery) -> Eventually[list[Lock]]:
        def gather() -> list[Lock]:
            snapshot, project, now = self._context.store.latest(), query.project, self._now()
            if query.paths:
                return sorted(locks.overlapping(snapshot, project, query.paths, now))
            return sorted(locks.every(snapshot, project, now))

        return self._context.waiters.caught_up(call, self._context.log, True, gather)

    def take(self, call: Call, query: LockQuery) -> Deferred[list[Lock]]:
        why = sweep(query.why)[:MAX_PURPOSE_CHARS]
        self._context.members.check_holds_no_secret(" ".join((query.why, *query.paths)))
        self._stored_bytes.check(call.caller)
        return Deferred.fromCoroutine(self._take(call, query, why))

    async def _take(self, call: Call, query: LockQuery, why: str) -> list[Lock]:
        context, clock = self._context, self._context.runtime.clock
        terms = query.project, query.nick, call.caller.name, query.paths, why, query.ttl
        ends, topics = clock.seconds() + query.wait, [listing_topic(locks.namespace(query.project))]

        def look(wait: Wait) -> bool | None:
            if not (found := command.in_the_way(context.store.latest(), self._now())):
                return True
            if wait.is_over:
                raise Locked(found, query.nick)
            return None

        while True:
            command = TakeLocks(context.clock.now(), *terms)
            try:
                taken, added_bytes = await context.log.submit(command)
            except Locked:
                if (left := ends - clock.seconds()) <= 0:
                    raise
            else:
                self._stored_bytes.add(call.caller, added_bytes)
                return taken
            # Waiters are woken, and so try again, in the order in which they came.
            if isinstance(waiting := context.waiters.wait(call, topics, left, look), Deferred):
                await waiting
            call.check_wanted()

    def release(self, caller: Caller, query: UnlockQuery) -> Deferred[list[str]]:
        terms = query.project, query.nick, caller.name, query.paths
        return self._context.log.submit(ReleaseLocks(self._context.clock.now(), *terms))
