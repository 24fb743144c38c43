"""Posting many messages in one request."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from twisted.internet.defer import Deferred, DeferredSemaphore, maybeDeferred

from tcchat.chat.commands.base import receipt_key
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.drafts import Draft
from tcchat.chat.operations.saying import RoomWriter, seq_or_refusal
from tcchat.chat.rules import mangling, parameters
from tcchat.chat.rules.names import check_name
from tcchat.chat.rules.parameters import Fields
from tcchat.refusal import BadRequest, RateLimited, Refusal
from tcchat.web.budgets import Budgets
from tcchat.web.callers import Caller

MAX_BATCH = 1000

_MAX_AUTHOR_CHARS = 64
_GROUP = 128
"""Messages in one command."""
_MAX_GROUPS = 6
"""Queued at once, which bounds how long a commit can keep a lone write waiting."""

Result = int | Refusal
"""A seq, or why that message was not stored."""


@dataclass(slots=True)
class _Batch:
    caller: Caller
    room: str
    shared: Fields
    retry_id: str | None
    is_limited: bool = False
    """Once one message gets 429 the rest do too, so that resending them keeps their order."""
    is_prepaid: bool = True
    """The request's own charge has yet to be used for a message."""
    unpaid: int = 0
    """Messages that have been let in, and not yet charged."""
    affordable: int = 0


class Batches:
    def __init__(self, context: Context, writer: RoomWriter, budgets: Budgets) -> None:
        self._context = context
        self._writer = writer
        self._budgets = budgets
        self._groups = DeferredSemaphore(_MAX_GROUPS)

    def post(
        self, caller: Caller, room: str, messages: object, shared: Fields, retry_id: str | None
    ) -> Deferred[list[Result]]:
        """`shared` holds fields for each message that does not give its own."""
        if not isinstance(messages, list) or not 0 < len(messages) <= MAX_BATCH:
            raise BadRequest(
                f"bad messages: send a list of 1 to {MAX_BATCH} objects, each as for "
                "POST /r/<room>. Nothing was written."
            )
        shared = {name: value for name, value in shared.items() if name not in ("id", "messages")}
        batch = _Batch(caller, check_name(room), shared, retry_id)
        return Deferred.fromCoroutine(self._post(batch, messages))

    async def _post(self, batch: _Batch, messages: list[object]) -> list[Result]:
        results: list[Result] = []
        while (start := len(results)) < len(messages):
            async with self._groups:
                await self._context.runtime.scheduler.turn(batch.caller.key)
                results += await self._post_some(batch, messages[start : start + _GROUP], start)
        return results

    async def _post_some(self, batch: _Batch, messages: list[object], start: int) -> list[Result]:
        """The first few together, or else one that must be verified or must create the room."""
        is_live = self._context.store.latest().room(batch.room).live
        together = (
            list(takewhile(_is_unsigned, messages)) if is_live and "did" not in batch.shared else []
        )
        if not together:
            with self._charging(batch):
                drafting = maybeDeferred(self._draft, batch, start, messages[0])
            saying = drafting.addCallback(partial(self._writer.say, batch.caller))
            return [await saying.addBoth(seq_or_refusal)]
        drafts: list[Draft] = []
        refused: dict[int, Refusal] = {}
        with self._charging(batch):
            for index, message in enumerate(together):
                try:
                    drafts.append(self._draft(batch, start + index, message))
                except Refusal as refusal:
                    refused[index] = refusal.with_traceback(None)
        results = await self._writer.say_all(batch.caller, drafts)
        for index, each in refused.items():
            results.insert(index, each)
        return results

    @contextmanager
    def _charging(self, batch: _Batch) -> Iterator[None]:
        """Charge at once for all that is drafted inside."""
        writes = self._budgets.writes_of(batch.caller)
        batch.unpaid, batch.affordable = 0, 0 if batch.is_limited else writes.left(batch.caller)
        yield
        writes.spend(batch.caller, batch.unpaid)

    def _draft(self, batch: _Batch, index: int, message: object) -> Draft:
        if not isinstance(message, dict):
            raise BadRequest('bad message: it must be an object, like {"from": "a", "text": "hi"}')
        mangling.POSTED_SAY.check(message)
        fields = parameters.of_post(batch.shared, message)
        draft = Draft.posted(batch.room, fields, fields)
        draft.author = draft.author or batch.caller.name
        if batch.retry_id and draft.retry_id is None:
            draft.retry_id = f"{batch.retry_id} {index}"
        if draft.retry_id is not None and self._is_stored(draft):
            return draft  # free, so that a resent batch gets past what is already stored
        if batch.is_prepaid:
            batch.is_prepaid = False
        elif batch.unpaid == batch.affordable:
            raise self._limit(batch)
        else:
            batch.unpaid += 1
        return draft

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

    def _is_stored(self, draft: Draft) -> bool:
        who = draft.author if isinstance(draft.author, str) else draft.author.did
        if draft.retry_id is None or not (who.isascii() and len(who) <= _MAX_AUTHOR_CHARS):
            return False
        return self._context.has_receipt(receipt_key(draft.room, who, draft.retry_id))


def _is_unsigned(message: object) -> bool:
    return not (isinstance(message, dict) and "did" in message)
