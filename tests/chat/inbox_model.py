"""The model, with inboxes: what they hold, and what outlives its ring for that.

Nothing is counted or indexed. Each question searches the tasks and the mail afresh.
"""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.chat.model import EPHEMERAL, Message, Model, rough

IN_AN_INBOX = ("waiting", "ready", "held")
UNENDED = (*IN_AN_INBOX, "read")


def is_key(name):
    return name.startswith("did:")


class Author(NamedTuple):
    name: str
    token: str = ""

    @property
    def proofs(self):
        return tuple(filter(None, (self.name if self.is_proven else "", self.token)))

    @property
    def is_proven(self):
        return is_key(self.name) or self.name in (self.token, "server")

    @property
    def label(self):
        return self.name if self.is_proven else f"~{self.name}"


@dataclass(eq=False)
class Ticket:
    inbox: str
    room: str
    seq: int
    attempt: int
    worker: str
    lease: float
    id: str | None = None
    """This is whatever the store called it."""


@dataclass
class Delivery:
    order: int
    state: str = "ready"
    until: float = 0
    """A lease ends at this uptime, and a delay at this time."""
    attempts: int = 0
    worker: str = ""
    ticket: Ticket | None = None
    reason: str = "the lease ended"
    outcome: int = 0
    cause: tuple | None = None
    """If it failed for a need, these are the seqs of the first task to fail and of its outcome."""


@dataclass
class Sent:
    """A task, or a piece of mail. Mail is only ever ready, in the inboxes that still have it."""

    message: Message
    author: Author
    deliveries: dict
    priority: int
    is_quiet: bool = False
    tries: int = 0
    confirm: bool = False
    trust: tuple = ()
    not_before: int = 0
    needs: tuple = ()
    unmet: list = field(default_factory=list)
    active: int = 0
    due_from: int | None = None
    """While it is open, the reaper looks at it one idle time after this."""

    def inboxes(self, *states):
        return [inbox for inbox, each in self.deliveries.items() if each.state in states]

    @property
    def open_inboxes(self):
        return self.inboxes(*(UNENDED if self.confirm else IN_AN_INBOX))

    @property
    def is_done(self):
        return self.inboxes("done") == list(self.deliveries)

    @property
    def failures(self):
        return [self.deliveries[inbox] for inbox in self.inboxes("failed", "cancelled")]

    @property
    def answers(self):
        return sorted({self.deliveries[inbox].outcome for inbox in self.inboxes("done")})


class InboxModel(Model):
    def __init__(self):
        super().__init__()
        self.tasks, self.mail, self.addressed = {}, {}, {}
        """Each goes by room and seq, oldest first. The last has every stored `to` or `re`."""
        self.next_order = itertools.count().__next__
        self.seen = Counter()
        """This counts what has happened, so that a test can tell that its runs were not idle."""

    @property
    def sent(self):
        return self.tasks | self.mail

    def deliveries(self):
        for key, sent in self.sent.items():
            yield from ((key, sent, inbox, each) for inbox, each in sent.deliveries.items())

    def ready(self, inbox, rooms, senders=()):
        found = [
            (-sent.priority, each.order, key)
            for key, sent, name, each in self.deliveries()
            if name == inbox and each.state == "ready"
            if (key[0] in rooms if rooms else not key[0].startswith("p-"))
            if not senders or sent.author.label in senders
        ]
        return [key for *_, key in sorted(found)]

    def has_expired(self, key):
        return key[0].startswith("e-") and self.now - self.addressed[key].at >= EPHEMERAL

    # Keeping

    def in_ring(self, key):
        room = self.rooms[key[0]]
        index = key[1] - room.head - 1
        return room.messages[index] if -len(room.messages) <= index < 0 else None

    def find(self, key):
        return self.in_ring(key) or self.addressed.get(key)

    def needed(self):
        """Return the tasks that an open task needs."""
        open_tasks = ((room, task) for (room, _), task in self.tasks.items() if task.open_inboxes)
        return {(room, seq) for room, task in open_tasks for seq in task.needs} & self.tasks.keys()

    def retained(self):
        """Mail, open tasks and what they need outlive the ring, and so do those tasks' answers."""
        tasks = {key for key, task in self.tasks.items() if task.open_inboxes} | self.needed()
        answers = {(key[0], seq) for key in tasks for seq in self.tasks[key].answers}
        return tasks | self.mail.keys() | (answers & self.addressed.keys())

    def size_of(self, keys):
        return sum(self.addressed[key].size for key in keys)

    @property
    def pending_bytes(self):
        return self.size_of(self.retained())

    @property
    def mail_bytes(self):
        return self.size_of(self.mail)

    @property
    def outlived_bytes(self):
        return self.size_of(key for key in self.retained() if not self.in_ring(key))

    def tidy(self):
        """Forget what nothing keeps, and start the idle time of what has just opened."""
        for key in self.addressed.keys() - self.retained():
            if not self.in_ring(key):
                del self.addressed[key]
                self.seen["forgotten with its message"] += bool(self.tasks.pop(key, None))
        for sent in self.sent.values():
            if not sent.open_inboxes:
                sent.due_from = None
            elif sent.due_from is None:
                sent.due_from = sent.active = self.uptime

    # Mail

    def send_mail(self, key, author, inboxes, priority, is_quiet=False):
        if inboxes:
            deliveries = dict.fromkeys(inboxes, Delivery(self.next_order()))
            self.mail[key] = Sent(self.addressed[key], author, deliveries, priority, is_quiet)

    def clear_mail(self, key, inbox, why):
        if key in self.mail and self.mail[key].deliveries.pop(inbox, None):
            self.seen[why] += 1
            if not self.mail[key].deliveries:
                del self.mail[key]

    def _is_over_total(self):
        in_rings = sum(each.bytes for each in self.rooms.values())
        return in_rings + self.outlived_bytes > self.all_room_bytes

    def _free_some_space(self):
        """Mail makes way once it has more than its share, or would cost a smaller room history."""
        self.tidy()
        piles = Counter()
        for (room, _), mail in self.mail.items():
            piles.update({(room, inbox): mail.message.size for inbox in mail.deliveries})
        size, room, inbox = max(((rough(n), *pile) for pile, n in piles.items()), default=(0,) * 3)
        largest = self._largest_room()
        if self.mail_bytes > self.all_room_bytes // 4:
            why = "mail was over its share"
        elif (
            self._is_over_total()
            and self.outlived_bytes
            and size > (largest.bytes if largest else 0)
        ):
            why = "mail made way for history"
        else:
            return super()._free_some_space()
        pile = [
            key for key, each in self.mail.items() if key[0] == room and inbox in each.deliveries
        ]
        self.clear_mail(min(pile), inbox, why)
        return True
