"""Taking a task, and finishing it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from tcchat.client import sending
from tcchat.client.errors import Conflict, InboxFull, StaleTicket
from tcchat.client.receiving import complete
from tcchat.client.records import Content, Names, Task
from tcchat.client.sending import Parts
from tcchat.client.session import Fields, Session, as_json, checked, listed, new_id
from tcchat.client.steps import Steps, poll
from tcchat.tokens import SECRET_PATTERN

MAX_REASON_CHARS = 1000

_DEFAULT_ANSWER = "done"


class _Taken(msgspec.Struct):
    messages: list[Task]


class _Failed(msgspec.Struct):
    gave_up: bool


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
    path = f"/inbox/{checked(inbox)}/take/{(yield from session.name())}"
    query, body = {"wait": wait, "format": "json"}, as_json({**terms, "id": new_id()})
    reply = yield from session.send(path, query, body, retries)
    return (yield from _task_in(session, inbox, reply, retries))


def _task_in(
    session: Session, inbox: str, reply: bytes, retries: float | None
) -> Steps[Task | None]:
    tasks = session.decode(_Taken, reply).messages
    yield from complete(session, tasks, retries=retries)
    if not tasks:
        return None
    tasks[0].inbox = inbox
    return tasks[0]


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
            reply = yield from session.send_signed(parts.payload(task.room, [], task.seq), send)
        else:
            reply = yield from send({})
    return (yield from _task_in(session, task.inbox, reply, retries))


def renew(session: Session, task: Task, lease: float | None = None) -> Steps[None]:
    """Start a task's lease again. Raises StaleTicket if it is no longer yours."""
    with _on_a_ticket():
        yield from session.send(_path(task, "renew"), {"lease": lease}, b"{}")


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
