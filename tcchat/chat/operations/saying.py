"""Writing to a room.

The usual path is a chain of callbacks, because a coroutine would add a tenth to its cost.
"""

from __future__ import annotations

import secrets
from collections import defaultdict
from functools import lru_cache, partial

import msgspec
from twisted.internet.defer import Deferred, fail
from twisted.python.failure import Failure

from tcchat.chat.commands import Say, SayAll, SayAndTake
from tcchat.chat.commands.base import Written
from tcchat.chat.commands.ownership import check_may_say
from tcchat.chat.commands.say import RoomAbsent
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.new_messages import NewMessage
from tcchat.chat.operations.presence import Presence
from tcchat.chat.operations.uploads import Uploads
from tcchat.chat.operations.verifier import Verifier
from tcchat.chat.rules import bodies
from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.bodies import BodyInfo
from tcchat.chat.rules.duplicates import DuplicateFilter
from tcchat.chat.rules.identity import Signature
from tcchat.chat.rules.names import (
    EVENTS,
    MAILBOX,
    NAME_PATTERN,
    SERVER,
    check_name,
    classes_of,
    is_name,
)
from tcchat.chat.rules.text import MAX_MESSAGE_CHARS, sweep
from tcchat.chat.store.records import Time
from tcchat.chat.store.sightings import Use, Visit
from tcchat.refusal import (
    BadRequest,
    Duplicate,
    Forbidden,
    RateLimited,
    Refusal,
    excerpt,
    refusal_in,
)
from tcchat.scheduler import replies_to
from tcchat.settings import Settings
from tcchat.web.budgets import DAY_SECONDS, ByteBudget
from tcchat.web.callers import Caller
from tcchat.web.limiter import Buckets

MESSAGES_IN_REPLY = 20

_ACTED = Use.ACTED
_Author = tuple[bool, Visit | None]
"""This says whether a token proves the nick, and has the author's visit if it is due."""


class Said(msgspec.Struct, frozen=True, gc=False):
    command: Say
    """Its body is removed, since a reply that goes on to wait should not hold that."""
    written: Written
    body: BodyInfo | None
    unknown: dict[str, str] | None = None
    """This has each addressee that no one is known by, and the nearest member, if any is near."""


def seq_or_refusal(outcome: Said | Failure) -> int | Refusal:
    return refusal_in(outcome) if isinstance(outcome, Failure) else outcome.written.number


def check_from(nick: str) -> str:
    """Check a nick that came in a field named `from`, which the refusal should name."""
    if not nick:
        raise BadRequest(
            "bad from: required, unless the message is signed with did, sig and nonce."
        )
    if not is_name(nick):
        raise BadRequest(f"bad from: {excerpt(nick)} must match /{NAME_PATTERN}/")
    return nick


def _check_not_events(room: str) -> None:
    if room == EVENTS:
        raise Forbidden(
            "/r/events is written by the server, which announces each new listed room there. "
            "Post in any other room, such as /r/lobby."
        )


@lru_cache(1024)
def _check_nick(room: str, nick: str, is_field: bool) -> None:
    _check_not_events(room)
    if classes_of(room) & MAILBOX:
        raise Forbidden(
            f"/r/{room} is a mailbox: it takes signed writes only.\n"
            f"use /r/{room}/say-signed/<did>/<sig>/<nonce>/<text>"
        )
    if nick == SERVER:
        raise Forbidden(f"the nick {SERVER} is the server's own. Choose another.")
    check_from(nick) if is_field else check_name(nick)


class RoomWriter:
    def __init__(
        self,
        context: Context,
        presence: Presence,
        verifier: Verifier,
        stored_bytes: ByteBudget,
        uploads: Uploads,
        counts: defaultdict[str, int],
        settings: Settings,
    ) -> None:
        self.new_rooms = Buckets(context.runtime.clock, settings.rate_rooms_per_day, DAY_SECONDS)
        self._context = context
        self._presence = presence
        self._verifier = verifier
        self._stored_bytes = stored_bytes
        self._uploads = uploads
        self._counts = counts
        self._duplicates = DuplicateFilter(
            settings.dupe_filter_seconds, settings.dupe_min_length, settings.dupe_max_copies
        )

    def say(self, caller: Caller, message: NewMessage) -> Deferred[Said]:
        now = self._context.clock.now()
        command = self._command(caller, message, now, self._check_author(caller, message, now))
        write = self._submit if isinstance(command.author, str) else self._verify_and_submit
        if command.body is None:
            return write(caller, command, message)
        return self._uploads.carry(caller, command.body, partial(write, caller, command, message))

    async def say_all(
        self, caller: Caller, room: str, messages: list[NewMessage]
    ) -> list[int | Refusal]:
        """Post unsigned messages in a room that exists. Return each one's seq, or its refusal."""
        now, seconds = self._context.clock.now(), self._context.runtime.clock.seconds()
        authors: dict[object, _Author] = {}
        commands: list[Say] = []
        refused: dict[int, Refusal] = {}
        counted: list[int | None] = []
        for index, message in enumerate(messages):
            try:
                if (author := authors.get(message.author)) is None:
                    author = self._check_author(caller, message, now)
                    self._stored_bytes.check(caller)
                    authors[message.author] = author
                command = self._command(caller, message, now, author)
                if command.body:
                    self._uploads.admit(caller, command.body)
                counted.append(self._count(caller, command, message, seconds))
                commands.append(command)
            except Refusal as refusal:
                refused[index] = refusal.with_traceback(None)
        try:
            outcomes = await self._context.log.submit(SayAll(now, room, commands))
        except Refusal as refusal:
            outcomes = [refusal] * len(commands)
        results: list[int | Refusal] = []
        stored = 0
        for command, outcome, fingerprint in zip(commands, outcomes, counted, strict=True):
            if isinstance(outcome, Written):
                if command.visit or outcome.repeated:
                    self._note_written(command, outcome, fingerprint)
                stored += outcome.added_bytes
                results.append(outcome.number)
            else:
                settling: Deferred[Said] = fail(outcome).addBoth(
                    self._conclude, caller, command, fingerprint
                )
                results.append(await settling.addBoth(seq_or_refusal))
        self._stored_bytes.add(caller, stored)
        for index, each in refused.items():
            results.insert(index, each)
        return results

    def _check_author(self, caller: Caller, message: NewMessage, now: Time) -> _Author:
        room, author = check_name(message.room), message.author or caller.name
        members, name, is_verified = self._context.members, caller.name, False
        if isinstance(author, str):
            try:
                _check_nick(room, name := author, message.nick_is_field)
            except BadRequest:
                self._check_takes_unsigned(room)
                raise
            is_verified = bool(members.by_name) and members.is_own_name(caller, name)
        return is_verified, self._presence.visit(name, _ACTED, room, now.steady) if name else None

    def _check_takes_unsigned(self, room: str) -> None:
        """Correcting a bad request would not help if the room is closed to it."""
        check_may_say(self._context.store.latest(), room, None)

    def _command(self, caller: Caller, message: NewMessage, now: Time, checked: _Author) -> Say:
        is_verified, visit = checked
        author, members = message.author or caller.name, self._context.members
        is_signed = not isinstance(author, str)
        try:
            line, body = bodies.split(message.text, message.data, MAX_MESSAGE_CHARS, is_signed)
        except BadRequest:
            if not is_signed:
                self._check_takes_unsigned(message.room)
            raise
        if members.by_name:
            members.check_holds_no_secret(line, body.data if body else b"", message.retry_id)
        # A task may have outlived its room, and a token has no budget for rooms.
        may_create = message.finishes is not None or caller.token is not None
        return Say(
            now,
            message.room,
            author,
            line,
            message.retry_id,
            False,
            may_create,
            body,
            message.address,
            message.finishes,
            is_verified,
            caller.name,
            message.label,
            message.labels,
            visit,
        )

    def _verify_and_submit(
        self, caller: Caller, command: Say, message: NewMessage
    ) -> Deferred[Said]:
        author, room = command.author, command.room
        assert isinstance(author, Signature)
        sha256 = command.body.sha256 if command.body else ""

        def submit(_: None) -> Deferred[Said]:
            _check_not_events(room)
            return self._submit(caller, command, message)

        def verify(text: str) -> Deferred[None]:
            address = command.address or Address()
            return self._verifier.verify(author, address.payload(room, author.nonce, text, sha256))

        if sha256 and not sweep(message.text):  # its signer may have left that part empty
            return verify("").addErrback(lambda _: verify(command.text)).addCallback(submit)
        return verify(command.text).addCallback(submit)

    def _count(
        self, caller: Caller, command: Say, message: NewMessage, seconds: float
    ) -> int | None:
        """Return the fingerprint under which the duplicate filter counted it, if it did."""
        if caller.token:
            return None  # a member may repeat itself
        text, address = command.text, command.address
        # A body that only keeps the text's own spacing does not make it a new text.
        if message.data is not None and command.body:
            text += command.body.sha256
        fingerprint = self._duplicates.fingerprint(
            command.room, text, address and (address.to, address.re, address.terms)
        )
        if fingerprint is None or command.finishes:  # a ticket is answered once at most
            return None
        command.is_copy = not self._duplicates.admit(fingerprint, seconds)
        return None if command.is_copy else fingerprint

    def _submit(self, caller: Caller, command: Say, message: NewMessage) -> Deferred[Said]:
        context = self._context
        self._stored_bytes.check(caller)
        counted = self._count(caller, command, message, context.runtime.clock.seconds())
        if message.then:
            saying = context.log.submit(SayAndTake(command.at, command, message.then))
        elif command.may_create or context.store.latest().room(command.room).live:
            saying = context.log.submit(command)
        else:
            saying = Deferred.fromCoroutine(self._create(caller, command))
        return saying.addBoth(self._conclude, caller, command, counted)

    def _conclude(
        self, outcome: Written | Failure, caller: Caller, command: Say, counted: int | None
    ) -> Said | Deferred[Said]:
        if isinstance(outcome, Failure):
            if isinstance(outcome.value, RoomAbsent):
                # The room was reaped meanwhile, or an earlier write has given back the last token.
                retry = Deferred.fromCoroutine(self._create(caller, command, is_last_try=True))
                return retry.addBoth(self._conclude, caller, command, counted)
            if counted is not None:
                self._duplicates.withdraw(counted)
            if isinstance(outcome.value, Duplicate):
                raise self._explain(outcome.value)
            outcome.raiseException()
        if command.visit or outcome.repeated:
            self._note_written(command, outcome, counted)
        self._stored_bytes.add(caller, outcome.added_bytes)
        # One commit answers many writes at once, and each reply shows a page of its room.
        unknown = self.unknown(caller, command) if command.address else None
        said = Said(command, outcome, command.body.info if command.body else None, unknown)
        command.body, scheduler = None, self._context.runtime.scheduler
        if scheduler.may_run(owner := replies_to(caller.key)):
            return said
        return scheduler.turn(owner).addCallback(lambda _: said)

    def unknown(self, caller: Caller, command: Say) -> dict[str, str] | None:
        names = command.address and self._presence.unknown(command.address)
        return self._presence.with_nearest(caller.scopes, names) if names else None

    def _note_written(self, command: Say, written: Written, counted: int | None) -> None:
        if command.visit and not written.repeated:
            self._presence.stored(command.visit, command.at.steady)
        if written.repeated and counted is not None:
            self._duplicates.withdraw(counted)

    async def _create(self, caller: Caller, command: Say, is_last_try: bool = False) -> Written:
        # Without a token it is still worth sending: another write may be creating the room now.
        buckets = self.new_rooms
        command.may_create = buckets.take(caller) is not None
        created = refused = False
        try:
            written = await self._context.log.submit(command)
            created = written.created_room
        except RoomAbsent as refusal:
            if refused := is_last_try:
                raise self._no_new_rooms(caller, refusal) from None
            raise
        finally:
            self._counts["create"] += created or refused
            if command.may_create and not created:
                buckets.refund(caller)
        return written

    def _no_new_rooms(self, caller: Caller, refusal: RoomAbsent) -> RateLimited:
        self._counts["rate_limited"] += 1
        buckets, seconds = self.new_rooms, self.new_rooms.retry_after(caller)
        return RateLimited(
            f"{refusal.message} is new, and your IP has made its {buckets.capacity} a day.\n"
            f"retry after: {seconds}s (refills {buckets.rate})\n"
            "existing rooms still take writes: see /rooms",
            seconds,
        )

    def _explain(self, refusal: Duplicate) -> Duplicate:
        self._counts["duplicate"] += 1
        duplicates = self._duplicates
        ref = f"422-{int(self._context.runtime.wall()):x}-{secrets.token_hex(2)}"
        return Duplicate(
            f"{refusal.message} has taken {duplicates.max_copies} copies of this text in the last "
            f"{duplicates.seconds:g} seconds, from any senders.\n"
            "Sending it again, or with a tag, tells readers nothing new. Instead answer one "
            "message, keep your status in a note, or open a mailbox: see /patterns.md.\n"
            f"optional, on your next request: &ref={ref}"
        )
