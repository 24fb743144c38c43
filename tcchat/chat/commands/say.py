"""Appending a message to a room."""

from msgspec.structs import replace

from tcchat.chat.commands import posting
from tcchat.chat.commands.base import Command, Retry, Written, check_not_blocked
from tcchat.chat.commands.holds import Held, held_by
from tcchat.chat.commands.inboxes import Take, retry_target
from tcchat.chat.commands.ownership import check_may_say
from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.bodies import Body
from tcchat.chat.rules.identity import Signature, author_label, last_nonce_header
from tcchat.chat.rules.names import OWNABLE, classes_of
from tcchat.chat.store.batch import SIG_START_CHARS, Batch
from tcchat.chat.store.messages import Message
from tcchat.chat.store.records import Ticket
from tcchat.refusal import BadRequest, Duplicate, RateLimited, Refusal

_ANSWERED = "this ticket already has another answer, which stands. Nothing was written."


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
    """The nick is that of the token that it came with."""

    def apply(self, batch: Batch) -> Written:
        batch.set_time(self.at)
        return self.post(batch)

    def post(self, batch: Batch) -> Written:
        now, name, author = batch.wall, self.room, self.author
        signature = None if isinstance(author, str) else author
        retry = held = None
        if self.retry_id is not None or self.finishes:
            retry = self._retry(batch, signature)
            if earlier := retry.earlier(_ANSWERED) if self.finishes else retry.earlier():
                return earlier
            if self.finishes:
                held = held_by(batch, self.finishes.inbox, self.finishes.id)

        if classes_of(name) & OWNABLE:
            check_may_say(batch, name, signature.did if signature else None)
        room = batch.room(name)
        creates = not room.live
        # Ahead of the other checks: by its second try, a repeat with the same id may have landed.
        if creates and not self.may_create:
            raise RoomAbsent(f"room-creation budget spent: /r/{name}")
        if self.is_copy and not (signature and self._stored_as(batch, signature)):
            raise Duplicate(f"duplicate text: /r/{name}")
        if creates and (reason := batch.totals.why_no_new_room(batch.limits)):
            raise BadRequest(f"{reason}. Existing rooms still take writes: see /rooms.")
        if self.body is not None:
            posting.check_space(batch, room, len(self.body.data))
        lookalike = signature is not None and self._check_signer(batch, signature)

        address, body = self.address, self.body.info if self.body else None
        message = Message.of(room.head + 1, now, author, self.text, body, address, self.is_verified)
        line = message.line()
        inboxes = () if address is None else self._recipients(batch, message, line, address, held)
        if message.re is not None:
            posting.join_thread(batch, name, message.re)
            if held:
                batch.inboxes.clear(held.key, held.record, [held.ticket.inbox])
            else:
                posting.settle(batch, name, message.re, message.author)
        if signature:
            batch.use_nonce(name, message, lookalike)
        sender = author_label(message.author, True, self.is_verified) if inboxes else ""
        size = posting.post(batch, name, room, line, self.body, address, inboxes, sender)
        written = Written(message.seq, now, False, creates, size, (held.ticket,) if held else ())
        if retry:
            retry.remember(written)
        return written

    def _retry(self, batch: Batch, signature: Signature | None) -> Retry:
        request: tuple[object, ...] = self.text, signature and signature.nonce
        if self.body or self.address:
            request += (self.body and self.body.sha256, self.address)
        if ticket := self.finishes:
            return Retry(batch, *done_receipt(ticket.inbox, ticket.id), request)
        who = signature.did if signature else str(self.author)
        return Retry(batch, self.room, who, self.retry_id or "", request)

    def _recipients(
        self, batch: Batch, message: Message, line: bytes, address: Address, held: Held | None
    ) -> list[str]:
        inboxes, asker = posting.recipients(batch, self.room, message.author, address)
        size = len(line) + (message.body.bytes if message.body else 0)
        if held and len(held.record.deliveries) == 1:
            size -= held.record.size  # so that a full store can still be worked off
        posting.check_inboxes(batch, self.room, inboxes, asker, size)
        return inboxes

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
    """Many messages, each stored or refused by itself, for the cost of queueing one."""

    says: list[Say]

    def apply(self, batch: Batch) -> list[Written | Refusal]:
        outcomes: list[Written | Refusal] = []
        batch.set_time(self.at)
        with batch.trimming_once():
            for say in self.says:
                try:
                    outcomes.append(say.post(batch))
                except Refusal as refusal:
                    outcomes.append(refusal.with_traceback(None))
        return outcomes
