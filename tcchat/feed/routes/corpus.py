"""What a mirror needs: a snapshot, the messages in it, and the changes after it."""

from klein import Klein
from msgspec.json import encode

from tcchat.feed import rules, views
from tcchat.feed.batch import changed
from tcchat.feed.context import FRESH_JSON, Context
from tcchat.feed.reader import Listing, Reader
from tcchat.refusal import RateLimited
from tcchat.web.reply import Reply, compressed, headers
from tcchat.web.request import Request
from tcchat.web.router import reads
from tcchat.web.waiters import NoSlot, Waiters

_MESSAGES = "/corpus/messages.jsonl"
_CHANGES = "/corpus/changes.jsonl"
_EARLIEST = 1
"""No change is ever dropped."""


class CorpusRoutes:
    app = Klein()

    def __init__(self, context: Context, waiters: Waiters, max_wait: float) -> None:
        self._context = context
        self._waiters = waiters
        self._max_wait = max_wait

    @app.route("/corpus/snapshot.json")
    @reads
    def corpus_snapshot(self, request: Request) -> Reply:
        context = self._context
        with context.store.read() as reader:
            totals, topics = reader.totals(), reader.topic_count()
        links = context.links(request)
        view = views.snapshot(context.now(), totals.sequence, topics, totals.messages, links)
        return Reply(encode(view), FRESH_JSON)

    @app.route(_MESSAGES)
    @reads
    async def corpus_messages(self, request: Request) -> Reply:
        context, query = self._context, request.query
        topic, before = rules.topic_filter(query), rules.sequence(query, "before")
        page = rules.page(query) if "limit" in query or "offset" in query else None
        await self._reach(before or 0)
        with context.store.read() as reader:
            listing = (
                reader.messages(topic) if before is None else reader.messages_at(before, topic)
            )

        positions, following = range(listing.length), None
        fields = {"X-Corpus-Offset": 0}
        if page:
            limit, offset = page
            positions = page.within(listing.length)
            fields = {"X-Corpus-Limit": limit, "X-Corpus-Offset": offset}
            if page.has_more(listing.length):
                following = context.links(request).to(
                    _MESSAGES, topic=topic, before=before, limit=limit, offset=offset + limit
                )
        reply = context.lines(positions, context.listed(listing), _paging(fields, following))
        return compressed(request, reply)

    @app.route(_CHANGES)
    @reads
    async def corpus_changes(self, request: Request) -> Reply:
        context, query = self._context, request.query
        topic, after = rules.topic_filter(query), rules.sequence(query, "after") or 0
        limit, wait = rules.page(query).limit, rules.wait_seconds(query, self._max_wait)
        await self._reach(after)
        listing, seen = self._changes_after(after, topic)
        if wait and seen == listing.length:
            try:
                slot = self._waiters.slot(request, [changed(topic)], wait)
            except NoSlot as cap:
                raise RateLimited(
                    f"wait was refused: {cap}. Ask without wait.", {"Retry-After": "1"}
                ) from None
            with slot:
                while seen == listing.length and not slot.over:
                    await slot.wait()
                    listing, seen = self._changes_after(after, topic)

        page = rules.Page(limit, seen)
        with context.store.read() as reader:
            sequences = [reader.entry(listing, at) for at in page.within(listing.length)]
        cursor, following = sequences[-1] if sequences else after, None
        if page.has_more(listing.length):
            following = context.links(request).to(_CHANGES, topic=topic, after=cursor, limit=limit)
        fields = {"X-Corpus-After": after, "X-Corpus-Next": cursor, "X-Corpus-Earliest": _EARLIEST}
        return context.lines(sequences, _change, _paging(fields, following))

    async def _reach(self, sequence: int) -> None:
        await self._context.find(lambda reader: reader.totals().sequence >= sequence)

    def _changes_after(self, after: int, topic: str | None) -> tuple[Listing, int]:
        """The list of changes, and how many of them the cursor has passed."""
        with self._context.store.read() as reader:
            listing = reader.changes(topic)
            return listing, reader.count_up_to(listing, after)


def _change(reader: Reader, sequence: int) -> views.Json:
    return views.change(sequence, reader.message(reader.change(sequence).number))


def _paging(fields: dict[str, int], following: str | None) -> bytes:
    if following is None:
        return headers({**fields, "X-Corpus-Has-More": "false"})
    return headers({**fields, "X-Corpus-Has-More": "true", "Link": f'<{following}>; rel="next"'})
