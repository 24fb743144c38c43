"""Completing the messages of a reply: their bodies, and whether their signatures hold."""

from collections.abc import Sequence
from contextlib import suppress

from tcchat import digests
from tcchat.client.errors import BadReply, NotFound
from tcchat.client.records import Message
from tcchat.client.session import Session, checked
from tcchat.client.steps import Steps


def get(session: Session, room: str, seq: int) -> Steps[bytes]:
    """Return a message's exact bytes: its body, or else its text."""
    return (yield from _raw(session, room, seq, None))


def _raw(session: Session, room: str, seq: int, retries: float | None) -> Steps[bytes]:
    return (yield from session.send(f"/r/{checked(room)}/m/{seq:d}/raw", {}, None, retries))


def complete(
    session: Session,
    messages: Sequence[Message],
    room: str = "",
    bodies: bool = True,
    retries: float | None = None,
) -> Steps[None]:
    for message in messages:
        message.room = room or message.room
        text, message.loaded_text = message.loaded_text, None
        message.loaded = None if text is None else text.encode()
        is_by_key = message.author.startswith("did:")
        message.verified &= not is_by_key
        message.signed = is_by_key and _is_authentic(message)
        # A signature that leaves the text out holds only if the text is the one from the body.
        if message.body and message.loaded is None and (bodies or is_by_key != message.signed):
            with suppress(NotFound):
                message.loaded = yield from _raw(session, message.room, message.seq, retries)
            message.signed = message.signed or (is_by_key and _is_authentic(message))
        body, data = message.body, message.loaded
        if body and data is not None and digests.sha256(data).hex() != body.sha256:
            raise BadReply(f"the body of {message.room}:{message.seq} differs from its SHA-256")


def _is_authentic(message: Message) -> bool:
    from tcchat.chat.rules.authenticity import is_authentic  # It is slow to import.

    return is_authentic(message.room, message, message.loaded)
