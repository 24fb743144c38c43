"""What the store holds beside messages.

Times are microseconds, on one of the three clocks of `Time`.
Records are positional: the order of their fields is part of the stored format, and a new field goes
last, with a default.
"""

from collections.abc import Sequence
from enum import IntEnum

import msgspec

from tcchat.chat.rules.bodies import BodyInfo
from tcchat.chat.rules.names import ALL_CLASS_SETS
from tcchat.runtime import CLOCK_TOLERANCE, MICROSECONDS
from tcchat.storage.gaps import Gaps, between, following, is_in_gap, skipping_to

RECEIPT_SECONDS = 86_400
FOREVER = 2**62
MAIL_SHARE, TASK_SHARE = 4, 2
"""Pending mail may take a quarter of the space for rooms, and open tasks half."""

UNDONE = "it was undone when the server was restored from a backup"

_MAX_LINE_BYTES = 17 * 1024


class Queue(IntEnum):
    """The reaper's queues, each ordered by the time from which its retention runs.

    That is steady time in `STEADY_QUEUES`, and uptime in the rest.
    """

    LEASES = 0
    EPHEMERAL_ROOMS = 1
    STILLBORN_ROOMS = 2
    IDLE_ROOMS = 3
    IDLE_NOTES = 4
    SPENT_NONCES = 5
    RECEIPTS = 6
    DEAD_ROOMS = 7
    HOLDS = 8
    """These are tasks that a worker holds. Uptime ends a lease, so downtime costs no try."""
    EPHEMERAL_PENDING = 9
    IDLE_PENDING = 10
    DELAYS = 11
    FOLLOW_UPS = 12
    """These are tasks whose dependents have yet to learn that they ended, or were retried."""

    def time(self, steady: int, uptime: int) -> int:
        """The reading of the clock that this queue goes by."""
        return steady if self in STEADY_QUEUES else uptime


PROMPT_QUEUES = (Queue.LEASES, Queue.HOLDS, Queue.EPHEMERAL_PENDING, Queue.DELAYS, Queue.FOLLOW_UPS)
"""Someone may be waiting on the entries of these, so they are reaped as soon as they are due."""
STEADY_QUEUES = frozenset((*PROMPT_QUEUES, Queue.EPHEMERAL_ROOMS)) - {Queue.HOLDS}


QUEUE_BOUNDS = {
    Queue.SPENT_NONCES: 10_000_000,
    Queue.RECEIPTS: 10_000_000,
    Queue.DEAD_ROOMS: 10_000_000,
}
"""Queues that no cap on rooms or notes bounds. The reaper forgets their oldest excess."""

_RETENTION: dict[Queue, int | str] = {
    Queue.LEASES: 0,
    Queue.EPHEMERAL_ROOMS: "ephemeral",
    Queue.STILLBORN_ROOMS: "stillborn",
    Queue.IDLE_ROOMS: "idle",
    Queue.IDLE_NOTES: "idle",
    Queue.SPENT_NONCES: FOREVER,
    Queue.RECEIPTS: RECEIPT_SECONDS * MICROSECONDS,
    Queue.DEAD_ROOMS: FOREVER,
    Queue.HOLDS: 0,
    Queue.EPHEMERAL_PENDING: "ephemeral",
    Queue.IDLE_PENDING: "idle",
    Queue.DELAYS: 0,
    Queue.FOLLOW_UPS: 0,
}
"""A time, or the field of `Limits` that gives it."""


class Record(msgspec.Struct, array_like=True, gc=False):
    pass


class Time(Record):
    """One moment, on each of the store's clocks. Only `wall` can step."""

    wall: int = 0
    """Unix time, for timestamps. Nothing expires by it."""
    steady: int = 0
    """Real time passing, downtime included. It ends notes' leases, delays and e- messages."""
    uptime: int = 0
    """Time in which the service could take writes. It measures idleness and tasks' leases."""


class Limits(Record):
    """The settings that decide a command. They are stored, so that every replica decides alike."""

    rooms: int
    room_bytes: int
    room_bytes_total: int
    notes: int
    notes_per_namespace: int
    note_bytes_total: int
    ephemeral: int
    stillborn: int
    idle: int
    inbox_messages: int = 1
    inbox_bytes: int = 1
    given: tuple[str, ...] = ()
    """The settings behind these that the operator gave, at the last start."""
    thread_depth: int = 100

    def retention(self, queue: Queue) -> int:
        retention = _RETENTION[queue]
        return retention if isinstance(retention, int) else int(getattr(self, retention))


class Counters(Record):
    """Over the store's lifetime. Announcements in `events` are not counted."""

    messages: int = 0
    rooms_created: int = 0
    reaped_idle: int = 0
    reaped_stillborn: int = 0
    notes_written: int = 0
    topics_written: int = 0


class Totals(Record):
    now: int = 0
    """The steady time of the last change."""
    last_edition: int = 0
    last_rank: int = 0
    last_version: int = 0
    rooms_by_classes: list[int] = msgspec.field(default_factory=lambda: [0] * len(ALL_CLASS_SETS))
    room_bytes: int = 0
    listed_bytes: int = 0
    newest_bytes: int = 0
    """The bytes of each room's newest message, which no trimming can free."""
    notes: int = 0
    note_bytes: int = 0
    queued: list[int] = msgspec.field(default_factory=lambda: [0] * len(Queue))
    counters: Counters = msgspec.field(default_factory=Counters)
    uptime: int = 0
    skew: int = 0
    """Wall time less steady time. It changes when the wall clock steps."""
    idle_from: int = 0
    """The uptime when the store began to count it. Nothing has been idle for longer."""
    last_delivery: int = 0
    last_listing: int = 0
    """The version of the namespace that changed last."""
    pending_bytes: int = 0
    """This counts the messages that would outlive their rings: see `Pending.is_retained`."""
    outlived_bytes: int = 0
    """This counts those among them that have left their rings, and are not in `room_bytes`."""
    generation_floor: int = 0
    """Set by a restore, above every generation that it undid."""
    mail_bytes: int = 0
    """This counts those in `pending_bytes` that are in an inbox, and are not tasks."""

    def __post_init__(self) -> None:
        self.queued += [0] * (len(Queue) - len(self.queued))  # an older store had fewer

    @property
    def message_bytes(self) -> int:
        """What counts against the cap on all rooms."""
        return self.room_bytes + self.outlived_bytes

    @property
    def task_bytes(self) -> int:
        """This counts open tasks, and what is kept for them."""
        return self.pending_bytes - self.mail_bytes

    def skew_at(self, at: Time) -> int:
        """The same unless the wall clock has stepped, so that timestamps keep their order."""
        skew = at.wall - at.steady
        return skew if abs(skew - self.skew) > CLOCK_TOLERANCE else self.skew

    def uptime_at(self, now: int, reading: int) -> int:
        """Return the uptime that a node's reading stands for. It never outruns steady time.

        Nodes differ on how long an outage was, and the one that counted more of it would otherwise
        cut short a lease that another had just given.
        """
        if reading > (most := self.uptime + now - self.now):
            return most
        return reading if reading > self.uptime else self.uptime

    def resume(self, wall: int) -> Time:
        """The time after a stop of unknown length. Only the wall clock can tell how long it was."""
        return Time(wall, max(self.now, wall - self.skew), self.uptime)

    def is_over_bound(self, queue: Queue) -> bool:
        return queue in QUEUE_BOUNDS and self.queued[queue] > QUEUE_BOUNDS[queue]

    def why_no_new_room(self, limits: Limits) -> str | None:
        if sum(self.rooms_by_classes) >= limits.rooms:
            return f"room limit reached: the cap is {limits.rooms} rooms (MAX_ROOMS)"
        budget = limits.room_bytes_total
        if self.newest_bytes + min(_MAX_LINE_BYTES, budget // 8) > budget:
            return f"room storage is full: the cap is {budget} bytes (MAX_ROOM_BYTES_TOTAL)"
        return None


class Room(Record):
    """It holds the messages `floor` to `head`, except in `gaps`. Neither end lies in a gap.

    The record outlives them, so that seqs go on.
    """

    head: int = 0
    floor: int = 1
    generation: int = 0
    live: bool = False
    first_seq: int = 1
    """Where this generation began."""
    bytes: int = 0
    newest_bytes: int = 0
    written: int = 0
    """The wall time of its last write."""
    rank: int = 0
    """Orders listed rooms by their last write. Unlisted rooms take none, so none leaves a gap."""
    edition: int = 0
    """Unique in the store, and replaced when a stored message changes: the key for caches."""
    queue: Queue | None = None
    queued: int = 0
    active: int = 0
    """The uptime of its last write."""
    skews: tuple[tuple[int, int], ...] = ()
    """In an e- room, each seq from which timestamps have another skew, and that skew."""
    last_body: int = 0
    """The last seq that had a body, so that most reads need not look for any."""
    last_addressed: int = 0
    """Likewise, the last that had `to` or `re`."""
    restores: tuple[tuple[int, int], ...] = ()
    """For each restore, the head that it brought back, and the generation that it ended."""
    redactions: int = 0
    """Unlike `edition` it says nothing of other rooms, so callers may see it."""
    given_up: tuple[int, ...] = ()
    """The seqs of the server's last few answers to tasks that ran out of tries."""
    last_confirm: int = 0
    """No task above this seq has `confirm`, so that most reads need not look for one."""
    gaps: Gaps = ()
    """The seqs that restores undid or skipped. They are never given out again."""

    @property
    def count(self) -> int:
        return len(self.seqs(self.floor, self.head)) if self.gaps else self.head - self.floor + 1

    @property
    def next_seq(self) -> int:
        return following(self.gaps, self.head) if self.gaps else self.head + 1

    def seqs(self, first: int, last: int) -> Sequence[int]:
        """Those from `first` to `last` that are in no gap."""
        return between(self.gaps, first, last) if self.gaps else range(first, last + 1)

    def is_undone(self, seq: int) -> bool:
        return bool(self.gaps) and is_in_gap(self.gaps, seq)

    def skip_to(self, seq: int) -> None:
        """Make the next seq the first above both this one and the head."""
        self.gaps = skipping_to(self.gaps, self.head, seq)

    def generation_of(self, seq: int) -> int:
        """The one that a stored message was said in."""
        return next((ended for head, ended in self.restores if seq <= head), self.generation)

    def skew_at(self, seq: int) -> int:
        return next((skew for first, skew in reversed(self.skews) if first <= seq), 0)


class Note(Record):
    value: bytes
    version: int
    written: int
    """In wall time."""
    expires: int | None
    """In steady time."""
    queued: int | None
    """Its time in LEASES if it expires, else in IDLE_NOTES. None if it is kept for ever."""
    active: int = 0
    """The uptime of its last write."""
    body: BodyInfo | None = None
    via: str = ""
    """This names the token that wrote it."""

    @property
    def size(self) -> int:
        return len(self.value) + self.body.bytes if self.body else len(self.value)

    @property
    def queue(self) -> Queue:
        return Queue.IDLE_NOTES if self.expires is None else Queue.LEASES


class NonceUse(Record):
    """One for each retained signed message, and one for a key's last after it is dropped."""

    seq: int
    sig_start: str
    lookalike: bool
    """Another key with the same last four characters wrote to the room first."""
    queued: int | None = None
    """Its time in SPENT_NONCES, once no message holds it."""


class Ticket(Record):
    """A worker's right to finish one message."""

    id: str
    inbox: str
    room: str
    seq: int
    attempt: int
    worker: str
    lease: float
    rooms: tuple[str, ...]
    """Its take was limited to these rooms, and to the senders in `trust`."""
    trust: tuple[str, ...] = ()
    token: str = ""
    """This names the token that took it."""


class Receipt(Record):
    """What a write with a retry id did."""

    digest: bytes
    number: int
    written: int
    """In wall time."""
    ahead: int = 0
    """`written` less the uptime at that moment."""
    tickets: tuple[Ticket, ...] = ()
    """Those that a take gave out, or the one that was finished."""

    @property
    def queued(self) -> int:
        return self.written - self.ahead
