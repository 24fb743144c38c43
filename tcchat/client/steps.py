"""How the protocol asks for I/O without doing any.

Each operation is a generator that yields steps. A client performs each, and sends back its result
or throws in its error. So `Client` and `AsyncClient` differ only in how they perform four steps.
"""

import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from tcchat.client.errors import ClientError, Failed

T = TypeVar("T")

WAIT_SECONDS = 30
"""One long poll lasts this long, which is within a proxy's default timeouts."""

_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.25, 10
_QUIET_SECONDS = 1


class Request(NamedTuple):
    """Send a request. The step gives a Response, or raises Unreachable."""

    url: str
    headers: Mapping[str, str]
    body: bytes | None
    """A request with no body is a GET."""
    timeout: float


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """Look their names up in lower case."""
    body: bytes


class Pause(NamedTuple):
    seconds: float


class Emit(NamedTuple, Generic[T]):
    """Give an iterator its next item. The step ends when the item after is asked for."""

    item: T


class Handle(NamedTuple):
    """Call the user's function, with other steps going on until it returns."""

    function: Callable[[], object]
    meanwhile: "Steps[None]"
    max_time: float | None
    """After this long the function is cancelled or abandoned, and `overdue` is raised."""

    def overdue(self) -> Failed:
        return Failed(f"it ran for over {self.max_time:g} seconds")


Step: TypeAlias = Request | Pause | Handle
Steps: TypeAlias = Generator[Step, Any, T]
Stream: TypeAlias = Generator[Step | Emit[T], Any, None]


def pauses(most: float = _MAX_PAUSE_SECONDS) -> Iterator[float]:
    """Yield pauses that double. They are uneven, so that clients do not all retry at once."""
    import random  # Most commands never pause.

    seconds = _FIRST_PAUSE_SECONDS
    while True:
        yield min(seconds, most) * random.uniform(0.75, 1.25)
        seconds = min(2 * seconds, most)


def deadline(seconds: float | None) -> float:
    """Return the `time.monotonic` at which a wait ends. A wait of None never ends."""
    return math.inf if seconds is None else time.monotonic() + seconds


def poll(look: Callable[[float], Steps[T]], seconds: float | None) -> Steps[T]:
    """Look, with a wait, until something is found or the time is up."""
    ends, was_reached = deadline(seconds), False

    def look_once() -> Steps[T]:
        return look(max(0, min(WAIT_SECONDS, ends - time.monotonic())))

    while True:
        started = time.monotonic()
        found = yield from outlast_faults(look_once, ends, was_reached)
        if found or time.monotonic() >= ends:
            return found
        was_reached = True
        # A server that does not hold waits must not be asked in a tight loop.
        if (rest := min(started + _QUIET_SECONDS, ends) - time.monotonic()) > 0:
            yield Pause(rest)


def outlast_faults(attempt: Callable[[], Steps[T]], ends: float, was_reached: bool) -> Steps[T]:
    """Keep a wait going through a restart. A server that was never reached may be a wrong URL."""
    while True:
        try:
            return (yield from attempt())
        except ClientError as error:
            was_reached = error.may_have_applied = was_reached or error.may_have_applied
            pause = error.retry_after + _QUIET_SECONDS
            if not (error.is_passing and was_reached and time.monotonic() + pause < ends):
                raise
        yield Pause(pause)
