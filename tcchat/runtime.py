"""The reactor, its scheduler and the two kinds of time, passed to whatever needs them."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater
from twisted.logger import Logger
from twisted.python import log

from tcchat.scheduler import Scheduler

MICROSECONDS = 1_000_000
CLOCK_TOLERANCE = MICROSECONDS
"""Readings of the wall clock that are out of order by more than this mean that it has stepped."""

_MAX_STALL_SECONDS = 3

_log = Logger()


@dataclass(frozen=True, slots=True)
class Runtime:
    reactor: Any
    """Sockets and threads use this, which is always the real reactor."""

    scheduler: Scheduler

    clock: IReactorTime
    """Timers and durations use this clock. It never steps, and tests advance it by hand."""

    wall: Callable[[], float]
    """This gives Unix time, for timestamps. It may step either way."""

    max_stall: float = math.inf
    """A gap on `clock` beyond this many seconds means that the process was frozen."""

    @classmethod
    def of(cls, reactor: Any) -> "Runtime":
        """Change the reactor in two ways, which only a process that has it to itself may do."""
        require_attributes(log, "callWithLogger")
        # Twisted's timers follow the wall clock, so stepping it back would stall all of them.
        for call in reactor.getDelayedCalls():
            call.delay(time.monotonic() - reactor.seconds())
        reactor.seconds = time.monotonic
        # It also sets up a log prefix around every socket event. That takes a tenth of a request's
        # time, and all it would add to our log is callers' addresses.
        log.callWithLogger = _call_without_prefix
        return cls(reactor, Scheduler(reactor), reactor, time.time, _MAX_STALL_SECONDS)

    def now(self) -> int:
        """Return Unix time in microseconds."""
        now = int(self.wall() * MICROSECONDS)
        return now if now > 0 else 0

    def now_ms(self) -> int:
        return self.now() // 1000

    def sleep(self, seconds: float) -> Deferred[None]:
        return deferLater(self.clock, seconds)


def _call_without_prefix(_logger: object, function: Callable[..., object], *args: object) -> object:
    """Like Twisted's own, it keeps one socket's failure from reaching the others."""
    try:
        return function(*args)
    except KeyboardInterrupt:
        raise
    except BaseException:
        _log.failure("Handling a socket's event failed")
        return None


def require_attributes(target: object, *names: str) -> None:
    """Check for Twisted's internals, since setting one that was renamed would do nothing."""
    if missing := [name for name in names if not hasattr(target, name)]:
        raise RuntimeError(f"this version of Twisted lacks {', '.join(missing)}, which tcchat sets")


def whole_seconds(microseconds: int) -> int:
    """Round up, so that time which is left never shows as none."""
    return -(-microseconds // MICROSECONDS)
