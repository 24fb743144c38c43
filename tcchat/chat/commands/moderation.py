"""The operator's commands."""

from itertools import islice

from tcchat.chat.commands import outcomes
from tcchat.chat.commands.base import Command
from tcchat.chat.commands.nonces import preserve_counter
from tcchat.chat.commands.notes import NoNote
from tcchat.chat.commands.reap import STEPS_PER_COMMAND
from tcchat.chat.rules.names import OWNERSHIP
from tcchat.chat.rules.states import CANCEL, READ
from tcchat.chat.store import access, pending
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Mark, message_key
from tcchat.chat.store.limits import resolve
from tcchat.chat.store.messages import Message, decode_message
from tcchat.chat.store.records import Limits
from tcchat.refusal import NotFound

REDACTED_TEXT = "[redacted]"
_KEPT_BY_REDACTION = (
    *("seq", "ts", "author", "nonce", "nonce_str", "verified", "via"),
    *("re", "outcome", "ended", "comment"),
)
DROP_STEPS = 10 * STEPS_PER_COMMAND
"""More than one batch of writes can add, so that a busy room cannot outrun a drop."""


class SetLimits(Command):
    limits: Limits
    given: tuple[str, ...]
    """The settings that the operator gave. The other limits are defaults."""

    def apply(self, batch: Batch) -> None:
        stored, is_private = batch.stored_limits(), access.is_private(batch)
        batch.set_limits(resolve(stored, self.limits, self.given, is_private))


class SetMark(Command):
    kind: Mark
    subject: str
    value: bytes | None
    """None removes the mark."""

    def apply(self, batch: Batch) -> bytes | None:
        """Return the value before."""
        before = batch.mark(self.kind, self.subject)
        batch.put_mark(self.kind, self.subject, self.value)
        return before


class Redact(Command):
    """It leaves every inbox. Of its record, only what places it in its thread stays."""

    room: str
    seq: int

    def apply(self, batch: Batch) -> None:
        batch.set_time(self.at)
        name, room, store = self.room, batch.room(self.room), batch.inboxes
        if not (0 < self.seq <= room.head and (old := pending.stored_line(batch, name, self.seq))):
            raise NotFound(f"/r/{name} holds no message {self.seq}")
        key, line = message_key(name, self.seq), _redacted(decode_message(old)).line()
        if task := store.task(key):
            unended = [inbox for inbox, each in task.deliveries.items() if each.state <= READ]
            if unended:
                outcomes.end_unanswered(batch, key, task, unended, CANCEL, "it was redacted")
        else:
            store.clear_mail(key)
        # By now it may have left its ring, or have lost its last reason to outlive that.
        if record := store.read(key):
            store.resize(key, record, line)
        if room.floor <= self.seq:
            batch.rewrite(name, self.seq, line)
        batch.trim(name)
        outcomes.follow_up_promptly(batch)


def _redacted(message: Message) -> Message:
    kept = {name: getattr(message, name) for name in _KEPT_BY_REDACTION}
    return Message(text=REDACTED_TEXT, redacted=True, **kept)


class DropRoom(Command):
    room: str
    steps: int = DROP_STEPS
    """The most messages to remove."""

    def apply(self, batch: Batch) -> int:
        """Remove some of a room, and return how many messages are left. Repeat until none is."""
        batch.set_time(self.at)
        room = batch.room(self.room)
        steps = self.steps
        waiting = list(islice(pending.keys_in(batch, self.room), steps + 1))
        if not (room.live or waiting):
            raise NotFound(f"there is no room {self.room}")
        for key in waiting[:steps]:  # the newest first, so that no task outlasts what it needs
            batch.inboxes.remove(key)
        if len(waiting) > steps:
            return room.count + 1
        for _ in range(min(room.count, steps)):
            batch.drop_oldest(self.room)
        if room.live and not room.count:
            batch.close_room(self.room)
        return room.count


class DropNote(Command):
    namespace: str
    key: str

    def apply(self, batch: Batch) -> None:
        batch.set_time(self.at)
        if self.namespace in OWNERSHIP:
            preserve_counter(batch, self.key)
        if not batch.delete_note(self.namespace, self.key):
            raise NoNote(self.namespace, self.key)
