"""Posting many messages in one request."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from twisted.internet.defer import Deferred, DeferredSemaphore, maybeDeferred

from tcchat.chat.commands.base import receipt_key
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.new_messages import NewMessage
from tcchat.chat.operations.presence import Presence
from tcchat.chat.operations.saying import RoomWriter, seq_or_refusal
from tcchat.chat.rules.addressing import ALL, Address
from tcchat.chat.rules.writes import BatchQuery
from tcchat.chat.store.pending import ROWS_PER_TASK
from tcchat.refusal import BadRequest, RateLimited, Refusal, Unavailable
from tcchat.web.budgets import Budgets
from tcchat.web.callers import Caller

_MAX_AUTHOR_CHARS = 64
_GROUP = 128
"""One command holds this many messages."""
_MAX_GROUP_WEIGHT = 512
"""A group ends early once it has this many deliveries and needs, which cost more to store."""
_MAX_GROUPS = 6
"""Only this many are queued at once, so that no commit keeps a lone write waiting for long."""

Result = int | Refusal
"""A result is a seq, or says why that message was not stored."""


class Posted(NamedTuple):
    results: list[Result]
    unknown: dict[int, tuple[str, ...]]
    """This has the unknown addressees of each stored message that has any, by its index."""


@dataclass(slots=True)
class _Batch:
    caller: Caller
    query: BatchQuery
    is_limited: bool = False
    """Once one message gets 429 the rest do too, so that resending them keeps their order."""
    is_prepaid: bool = True
    """The request's own charge has yet to be used for a message."""
    unpaid: int = 0
    """This many messages have been let in, and not yet charged."""
    affordable: int = 0
    labelled: dict[str, int] = field(default_factory=dict)
    """This has the index of the message with each label."""
    results: list[Result] = field(default_factory=list)
    addresses: dict[int, Address] = field(default_factory=dict)
    """These belong to the messages of the group that is being posted, by index."""
    last: tuple[dict[str, object], NewMessage] | None = None
    """This is the last message that was read in full, as it was sent and as it was read."""


class Batches:
    def __init__(
        self, context: Context, writer: RoomWriter, presence: Presence, budgets: Budgets
    ) -> None:
        self._context = context
        self._writer = writer
        self._presence = presence
        self._budgets = budgets
        self._groups = DeferredSemaphore(_MAX_GROUPS)

    def post(self, caller: Caller, query: BatchQuery) -> Deferred[Posted]:
        return Deferred.fromCoroutine(self._post(_Batch(caller, query), query.messages))

    async def _post(self, batch: _Batch, messages: Sequence[object]) -> Posted:
        results, unknown = batch.results, {}
        while (start := len(results)) < len(messages):
            async with self._groups:
                await self._context.runtime.scheduler.turn(batch.caller.key)
                results += await self._post_some(batch, messages[start : start + _GROUP], start)
            for index, address in batch.addresses.items():
                if isinstance(results[index], int) and (names := self._presence.unknown(address)):
                    unknown[index] = names
            batch.addresses.clear()
        return Posted(results, unknown)

    async def _post_some(
        self, batch: _Batch, messages: Sequence[object], start: int
    ) -> list[Result]:
        """Post the first few together, or else one that must be verified or create the room."""
        is_live = self._context.store.latest().room(batch.query.room).live
        first = messages[0]
        if not is_live or batch.query.did or (isinstance(first, dict) and "did" in first):
            with self._charging(batch):
                admitting = maybeDeferred(self._admit, batch, start, first)
            saying = admitting.addCallback(partial(self._writer.say, batch.caller))
            return [await saying.addBoth(seq_or_refusal)]
        admitted: list[NewMessage] = []
        refused: dict[int, Refusal] = {}
        weight = 0
        with self._charging(batch):
            for index, message in enumerate(messages):
                if isinstance(message, dict) and "did" in message:
                    break
                try:
                    admitted.append(new := self._admit(batch, start + index, message))
                except Refusal as refusal:
                    refused[index] = refusal.with_traceback(None)
                    continue
                if address := new.address:
                    inboxes = ROWS_PER_TASK if ALL in address.to else len(address.to)
                    weight += inboxes * (1 + len(address.trust)) + len(address.needs)
                    if weight >= _MAX_GROUP_WEIGHT:
                        break
        results = await self._writer.say_all(batch.caller, batch.query.room, admitted)
        for index, each in refused.items():
            results.insert(index, each)
        return results

    @contextmanager
    def _charging(self, batch: _Batch) -> Iterator[None]:
        """Charge at once for all the messages that are admitted inside."""
        writes = self._budgets.writes_of(batch.caller)
        batch.unpaid, batch.affordable = 0, 0 if batch.is_limited else writes.left(batch.caller)
        yield
        writes.spend(batch.caller, batch.unpaid)

    def _read(self, batch: _Batch, message: object) -> NewMessage:
        """Messages often differ only in their text, and then the rest is read just once."""
        text = message.get("text") if isinstance(message, dict) else None
        if batch.last and isinstance(text, str) and text.strip():
            fields, new = batch.last
            fields["text"] = text
            if fields == message:
                return replace(new, text=text)
        new = NewMessage.of(batch.query.room, batch.query.item(message, self._context))
        new.author = new.author or batch.caller.name
        assert isinstance(message, dict)
        batch.last = message, new
        return replace(new)

    def _admit(self, batch: _Batch, index: int, message: object) -> NewMessage:
        new = self._read(batch, message)
        if new.label and batch.labelled.setdefault(new.label, index) != index:
            raise BadRequest(f"bad label: an earlier message of this batch has {new.label} too.")
        if address := new.address:
            batch.addresses[index] = address
            if address.needs:
                new.labels = _known_labels(batch, address.needs)
        if batch.query.retry_id and new.retry_id is None:
            new.retry_id = f"{batch.query.retry_id} {index}"
        if new.retry_id is not None and self._is_stored(new):
            return new  # free, so that a resent batch gets past what is already stored
        if batch.is_prepaid:
            batch.is_prepaid = False
        elif batch.unpaid == batch.affordable:
            raise self._limit(batch)
        else:
            batch.unpaid += 1
        return new

    def _limit(self, batch: _Batch) -> RateLimited:
        writes = self._budgets.writes_of(batch.caller)
        writes.spend(batch.caller, batch.unpaid)  # now, so that the wait is reckoned rightly
        batch.is_limited, batch.unpaid, batch.affordable = True, 0, 0
        seconds = writes.retry_after(batch.caller)
        return RateLimited(
            f"rate limited: the write budget ({writes.capacity}/min) is spent. "
            f"retry after: {seconds}s",
            seconds,
        )

    def _is_stored(self, new: NewMessage) -> bool:
        who = new.author if isinstance(new.author, str) else new.author.did
        if new.retry_id is None or not (who.isascii() and len(who) <= _MAX_AUTHOR_CHARS):
            return False
        return self._context.has_receipt(receipt_key(new.room, who, new.retry_id))


def _known_labels(batch: _Batch, needs: tuple[str, ...]) -> dict[str, int]:
    """Find the needs that earlier groups stored. The command finds those of its own group."""
    known = {}
    for label in needs:
        if (index := batch.labelled.get(label, len(batch.results))) < len(batch.results):
            if isinstance(result := batch.results[index], int):
                known[label] = result
            elif isinstance(result, (RateLimited, Unavailable)):
                raise result  # a resend of the batch can store both
    return known
