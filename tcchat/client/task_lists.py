"""Listing tasks with their states."""

import msgspec

from tcchat.client.reading import in_link
from tcchat.client.receiving import complete
from tcchat.client.records import Names, TaskList, TaskRow
from tcchat.client.session import Session, listed
from tcchat.client.steps import Steps, poll

_PAGE = 1000
_LEAST_WAIT = 0.001
"""Only a request that waits is told whether tasks are still open."""


class _Page(msgspec.Struct):
    tasks: list[TaskRow]
    next: str | None
    counts: dict[str, int] | None = None
    still_open: bool = False


def tasks(
    session: Session,
    rooms: Names = (),
    *,
    to: str | None = None,
    author: str | None = None,
    worker: str | None = None,
    state: Names = (),
    wait: float | None = 0,
    limit: int | None = None,
    bodies: bool = True,
) -> Steps[TaskList]:
    """Return a row for each task and inbox, oldest first. `state` may also be open or ended.

    First wait up to `wait` seconds until none of them is open, whatever `state` says.
    """
    size = _PAGE if limit is None else min(limit, _PAGE)
    who = {"to": to, "from": author, "worker": worker}
    query = {"r": listed(rooms), **who, "state": listed(state), "limit": size}
    page = _Page([], None)

    def look(seconds: float) -> Steps[bool]:
        nonlocal page
        seconds = 0 if wait == 0 else max(seconds, _LEAST_WAIT)
        page = yield from session.fetch(_Page, "/tasks", {**query, "wait": seconds})
        return not page.still_open

    yield from poll(look, wait)
    found = TaskList(page.tasks)
    found.counts, found.still_open = page.counts, page.still_open
    # After a wait that ran out, a `next` with no cursor is only for waiting again.
    while (after := in_link(page.next, "after")) and (limit is None or len(found) < limit):
        page = yield from session.fetch(_Page, "/tasks", query | {"after": after})
        found += page.tasks
    del found[len(found) if limit is None else limit :]
    for row in found:
        if row.answer:
            yield from complete(session, [row.answer], row.room, bodies)
    return found
