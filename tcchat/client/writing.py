"""Posting a message."""

import logging
import re as regex
from functools import partial

from tcchat.chat.rules.text import sweep
from tcchat.client import sending
from tcchat.client.errors import ClientError
from tcchat.client.records import Act, Content, Draft, Names, Needs, Receipt
from tcchat.client.session import ANONYMOUS, Fields, Session, checked, new_id
from tcchat.client.steps import Steps, log, outlast_faults

_RECEIPT = regex.compile(rb"ok ([\w-]+) seq (\d{1,19}) ([\w:.-]+)")
_NOTICE = regex.compile(r"^# (.+)", regex.MULTILINE)
_UNKNOWN = regex.compile(r"unknown: no one has used the name ([\w-]+)")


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
    act: Act = "",
    confirm: bool = False,
    delay: float = 0,
    needs: Needs = (),
    trust: Names = (),
    id: str | None = None,
    nonce: int | None = None,
) -> Steps[Receipt]:
    """Post a message exactly once. `to` delivers it to inboxes, and `re` answers a seq.

    `confirm`, `delay`, `needs` and `trust` say how, when and by whom a task can be answered.
    Give an `id`, and with a key a `nonce`, only to repeat a call that may have been stored.
    """
    draft = Draft(text, body, to, re, priority, tries, act, confirm, delay, needs, trust)
    return (yield from say_draft(session, room, draft, id, nonce))


def cancel(
    session: Session, room: str, seq: int, text: Content = "", *, to: Names = ()
) -> Steps[Receipt]:
    """Withdraw a task wherever it is open, or only from the inboxes in `to`."""
    return (yield from say(session, room, text, to=to, re=seq, act="cancel"))


def retry(
    session: Session, room: str, seq: int, text: Content = "", *, to: Names = ()
) -> Steps[Receipt]:
    """Open a failed, cancelled or read task again, with those that failed for needing it."""
    return (yield from say(session, room, text, to=to, re=seq, act="retry"))


def say_draft(
    session: Session, room: str, draft: Draft, id: str | None = None, nonce: int | None = None
) -> Steps[Receipt]:
    reply = yield from post(session, room, draft, {"id": id, "reply": "short"}, nonce)
    if not (receipt := _RECEIPT.match(reply)):
        raise session.not_tcchat()
    notices = tuple(map(sweep, _NOTICE.findall(reply.decode(errors="replace"))))
    for notice in notices:
        report(notice)
    unknown = tuple(found[1] for found in map(_UNKNOWN.match, notices) if found)
    return Receipt(receipt[1].decode(), int(receipt[2]), receipt[3].decode(), notices, unknown)


def report(notice: str) -> None:
    """A notice of how a task stands, or of whom `all` reached, is no cause for a warning."""
    is_routine = notice.startswith(("task ", "to=all reached ")) and "reached no one" not in notice
    log.log(logging.INFO if is_routine else logging.WARNING, "%s", sweep(notice))


def post(
    session: Session, room: str, draft: Draft, fields: Fields, nonce: int | None, ends: float = 0
) -> Steps[bytes]:
    """Post a message. A request that is broken off is repeated until `ends`."""
    path, key = f"/r/{checked(room)}", session.settings.key
    parts, address = sending.parts_of(draft), sending.address_of(draft)
    fields = {**fields, **address, "id": fields.get("id") or new_id()}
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
        return (yield from session.send_signed(parts.payload(room, address), send, nonce))
    return (yield from send(nick_field(session)))


def nick_field(session: Session) -> Fields:
    """Return the `from` field. A token needs none, since the server knows its name."""
    settings = session.settings
    return {"from": settings.nick or (None if settings.token else ANONYMOUS)}
