"""What chat's routes and tools name, for the check of access."""

from collections.abc import Iterator

from tcchat.chat.rules.names import ABOUT_ROOMS, EVENTS
from tcchat.refusal import Forbidden
from tcchat.web.subjects import Sent, Subject


def _checked(room: str) -> str:
    if room == EVENTS:
        raise Forbidden("/r/events names rooms outside your token's scope. Use /rooms.")
    return room


def _room(sent: Sent) -> tuple[str]:
    return (_checked(sent.values["room"]),)


def _rooms_in_fields(sent: Sent) -> Iterator[str]:
    """Return the rooms in lists like `review:41,lobby`. In `done`, a bare entry is only a seq."""
    for name in ("r", "done"):
        for entries in sent.every(name):
            for entry in filter(None, entries.split(",")):
                room, colon, _ = entry.strip().partition(":")
                if colon or name == "r":
                    yield _checked(room)


def _note(sent: Sent) -> tuple[str]:
    namespace = sent.values["ns"]
    return (sent.values["key"] if namespace in ABOUT_ROOMS else namespace,)


def _namespace(sent: Sent) -> tuple[str]:
    if (namespace := sent.values["ns"]) in ABOUT_ROOMS:
        raise Forbidden(f"/kv/{namespace} lists rooms outside your token's scope. Read one key.")
    return (namespace,)


def _searched(sent: Sent) -> Iterator[str]:
    """Notes about rooms are left to the search, which goes by their keys."""
    yield from _rooms_in_fields(sent)
    names = (name.strip() for entries in sent.every("ns") for name in entries.split(","))
    yield from (name for name in names if name and name not in ABOUT_ROOMS)


def _nick(sent: Sent) -> list[str]:
    return sent.every("nick")


def _inbox(sent: Sent) -> tuple[str]:
    return (sent.values["name"],)


def _inbox_and_worker(sent: Sent) -> tuple[str, str]:
    return sent.values["name"], sent.values["worker"]


def _cleared_inbox(sent: Sent) -> tuple[str, ...]:
    return _inbox(sent) if any(sent.every("done")) else ()


ROOM = Subject(_room)
"""A message's author is checked as it is written, since a batch or a ticket may supply that."""
ROOMS = Subject(_rooms_in_fields)
NOTE = Subject(_note)
NAMESPACE = Subject(_namespace)
INBOX = Subject(_rooms_in_fields, _inbox, _cleared_inbox)
OWN = Subject(_rooms_in_fields, _nick)
SEARCH = Subject(_searched)
WORKER = Subject(_rooms_in_fields, _inbox_and_worker)
PROJECT = Subject(lambda sent: (sent.values["project"],))
HOLDER = Subject(PROJECT.places, lambda sent: (sent.values["nick"],))
