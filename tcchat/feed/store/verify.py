"""Checks the lists, counts and totals against the records that they are derived from."""

from collections import Counter
from collections.abc import Callable
from itertools import accumulate, count, groupby

from tcchat.feed.store.layout import decode_change, decode_message, decode_retry, decode_topic
from tcchat.feed.store.recency import spans_of
from tcchat.feed.store.records import Message, digest, pack, unpack
from tcchat.feed.store.snapshot import FeedSnapshot, Listing
from tcchat.feed.store.store import FeedStore
from tcchat.storage.audit import Audit, Faults, Progress, compare
from tcchat.storage.database import scan
from tcchat.storage.gaps import following


def verify(store: FeedStore, progress: Progress) -> Faults:
    """No fault quotes a text or a topic's name."""
    with store.read() as snapshot:
        audit = _Audit(snapshot, progress)
        yield from audit.run(
            audit.messages, audit.changes, audit.topics, audit.threads, audit.retries
        )


class _Audit(Audit):
    def __init__(self, snapshot: FeedSnapshot, progress: Progress) -> None:
        super().__init__(snapshot.txn, progress)
        self._snapshot = snapshot
        self._tables = snapshot.tables

    def messages(self) -> Faults:
        snapshot, tables = self._snapshot, self._tables
        found = size = replies = reply_times = 0
        for found, (key, stored) in enumerate(self.entries(tables.messages), 1):
            message = decode_message(stored)
            name = f"message {message.id}"
            if not unpack(key) == message.number == found:
                yield f"{name} is out of order"
            if snapshot.change(message.sequence).number != message.number:
                yield f"{name} is not in the change log"
            if message.redacted is not None and message.text:
                yield f"{name} is redacted but has text"
            if not self._fits_its_parent(message):
                yield f"{name} does not fit its parent"
            if message.reply_count:
                yield from self._replies(message)
                reply_times += sum(1 for _ in scan(snapshot.txn, tables.reply_times, key))
            elif message.last_activity != message.created:
                yield f"{name} has activity but no replies"
            size += message.size
            replies += message.reply_to is not None
        totals = snapshot.totals()
        yield from compare("the total of messages", totals.messages, found)
        yield from compare("the total of bytes", totals.size, size)
        yield from self._check_length("topic_messages", found)
        yield from self._check_length("replies", replies)
        yield from self._check_length("reply_times", reply_times)

    def _fits_its_parent(self, message: Message) -> bool:
        if message.reply_to is None:
            return (message.root, message.depth) == (message.number, 0)
        parent = self._snapshot.find_message(message.reply_to)
        place = message.topic, message.root, message.depth - 1
        return parent is not None and place == (parent.topic, parent.root, parent.depth)

    def _replies(self, parent: Message) -> Faults:
        snapshot, name = self._snapshot, f"the replies to {parent.id}"
        listing = snapshot.replies(parent)
        if not self._holds(listing, lambda number: snapshot.message(number).reply_to == parent.id):
            yield f"{name} are listed wrongly"
            return
        times = [
            snapshot.message(snapshot.entry(listing, position)).created
            for position in range(listing.length)
        ]
        # Go from the newest back, since a reply counts as no younger than any that followed it.
        first_at = dict(zip(accumulate(times[::-1], min), range(len(times))[::-1], strict=True))
        expected = {listing.scope + pack(time): pack(at) for time, at in first_at.items()}
        if dict(scan(snapshot.txn, self._tables.reply_times, listing.scope)) != expected:
            yield f"{name} are timed wrongly"
        elif times[-1] != parent.last_activity:
            yield f"{name} do not end at its last activity"

    def changes(self) -> Faults:
        snapshot = self._snapshot
        totals = snapshot.totals()
        found = sequence = created = checksum = 0
        for key, stored in self.entries(self._tables.changes):
            found, sequence = found + 1, following(totals.gaps, sequence)
            change = decode_change(stored)
            message, checksum = snapshot.message(change.number), change.checksum
            created += message.sequence == sequence
            accounted = message.sequence == sequence or message.redacted is not None
            if unpack(key) != sequence or change.message_count != created or not accounted:
                yield f"change {unpack(key)} does not fit its message"
        yield from compare("the last sequence", totals.sequence, sequence)
        yield from compare("the checksum", totals.checksum, checksum)
        yield from self._check_length("topic_changes", found)

    def topics(self) -> Faults:
        spans: Counter[bytes] = Counter()
        messages = 0
        for key, stored in self.entries(self._tables.topics):
            topic = decode_topic(stored)
            spans.update(spans_of(topic.latest))
            messages += topic.message_count
            yield from (f"topic {key.hex()} {fault}" for fault in self._topic_faults(key))
        yield from compare(
            "the sum of topics' messages", messages, self.length(self._tables.messages)
        )
        yield from self._check_length("recency", self._snapshot.topic_count())
        counts = {span: unpack(each) for span, each in self.entries(self._tables.recency_counts)}
        if counts != spans:
            yield "the counts of topics by recency are wrong"

    def _topic_faults(self, key: bytes) -> Faults:
        snapshot, topic = self._snapshot, self._snapshot.topic(key)

        def is_in_topic(number: int) -> bool:
            return snapshot.message(number).topic == topic.name

        if key != digest(topic.name):
            yield "is under the wrong key"
        if snapshot.txn.get(pack(topic.latest), None, self._tables.recency) != key:
            yield "is missing from the recency index"
        changes, messages = snapshot.changes(topic.name), snapshot.messages(topic.name)
        if not self._holds(changes, lambda sequence: is_in_topic(snapshot.change(sequence).number)):
            yield "lists its changes wrongly"
        if not self._holds(messages, is_in_topic):
            yield "lists its messages wrongly"
            return
        first, last = (
            snapshot.message(snapshot.entry(messages, at)) for at in (0, messages.length - 1)
        )
        if (topic.created, topic.updated, topic.latest) != (
            first.created,
            last.created,
            last.number,
        ):
            yield "has times that differ from its messages'"

    def threads(self) -> Faults:
        replies = 0
        for scope, _ in groupby(self.entries(self._tables.threads), lambda entry: entry[0][:8]):
            root = self._snapshot.message(unpack(scope))
            listing = self._snapshot.thread(root.number)
            replies += listing.length - 1
            if not self._is_thread(listing, root.number):
                yield f"the thread of {root.id} is listed wrongly"
        yield from compare(
            "the sum of threads' replies", replies, self.length(self._tables.replies)
        )

    def _is_thread(self, listing: Listing, root: int) -> bool:
        return self._holds(listing, lambda number: self._snapshot.message(number).root == root)

    def retries(self) -> Faults:
        messages = self._snapshot.totals().messages
        for key, stored in self.entries(self._tables.retries):
            if not 0 < decode_retry(stored).number <= messages:
                yield f"retry {key.hex()} names no message"

    def _holds(self, listing: Listing, belongs: Callable[[int], bool]) -> bool:
        """Check that a list has its stated length, no gaps, and rising entries that belong."""
        assert listing.table is not None
        positions, previous = count(), 0
        for key, value in self.entries(listing.table, listing.scope):
            entry = unpack(value)
            if unpack(key[-8:]) != next(positions) or entry <= previous or not belongs(entry):
                return False
            previous = entry
        return next(positions) == listing.length

    def _check_length(self, table: str, expected: int) -> Faults:
        length = self.length(getattr(self._tables, table))
        return compare(f"the length of the {table} table", length, expected)
