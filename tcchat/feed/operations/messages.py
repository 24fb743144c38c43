"""Posting messages, and reading them: alone, by topic or by thread."""

from collections.abc import Callable
from typing import TypeVar

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from tcchat.feed.commands import InAnotherTopic, NoSuchMessage, Post, Repeat
from tcchat.feed.operations.modified import Modified
from tcchat.feed.operations.pacing import Pacer
from tcchat.feed.operations.rows import Entry, Rows, entry, listed
from tcchat.feed.rules import Paging, Submission
from tcchat.feed.store.batch import FeedBatch
from tcchat.feed.store.records import Message
from tcchat.feed.store.snapshot import FeedSnapshot
from tcchat.feed.store.store import FeedStore
from tcchat.refusal import RateLimited
from tcchat.runtime import Runtime
from tcchat.storage.commands import Log
from tcchat.tokens import covers
from tcchat.web.access import out_of_scope
from tcchat.web.budgets import ByteBudget
from tcchat.web.calls import Call, Eventually
from tcchat.web.members import Members
from tcchat.web.waiters import Waiters

T = TypeVar("T")


class Messages:
    def __init__(
        self,
        runtime: Runtime,
        store: FeedStore,
        log: Log[FeedBatch],
        waiters: Waiters,
        members: Members,
        pacer: Pacer,
        stored_bytes: ByteBudget,
        max_bytes: int,
    ) -> None:
        self._runtime = runtime
        self._store = store
        self._log = log
        self._waiters = waiters
        self._members = members
        self._pacer = pacer
        self._stored_bytes = stored_bytes
        self._max_bytes = max_bytes

    def post(self, call: Call, draft: Submission) -> Eventually[Message]:
        self._members.check_holds_no_secret(f"{draft.topic} {draft.text}")
        try:
            self._stored_bytes.check(call.caller)
        except RateLimited:
            if draft.retry_key is None:
                raise
            # Another node may have stored the first attempt.
            return self._waiters.caught_up(call, self._log, True, lambda: self._retry(call, draft))
        return self._submit(call, draft)

    def _retry(self, call: Call, draft: Submission) -> Eventually[Message]:
        """Answer from the store if the post is there, since that needs no budget."""
        with self._store.read() as snapshot:
            if repeat := self._command(draft).repeat_in(snapshot, self._runtime.now_ms()):
                return repeat
        self._stored_bytes.check(call.caller)
        return self._submit(call, draft)

    def _submit(self, call: Call, draft: Submission) -> Deferred[Message]:
        def charge(message: Message) -> Message:
            if not isinstance(message, Repeat):
                self._stored_bytes.add(call.caller, message.size)
            return message

        def hide_topic(failure: Failure) -> Failure:
            if isinstance(failure.value, InAnotherTopic):
                _check_scope(call, failure.value.topic)
            return failure

        posted = self._pacer.post(call, draft, lambda: self._log.submit(self._command(draft)))
        return posted.addCallbacks(charge, hide_topic)

    def _command(self, draft: Submission) -> Post:
        topic, text, reply_to, retry_key = draft
        return Post(self._runtime.now(), topic, text, self._max_bytes, reply_to, retry_key)

    def page(self, topic: str | None, page: Paging, descending: bool) -> Rows[Entry]:
        with self._store.read() as snapshot:
            listing = snapshot.messages(topic)
        positions = page.within(listing.length)
        if descending:
            positions = range(listing.length)[::-1][positions.start : positions.stop]
        return listed(self._store, listing, positions, self._runtime.now_ms())

    def newest(self, topic: str | None, count: int) -> tuple[list[Message], int]:
        """Return the messages, newest first, and the time now."""
        with self._store.read() as snapshot:
            listing = snapshot.messages(topic)
            positions = range(listing.length)[::-1][:count]
            messages = [snapshot.message(snapshot.entry(listing, at)) for at in positions]
        return messages, self._runtime.now_ms()

    def get(self, call: Call, message_id: str) -> Eventually[tuple[Entry, Modified]]:
        def read(snapshot: FeedSnapshot, message: Message) -> tuple[Entry, Modified]:
            now = self._runtime.now_ms()
            return entry(snapshot, message, now), Modified(*snapshot.last_changes(message), now)

        return self._with_message(call, message_id, read)

    def replies(self, call: Call, message_id: str, page: Paging) -> Eventually[Rows[Entry]]:
        def read(snapshot: FeedSnapshot, message: Message) -> Rows[Entry]:
            listing = snapshot.replies(message)
            return listed(self._store, listing, page.within(listing.length), self._runtime.now_ms())

        return self._with_message(call, message_id, read)

    def thread(
        self, call: Call, message_id: str, page: Paging
    ) -> Eventually[tuple[Rows[Entry], str]]:
        """Return a page of the whole tree, and the id of its root."""

        def read(snapshot: FeedSnapshot, message: Message) -> tuple[Rows[Entry], str]:
            listing = snapshot.thread(message.root)
            rows = listed(self._store, listing, page.within(listing.length), self._runtime.now_ms())
            return rows, snapshot.message(message.root).id

        return self._with_message(call, message_id, read)

    def _with_message(
        self, call: Call, message_id: str, read: Callable[[FeedSnapshot, Message], T]
    ) -> Eventually[T]:
        def find() -> T:
            with self._store.read() as snapshot:
                if message := snapshot.find_message(message_id):
                    _check_scope(call, message.topic)
                    return read(snapshot, message)
            raise NoSuchMessage(message_id)

        try:
            return find()
        except NoSuchMessage:  # another node may have it
            return self._waiters.caught_up(call, self._log, True, find)


def _check_scope(call: Call, topic: str) -> None:
    if not covers(call.caller.scopes, topic):
        raise out_of_scope(call.caller, "that message's topic")
