"""Questions put to one transaction."""

from bisect import bisect_right
from itertools import islice
from typing import NamedTuple

from tcchat.feed.store.layout import (
    TOTALS_KEY,
    Tables,
    decode_change,
    decode_message,
    decode_retry,
    decode_topic,
    decode_totals,
)
from tcchat.feed.store.recency import recent_topics
from tcchat.feed.store.records import (
    Change,
    Message,
    Retry,
    Topic,
    Totals,
    digest,
    number_in,
    pack,
    unpack,
)
from tcchat.storage.database import Reading, Table, scan, scan_back
from tcchat.storage.gaps import Gaps, number_at, position_of


class Listing(NamedTuple):
    """A rising list of message numbers or sequences, keyed by position.

    Lists only grow, so a listing stays true in every later transaction.
    """

    length: int
    table: Table | None = None
    scope: bytes = b""
    first: int = 1
    """Where a list without a table counts from."""
    gaps: Gaps = ()
    """The numbers that such a list leaves out."""


class FeedSnapshot(Reading[Tables]):
    def totals(self) -> Totals:
        stored = self.txn.get(TOTALS_KEY, None, self.tables.meta)
        return decode_totals(stored) if stored else Totals()

    def message(self, number: int) -> Message:
        return decode_message(self.txn.get(pack(number), b"", self.tables.messages))

    def change(self, sequence: int) -> Change:
        return decode_change(self.txn.get(pack(sequence), b"", self.tables.changes))

    def find_message(self, message_id: str) -> Message | None:
        stored = self.txn.get(pack(number_in(message_id) or 0), None, self.tables.messages)
        message = decode_message(stored) if stored else None
        return message if message and message.id == message_id else None

    def retry(self, key: bytes) -> Retry | None:
        stored = self.txn.get(key, None, self.tables.retries)
        return decode_retry(stored) if stored else None

    def replies_after(self, message: Message, time: int) -> int:
        """Count the direct replies that are younger than `time`, with at most one seek."""
        if not message.reply_count or message.last_activity <= time:
            return 0
        if time < message.created <= message.last_activity:
            return message.reply_count
        parent = pack(message.number)
        _, older = next(scan(self.txn, self.tables.reply_times, parent, parent + pack(time + 1)))
        return message.reply_count - unpack(older)

    def last_changes(self, message: Message) -> tuple[int, int | None]:
        """Return the times of the message's latest change, and of the one before."""
        times = self._newest_times(self.replies(message))
        times += filter(None, (message.created, message.redacted))
        return _latest_two(times)

    def last_topic_changes(self, topic: Topic) -> tuple[int, int | None]:
        listing = Listing(topic.message_count, self.tables.topic_messages, digest(topic.name))
        return _latest_two(self._newest_times(listing))

    def _newest_times(self, listing: Listing) -> list[int]:
        return [self.message(self.entry(listing, at)).created for at in range(listing.length)[-2:]]

    # Topics

    def find_topic(self, name: str) -> Topic | None:
        stored = self.txn.get(digest(name), None, self.tables.topics)
        return decode_topic(stored) if stored else None

    def topic(self, key: bytes) -> Topic:
        return decode_topic(self.txn.get(key, b"", self.tables.topics))

    def topic_count(self) -> int:
        return self.txn.stat(self.tables.topics)["entries"]

    def recent_topics(self, offset: int, limit: int) -> list[bytes]:
        return recent_topics(self.txn, self.tables, offset, limit)

    def topics_from(self, start: bytes, count: int) -> list[Topic]:
        """Return topics in the order of their keys, which activity does not change."""
        cursor = self.txn.cursor(self.tables.topics)
        if not cursor.set_range(start):
            return []
        return list(map(decode_topic, islice(cursor.iternext(keys=False, values=True), count)))

    # Lists

    def messages(self, topic: str | None = None) -> Listing:
        if topic is None:
            return Listing(self.totals().messages)
        found = self.find_topic(topic)
        return Listing(
            found.message_count if found else 0, self.tables.topic_messages, digest(topic)
        )

    def messages_at(self, sequence: int, topic: str | None) -> Listing:
        """Return the messages that existed once change `sequence` was made."""
        listing, totals = self.messages(topic), self.totals()
        if sequence >= totals.sequence:
            return listing
        sequence = number_at(totals.gaps, position_of(totals.gaps, sequence))
        newest = self.change(sequence).message_count if sequence else 0
        return listing._replace(length=self.count_up_to(listing, newest))

    def changes(self, topic: str | None = None) -> Listing:
        if topic is None:
            totals = self.totals()
            return Listing(position_of(totals.gaps, totals.sequence), gaps=totals.gaps)
        found = self.find_topic(topic)
        return Listing(found.change_count if found else 0, self.tables.topic_changes, digest(topic))

    def replies(self, parent: Message) -> Listing:
        return Listing(parent.reply_count, self.tables.replies, pack(parent.number))

    def thread(self, root: int) -> Listing:
        for key, _ in scan_back(self.txn, self.tables.threads, pack(root)):
            return Listing(unpack(key[8:]) + 1, self.tables.threads, pack(root))
        return Listing(1, first=root)

    def entry(self, listing: Listing, position: int) -> int:
        if listing.table is None:
            return number_at(listing.gaps, listing.first + position)
        return unpack(self.txn.get(listing.scope + pack(position), b"", listing.table))

    def count_up_to(self, listing: Listing, most: int) -> int:
        return bisect_right(range(listing.length), most, key=lambda at: self.entry(listing, at))


def _latest_two(times: list[int]) -> tuple[int, int | None]:
    *earlier, latest = sorted(times or [0])
    return latest, earlier[-1] if earlier else None
