"""Shares the reactor between long replies and everything else."""

import time
from collections import deque
from typing import Any

from twisted.internet.defer import Deferred

_SECONDS_PER_TURN = 0.002


class Turns:
    """However many streams are ready, together they take only a moment of each reactor turn."""

    def __init__(self, reactor: Any) -> None:
        self._reactor = reactor
        self._waiting: deque[Deferred[None]] = deque()
        self._is_due = False

    def next(self) -> Deferred[None]:
        self._waiting.append(Deferred())
        self._schedule()
        return self._waiting[-1]

    def _schedule(self) -> None:
        if self._waiting and not self._is_due:
            self._is_due = True
            self._reactor.callLater(0, self._run)

    def _run(self) -> None:
        deadline = time.perf_counter() + _SECONDS_PER_TURN
        for _ in range(len(self._waiting)):
            self._waiting.popleft().callback(None)
            if time.perf_counter() > deadline:
                break
        self._is_due = False
        self._schedule()
