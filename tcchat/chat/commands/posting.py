"""Storing a message and delivering it: the steps that a caller's message and the server's share."""

from collections.abc import Collection

from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.bodies import Body
from tcchat.chat.rules.names import EVENTS, SERVER, UNLISTED, classes_of, is_name
from tcchat.chat.store import layout, pending, threads
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.messages import Message, decode_message
from tcchat.chat.store.records import Room
from tcchat.refusal import BadRequest, InboxFull


def recipients(batch: Batch, room: str, sender: str, address: Address) -> tuple[list[str], str]:
    """The inboxes that a message goes to, and the nick that it answers, if any."""
    asker = ""
    if address.re is not None:
        if not 1 <= address.re <= batch.room(room).head:
            raise BadRequest(f"bad re: /r/{room} has had no message {address.re}.")
        if line := pending.stored_line(batch, room, address.re):
            asker = decode_message(line).author
    if address.to:
        return list(dict.fromkeys(address.to)), asker
    return [asker] if is_name(asker) and asker not in (sender, SERVER) else [], asker


def check_inboxes(batch: Batch, room: str, inboxes: Collection[str], asker: str, size: int) -> None:
    limits, load_of = batch.limits, batch.inboxes.load
    for inbox in inboxes:
        load = load_of(room, inbox)
        is_full = load.count >= limits.inbox_messages or load.bytes + size > limits.inbox_bytes
        if is_full and inbox != asker:
            raise InboxFull(
                f"inbox full: {inbox} has {load.count} messages and {load.bytes} bytes pending "
                f"from /r/{room}, and the caps are {limits.inbox_messages} (MAX_INBOX_MESSAGES) "
                f"and {limits.inbox_bytes} (MAX_INBOX_BYTES). Nothing was written: send it once "
                "some are cleared."
            )
    # Tasks may fill only half of the store, so that their answers still fit.
    cap = limits.room_bytes_total // (1 if list(inboxes) == [asker] else 2)
    if inboxes and size > 0 and batch.totals.pending_bytes + size > cap:
        raise InboxFull(
            f"inboxes are full: together they may hold {cap} bytes (MAX_ROOM_BYTES_TOTAL sets "
            "that). Nothing was written: send it once some messages are cleared."
        )


def check_space(batch: Batch, room: Room, size: int) -> None:
    """Trimming frees neither a room's newest message nor a pending one."""
    totals, cap = batch.totals, batch.limits.room_bytes_total
    if totals.newest_bytes - room.newest_bytes + totals.pending_bytes + size > cap:
        raise BadRequest(
            f"room storage is full: a body of {size} bytes would pass the cap of {cap} "
            "(MAX_ROOM_BYTES_TOTAL). A message without one still fits."
        )


def join_thread(batch: Batch, room: str, re: int) -> None:
    """For the room's next message. Do it before clearing `re`, whose link may go with it."""
    root = threads.add(batch, room, batch.room(room).head + 1, re)
    batch.changed.add(threads.topic(room, root))


def post(
    batch: Batch,
    name: str,
    room: Room,
    line: bytes,
    body: Body | None = None,
    address: Address | None = None,
    inboxes: Collection[str] = (),
    sender: str = SERVER,
) -> int:
    """Append a message, creating its room if need be. Return the bytes that it takes."""
    if creates := not room.live:
        batch.open_room(name)
    batch.append(name, line, body)
    size = room.newest_bytes
    if address is not None:
        room.last_addressed = room.head
        if inboxes:
            batch.inboxes.deliver(name, room.head, size, inboxes, address, sender)
    batch.trim(name, size)
    if name != EVENTS:
        batch.totals.counters.messages += 1
        if creates:
            batch.totals.counters.rooms_created += 1
            if not classes_of(name) & UNLISTED:
                events = batch.room(EVENTS)
                notice = Message.of(events.head + 1, batch.wall, SERVER, f"created {name}")
                post(batch, EVENTS, events, notice.line())
    return size


def settle(batch: Batch, room: str, seq: int, nick: str) -> None:
    """An answer clears its question from its author's inbox, and wherever its author holds it."""
    key = layout.message_key(room, seq)
    if (record := pending.read(batch, key)) is None:
        return
    settled = []
    for inbox, delivery in record.deliveries.items():
        ticket = pending.ticket(batch, delivery.ticket) if delivery.ticket else None
        is_held = ticket is not None and delivery.held_until > batch.now
        if (ticket and ticket.worker == nick) or (inbox == nick and not is_held):
            settled.append(inbox)
    if settled:
        batch.inboxes.clear(key, record, settled)
