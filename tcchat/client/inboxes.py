"""Reading and clearing an inbox."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from tcchat.client.errors import Untrusted
from tcchat.client.reading import PAGE, in_link
from tcchat.client.receiving import complete
from tcchat.client.records import Identity, Message, Names
from tcchat.client.session import FOR_EVER, Fields, Session, as_json, checked, listed
from tcchat.client.steps import Emit, Steps, Stream, log, poll

START = "0"

_MAX_CLEARED = 1000
_END = ".".join(["9" * 18] * 5)
"""Nothing comes after this cursor, at any priority."""


class _Mail(msgspec.Struct):
    messages: list[Message]
    has_more: bool
    next: str


class _Cleared(msgspec.Struct):
    not_cleared: set[str] = set()


class InboxPage(NamedTuple):
    messages: list[Message]
    cursor: str
    has_more: bool


def trust_for(identity: Identity, named: Names) -> list[str]:
    """Return the `trust` for a program that obeys what it reads. An empty list means anyone."""
    names = [each.removeprefix("~") for each in listed(named)]
    if identity.private or identity.local:
        return names + [f"~{each}" for each in names if not each.startswith("did:")]
    if not names:
        raise Untrusted(
            "strangers can write to this server, so name the senders to trust: the names of "
            "their tokens, or their did:keys"
        )
    return names


def is_trusted(message: Message, trust: list[str]) -> bool:
    """The server has filtered already, but a signature is checked here.

    Trusting a token covers the names under it, such as ada--review.
    """
    return not trust or message.label in trust or (message.verified and message.via in trust)


def page(
    session: Session,
    inbox: str | None,
    query: Fields,
    after: str = START,
    bodies: bool = True,
    retries: float | None = None,
) -> Steps[InboxPage]:
    """Read a page of an inbox, and clear nothing. With no `after`, only a queue has a cursor."""
    path = f"/inbox/{checked(inbox or (yield from session.name()))}"
    query = {"limit": PAGE, **query, "after": after or None}
    mail = yield from session.fetch(_Mail, path, query, retries)
    yield from complete(session, mail.messages, "", bodies, retries)
    return InboxPage(mail.messages, "".join(in_link(mail.next, "after")) or after, mail.has_more)


def inbox(
    session: Session,
    name: str | None = None,
    *,
    rooms: Names = (),
    trust: Names = (),
    wait: float | None = 0,
    bodies: bool = True,
) -> Steps[list[Message]]:
    """Return all that is pending for you, or for `name`, and clear nothing.

    If there is nothing, wait up to `wait` seconds. An unlisted room counts only if it is in
    `rooms`, or the inbox is your token's.
    """
    query = {"r": listed(rooms), "trust": listed(trust)}

    def look(seconds: float) -> Steps[list[Message]]:
        found = yield from page(session, name, {**query, "wait": seconds}, START, bodies)
        messages = found.messages
        while found.has_more:
            found = yield from page(session, name, query, found.cursor, bodies)
            messages += found.messages
        return [each for each in messages if is_trusted(each, listed(trust))]

    return (yield from poll(look, wait))


def clear(
    session: Session, messages: Iterable[Message], name: str | None = None
) -> Steps[list[Message]]:
    """Take messages out of your inbox, or out of `name`, without answering them.

    Return the tasks that stay, because they are held or waiting. Only `cancel` ends those.
    """
    return (yield from _clear(session, messages, name, None))


def _clear(
    session: Session, messages: Iterable[Message], name: str | None, retries: float | None
) -> Steps[list[Message]]:
    path = f"/inbox/{checked(name or (yield from session.name()))}"
    named = {f"{each.room}:{each.seq}": each for each in messages}
    references, staying = list(named), set()
    for start in range(0, len(references), _MAX_CLEARED):
        body = as_json({"done": references[start : start + _MAX_CLEARED]})
        reply = yield from session.send(path, {"after": _END, "format": "json"}, body, retries)
        staying |= session.decode(_Cleared, reply).not_cleared
    if stayed := [each for each in references if each in staying]:
        log.warning("not cleared, since held or waiting: %s. Cancel ends a task", ", ".join(stayed))
    return [named[each] for each in stayed]


def listen(
    session: Session, name: str | None = None, *, rooms: Names = (), trust: Names = ()
) -> Stream[Message]:
    """Yield each message for you, or for `name`, as it comes.

    One is cleared when the next is asked for, so a program that crashes sees it again.
    What a queue holds is yielded once, and left for its workers.
    """
    query, cursor = {"r": listed(rooms), "trust": listed(trust)}, ""

    def look(seconds: float) -> Steps[list[Message]]:
        nonlocal cursor
        found = yield from page(session, name, {**query, "wait": seconds}, cursor, retries=FOR_EVER)
        cursor = found.cursor
        return [each for each in found.messages if is_trusted(each, listed(trust))]

    while True:
        for message in (yield from poll(look, None)):
            yield Emit(message)
            if not cursor:
                yield from _clear(session, [message], name, FOR_EVER)
