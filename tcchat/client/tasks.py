"""Taking a task, and finishing it."""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import msgspec

from tcchat.client import sending
from tcchat.client.errors import BadRequest, Conflict, InboxFull, StaleTicket
from tcchat.client.reading import message_at
from tcchat.client.receiving import complete
from tcchat.client.records import Content, Names, Task
from tcchat.client.sending import Parts
from tcchat.client.session import Fields, Session, as_json, checked, listed, new_id
from tcchat.client.steps import Steps, poll
from tcchat.tokens import SECRET_PATTERN

MAX_REASON_CHARS = 1000

_DEFAULT_ANSWER = "done"
_NS_PER_MS = 1_000_000
_FRESH_SECONDS = 3600
"""A signed take that was retried for longer than this may be refused for its age."""


class _Taken(msgspec.Struct):
    messages: list[Task]


class _Failed(msgspec.Struct):
    gave_up: bool


class _Renewed(msgspec.Struct):
    wait_held: bool = False


class _TakeNonces:
    """A take's nonce is also its retry id, so two takes with the same one would share a task.

    It is the time in nanoseconds. Few clocks are so fine, so what is below a millisecond is random,
    which keeps programs apart. The count keeps threads apart.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._last = 0

    def next(self) -> str:
        with self._lock:
            now = time.time_ns() // _NS_PER_MS * _NS_PER_MS + secrets.randbelow(_NS_PER_MS)
            self._last = max(self._last + 1, now)
            return str(self._last)


_take_nonces = _TakeNonces()


def take(
    session: Session,
    inbox: str,
    *,
    wait: float | None = 0,
    lease: float | None = None,
    rooms: Names = (),
    trust: Names = (),
) -> Steps[Task | None]:
    """Take one task for `lease` seconds. You must renew it yourself, unless you use `work`."""
    terms = {"lease": lease, "r": listed(rooms), "trust": listed(trust)}
    return (yield from poll(lambda seconds: take_once(session, inbox, terms, seconds), wait))


def take_once(
    session: Session, inbox: str, terms: Fields, wait: float, retries: float | None = None
) -> Steps[Task | None]:
    worker, started = (yield from session.name()), time.time()
    path, query = f"/inbox/{checked(inbox)}/take/{worker}", {"wait": wait, "format": "json"}
    body = as_json({**terms, "id": new_id(), **_signature(session, inbox, worker)})
    try:
        reply = yield from session.send(path, query, body, retries)
    except BadRequest:
        if time.time() - started < _FRESH_SECONDS:
            raise
        return None
    return (yield from _task_in(session, inbox, reply, retries))


def _signature(session: Session, inbox: str, worker: str) -> Fields:
    """Only a signed take is given the tasks whose `trust` names the key."""
    if (key := session.settings.key) is None:
        return {}
    from tcchat.chat.rules.identity import take_payload  # It is slow to import.

    nonce = _take_nonces.next()
    return {"did": key.did, "sig": key.sign(take_payload(inbox, nonce, worker)), "nonce": nonce}


def _task_in(
    session: Session, inbox: str, reply: bytes, retries: float | None
) -> Steps[Task | None]:
    tasks = session.decode(_Taken, reply).messages
    yield from complete(session, tasks, retries=retries)
    if not tasks:
        return None
    task = tasks[0]
    task.inbox = inbox
    for seq in task.needed_answers:
        task.needed += yield from message_at(session, task.room, seq, retries)
    return task


def done(
    session: Session, task: Task, text: Content = "", *, body: Content | None = None
) -> Steps[None]:
    """Post a task's answer, and clear it. Raises StaleTicket if it is no longer yours."""
    yield from finish(session, task, text, body, {})


def finish(
    session: Session,
    task: Task,
    text: Content,
    body: Content | None,
    terms: Fields,
    retries: float | None = None,
) -> Steps[Task | None]:
    """Answer a task. With `wait` among the terms, take the next in the same request."""
    parts = Parts.of(text if body or text.strip() else _DEFAULT_ANSWER, body)

    def send(signature: Fields) -> Steps[bytes]:
        fields = {**terms, **signature, "format": "json"}
        return sending.post(
            session, _path(task, "done"), _path(task, "file"), parts, fields, retries
        )

    with _on_a_ticket():
        if session.settings.key:
            payload = parts.payload(task.room, {"re": task.seq})
            reply = yield from session.send_signed(payload, send)
        else:
            reply = yield from send({})
    return (yield from _task_in(session, task.inbox, reply, retries))


def renew(
    session: Session, task: Task, lease: float | None = None, *, wait: float = 0
) -> Steps[bool]:
    """Start a task's lease again. Raises StaleTicket as soon as it is no longer yours.

    With `wait`, keep it for up to that many seconds, and return whether the server did wait.
    """
    query = {"lease": lease, "wait": wait, "format": "json"}
    with _on_a_ticket():
        reply = yield from session.send(_path(task, "renew"), query, b"{}")
    return session.decode(_Renewed, reply).wait_held


def fail(session: Session, task: Task, why: str = "", *, delay: float = 0) -> Steps[bool]:
    """Give a task back, to be taken after `delay`. Return whether that was its last try."""
    return (yield from give_back(session, task, why, delay, None))


def give_back(
    session: Session, task: Task, why: str, delay: float, retries: float | None
) -> Steps[bool]:
    # An error's text often quotes a URL, and the server refuses one that holds a token.
    reason = re.sub(SECRET_PATTERN, "<token>", why)[:MAX_REASON_CHARS]
    body = as_json({"why": reason, "delay": delay})
    with _on_a_ticket():
        reply = yield from session.send(_path(task, "fail"), {"format": "json"}, body, retries)
    return session.decode(_Failed, reply).gave_up


def _path(task: Task, action: str) -> str:
    return f"/inbox/{checked(task.inbox)}/{action}/{checked(task.ticket)}"


@contextmanager
def _on_a_ticket() -> Iterator[None]:
    try:
        yield
    except InboxFull:
        raise
    except Conflict as conflict:
        raise StaleTicket(conflict.status, conflict.reason) from None
