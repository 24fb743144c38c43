"""Posting messages, and asking."""

import re as regex
import time
from bisect import bisect
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import accumulate

import msgspec

from tcchat.chat.rules.names import SERVER
from tcchat.chat.rules.text import sweep
from tcchat.client import errors, inboxes, sending
from tcchat.client.errors import ClientError, GaveUp, Refused, TimedOut
from tcchat.client.receiving import complete
from tcchat.client.records import Content, Draft, Message, Names, Receipt
from tcchat.client.sending import MAX_JSON_BYTES, Parts
from tcchat.client.session import ANONYMOUS, Fields, Session, as_json, checked, listed, new_id
from tcchat.client.steps import WAIT_SECONDS, Pause, Steps, deadline, outlast_faults, poll

_RECEIPT = regex.compile(rb"ok ([\w-]+) seq (\d{1,19}) ([\w:.-]+)")
_MAX_BATCH = 1000


class _Answers(msgspec.Struct):
    answers: list[Message]
    posted: Message | None = None


class _Result(msgspec.Struct):
    status: int
    seq: int = 0
    error: str = ""


class _Results(msgspec.Struct):
    results: list[_Result]


def say(
    session: Session,
    room: str,
    text: Content = "",
    *,
    body: Content | None = None,
    to: Names = (),
    re: int | None = None,
    priority: int | None = None,
    tries: int | None = None,
    id: str | None = None,
    nonce: int | None = None,
) -> Steps[Receipt]:
    """Post a message exactly once. `to` delivers it to inboxes, and `re` answers a seq.

    Give an `id`, and with a key a `nonce`, only to repeat a call that may have been stored.
    """
    fields = {"priority": priority, "tries": tries, "id": id, "reply": "short"}
    reply = yield from _post(session, room, Parts.of(text, body), to, re, fields, nonce)
    if not (receipt := _RECEIPT.match(reply)):
        raise session.not_tcchat()
    return Receipt(receipt[1].decode(), int(receipt[2]), receipt[3].decode())


def _post(
    session: Session,
    room: str,
    parts: Parts,
    to: Names,
    re: int | None,
    fields: Fields,
    nonce: int | None,
    ends: float = 0,
) -> Steps[bytes]:
    """Post a message. A request that is broken off is repeated until `ends`."""
    path, key, names = f"/r/{checked(room)}", session.settings.key, listed(to)
    fields = {**fields, "to": names, "re": re, "id": fields.get("id") or new_id()}
    if key is None and nonce is not None:
        raise ClientError("a nonce is for signed messages: give a key too")

    def send(author: Fields) -> Steps[bytes]:
        name = ""
        if parts.is_file:  # A file's route has the author in its path.
            name = key.did if key else (yield from session.name())
            author = {each: author[each] for each in ("sig", "nonce") if each in author}
        attempt = partial(
            sending.post, session, path, f"{path}/file/{name}", parts, {**fields, **author}, None
        )
        return (yield from outlast_faults(attempt, ends, was_reached=False))

    if key:
        return (yield from session.send_signed(parts.payload(room, names, re), send, nonce))
    return (yield from send(_nick(session)))


def _nick(session: Session) -> Fields:
    """Return the `from` field. A token needs none, since the server knows its name."""
    settings = session.settings
    return {"from": settings.nick or (None if settings.token else ANONYMOUS)}


def ask(
    session: Session,
    room: str,
    to: Names,
    text: Content = "",
    *,
    body: Content | None = None,
    timeout: float | None = 300,
    priority: int | None = None,
    tries: int | None = None,
    id: str | None = None,
    nonce: int | None = None,
) -> Steps[Message]:
    """Post a question or a task, and return its first answer. Raises TimedOut or GaveUp."""
    if not listed(to):
        raise ClientError("name the inbox to ask")
    ends, wait = deadline(timeout), WAIT_SECONDS if timeout is None else min(timeout, WAIT_SECONDS)
    fields = {"priority": priority, "tries": tries, "id": id, "wait": wait, "format": "json"}
    reply = yield from _post(session, room, Parts.of(text, body), to, None, fields, nonce, ends)
    thread = session.decode(_Answers, reply)
    if (posted := thread.posted) is None:
        raise session.not_tcchat()

    def first_answer() -> Steps[Message]:
        if thread.answers:
            return _opened(session, room, thread.answers[0])
        return answer(session, room, posted.seq, timeout=ends - time.monotonic())

    return (yield from outlast_faults(first_answer, ends, was_reached=True))


def answer(session: Session, room: str, seq: int, *, timeout: float | None = 300) -> Steps[Message]:
    """Wait for the first answer to a message, and clear it from your inbox.

    Raises TimedOut or GaveUp.
    """
    path = f"/r/{checked(room)}/m/{seq:d}"

    def look(wait: float) -> Steps[list[Message]]:
        query = {"after": seq, "limit": 1, "wait": wait}
        return (yield from session.fetch(_Answers, path, query)).answers

    if not (answers := (yield from poll(look, timeout))):
        raise TimedOut(f"no answer to {room}:{seq} came in time. It is still pending")
    [first, *_] = answers
    first.room = room
    if session.settings.key is None:
        with suppress(ClientError):  # The answer matters more than a tidy inbox.
            yield from inboxes.clear(session, [first])
    return (yield from _opened(session, room, first))


def _opened(session: Session, room: str, answer: Message) -> Steps[Message]:
    yield from complete(session, [answer], room)
    if answer.author == SERVER:
        raise GaveUp(sweep(answer.text))
    return answer


def say_many(
    session: Session, room: str, messages: Iterable[Content | Draft], *, to: Names = ()
) -> Steps[list[int | Refused]]:
    """Post messages in order, up to 1,000 in a request. Return each one's seq, or its refusal."""
    if isinstance(messages, str | bytes):
        raise TypeError("say_many takes a list of messages: for one, use say")
    drafts = [each if isinstance(each, Draft) else Draft(each) for each in messages]
    entries = [_batch_entry(each, to) for each in drafts]  # All are checked before any is sent.
    results: list[int | Refused] = []
    while (start := len(results)) < len(drafts):
        batch = _those_that_fit(entries[start : start + _MAX_BATCH])
        if batch and session.settings.key is None:  # A stale nonce would fail a whole batch.
            results += yield from _send_batch(session, room, batch)
        else:
            results.append((yield from _say_alone(session, room, drafts[start], to)))
    return results


def _batch_entry(draft: Draft, to: Names) -> bytes:
    terms = {"re": draft.re, "priority": draft.priority, "tries": draft.tries}
    return as_json(
        {"to": listed(draft.to or to), **terms, **Parts.of(draft.text, draft.body).fields()}
    )


def _those_that_fit(entries: list[bytes]) -> list[bytes]:
    sizes = accumulate(len(each) + 1 for each in entries)
    return entries[: bisect(list(sizes), MAX_JSON_BYTES)]


def _say_alone(session: Session, room: str, draft: Draft, to: Names) -> Steps[int | Refused]:
    terms = msgspec.structs.asdict(draft) | {"to": draft.to or to}
    try:
        return (yield from say(session, room, **terms)).seq
    except Refused as refusal:
        return refusal


def _send_batch(session: Session, room: str, sent: list[bytes]) -> Steps[list[int | Refused]]:
    """Return the results of the messages before the first that must be sent again."""
    shared = as_json({**_nick(session), "id": new_id()})
    body = b'%b, "messages": [%b]}' % (shared[:-1], b",".join(sent))
    reply = yield from session.send(f"/r/{checked(room)}/batch", {}, body)
    results = session.decode(_Results, reply).results
    if len(results) != len(sent):
        raise session.not_tcchat()
    # The first is paid for by the request, so its 429 is from a budget that is slow to refill.
    while results[0].status != 429 and results[-1].status == 429:
        results.pop()
    if len(results) < len(sent):
        yield Pause(1)
    return [each.seq or errors.refusal(each.status, {}, each.error) for each in results]
