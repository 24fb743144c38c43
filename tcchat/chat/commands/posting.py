"""Storing messages: the steps that a caller's and the server's share."""

from collections.abc import Callable

from tcchat.chat.rules.bodies import Body
from tcchat.chat.rules.names import EVENTS, SERVER, UNLISTED, classes_of
from tcchat.chat.store import threads
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.messages import Message
from tcchat.chat.store.records import Room
from tcchat.refusal import BadRequest


def check_space(batch: Batch, room: Room, size: int) -> None:
    """Trimming frees neither a room's newest message nor a pending one."""
    totals, cap = batch.totals, batch.limits.room_bytes_total
    if totals.newest_bytes - room.newest_bytes + totals.pending_bytes + size > cap:
        raise BadRequest(
            f"room storage is full: a body of {size} bytes would pass the cap of {cap} "
            "(MAX_ROOM_BYTES_TOTAL). A message without one still fits."
        )


def post(
    batch: Batch,
    name: str,
    room: Room,
    lines: list[bytes],
    body: Body | None = None,
    re: int | None = None,
    deliver: Callable[[], object] | None = None,
) -> None:
    """Append messages, creating their room if need be. All that follows `lines` is the last one's.

    `deliver` runs before any trimming, which might remove the messages that it is about.
    """
    if creates := not room.live:
        batch.open_room(name)
    size = batch.append(name, lines, body)
    if deliver is not None:
        room.last_addressed = room.head
        if re is not None:  # first, since ending `re` can remove it along with its link
            batch.changed.add(threads.topic(name, threads.add(batch, name, room.head, re)))
        deliver()
    batch.trim(name, size)
    if name != EVENTS:
        batch.totals.counters.messages += len(lines)
        if creates:
            batch.totals.counters.rooms_created += 1
            if not classes_of(name) & UNLISTED:
                events = batch.room(EVENTS)
                notice = Message.of(events.next_seq, batch.wall, SERVER, f"created {name}")
                post(batch, EVENTS, events, [notice.line()])
