"""Who has sent the most requests lately, and to what. It is kept only in memory."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from ipaddress import IPv6Network, ip_address
from operator import itemgetter
from typing import Any

from msgspec import Struct
from twisted.application.service import Service
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall

from tcchat.web.callers import Caller
from tcchat.web.routes import Route

MAX_NAMES = 2048
"""Each minute keeps this many names of each kind."""
_MINUTES = 5
_CALLER, _TOKEN = "caller", "token"
_IPV6_KEY_BYTES = 8

Counts = dict[Any, int]


class Busiest(Struct):
    seconds: int
    requests: dict[str, dict[str, int]]
    """The counts are keyed by kind and then by name, the busiest first."""


class Traffic(Service):
    """A full table forgets its quieter half, so a count can be too low, but never too high."""

    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock
        self._now: defaultdict[str, Counts] = defaultdict(dict)
        self._callers, self._tokens = self._now[_CALLER], self._now[_TOKEN]
        self._began = clock.seconds()
        self._earlier: deque[tuple[float, dict[str, Counts]]] = deque(maxlen=_MINUTES - 1)
        self._by_pattern: dict[str, Counts] = {}
        self._by_kind: dict[str, Counts] = {}
        self._is_name: Callable[[str], object] = lambda _: False
        self._timer = LoopingCall(self._end_minute)
        self._timer.clock = clock

    def watch(
        self, routes: Iterable[Route], kinds: Mapping[str, str], is_name: Callable[[str], object]
    ) -> None:
        """Count the first value in some routes' paths. `kinds` is by how their patterns begin."""
        self._is_name = is_name
        self._by_kind = {kind: self._now[kind] for kind in kinds.values()}
        for route in routes:
            for start, kind in kinds.items():
                if route.pattern.startswith(start):
                    self._by_pattern[route.pattern] = self._now[kind]

    def count(self, caller: Caller, pattern: str, values: list[str]) -> None:
        """Every request pays for this."""
        key = caller.key
        if caller.token:
            _add(self._tokens, caller.token.name)
            key = caller.address_key
        try:
            self._callers[key] += 1
        except KeyError:
            _add(self._callers, key)
        if values and (counts := self._by_pattern.get(pattern)) is not None:
            if values[0] in counts:
                counts[values[0]] += 1
            elif self._is_name(values[0]):  # anything else may be long, or a secret
                _add(counts, values[0])

    def count_named(self, names: Mapping[str, object]) -> None:
        """Count a request whose body says what it is for. `names` is keyed by kind."""
        for kind, counts in self._by_kind.items():
            if isinstance(name := names.get(kind), str) and self._is_name(name):
                _add(counts, name)

    def busiest(self, limit: int) -> Busiest:
        minutes = [*self._earlier, (self._began, self._now)]
        requests = {}
        for kind in self._now:
            total: Counter[Any] = Counter()
            for _, minute in minutes:
                total.update(minute[kind])
            label: Callable[[Any], str] = _network if kind == _CALLER else str
            requests[kind] = {label(key): count for key, count in total.most_common(limit)}
        return Busiest(max(1, round(self._clock.seconds() - minutes[0][0])), requests)

    def startService(self) -> None:
        self.running = True
        self._began = self._clock.seconds()
        self._timer.start(60, now=False)

    def stopService(self) -> None:
        self.running = False
        self._timer.stop()

    def _end_minute(self) -> None:
        self._earlier.append((self._began, {kind: {**each} for kind, each in self._now.items()}))
        self._began = self._clock.seconds()
        for counts in self._now.values():
            counts.clear()


def _add(counts: Counts, key: object) -> None:
    if len(counts) >= MAX_NAMES and key not in counts:
        kept = sorted(counts.items(), key=itemgetter(1))[MAX_NAMES // 2 :]
        counts.clear()
        counts.update(kept)
    counts[key] = counts.get(key, 0) + 1


def _network(key: bytes) -> str:
    """Spell the network as `tcchat block` takes it."""
    if len(key) == _IPV6_KEY_BYTES:
        return str(IPv6Network((key + bytes(8), 64)))
    return str(ip_address(key)) if key else "unknown"
