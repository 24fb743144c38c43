"""The bridge's changes to the chat store."""

from msgspec.msgpack import encode

from tcchat.bridge import parents, state
from tcchat.bridge.parents import FeedId
from tcchat.bridge.state import Cursor, Intent, Plan
from tcchat.chat.commands.base import Command
from tcchat.chat.rules.mirroring import MirroredRooms
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Mark
from tcchat.refusal import Conflict


class Enrol(Command):
    """Give a starting point to each room that these patterns match and the last ones did not.

    No patterns pause the bridge: its backlog is kept, and what is said meanwhile is never sent.
    It is one command, so every message falls either before it or after it, crash or no crash.
    """

    patterns: tuple[str, ...]
    backfill: bool
    secret: bytes
    """This is used only if the store has no secret yet."""

    def apply(self, batch: Batch) -> None:
        plan = state.read_plan(batch)
        if plan.active == self.patterns:
            return
        batch.finish()  # the scan must see what earlier commands of this batch did to rooms
        if self.patterns:
            self._start(batch, plan)
        else:
            _pause(batch, plan)
        plan = Plan(plan.secret or self.secret, self.patterns or plan.patterns, not self.patterns)
        batch.put_mark(Mark.BRIDGE, state.PLAN, encode(plan))

    def _start(self, batch: Batch, plan: Plan) -> None:
        added = [pattern for pattern in self.patterns if pattern not in plan.active]
        wanted, active, enrolled = map(MirroredRooms, (added, plan.active, plan.patterns))
        for name, room in state.candidates(batch, added):
            if name not in wanted or name in active:
                continue
            seq, skips = state.read_cursor(batch, name)
            if self.backfill and not seq:  # with a cursor it was taken off before, or imported
                cursor = Cursor(room.floor - 1)
            elif skips and name in enrolled:
                cursor = Cursor(seq, (*skips[:-1], (skips[-1][0], room.head))).advanced_to(seq)
            else:
                cursor = Cursor(max(seq, room.head))
            _put_cursor(batch, name, cursor)


def _pause(batch: Batch, plan: Plan) -> None:
    enrolled = MirroredRooms(plan.patterns)
    for name, room in state.candidates(batch, plan.patterns):
        seq, skips = state.read_cursor(batch, name)
        if name in enrolled and seq < room.head:
            _put_cursor(batch, name, Cursor(seq, (*skips, (room.head, state.STILL_PAUSED))))


class RecordIntent(Command):
    """Record posts before they are sent. Of two nodes that both think they lead, one is refused."""

    cursor: int
    intent: Intent

    def apply(self, batch: Batch) -> None:
        cursor = state.read_cursor(batch, self.intent.room)
        if state.read_intent(batch) or cursor.seq != self.cursor:
            raise Conflict("another node is running the bridge")
        batch.put_mark(Mark.BRIDGE, state.INTENT, encode(self.intent))


class AdvanceCursor(Command):
    """Move a room's cursor, and keep only the unconfirmed part of its intent."""

    intent: Intent
    cursor: int
    unconfirmed: Intent | None = None
    ids: dict[str, FeedId] | None = None
    """The feed's ids of the posts that arrived, keyed by their refs."""

    def apply(self, batch: Batch) -> None:
        room = self.intent.room
        parents.remember(batch, self.ids or {})
        if self.cursor <= batch.room(room).head:  # or the room has been forgotten
            _put_cursor(batch, room, state.read_cursor(batch, room).advanced_to(self.cursor))
        if state.read_intent(batch) == self.intent:
            batch.put_mark(
                Mark.BRIDGE, state.INTENT, encode(self.unconfirmed) if self.unconfirmed else None
            )


def _put_cursor(batch: Batch, room: str, cursor: Cursor) -> None:
    if cursor != state.read_cursor(batch, room):
        batch.put_mark(Mark.BRIDGE, room, cursor.encode())


BridgeCommand = Enrol | RecordIntent | AdvanceCursor
