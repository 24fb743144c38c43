"""A worker takes a task, runs a function on it while renewing its lease, answers, and goes on."""

import errno
import math
import time
from collections.abc import Callable
from functools import partial
from itertools import count

from tcchat.client import log, tasks
from tcchat.client.errors import ClientError, Failed, Refused, StaleTicket, TooLarge, Unauthorized
from tcchat.client.inboxes import is_trusted, trust_for
from tcchat.client.outputs import Output
from tcchat.client.pacing import Pace, delay_after
from tcchat.client.records import Content, Names, Task
from tcchat.client.sending import MAX_JSON_BYTES, as_bytes, body_limit
from tcchat.client.session import FOR_EVER, Fields, Session, listed
from tcchat.client.steps import WAIT_SECONDS, Handle, Pause, Steps, deadline, pauses

LEASE_SECONDS = 60
"""The lease is renewed as the work goes on, so this is how long a dead worker keeps a task."""

_RENEWALS_PER_LEASE = 3
_UNWATCHED_SECONDS = 1
"""A task is watched for a cancel only after this long, so that a quick one costs no request."""
_TRUST_SECONDS = 1
"""The server's word on who can reach it is believed for this long."""
_SHORTAGES = errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN
_PATIENCE_SECONDS = 300
"""A handler that is short for this long fails, since the task itself may need too much."""
_MAX_SHORTAGE_PAUSE_SECONDS = 2


def work(
    session: Session,
    inbox: str,
    handler: Callable[[Task], object],
    *,
    rooms: Names = (),
    senders: Names = (),
    lease: float = LEASE_SECONDS,
    retry_delay: float | None = None,
    max_time: float | None = None,
    limit: int | None = None,
) -> Steps[None]:
    """Answer each task with what `handler` returns: text, bytes or None. Stop after `limit` tasks.

    If it raises or runs for over `max_time`, the task is given back. It can be taken again after
    `retry_delay`, which by default doubles with each try. With `senders`, only their tasks are
    taken. If strangers can reach the server, the senders must be named, and be proven.
    When a task is cancelled its `lost` is set, and an async handler is cancelled too.
    """
    worker = Worker(
        session,
        inbox,
        handler,
        rooms=rooms,
        trust=senders,
        lease=lease,
        delay=retry_delay,
        max_time=max_time,
        patience=_PATIENCE_SECONDS,
    )
    task = None
    for number in count(1) if limit is None else range(1, limit + 1):
        task = task or (yield from worker.next_task())
        task = yield from worker.do(task, goes_on=number != limit)


class Worker:
    """A worker can do several tasks at once in one thread. It bears a shortage for `patience`."""

    def __init__(
        self,
        session: Session,
        inbox: str,
        handler: Callable[[Task], object],
        *,
        rooms: Names,
        trust: Names,
        lease: float,
        delay: float | None,
        max_time: float | None,
        patience: float | None,
    ) -> None:
        if max_time is not None and not max_time > 0:
            raise ClientError("the time limit must be over 0 seconds: for no limit, leave it out")
        if delay:  # The server would refuse it only after a task had failed.
            from tcchat.chat.rules.parameters import MAX_LEASE_SECONDS  # This is slow to import.

            if not 0 <= delay <= MAX_LEASE_SECONDS:
                raise ClientError(f"the delay must be from 0 to {MAX_LEASE_SECONDS} seconds")
        self._session = session
        self._inbox = inbox
        self._handler = handler
        self._rooms = listed(rooms)
        self._named = trust
        self._lease = lease
        self._delay = delay
        self._max_time = None if max_time == math.inf else max_time
        self._patience = patience
        self._trust: list[str] = []
        self._trust_ends = 0.0
        self._pace = Pace(session, inbox, self._terms)

    def next_task(self) -> Steps[Task]:
        """Wait for a task. Only one of a worker's jobs may do so at a time.

        The server serves the longest wait first, so a broken worker with many waits would get
        every try of a task.
        """
        return (yield from self._pace.next_task(self._take))

    def _terms(self) -> Steps[Fields]:
        if time.monotonic() >= self._trust_ends:  # A private server can be opened at any time.
            identity = yield from self._session.identify(FOR_EVER)
            self._trust = trust_for(identity, self._named)
            self._trust_ends = time.monotonic() + _TRUST_SECONDS
        return {"lease": self._lease, "r": self._rooms, "trust": self._trust}

    def _take(self, wait: float) -> Steps[Task | None]:
        terms = yield from self._terms()
        return (yield from tasks.take_once(self._session, self._inbox, terms, wait, FOR_EVER))

    def do(self, task: Task, goes_on: bool = True) -> Steps[Task | None]:
        """Answer a task or give it back. Return the next, if the answer's request took one."""
        hold = _Hold(self._session, task, self._lease)
        self._pace.holding += 1
        try:
            terms = yield from self._terms()
            if (answer := (yield from self._handle(hold))) is None:
                return None
            takes_next = goes_on and not self._pace.starved
            return (
                yield from self._answer(hold, answer, {**terms, "wait": 0} if takes_next else {})
            )
        except GeneratorExit:
            raise
        except BaseException:
            yield from self._give_back(task, "the worker was stopped", 0, retries=0)
            raise
        finally:
            self._pace.holding -= 1

    def _handle(self, hold: "_Hold") -> Steps[Content | Output | None]:
        """Return the answer, or None if the task failed and was given back."""
        task = hold.task
        try:
            if not is_trusted(task, self._trust):
                raise Failed("its sender is not proven")
            answer = yield from self._call(hold, partial(self._handler, task), self._max_time)
            if not isinstance(answer, Content | Output | None):
                raise TypeError(
                    f"a handler returns text, bytes or None, not {type(answer).__name__}"
                )
        except Exception as error:
            is_expected = isinstance(error, Failed | StaleTicket)
            why = str(error) if is_expected else f"{type(error).__name__}: {error}"
            log.warning("%s:%d failed: %s", task.room, task.seq, why, exc_info=not is_expected)
            yield from self._fail(task, why, error)
            return None
        return answer or ""

    def _call(
        self, hold: "_Hold", function: Callable[[], object], max_time: float | None = None
    ) -> Steps[object]:
        """Keep the task through a shortage and call again, since giving it back would use a try."""
        ends, backoff = deadline(self._patience), pauses(_MAX_SHORTAGE_PAUSE_SECONDS)
        while True:
            try:
                return (yield Handle(function, hold.keep(), max_time))
            except Exception as error:
                if not (_is_shortage(error) and time.monotonic() < ends):
                    raise
                self._session.announce(f"short of resources, so tasks wait: {error!r}")
            self._pace.starved += 1
            try:
                yield from hold.keep(next(backoff))
            finally:
                self._pace.starved -= 1

    def _answer(self, hold: "_Hold", answer: Content | Output, terms: Fields) -> Steps[Task | None]:
        task = hold.task
        whole: Content
        if isinstance(answer, Output):
            output, whole = answer, bytes(answer.start)
        else:
            output, whole = Output(task), answer
            output.write(as_bytes(answer))
        try:
            following = yield from self._post(hold, whole, output, terms)
        except Unauthorized:
            raise
        except Refused as refusal:
            output.discard()
            log.warning("the answer to %s:%d was refused: %s", task.room, task.seq, refusal)
            yield from self._fail(task, f"the answer was refused: {refusal}", refusal)
            return None
        self._pace.succeeded()
        return following

    def _post(
        self, hold: "_Hold", whole: Content, output: Output, terms: Fields
    ) -> Steps[Task | None]:
        """Post as much as fits, since another try would only make the same output again."""
        session, limit = self._session, output.size
        if limit > MAX_JSON_BYTES:  # It is cheaper to ask than to upload this much in vain.
            limit = min(limit, (yield from body_limit(session)))
        while True:
            text, body = whole, None
            if output.size > limit:
                yield from self._call(hold, output.keep)
                text, body = output.cut_to(limit)
            try:
                return (yield from tasks.finish(session, hold.task, text, body, terms, FOR_EVER))
            except TooLarge:
                if not limit:
                    raise
            most = yield from body_limit(session)
            limit = most if most < limit else limit // 2  # A proxy may have a lower limit.

    def _fail(self, task: Task, why: str, error: Exception) -> Steps[None]:
        delay = delay_after(task) if self._delay is None else self._delay
        yield from self._give_back(task, why, delay, FOR_EVER)
        if not isinstance(error, StaleTicket):  # Losing a task says nothing about this worker.
            self._pace.failed(task)

    def _give_back(self, task: Task, why: str, delay: float, retries: float) -> Steps[None]:
        try:
            yield from tasks.give_back(self._session, task, why, delay, retries)
        except StaleTicket:
            pass
        except ClientError as error:
            log.warning("%s:%d is held until its lease ends: %s", task.room, task.seq, error)


class _Hold:
    """A hold keeps a taken task's lease renewed, through all the calls that are made for it."""

    def __init__(self, session: Session, task: Task, lease: float) -> None:
        self.task = task
        self._session = session
        self._interval = min(lease / _RENEWALS_PER_LEASE, WAIT_SECONDS)
        self._unwatched = min(self._interval, _UNWATCHED_SECONDS)
        self._due = deadline(self._unwatched)

    def keep(self, seconds: float | None = None) -> Steps[None]:
        """Renew the lease for this long, or for ever. Raise if the task is no longer ours."""
        # A pause between calls has nothing to stop, so it need not wait for a cancel.
        ends, wait = deadline(seconds), self._interval if seconds is None else 0
        while self._due < ends:
            yield Pause(max(0, self._due - time.monotonic()))
            self._due = deadline(self._unwatched)
            try:
                if not (yield from tasks.renew(self._session, self.task, wait=wait)):
                    self._due = deadline(self._interval)
            except ClientError as error:
                if not error.is_passing:
                    self.task.lost = True
                    raise
        yield Pause(max(0, ends - time.monotonic()))


def _is_shortage(error: Exception) -> bool:
    if isinstance(error, RuntimeError):  # Python has no class of error for this one.
        return str(error) == "can't start new thread"
    return isinstance(error, MemoryError) or (
        isinstance(error, OSError) and error.errno in _SHORTAGES
    )
