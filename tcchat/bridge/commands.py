"""The bridge's changes to the chat store."""

from msgspec.msgpack import encode

from tcchat.bridge import state
from tcchat.bridge.state import Intent, Plan
from tcchat.chat.commands.base import Command
from tcchat.chat.rules.mirroring import MirroredRooms
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Mark
from tcchat.refusal import Conflict


class Enrol(Command):
    """Give a starting point to each room that these patterns match and the last ones did not.

    It is one command, so every message falls either before it or after it, crash or no crash.
    """

    patterns: tuple[str, ...]
    backfill: bool
    secret: bytes
    """Used only if the store has none."""

    def apply(self, batch: Batch) -> None:
        plan = state.read_plan(batch)
        if plan.patterns == self.patterns:
            return
        added = [pattern for pattern in self.patterns if pattern not in plan.patterns]
        wanted, enrolled = MirroredRooms(added), MirroredRooms(plan.patterns)
        batch.finish()  # the scan must see what earlier commands of this batch did to rooms
        for name, room in state.candidates(batch, added):
            if name in wanted and name not in enrolled:
                # A room with a cursor was taken off before, or imported: its past stays here.
                backfills = self.backfill and not state.read_cursor(batch, name)
                _advance(batch, name, room.floor - 1 if backfills else room.head)
        plan = Plan(plan.secret or self.secret, self.patterns)
        batch.put_mark(Mark.BRIDGE, state.PLAN, encode(plan))


class Intend(Command):
    """Record posts before they are sent. Of two nodes that both think they lead, one is refused."""

    cursor: int
    intent: Intent

    def apply(self, batch: Batch) -> None:
        if state.read_intent(batch) or state.read_cursor(batch, self.intent.room) != self.cursor:
            raise Conflict("another node is running the bridge")
        batch.put_mark(Mark.BRIDGE, state.INTENT, encode(self.intent))


class Settle(Command):
    """Move a room's cursor, and leave of its intent only what is still in doubt."""

    intent: Intent
    cursor: int
    doubt: Intent | None = None

    def apply(self, batch: Batch) -> None:
        if self.cursor <= batch.room(self.intent.room).head:  # or the room has been forgotten
            _advance(batch, self.intent.room, self.cursor)
        if state.read_intent(batch) == self.intent:
            batch.put_mark(Mark.BRIDGE, state.INTENT, encode(self.doubt) if self.doubt else None)


def _advance(batch: Batch, room: str, seq: int) -> None:
    if state.read_cursor(batch, room) < seq:
        batch.put_mark(Mark.BRIDGE, room, seq.to_bytes(8))


BridgeCommand = Enrol | Intend | Settle
