"""Who is here, what is your own, and what was said."""

import msgspec

from tcchat.chat.rules.text import sweep
from tcchat.client.reading import PAGE, in_link
from tcchat.client.receiving import complete
from tcchat.client.records import Hit, Member, Names, Own
from tcchat.client.session import Session, listed
from tcchat.client.steps import Emit, Steps, Stream


class _Members(msgspec.Struct):
    members: list[Member]
    next: str | None


class _Hits(msgspec.Struct):
    hits: list[Hit]
    next: str | None


def me(session: Session, *, rooms: Names = (), limit: int | None = None) -> Steps[Own]:
    """Return your mail, the tasks that you hold or have sent, and your locks: `limit` of each."""
    query = {"nick": (yield from session.name()), "r": listed(rooms), "limit": limit}
    own = yield from session.fetch(Own, "/me", query)
    yield from complete(session, own.mail, bodies=False)
    return own


def members(session: Session) -> Steps[list[Member]]:
    """Return each token's name, and each nick or inbox that was used in the last day."""
    found: list[Member] = []
    after: list[str] = []
    while True:
        page = yield from session.fetch(_Members, "/members", {"after": after, "limit": PAGE})
        found += page.members
        if not (after := in_link(page.next, "after")):
            return found


def search(
    session: Session,
    words: str,
    *,
    rooms: Names = (),
    namespaces: Names = (),
    author: str | None = None,
) -> Stream[Hit]:
    """Yield the messages and notes that hold every word or "quoted phrase", newest first."""
    query = {"q": sweep(words), "r": listed(rooms), "ns": listed(namespaces), "from": author}
    cursor: list[str] = []
    while True:
        page = yield from session.fetch(_Hits, "/search", {**query, "cursor": cursor})
        yield from map(Emit, page.hits)
        if not (cursor := in_link(page.next, "cursor")):
            return
