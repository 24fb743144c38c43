"""Who is here: who waits now, and who has been seen. /members, /inboxes and /activity all ask."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator
from functools import lru_cache
from heapq import merge
from itertools import groupby, islice
from typing import NamedTuple, TypeVar

import msgspec
from rapidfuzz import fuzz, process
from twisted.internet.defer import Deferred

from tcchat.chat.commands import Attend
from tcchat.chat.operations.context import Context
from tcchat.chat.rules.addressing import ALL, Address
from tcchat.chat.rules.inbox_queries import InboxQuery, TakeQuery
from tcchat.chat.rules.names import UNLISTED, classes_of
from tcchat.chat.store import sightings
from tcchat.chat.store.layout import Mark
from tcchat.chat.store.sightings import DAY, MAX_PLACES, Place, Use, Visit
from tcchat.refusal import Refusal
from tcchat.runtime import MICROSECONDS
from tcchat.tokens import Scopes, covers
from tcchat.web.callers import Caller
from tcchat.web.calls import Eventually

T = TypeVar("T")

_STORED_EVERY = 60 * MICROSECONDS
"""A name that is used again in the same way and place is written to the store only this often."""
_MAX_REMEMBERED = 50_000
_MAX_COMPARED = 300
"""The nearest member to an unknown name is looked for among this many."""
_MAX_SUGGESTIONS = 3
_MIN_LIKENESS = 60
"""This is a percentage."""


class Sight(NamedTuple):
    """A caller sees the rooms that it names, and usually the listed ones in its scope too."""

    scopes: Scopes
    named: frozenset[str] = frozenset()
    is_only_named: bool = False

    def sees(self, place: Place) -> bool:
        if isinstance(place, str):
            if place in self.named or self.is_only_named:
                return place in self.named
            return not classes_of(place) & UNLISTED and covers(self.scopes, place)
        if self.is_only_named:
            return any(not classes_of(r) & UNLISTED and covers(place, r) for r in self.named)
        return not (self.scopes and place) or any(
            a == b or covers((a,), b) or covers((b,), a) for a in self.scopes for b in place
        )


class _Waiter(NamedTuple):
    inbox: str
    worker: str
    """It is empty if the waiter only reads."""
    places: tuple[Place, ...]


class _Times(msgspec.Struct, gc=False):
    stored: int
    last: int


class Presence:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._waiting: Counter[_Waiter] = Counter()
        self._times: dict[tuple[str, Use, Place], _Times] = {}
        """These visits are in the store, though perhaps not their latest time."""
        self._roster = lru_cache(16)(self._find_roster)
        self._unknown = lru_cache(1024)(self._find_unknown)
        self.with_nearest = lru_cache(1024)(self._with_nearest)

    def notice(self, changed: Collection[Hashable]) -> None:
        if ("mark", Mark.SEEN_ON) in changed or ("mark", Mark.TOKEN) in changed:
            self._roster.cache_clear()
            self._unknown.cache_clear()
            self.with_nearest.cache_clear()

    # Being seen

    def visit(self, name: str, use: Use, place: Place, now: int) -> Visit | None:
        """Return the visit if it is due to be stored. Whoever stores it then calls `stored`."""
        if isinstance(place, str) and classes_of(place) & UNLISTED:
            place = ""
        if (times := self._times.get((name, use, place))) and now < times.stored + _STORED_EVERY:
            times.last = now
            return None
        return Visit(name, use, place)

    def stored(self, visit: Visit, now: int) -> None:
        if len(self._times) >= _MAX_REMEMBERED:
            self._times.clear()
        self._times[visit.name, visit.use, visit.place] = _Times(now, now)

    def attend(self, caller: Caller, query: InboxQuery | TakeQuery) -> Deferred[None] | None:
        """Record a read or a take. Return what to wait for, only if a reply could depend on it."""
        context, uses = self._context, [(query.inbox, Use.READ)]
        if isinstance(query, TakeQuery) and query.worker != query.inbox:
            uses = [(query.inbox, Use.QUEUED), (query.worker, Use.ACTED)]
        now, places = context.clock.steady(), _places(caller, query)[:MAX_PLACES]
        visits = [due for use in uses for at in places if (due := self.visit(*use, at, now))]
        is_onlooker = caller.token and caller.token.is_read_only
        if not visits or context.log.failure_reason:
            return None
        if is_onlooker and not context.members.owns(caller, query.inbox):
            return None

        def remember(_: None) -> None:
            for visit in visits:
                self.stored(visit, now)

        is_news = not all(self._is_stored(visit, now) for visit in visits)
        storing = context.log.submit(Attend(context.clock.now(), visits))
        # An inbox stays readable when nothing can be written.
        storing.addCallbacks(remember, lambda failure: failure.trap(Refusal) and None)
        return storing if is_news else None

    def _is_stored(self, visit: Visit, now: int) -> bool:
        seen = sightings.read(self._context.store.latest(), visit.name)
        if not (seen and seen.was(visit.use, now)):
            return False
        return visit.place == "" or any(place == visit.place for place, _ in seen.places)

    def during(
        self, caller: Caller, query: InboxQuery | TakeQuery, waiting: Eventually[T]
    ) -> Eventually[T]:
        if isinstance(waiting, Deferred):
            worker = query.worker if isinstance(query, TakeQuery) else ""
            waiter = _Waiter(query.inbox, worker, _places(caller, query))
            self._waiting[waiter] += 1
            waiting.addBoth(self._leave, waiter)
        return waiting

    def _leave(self, outcome: T, waiter: _Waiter) -> T:
        self._waiting[waiter] -= 1
        if not self._waiting[waiter]:
            del self._waiting[waiter]
        return outcome

    # Seeing

    def waiting(self, sight: Sight) -> dict[str, Counter[str]]:
        """Count the requests that wait on each listed inbox at this node, by worker."""
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (inbox, worker, places), count in self._waiting.items():
            if not classes_of(inbox) & UNLISTED and any(map(sight.sees, places)):
                counts[inbox][worker] += count
        return counts

    def is_queue(self, inbox: str) -> bool:
        context = self._context
        seen = sightings.read(context.store.latest(), inbox)
        is_taken_from = seen is not None and seen.was(Use.QUEUED, context.clock.steady())
        return is_taken_from and not context.members.owner(inbox)

    def names(self, sight: Sight, after: str = "") -> Iterator[tuple[str, bool, int | None]]:
        """Yield names in order, each with whether it is a member and how long ago it was seen.

        Those that are no members are yielded too, so that the caller can bound its work.
        """
        context = self._context
        snapshot, members, wall = context.store.latest(), context.members, context.runtime.now()
        now = snapshot.time(context.clock.steady())
        tokens = sorted(name for name in members.by_name if name > after)
        for name, _ in groupby(merge(tokens, sightings.recent(snapshot, now, after))):
            seen, owner = sightings.read(snapshot, name), members.owner(name)
            times = [
                max(time, *self._latest(name, place))
                for place, time in (seen.places if seen else ())
                if sight.sees(place)
            ]
            ago = max(0, now - max(times)) if times else None
            is_here = name in members.by_name or (ago is not None and ago < DAY)
            is_listed = not classes_of(name) & UNLISTED and (not owner or owner.is_live(wall))
            yield name, is_here and is_listed, ago

    def _latest(self, name: str, place: Place) -> Iterator[int]:
        for use in Use:
            yield times.last if (times := self._times.get((name, use, place))) else 0

    # Receipts

    def unknown(self, address: Address) -> tuple[str, ...]:
        """Return the addressees that have no token, and have never been seen."""
        return () if address.act in ("cancel", "retry") else self._unknown(address.to)

    def _find_unknown(self, names: tuple[str, ...]) -> tuple[str, ...]:
        snapshot, tokens = self._context.store.latest(), self._context.members.by_name
        return tuple(
            name
            for name in dict.fromkeys(names)
            if name != ALL
            and (name not in tokens or tokens[name].ended)
            and snapshot.mark(Mark.SEEN, name) is None
        )

    def _with_nearest(self, scopes: Scopes, names: tuple[str, ...]) -> dict[str, str]:
        """Give each name the member that it may have been meant for, or else the empty name."""
        return {
            name: self._find_nearest(scopes, name) if index < _MAX_SUGGESTIONS else ""
            for index, name in enumerate(names)
        }

    def _find_nearest(self, scopes: Scopes, name: str) -> str:
        # A second run of names makes sure of those that start alike, however many sort before.
        names = self._roster(scopes, name[0]) + self._roster(scopes, "")
        found = process.extractOne(name, names, scorer=fuzz.ratio, score_cutoff=_MIN_LIKENESS)
        return found[0] if found else ""

    def _find_roster(self, scopes: Scopes, after: str) -> list[str]:
        found = islice(self.names(Sight(scopes), after), _MAX_COMPARED)
        return [name for name, is_member, _ in found if is_member]


def _places(caller: Caller, query: InboxQuery | TakeQuery) -> tuple[Place, ...]:
    return query.rooms or (caller.scopes,)
