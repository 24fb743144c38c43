"""Delivers messages to the feed, one post at a time.

A room's turn has three steps: commit an intent that names the posts and the feed's sequence, send
them in order, commit the cursor. An intent that is still stored between turns is unconfirmed: a
reply was lost, or the process died. Nothing more is sent until the feed shows which posts arrived.

Every post carries an Idempotency-Key, but nothing relies on it: a proxy may strip any one of them
without a trace. Where it is honoured, it also stops a post that lands after we have looked.
"""

from dataclasses import dataclass, field
from itertools import takewhile

from tcchat.bridge import parents, state
from tcchat.bridge.backlog import Backlog
from tcchat.bridge.client import FeedClient, Outcome, Throttled, usable
from tcchat.bridge.commands import AdvanceCursor, RecordIntent
from tcchat.bridge.parents import FeedId
from tcchat.bridge.posts import Post, PostFormatter, digest
from tcchat.bridge.progress import Progress
from tcchat.bridge.state import Intent
from tcchat.bridge.transport import TransientError
from tcchat.chat.operations.context import Context
from tcchat.chat.store.messages import decode_message

MESSAGES_PER_TURN = 64
ARRIVAL_SECONDS = 2
"""How long a post that may be on its way is given to arrive, before we look for it."""

_TURN_SECONDS = 1
_SEQUENCE_SECONDS = 10
"""An old sequence is as safe as a new one. It only makes a search longer."""


@dataclass(frozen=True)
class _Turn:
    room: str
    edition: int
    cursor: int
    last: int
    posts: list[Post]
    """These cover the seqs after `cursor`, up to `last`. A redacted message has no post."""
    ids: dict[str, FeedId] = field(default_factory=dict)
    """The feed's ids of the posts that have arrived, keyed by their refs."""


@dataclass
class _Search:
    """A search outlives a failure, so that a long one gets through under a rate limit."""

    intent: Intent
    after: int
    missing: set[bytes] = field(init=False)
    ids: dict[bytes, FeedId | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.missing = {planned.digest for planned in self.intent.posts}


class Delivery:
    def __init__(
        self,
        context: Context,
        feed: FeedClient,
        formatter: PostFormatter,
        backlog: Backlog,
        progress: Progress,
    ) -> None:
        self._context = context
        self._runtime = context.runtime
        self._feed = feed
        self._formatter = formatter
        self._backlog = backlog
        self._progress = progress
        self._sequence = 0
        self._sequence_expires = float("-inf")
        self._search: _Search | None = None

    async def step(self) -> None:
        """Check on unconfirmed posts, or else wait for a room with messages and send some."""
        await self._backlog.scan()
        unconfirmed = state.read_intent(self._context.store.latest())
        room = unconfirmed.room if unconfirmed else await self._backlog.first()
        try:
            # The commit that woke us has callers to answer first.
            await self._runtime.scheduler.turn("bridge")
            await (self._confirm(unconfirmed) if unconfirmed else self._serve(room))
        except TransientError:
            self._sequence_expires = float("-inf")  # what answers next may be another feed
            raise
        finally:
            self._backlog.served(room)

    async def _serve(self, room: str) -> None:
        now = self._runtime.clock.seconds()
        if now >= self._sequence_expires:
            self._sequence = await self._feed.sequence()
            self._sequence_expires = now + _SEQUENCE_SECONDS
        if not self._context.mirrors_in_public:  # at every turn: a feed can be opened at any time
            await self._feed.check_is_private(self._formatter.topic(room))
        turn = self._read_turn(room)
        if turn.last <= turn.cursor or room not in self._context.mirrored:
            return
        planned = tuple(post.planned for post in turn.posts)
        intent = Intent(room, self._formatter.topic(room), self._sequence, planned)
        await self._context.log.submit(RecordIntent(self._context.clock.now(), turn.cursor, intent))
        await self._send(turn, intent)

    def _read_turn(self, name: str) -> _Turn:
        snapshot = self._context.store.latest()
        room, stored = snapshot.room(name), state.read_cursor(snapshot, name)
        cursor, end = stored.seq, stored.sendable_to(room.head)
        first = max(cursor + 1, min(room.floor, end + 1))
        lost, seqs = room.seqs(cursor + 1, first - 1), room.seqs(first, end)[:MESSAGES_PER_TURN]
        last = seqs[-1] if seqs else end
        messages = map(decode_message, snapshot.lines(name, seqs))
        posts = [self._formatter.gap(name, lost[0], lost[-1])] if lost else []
        posts += [
            self._formatter.message(snapshot, name, message)
            for message in messages
            if not message.redacted
        ]
        return _Turn(name, room.edition, cursor, last, posts)

    async def _send(self, turn: _Turn, intent: Intent) -> None:
        clock, cursor = self._runtime.clock, turn.cursor
        ends = clock.seconds() + _TURN_SECONDS
        # A room that outruns the feed would have a new gap at each turn. So a turn that has posted
        # a notice goes on to its end, or the topic would fill with notices instead of messages.
        is_after_gap = False
        for post in turn.posts:
            try:
                outcome = await self._post(turn, intent.topic, post, waits_out_429=is_after_gap)
            except TransientError as error:
                unconfirmed = intent.narrowed_to(post.planned) if error.may_have_applied else None
                await self._advance_cursor(intent, cursor, turn.ids, unconfirmed)
                raise
            if outcome is None:
                break
            cursor = post.planned.seq
            if not outcome.is_stored:
                self._progress.note_refusal(post.planned)
                break  # a search stops at the first post that is missing, so none may follow it
            if post.planned.ref and outcome.id is not None:
                turn.ids[post.planned.ref] = outcome.id
            self._progress.note_arrival(post.planned)
            is_after_gap |= post.planned.is_gap
            if clock.seconds() >= ends and not is_after_gap:
                break
        else:
            cursor = turn.last
        await self._advance_cursor(intent, cursor, turn.ids)

    async def _post(
        self, turn: _Turn, topic: str, post: Post, waits_out_429: bool
    ) -> Outcome | None:
        """Return None if the room was redacted or dropped since it was read."""
        while post.planned.is_gap or self._is_current(turn):
            try:
                return await self._feed.post(topic, post, self._parent_id(turn, post))
            except Throttled as error:
                if not waits_out_429:
                    raise
                await self._progress.back_off(str(error), error.wait)
        return None

    def _parent_id(self, turn: _Turn, post: Post) -> FeedId | None:
        if not post.parent:
            return None
        return turn.ids.get(post.parent, parents.find(self._context.store.latest(), post.parent))

    def _is_current(self, turn: _Turn) -> bool:
        room = self._context.store.latest().room(turn.room)
        return room.live and room.edition == turn.edition

    async def _confirm(self, intent: Intent) -> None:
        if self._search is None or self._search.intent != intent:
            await self._runtime.sleep(ARRIVAL_SECONDS)
            self._search = _Search(intent, intent.sequence)
        search, has_more = self._search, True
        while search.missing and has_more:
            changes, has_more = await self._feed.changes(intent.topic, search.after)
            for change in changes:
                if (found := digest(change.message or "")) in search.missing:
                    search.missing.remove(found)
                    search.ids[found] = usable(change.resource_id)
                search.after = change.sequence
        self._search = None
        # Posts arrive in order. One found beyond a missing one is a stranger's copy.
        arrived = list(takewhile(lambda each: each.digest not in search.missing, intent.posts))
        ids = {
            each.ref: feed_id
            for each in arrived
            if each.ref and (feed_id := search.ids[each.digest]) is not None
        }
        await self._advance_cursor(intent, arrived[-1].seq if arrived else 0, ids)
        for planned in arrived:
            self._progress.note_arrival(planned)

    async def _advance_cursor(
        self, intent: Intent, cursor: int, ids: dict[str, FeedId], unconfirmed: Intent | None = None
    ) -> None:
        await self._context.log.submit(
            AdvanceCursor(self._context.clock.now(), intent, cursor, unconfirmed, ids)
        )
