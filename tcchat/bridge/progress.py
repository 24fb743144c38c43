"""What the bridge tells its operator, and how long it waits after a failure."""

import random

import msgspec
from twisted.logger import Logger

from tcchat.bridge.state import PlannedPost
from tcchat.chat.store.messages import timestamp
from tcchat.runtime import Runtime

_FIRST_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 15
_QUIET_SECONDS = 60

_log = Logger()


class BridgeStatus(msgspec.Struct, frozen=True):
    """Counts run from this process's start."""

    delivered: int
    refused: int
    gaps: int
    """This counts the notices posted, not the messages lost."""
    lag_messages: int
    lag_seconds: float
    last_error: str | None
    """This says when the error happened, and then what it was."""


class Progress:
    def __init__(self, runtime: Runtime) -> None:
        self.delivered = self.refused = self.gaps = 0
        self.last_error: str | None = None
        self._runtime = runtime
        self._backoff = _FIRST_BACKOFF_SECONDS
        self._logged = "", 0.0

    def note_arrival(self, planned: PlannedPost) -> None:
        self._backoff = _FIRST_BACKOFF_SECONDS
        if planned.is_gap:
            self.gaps += 1
            _log.warn("The bridge fell behind a room's ring, and posted a notice of the gap")
        else:
            self.delivered += 1

    def note_refusal(self, planned: PlannedPost) -> None:
        self.refused += 1
        self._note(f"the feed refused the message with seq {planned.seq}, and it was passed")

    async def back_off(self, problem: str, least: float = 0) -> None:
        """Report the problem, then wait: longer after each failure, until a post arrives."""
        self._note(problem)
        backoff, self._backoff = self._backoff, min(2 * self._backoff, _MAX_BACKOFF_SECONDS)
        await self._runtime.sleep(max(least, random.uniform(backoff / 2, backoff)))

    def _note(self, problem: str) -> None:
        self.last_error = f"{timestamp(self._runtime.now())} {problem}"
        now, (logged, logged_at) = self._runtime.clock.seconds(), self._logged
        if problem != logged or now >= logged_at + _QUIET_SECONDS:
            self._logged = problem, now
            _log.warn("Bridge: {problem}", problem=problem)
