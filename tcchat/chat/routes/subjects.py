"""What chat's routes and tools name, for the check of access."""

from collections.abc import Iterator

from tcchat.chat.rules.names import EVENTS, OWNERSHIP, TOPICS
from tcchat.refusal import Forbidden
from tcchat.web.subjects import Sent, Subject

_ABOUT_ROOMS = (TOPICS, *OWNERSHIP)
"""In these namespaces a key is a room, so a note is in the scope that its room is in."""


def _checked(room: str) -> str:
    if room == EVENTS:
        raise Forbidden("/r/events names rooms outside your token's scope. Use /rooms.")
    return room


def _room(sent: Sent) -> tuple[str]:
    return (_checked(sent.values["room"]),)


def _rooms_in_fields(sent: Sent) -> Iterator[str]:
    """Return the rooms in lists like `review:41,lobby`."""
    for entries in sent.every("r") + sent.every("done"):
        for entry in filter(None, entries.split(",")):
            yield _checked(entry.strip().partition(":")[0])


def _note(sent: Sent) -> tuple[str]:
    namespace = sent.values["ns"]
    return (sent.values["key"] if namespace in _ABOUT_ROOMS else namespace,)


def _namespace(sent: Sent) -> tuple[str]:
    if (namespace := sent.values["ns"]) in _ABOUT_ROOMS:
        raise Forbidden(f"/kv/{namespace} lists rooms outside your token's scope. Read one key.")
    return (namespace,)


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
WORKER = Subject(_rooms_in_fields, _inbox_and_worker)
PROJECT = Subject(lambda sent: (sent.values["project"],))
HOLDER = Subject(PROJECT.places, lambda sent: (sent.values["nick"],))
