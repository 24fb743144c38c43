"""Long-polls: a pool of slots for each thing that is waited on, and a Deferred for each waiter."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any, Protocol, TypeVar

import msgspec
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.python.failure import Failure

from tcchat.changes import InTurn
from tcchat.runtime import Runtime
from tcchat.scheduler import replies_to
from tcchat.settings import Settings
from tcchat.web.callers import Caller
from tcchat.web.calls import Call, Eventually
from tcchat.web.deadlines import Deadlines
from tcchat.web.sender import Outbox

T = TypeVar("T")

_WAKES_PER_STEP = 128
_turns = count()


class Wait(msgspec.Struct, frozen=True, gc=False):
    """How a wait stands, each time that its operation looks at the store."""

    is_over: bool = False
    """The operation must answer, with news or without."""
    held: bool | None = None
    """Once it is over, whether the request was parked. None if no wait was asked for."""
    denied: str = ""
    """The cap on waiters that kept it from being parked."""
    changed: Hashable | None = None
    """The key that woke it. None if any may have changed."""


_OPEN, _NOT_ASKED, _TIME_IS_UP = Wait(), Wait(is_over=True), Wait(is_over=True, held=True)


class Replica(Protocol):
    def catch_up(self) -> Deferred[None] | None: ...


class _Slot:
    __slots__ = (
        "alarm",
        "answered",
        "call",
        "keys",
        "look",
        "recheck_in",
        "seconds",
        "turn",
        "waiters",
        "wants",
    )

    def __init__(
        self,
        waiters: "Waiters",
        call: Call,
        keys: Collection[Hashable],
        seconds: float,
        look: Callable[[Wait], object],
        recheck_in: Callable[[], float | None] | None,
    ) -> None:
        self.waiters, self.call, self.keys, self.seconds = waiters, call, keys, seconds
        self.look, self.recheck_in, self.turn = look, recheck_in, next(_turns)
        self.answered: Deferred[Any] | None = Deferred()
        self.alarm: IDelayedCall | None = None
        self.wants: Hashable = None

    def end(self) -> None:
        self.check(_TIME_IS_UP)

    def check(self, wait: Wait) -> bool:
        """Look again, and return whether the waiter stays parked."""
        if (answered := self.answered) is None:
            return False
        if self.alarm and self.alarm.active():
            self.alarm.cancel()
        try:
            if (outcome := self.look(wait)) is None:
                self.set_alarm()
                return True
        except Exception:
            outcome = Failure()
        self.answered = self.alarm = None
        self.waiters.release(self)
        answered.callback(outcome)
        return False

    def set_alarm(self) -> None:
        if self.recheck_in and (seconds := self.recheck_in()) is not None:
            self.alarm = self.waiters.clock.callLater(seconds, self.check, _OPEN)


_Woken = deque[tuple[_Slot, Wait]]


class Waiters:
    """Every service of a daemon shares these, so their keys must not collide."""

    def __init__(self, runtime: Runtime, outbox: Outbox, settings: Settings) -> None:
        self.clock = runtime.clock
        self._deadlines = Deadlines(runtime.clock)
        self._scheduler = runtime.scheduler
        self._outbox = outbox
        self._max = settings.max_waiters_total
        self._max_per_caller = settings.max_waiters_per_ip
        self._max_per_token = settings.max_waiters_per_token
        self._held = 0
        self._per_caller: dict[bytes, int] = {}
        self._pools: dict[Hashable, dict[_Slot, None]] = {}

    def __len__(self) -> int:
        return self._held

    def wait(
        self,
        call: Call,
        keys: Collection[Hashable],
        seconds: float,
        look: Callable[[Wait], T | None],
        recheck_in: Callable[[], float | None] | None = None,
        wants: Hashable = None,
    ) -> Eventually[T]:
        """Call `look` now, and after each change to one of `keys`, until it gives an answer.

        The first look and the parking share a reactor turn, so no commit falls between them.
        `recheck_in` gives the seconds until a change that no commit will announce.
        `wants` is for a waiter in turn that takes only some things: if it finds none, waiters who
        want something else still get their turn.
        """
        found = look(_NOT_ASKED if not seconds else _TIME_IS_UP if call.must_end else _OPEN)
        if found is None and not call.has_slot and (cap := self.cap_reached(call.caller)):
            found = look(Wait(is_over=True, held=False, denied=cap))
        if found is not None:
            return found
        slot = _Slot(self, call, keys, seconds, look, recheck_in)
        slot.wants = wants
        if not call.has_slot:
            self._count(call.caller.key, 1)
        for key in keys:
            self._pools.setdefault(key, {})[slot] = None
        call.on_end, call.has_waited = slot.end, True
        self._deadlines.add(seconds, call.on_end)
        slot.set_alarm()
        assert slot.answered is not None
        return slot.answered

    def caught_up(
        self, call: Call, log: Replica, is_ahead: bool, proceed: Callable[[], Eventually[T]]
    ) -> Eventually[T]:
        """Go on, after catching up with the cluster if the caller is ahead of this store."""
        if not is_ahead or (catching_up := log.catch_up()) is None:
            return proceed()
        in_turn = catching_up.addCallback(lambda _: self._scheduler.turn(call.caller.key))
        return in_turn.addCallback(lambda _: proceed())

    @contextmanager
    def reserved(self, call: Call) -> Iterator[None]:
        """Give a stream one slot for all its waits. It counts towards the caps between them too."""
        self._count(call.caller.key, 1)
        call.has_slot = True
        try:
            yield
        finally:
            self._count(call.caller.key, -1)

    def _count(self, caller: bytes, change: int) -> None:
        self._held += change
        if held := self._per_caller.pop(caller, 0) + change:
            self._per_caller[caller] = held

    def cap_reached(self, caller: Caller) -> str | None:
        most = self._max_per_token if caller.token else self._max_per_caller
        if self._per_caller.get(caller.key, 0) >= most and not caller.exempt:
            return f"you hold the per-caller cap of {most} waits"
        if self._held >= self._max:
            return f"the server holds its global cap of {self._max} waits"
        return None

    def wake(self, keys: Iterable[Hashable]) -> None:
        """This runs before the writers are answered. A caller who is out of time is queued."""
        in_turn: list[tuple[int, Hashable]] = []
        pools: list[tuple[dict[_Slot, None], Wait]] = []
        for key in keys:
            if type(key) is InTurn:
                if pool := self._pools.get(key):
                    in_turn.append((next(iter(pool)).turn, key))
            elif pool := self._pools.pop(key, None):
                pools.append((pool, Wait(changed=key)))
        by_caller: defaultdict[bytes, _Woken] = defaultdict(deque)
        for pool, woken in sorted(pools, key=lambda each: len(each[0])):  # none waits for a crowd
            for slot in pool:
                by_caller[slot.call.caller.key].append((slot, woken))
        for caller, slots in by_caller.items():
            owner = replies_to(caller)
            self._scheduler.run(owner, partial(self._wake_some, owner, slots))
        # Two pools may want the same thing, so the one that has waited longest goes first.
        for _, key in sorted(in_turn):
            self._wake_in_turn(key)

    def _wake_in_turn(self, key: Hashable) -> None:
        """Wake the longest waiter first, until one finds nothing. Those behind it cost nothing."""
        woken, pools = Wait(changed=key), self._pools
        passed: set[Hashable] = set()
        while slot := next((each for each in pools.get(key, ()) if each.wants not in passed), None):
            if slot.check(woken):
                if slot.wants is None:
                    return
                passed.add(slot.wants)

    def _wake_some(self, owner: Hashable, slots: _Woken) -> None:
        """The rest go to the back of the queue, so the caller's other replies are not held up."""
        with self._outbox.batch():
            for _ in range(_WAKES_PER_STEP):
                slot, woken = slots.popleft()
                if slot.check(woken):
                    self._pools.setdefault(woken.changed, {})[slot] = None
                if not (slots and self._scheduler.may_run(owner)):
                    break
        if slots:
            self._scheduler.enqueue(owner, partial(self._wake_some, owner, slots))

    def release(self, slot: _Slot) -> None:
        call = slot.call
        self._deadlines.discard(slot.seconds, slot.end)
        call.on_end = None
        if not call.has_slot:
            self._count(call.caller.key, -1)
        for key in slot.keys:
            if pool := self._pools.get(key):
                pool.pop(slot, None)
                if not pool:
                    del self._pools[key]
