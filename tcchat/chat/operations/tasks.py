"""Taking an inbox's messages as work, and finishing them."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from twisted.internet.defer import Deferred

from tcchat.chat.commands import Fail, Renew, Take
from tcchat.chat.commands.base import receipt_key
from tcchat.chat.commands.holds import StaleTicket
from tcchat.chat.commands.inboxes import TICKET_BYTES, retry_target
from tcchat.chat.commands.say import done_receipt
from tcchat.chat.operations import selections
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.items import MAX_JSON_BYTES, Item, Items
from tcchat.chat.operations.new_messages import NewMessage
from tcchat.chat.operations.presence import Presence
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.operations.saying import RoomWriter, Said
from tcchat.chat.operations.verifier import Verifier
from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.identity import Signature, take_payload
from tcchat.chat.rules.inbox_queries import DoneQuery, FailQuery, RenewQuery, TakeQuery
from tcchat.chat.rules.parameters import MAX_REASON_CHARS
from tcchat.chat.rules.text import sweep
from tcchat.chat.store import pending, ready
from tcchat.chat.store.layout import message_key
from tcchat.chat.store.ready import Selection
from tcchat.chat.store.records import RECEIPT_SECONDS, Ticket
from tcchat.refusal import BadRequest
from tcchat.tokens import covers
from tcchat.web.access import out_of_scope
from tcchat.web.callers import Caller
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait

DEFAULT_ANSWER = "done"
SIGNED_TAKE_SECONDS = RECEIPT_SECONDS // 2
"""A signed take's nonce is a time within this of now, so its receipt outlasts any replay."""

_MIN_KEPT_LEASE = 2
"""A renewal that waits writes at most twice in this many seconds."""

_is_ticket = re.compile(f"[0-9a-f]{{{2 * TICKET_BYTES}}}").fullmatch


class _Claim(NamedTuple):
    """How many of a source's ready tasks a taker is about to ask for."""

    wanted: Selection
    source: str = ""
    tasks: int = 0


class Taken(msgspec.Struct, gc=False):
    query: TakeQuery
    items: list[Item]
    wait: Wait | None = None
    answer: Said | None = None
    """If the take follows a `done`, this is what that posted."""


class Renewed(NamedTuple):
    query: RenewQuery
    seconds: float
    wait: Wait | None


class Tasks:
    def __init__(
        self,
        context: Context,
        reader: RoomReader,
        writer: RoomWriter,
        presence: Presence,
        verifier: Verifier,
    ) -> None:
        self._verifier = verifier
        self._context = context
        self._reader = reader
        self._writer = writer
        self._presence = presence
        self._claimed: Counter[tuple[str, str]] = Counter()
        """Takes under way will get these tasks, by inbox and source, so they wake no one."""

    def take(self, call: Call, query: TakeQuery) -> Deferred[Taken]:
        self._context.members.check_holds_no_secret(query.retry_id or "")
        if query.did:
            return Deferred.fromCoroutine(self._signed_take(call, query, query.did))
        return Deferred.fromCoroutine(self._take(call, query, query.retry_id))

    async def _signed_take(self, call: Call, query: TakeQuery, did: str) -> Taken:
        nonce = query.nonce
        payload = take_payload(query.inbox, nonce, query.worker)
        await self._verifier.verify(Signature(did, query.sig, nonce), payload)
        if abs(int(nonce[:13]) / 1000 - self._context.runtime.wall()) >= SIGNED_TAKE_SECONDS:
            raise BadRequest("bad nonce: a take's nonce must be the Unix time in ms, µs or ns.")
        return await self._take(call, query, f"{did} {nonce}")

    async def _take(self, call: Call, query: TakeQuery, retry_id: str | None) -> Taken:
        context, caller, seconds = self._context, call.caller, query.wait
        if (attending := self._presence.attend(caller, query)) is not None:
            await attending
        ends = context.runtime.clock.seconds() + seconds
        if (
            not self._spare_claim(caller, query)
            and (catching_up := context.log.catch_up()) is not None
        ):
            await catching_up
        while True:
            found = self._wait_for_claim(call, query, retry_id, seconds)
            claim = await found if isinstance(found, Deferred) else found
            if isinstance(claim, Wait):
                return Taken(query, [], claim if query.wait else None)
            if tickets := await self._submit(caller, query, retry_id, claim):
                return Taken(query, self._items(caller, query, tickets))
            # Another node, or a taker of other rooms, was first.
            seconds = max(0, ends - context.runtime.clock.seconds())

    def _wait_for_claim(
        self, call: Call, query: TakeQuery, retry_id: str | None, seconds: float
    ) -> Eventually[_Claim | Wait]:
        caller, is_parked = call.caller, False
        receipt = retry_id and receipt_key(retry_target(query.inbox), query.worker, retry_id)

        def look(wait: Wait) -> _Claim | Wait | None:
            nonlocal is_parked
            if call.is_abandoned or (is_parked and call.must_end):
                return Wait(True, held=True)  # a task that it took now might reach no one
            is_parked = True
            if receipt and self._context.has_receipt(receipt):
                return _Claim(Selection((), query.trust))
            if not wait.is_over:
                return self._spare_claim(caller, query)
            # Claims may be stale for a moment, so only an empty inbox ends a take with nothing.
            return self._spare_claim(caller, query, despite_claims=True) or wait

        keys = self._topics(caller, query)
        waiting: Eventually[_Claim | Wait] = self._context.waiters.wait(
            call, keys, seconds, look, wants=selections.narrowing(caller, query)
        )
        return self._presence.during(caller, query, waiting)

    def _spare_claim(
        self, caller: Caller, query: TakeQuery, despite_claims: bool = False
    ) -> _Claim | None:
        snapshot, inbox = self._context.store.latest(), query.inbox
        wanted = selections.select(snapshot, caller, query)
        proofs, has_reserved = self._proofs(caller, query), False
        for source in () if wanted.trust else wanted.sources:
            claimed = 0 if despite_claims else self._claimed[inbox, source]
            load = ready.load(snapshot, source, inbox)
            if load.free_tasks > claimed:
                return _Claim(wanted, source, min(load.free_tasks - claimed, query.limit))
            has_reserved = has_reserved or bool(proofs and load.reserved_tasks)
        if not (wanted.trust or has_reserved):
            return None
        # The store does not count tasks by sender, or by whom they are reserved for.
        source = repr((query.rooms, wanted.trust, proofs))
        claimed = 0 if despite_claims else self._claimed[inbox, source]
        kinds = ready.takeable_with(proofs)[0 if wanted.trust else 1 :]
        found = len(list(islice(ready.keys(snapshot, inbox, wanted, kinds), claimed + query.limit)))
        return _Claim(wanted, source, found - claimed) if found > claimed else None

    async def _submit(
        self, caller: Caller, query: TakeQuery, retry_id: str | None, claim: _Claim
    ) -> tuple[Ticket, ...]:
        with self._claiming(caller, query, retry_id, claim) as take:
            return await self._context.log.submit(take)

    @contextmanager
    def _claiming(
        self, caller: Caller, query: TakeQuery, retry_id: str | None, claim: _Claim
    ) -> Iterator[Take]:
        """Give the command, and count its claim until it has been answered."""
        context, key = self._context, (query.inbox, claim.source)
        # At worst a stored byte shows as three characters (a blank line), or as six in JSON.
        max_bytes = query.short.max_chars // 3 if query.short else MAX_JSON_BYTES // 6
        terms = query.rooms, claim.wanted, query.lease, query.limit, max_bytes
        secret, now = os.urandom(16), context.clock.now()
        self._claimed[key] += claim.tasks
        try:
            taker = caller.name, self._proofs(caller, query)
            yield Take(now, query.inbox, query.worker, *terms, secret, retry_id, *taker)
        finally:
            self._claimed[key] -= claim.tasks
            if not self._claimed[key]:
                del self._claimed[key]
            # It may have left what it claimed. Later, once the rest of its batch is answered.
            if context.waiters:
                topics = self._topics(caller, query)
                context.runtime.scheduler.at_turn_end(partial(context.waiters.wake, topics))

    def _proofs(self, caller: Caller, query: TakeQuery) -> tuple[str, ...]:
        """A did counts only because no take is submitted before its signature is verified."""
        if not caller.token:
            return (query.did,) if query.did else ()
        is_session = query.worker != caller.name and self._context.members.owns(
            caller, query.worker
        )
        return tuple(filter(None, (caller.name, query.worker if is_session else "", query.did)))

    def _topics(self, caller: Caller, query: TakeQuery) -> list[Hashable]:
        kinds = ready.takeable_with(self._proofs(caller, query))
        sources = selections.sources(caller, query)
        return [ready.takers_topic(query.inbox, each, kind) for each in sources for kind in kinds]

    def _items(self, caller: Caller, query: TakeQuery, tickets: tuple[Ticket, ...]) -> list[Item]:
        """A repeated take leaves out a message that has since been removed."""
        snapshot = self._context.store.latest()
        items = Items(snapshot, query.short)
        found = []
        for ticket in tickets:
            room = ticket.room
            # The retry id may have been another caller's.
            if covers(caller.scopes, room) and (
                message := self._reader.find(snapshot, room, ticket.seq)
            ):
                record = pending.task(snapshot, room, ticket.seq) if message.needs else None
                found.append(replace(items.load(room, message, record), ticket=ticket))
        return found

    def done(self, call: Call, asked: DoneQuery) -> Deferred[Taken]:
        inbox, ticket, signature, data = asked.inbox, asked.ticket, asked.signature, asked.body
        text = asked.text if data or asked.text.strip() else DEFAULT_ANSWER
        answer, query = NewMessage("", "", text, data or None), asked.carry(TakeQuery)
        goes_on, has_lease = asked.wait is not None, asked.lease is not None

        async def finish() -> Taken:
            caller = call.caller
            if (held := await self._ticket(caller, inbox, _checked(ticket))) is None:
                raise StaleTicket
            answer.room, answer.author = held.room, signature or held.worker
            answer.address, answer.finishes = Address(re=held.seq), held
            query.worker, query.trust = held.worker, query.trust or held.trust
            query.rooms = query.rooms or tuple(filter(partial(covers, caller.scopes), held.rooms))
            query.lease = query.lease if has_lease else held.lease
            retry_id = f"after {ticket}"
            if goes_on and (attending := self._presence.attend(caller, query)) is not None:
                await attending
            if goes_on and (claim := self._spare_claim(caller, query)):
                with self._claiming(caller, query, retry_id, claim) as answer.then:
                    said = await self._writer.say(caller, answer)
                if tickets := said.written.tickets:
                    return Taken(query, self._items(caller, query, tickets), answer=said)
            else:
                said = await self._writer.say(caller, answer)
            answer.text, answer.data = "", None  # not to be held through a wait
            taken = await self._take(call, query, retry_id) if goes_on else Taken(query, [])
            taken.answer = said
            return taken

        return Deferred.fromCoroutine(finish())

    async def _ticket(self, caller: Caller, inbox: str, id: str) -> Ticket | None:
        """Return the ticket if it is good, or if it has been finished with `done`."""

        def find() -> Ticket | None:
            snapshot = self._context.store.latest()
            if (ticket := pending.ticket(snapshot, id)) and ticket.inbox == inbox:
                return ticket
            receipt = snapshot.receipt(receipt_key(*done_receipt(inbox, id)))
            return receipt.tickets[0] if receipt else None

        if not (ticket := find()) and (catching_up := self._context.log.catch_up()) is not None:
            await catching_up
            ticket = find()
        if ticket and not covers(caller.scopes, ticket.room):
            raise out_of_scope(caller, "this ticket's room")
        return ticket

    async def _check_scope(self, caller: Caller, inbox: str, ticket: str) -> None:
        if caller.scopes:
            await self._ticket(caller, inbox, ticket)

    def renew(self, call: Call, query: RenewQuery) -> Deferred[Renewed]:
        return Deferred.fromCoroutine(self._renew(call, query, _checked(query.ticket)))

    async def _renew(self, call: Call, query: RenewQuery, id: str) -> Renewed:
        """While the request waits, the lease starts again whenever half of it has gone."""
        context, wait = self._context, None
        ends, lease = context.runtime.clock.seconds() + query.wait, query.lease
        await self._check_scope(call.caller, query.inbox, id)

        def look(wait: Wait) -> Wait | None:
            if not pending.ticket(context.store.latest(), id):
                raise StaleTicket
            return wait if wait.is_over else None

        while True:
            left = ends - context.runtime.clock.seconds()
            goes_on = left > 0 and not (call.must_end or (wait and wait.denied))
            least = _MIN_KEPT_LEASE if goes_on else 0
            renewal = Renew(context.clock.now(), query.inbox, id, lease, least)
            ticket, seconds = await context.log.submit(renewal)
            if not goes_on:
                return Renewed(query, seconds, wait)
            topics = [pending.topic(message_key(ticket.room, ticket.seq))]
            found = context.waiters.wait(call, topics, min(left, seconds / 2), look)
            wait = await found if isinstance(found, Deferred) else found
            call.check_wanted()

    def fail(self, caller: Caller, query: FailQuery) -> Deferred[bool]:
        context, reason = self._context, sweep(query.why)
        context.members.check_holds_no_secret(reason)
        if len(reason) > MAX_REASON_CHARS:
            # It is not refused, since a worker that is failing should not be left with the task.
            reason = reason[:MAX_REASON_CHARS] + "…"
        terms = query.inbox, _checked(query.ticket), reason, query.delay

        async def submit() -> bool:
            await self._check_scope(caller, *terms[:2])
            return await context.log.submit(Fail(context.clock.now(), *terms))

        return Deferred.fromCoroutine(submit())


def _checked(ticket: str) -> str:
    if not _is_ticket(ticket):
        raise StaleTicket
    return ticket
