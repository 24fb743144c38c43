"""What clients asked and what they were told, in the order that they saw it happen."""

import itertools
from collections import Counter
from enum import StrEnum

import msgspec

FEED = "the feed"
"""The feed's change stream is a log like a room, under a name that no room can have."""
PLANS = "plans"
"""This room's tasks need each other, and are cancelled and retried. It has its own checkers."""


class Outcome(StrEnum):
    DONE = "done"
    REFUSED = "refused"
    """The server said that nothing was written."""
    UNKNOWN = "unknown"
    """It may have taken effect, or may yet, at any time after it was sent."""


class Event(msgspec.Struct, kw_only=True, tag=True):
    start: int
    end: int


class Write(Event, kw_only=True):
    text: str | None
    """Unique to a write and its resends. None deletes a note."""
    outcome: Outcome
    signed: bool = False


class Append(Write, kw_only=True):
    log: str
    id: int | str | None = None
    """What the acknowledgement named: a seq in a room, a message's id in the feed."""


class NoteWrite(Write, kw_only=True):
    key: str
    conditional: bool = False
    expected: str | None = None
    """The value that the condition names, by itself or by its version. None is absence."""
    version: int | None = None
    conflicted: bool = False
    found: str | None = None
    """The current value, as a conflict reported it."""


class Entry(msgspec.Struct, frozen=True, array_like=True):
    seq: int
    id: int | str
    text: str
    author: str | None = None
    to: tuple[str, ...] = ()
    re: int | None = None
    act: str = ""
    needs: tuple[int, ...] = ()
    outcome: str | None = None
    ended: tuple[str, ...] = ()
    """These are the inboxes that it is the outcome for."""


class Read(Event, kw_only=True):
    log: str
    after: int
    entries: list[Entry]
    cursor: int
    """Where the reply said to go on from."""
    head: int | None
    """The log's last seq, if the reply told."""
    dropped: int = 0
    reader: str | None = None
    """Reads with the same reader follow one cursor."""
    fresh: bool = True
    """False if it came from a replica that is allowed to lag."""


class NoteRead(Event, kw_only=True):
    key: str
    value: str | None
    version: int | None = None
    fresh: bool = True


class Publication(Event, kw_only=True):
    """Something that anyone may see without knowing a name."""

    source: str
    body: str


class Delivery(msgspec.Struct, frozen=True, array_like=True):
    """One message in one inbox."""

    inbox: str
    log: str
    seq: int


class Grant(msgspec.Struct, frozen=True, array_like=True):
    delivery: Delivery
    ticket: str
    attempt: int


class Send(Append, kw_only=True):
    to: tuple[str, ...]
    tries: int
    sha256: str | None = None
    """Of its body, if it has one."""


class Take(Event, kw_only=True):
    inbox: str
    retry_id: str
    """Unique to a take and its resends."""
    outcome: Outcome
    grants: list[Grant]
    lease: float
    sent_at: float
    answered_at: float
    """Both are seconds, on a clock that does not step."""


class Finish(Append, kw_only=True):
    grant: Grant
    stale: bool = False
    """The server said that the ticket was not good."""


class Renew(Event, kw_only=True):
    grant: Grant
    outcome: Outcome
    stale: bool = False


class Fail(Event, kw_only=True):
    grant: Grant
    outcome: Outcome
    stale: bool = False
    delay: float = 0
    gave_up: bool = False


class Clear(Event, kw_only=True):
    deliveries: list[Delivery]
    outcome: Outcome


class InboxRead(Event, kw_only=True):
    inbox: str
    deliveries: list[Delivery]
    whole: bool = True
    """False if the reply said that there was more."""
    drained: bool = False
    """The workers had stopped, and the server counted no message here, held or not."""


class BodyRead(Event, kw_only=True):
    log: str
    text: str
    """Of the message that it came with."""
    sha256: str


class Step(Append, kw_only=True):
    """A task of a plan, or a cancel or a retry of one. The room's record of it says which."""


class StepTake(Event, kw_only=True):
    grant: Grant
    needed_answers: list[int]


class StepFinish(Append, kw_only=True):
    grant: Grant
    stale: bool = False


class Row(msgspec.Struct, frozen=True, array_like=True):
    delivery: Delivery
    state: str
    answer: int | None


class Listing(Event, kw_only=True):
    """Every row that one query of /tasks has."""

    query: str
    counts: dict[str, int]
    rows: list[Row]
    only_open: bool
    drained: bool = False
    """The workers had stopped, and had left nothing open."""


class Issue(Event, kw_only=True):
    name: str
    """Unique to a token."""
    outcome: Outcome
    rooms: tuple[str, ...] = ()
    """Its scope, if it has one."""
    read_only: bool = False


class Revoke(Event, kw_only=True):
    name: str
    outcome: Outcome


class Visit(Event, kw_only=True):
    """A request to a private server."""

    name: str | None
    """Of its token. None if it had none, or a wrong one."""
    room: str
    text: str | None
    """What it tried to post, which is unique. None for a read."""
    status: int | None
    shown: list[str]
    """The texts that the reply held."""


class History:
    def __init__(self):
        self.events = []
        self.secrets = set()
        self.statuses = Counter()
        """Replies by status, with None for those that never came."""
        self.surprises = []
        """Replies that no fault excuses, such as a 500."""
        self.tick = itertools.count(1).__next__

    def add(self, kind, start, **fields):
        self.events.append(kind(start=start, end=self.tick(), **fields))
        return self.events[-1]

    def of(self, *kinds):
        return [event for event in self.events if isinstance(event, kinds)]

    def save(self, path):
        path.write_bytes(msgspec.json.Encoder().encode_lines(self.events))


def acknowledged(events):
    return [event for event in events if event.outcome is Outcome.DONE]


def grouped(events, field):
    groups = {}
    for event in events:
        groups.setdefault(getattr(event, field), []).append(event)
    return groups
