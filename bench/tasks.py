"""Tasks and tickets, got ready on a running server."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bench.target import Target
from bench.traffic import SHORT, get, post
from bench.wrk import UNIQUE

LEASE = 86_400
"""So that none ends while something else is being timed."""

TICKET = re.compile(rb"\n# ticket ([0-9a-f]+)")


class Place(NamedTuple):
    room: str
    inbox: str


def ticket_in(reply: bytes) -> str:
    if not (found := TICKET.search(reply)):
        raise RuntimeError(f"no task was given: {reply[:400]!r}")
    return found[1].decode()


def add_tasks(target: Target, places: Sequence[Place], text: str = SHORT) -> None:
    fields = {"from": "agent", "text": f"{UNIQUE} {text}", "reply": "short"}
    target.fetch_all(post(f"/r/{room}", fields | {"to": inbox}) for room, inbox in places)


def held_tickets(target: Target, places: Sequence[Place]) -> list[tuple[str, str]]:
    """An inbox and a ticket for each place, with another task there to take next."""
    add_tasks(target, [*places, *places])
    inboxes = [each.inbox for each in places]
    replies = target.fetch_all(get(f"/inbox/{each}/take/agent?lease={LEASE}") for each in inboxes)
    return list(zip(inboxes, map(ticket_in, replies), strict=True))


def answer_path(inbox: str, ticket: str, escaped: str = "green") -> str:
    """It also takes the next task."""
    return f"/inbox/{inbox}/done/{ticket}/{escaped}?wait=1"
