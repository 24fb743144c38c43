"""Appending a message to a room."""

from collections.abc import Mapping

from msgspec.structs import replace

from tcchat.chat.commands import posting
from tcchat.chat.commands.base import Command, Retry, Written, check_not_blocked
from tcchat.chat.commands.delivering import Dispatch
from tcchat.chat.commands.holds import held_by
from tcchat.chat.commands.inboxes import Take, retry_target
from tcchat.chat.commands.outcomes import follow_up_promptly
from tcchat.chat.commands.ownership import check_may_say
from tcchat.chat.rules.addressing import Address, Sender
from tcchat.chat.rules.bodies import Body
from tcchat.chat.rules.identity import Signature, last_nonce_header
from tcchat.chat.rules.names import OWNABLE, classes_of
from tcchat.chat.store import sightings
from tcchat.chat.store.batch import SIG_START_CHARS, Batch
from tcchat.chat.store.messages import Message
from tcchat.chat.store.records import Room, Ticket
from tcchat.chat.store.sightings import Visit
from tcchat.refusal import BadRequest, Duplicate, RateLimited, Refusal

_ANSWERED = "this ticket already has another answer, which stands. Nothing was written."
_NO_LABELS: Mapping[str, int] = {}


class RoomAbsent(RateLimited):
    """The write would create the room, but its `may_create` is not set."""


def done_receipt(inbox: str, ticket_id: str) -> tuple[str, str, str]:
    """A ticket is the retry id of its answer."""
    return retry_target(inbox), "", f"done {ticket_id}"


class Say(Command):
    room: str
    author: str | Signature
    """A nick, or a signature that has been verified."""
    text: str
    retry_id: str | None = None
    is_copy: bool = False
    """The duplicate filter's verdict. It travels here because a retry id overrules it."""
    may_create: bool = False
    body: Body | None = None

    address: Address | None = None
    finishes: Ticket | None = None
    """The ticket that this is the answer for."""
    is_verified: bool = False
    """The nick belongs to the token that it came with."""
    token: str = ""
    """This is the name of that token."""
    label: str = ""
    """Later messages of the same batch may name this one so, in `needs`."""
    labels: dict[str, int] | None = None
    """These are the seqs of labelled messages that earlier commands of its batch stored."""
    visit: Visit | None = None
    """It is given when the author's presence is due to be stored, which then costs no commit."""

    def apply(self, batch: Batch) -> Written:
        batch.set_time(self.at)
        room = batch.room(self.room)
        lines: list[bytes] = []
        written = self.post(batch, room, lines, self.labels or _NO_LABELS)
        if lines:
            posting.post(batch, self.room, room, lines)
        elif self.address is not None:
            follow_up_promptly(batch)
        return written

    def post(
        self, batch: Batch, room: Room, lines: list[bytes], labels: Mapping[str, int]
    ) -> Written:
        """A message that is only a line joins `lines`, which the caller then stores together."""
        now, name, author, address = batch.now + batch.skew, self.room, self.author, self.address
        signature = None if isinstance(author, str) else author
        retry = held = None
        if self.retry_id is not None or self.finishes:
            retry = self._retry(batch, signature)
            if earlier := retry.earlier(_ANSWERED) if self.finishes else retry.earlier():
                return earlier
        creates = not room.live
        is_only_a_line = not (address or self.body or signature or creates)
        if lines and not is_only_a_line:  # it is judged by how the room stands
            posting.post(batch, name, room, lines)
            lines.clear()
        if self.finishes:
            held = held_by(batch, self.finishes.inbox, self.finishes.id)

        if classes_of(name) & OWNABLE:
            check_may_say(batch, name, signature.did if signature else None)
        # Ahead of the other checks: by its second try, a repeat with the same id may have landed.
        if creates and not self.may_create:
            raise RoomAbsent(f"room-creation budget spent: /r/{name}")
        if self.is_copy and not (signature and self._stored_as(batch, signature)):
            raise Duplicate(f"duplicate text: /r/{name}")
        if creates and (reason := batch.totals.why_no_new_room(batch.limits)):
            raise BadRequest(f"{reason}. Existing rooms still take writes: see /rooms.")
        body, size, deliver = None, 0, None
        if self.body is not None:
            posting.check_space(batch, room, size := len(self.body.data))
            body = self.body.info
        lookalike = signature is not None and self._check_signer(batch, signature)

        seq = room.next_seq + len(lines)
        message = Message.of(
            seq, now, author, self.text, body, address, self.is_verified, self.token
        )
        if address is None:
            size += len(line := message.line())
        else:
            sender = Sender(message.author, self.is_verified or signature is not None, self.token)
            dispatch = Dispatch(batch, name, message, sender, address, held, labels)
            size += len(line := message.line())
            dispatch.check_room_for(size)
            deliver = dispatch.carry_out
        if signature:
            batch.use_nonce(name, message, lookalike)
        if is_only_a_line:
            lines.append(line)
        else:
            posting.post(batch, name, room, [line], self.body, message.re, deliver)
        written = Written(seq, now, False, creates, size, (held.ticket,) if held else ())
        if self.visit:
            sightings.record(batch, self.visit)
        if retry:
            retry.remember(written)
        return written

    def _retry(self, batch: Batch, signature: Signature | None) -> Retry:
        request: tuple[object, ...] = self.text, signature and signature.nonce
        if self.body or self.address:
            request += (self.body and self.body.sha256, self.address and self.address.essence)
        if ticket := self.finishes:
            return Retry(batch, *done_receipt(ticket.inbox, ticket.id), request)
        who = signature.did if signature else str(self.author)
        return Retry(batch, self.room, who, self.retry_id or "", request)

    def _check_signer(self, batch: Batch, signature: Signature) -> bool:
        """Refuse a stale nonce. Return whether the key looks like an earlier one in this room."""
        check_not_blocked(batch, signature.did)
        nonce = int(signature.nonce)
        last, lookalike = batch.last_nonce(self.room, signature.did)
        if nonce > last:
            return lookalike
        seq = self._stored_as(batch, signature)
        advice = f"already stored as seq {seq}" if seq else "sign a larger one"
        raise BadRequest(
            f"nonce {nonce} is not greater than {last}, this key's last in /r/{self.room}: "
            + advice,
            None if seq else last_nonce_header(last),
        )

    def _stored_as(self, batch: Batch, signature: Signature) -> int | None:
        """The seq that this very message got, if this is an exact resend."""
        use = batch.nonce_use(self.room, signature.did, int(signature.nonce))
        return use.seq if use and use.sig_start == signature.sig[:SIG_START_CHARS] else None


class SayAndTake(Command):
    """A worker's answer and its next take, in one commit. A refused answer takes nothing."""

    say: Say
    take: Take

    def apply(self, batch: Batch) -> Written:
        return replace(self.say.apply(batch), tickets=self.take.apply(batch))


class SayAll(Command):
    """One room's messages, each stored or refused by itself, for the cost of queueing one."""

    room: str
    says: list[Say]

    def apply(self, batch: Batch) -> list[Written | Refusal]:
        batch.set_time(self.at)
        outcomes: list[Written | Refusal] = []
        lines: list[bytes] = []
        labels: dict[str, int] = {}
        room = batch.room(self.room)
        for say in self.says:
            if say.labels:
                labels |= say.labels
            try:
                outcomes.append(written := say.post(batch, room, lines, labels))
            except Refusal as refusal:
                outcomes.append(refusal.with_traceback(None))
            else:
                if say.label:
                    labels[say.label] = written.number
        if lines:
            posting.post(batch, self.room, room, lines)
        follow_up_promptly(batch)
        return outcomes
