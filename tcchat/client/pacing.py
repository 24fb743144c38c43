"""Deciding when a worker may take its next task.

Each take uses one of a task's tries, and a worker cannot tell whether it or the task is at fault.
So it goes by its record: a bad task fails again and again, but a broken worker fails every task.
"""

import math
import time
from collections.abc import Callable

import msgspec

from tcchat.client import inboxes
from tcchat.client.records import Message, Task
from tcchat.client.session import FOR_EVER, Fields, Session
from tcchat.client.steps import WAIT_SECONDS, Pause, Steps, deadline, pauses, poll

_FREE_FAILURES = 3
"""A healthy worker may well meet this many bad tasks in a row."""
_FIRST_REST_SECONDS, _MAX_REST_SECONDS = 0.1, 30
_FIRST_DELAY_SECONDS, _MAX_DELAY_SECONDS = 1, 300
_MAX_LEAVE_SECONDS = 900
"""A task is left to others for no longer than this, since they may have hung."""
_MAX_LOOK_SECONDS = 5
_CHECK_SECONDS = 0.5
_PEEKED_MESSAGES = 20


class _Tally(msgspec.Struct):
    counts: dict[str, int] = {}


def delay_after(task: Task) -> float:
    """Return how long a task waits after this try has failed."""
    return _doubled(_FIRST_DELAY_SECONDS, task.attempt - 1, _MAX_DELAY_SECONDS)


def _doubled(first: float, times: int, most: float) -> float:
    return min(math.ldexp(first, min(times, 32)), most)


class Pace:
    """All of a worker's jobs share one record of failures, so they slow down together."""

    def __init__(self, session: Session, inbox: str, terms: Callable[[], Steps[Fields]]) -> None:
        self.holding = 0
        """This many tasks are in the worker's hands."""
        self.starved = 0
        """This many of them are waiting for descriptors, memory or processes."""
        self._session = session
        self._inbox = inbox
        self._terms = terms
        self._failed: set[tuple[str, int]] = set()
        """These tasks have failed since the last success."""
        self._has_succeeded = False
        self._rests_until = 0.0

    def succeeded(self) -> None:
        self._failed.clear()
        self._has_succeeded, self._rests_until = True, 0

    def failed(self, task: Task) -> None:
        """Only a new task earns a rest, or a few bad ones that keep returning would add up."""
        is_new = _key(task) not in self._failed
        self._failed.add(_key(task))
        self._rests_until = deadline(self._rest if is_new else 0)

    @property
    def _rest(self) -> float:
        excess = len(self._failed) - _FREE_FAILURES
        return _doubled(_FIRST_REST_SECONDS, excess - 1, _MAX_REST_SECONDS) if excess > 0 else 0

    @property
    def _may_be_broken(self) -> bool:
        return len(self._failed) > (_FREE_FAILURES if self._has_succeeded else 0)

    def next_task(self, take: Callable[[float], Steps[Task | None]]) -> Steps[Task]:
        """Call `take`, with the seconds that it may wait, whenever the worker's record allows."""
        task = None
        while task is None:
            if (rest := self._rests_until - time.monotonic()) > 0:
                yield Pause(min(rest, _CHECK_SECONDS))  # Another job's success ends the rest.
            elif self.starved:
                yield Pause(_CHECK_SECONDS)
            elif self._may_be_broken:
                task = yield from self._take_with_care(take)
            else:
                task = yield from poll(take, WAIT_SECONDS)
        return task

    def _take_with_care(self, take: Callable[[float], Steps[Task | None]]) -> Steps[Task | None]:
        """Leave a task that has failed here to a worker that is busy now, and may do better."""
        ends, backoff, wait = deadline(_MAX_LEAVE_SECONDS), pauses(_MAX_LOOK_SECONDS), WAIT_SECONDS
        while self._may_be_broken and time.monotonic() < ends and (yield from self._is_shared()):
            if (yield from self._is_next_new()):
                wait = 0
                break
            yield Pause(next(backoff))
        if task := (yield from poll(take, wait)):
            self._rests_until = deadline(self._rest)
        return task

    def _is_shared(self) -> Steps[bool]:
        """Return whether another worker holds a task of this inbox."""
        rooms = (yield from self._terms())["r"]
        query = {"r": rooms, "to": self._inbox, "state": "held", "limit": 1}
        tally = yield from self._session.fetch(_Tally, "/tasks", query, FOR_EVER)
        return tally.counts.get("held", 0) > self.holding

    def _is_next_new(self) -> Steps[bool]:
        """Return whether a take would give a task that has not failed here. Reading uses no try."""
        terms = yield from self._terms()
        query = {"r": terms["r"], "trust": terms["trust"], "limit": _PEEKED_MESSAGES}
        mail = yield from inboxes.page(
            self._session, self._inbox, query, bodies=False, retries=FOR_EVER
        )
        ready = [each for each in mail.messages if each.is_task]
        return _key(ready[0]) not in self._failed if ready else mail.has_more


def _key(task: Message) -> tuple[str, int]:
    return task.room, task.seq
