"""The writes that commands are made of, inside one transaction."""

from collections.abc import Collection, Hashable
from zlib import crc32

from msgspec.msgpack import encode

from tcchat.feed.store.layout import TOTALS_KEY, Tables
from tcchat.feed.store.recency import move_topics
from tcchat.feed.store.records import Change, Message, Retry, Topic, digest, pack
from tcchat.feed.store.snapshot import FeedSnapshot
from tcchat.runtime import CLOCK_TOLERANCE
from tcchat.storage.database import Txn, overwrite, scan
from tcchat.storage.gaps import skipping_to


def changed(topic: str | None = None) -> Hashable:
    """Return the key to wait on for a change to one topic, or to any."""
    return ("feed", topic)


class FeedBatch(FeedSnapshot):
    """Topics and totals are held back, and written once however many commands change them."""

    def __init__(self, tables: Tables, txn: Txn) -> None:
        super().__init__(tables, txn)
        self.running = self.totals()
        self._topics: dict[bytes, Topic] = {}
        self._latest_before: dict[bytes, int] = {}

    def time_for(self, microseconds: int) -> int:
        """Return a command's time. It goes back only if the clock has stepped."""
        time, last = microseconds // 1000, self.running.time - self.running.lead
        return time if (last - time) * 1000 > CLOCK_TOLERANCE else max(time, last)

    def remember(self, key: bytes, retry: Retry) -> None:
        self.txn.put(key, encode(retry), db=self.tables.retries)

    def add(self, message: Message, parent: Message | None) -> None:
        self.running.messages = message.number
        self.running.size += message.size
        key, topic = self._record_change(message, message.created)
        self.txn.put(
            key + pack(topic.message_count), pack(message.number), db=self.tables.topic_messages
        )
        topic.message_count += 1
        topic.latest, topic.updated = message.number, message.created
        if parent:
            self._add_reply(message, parent)

    def redact(self, message: Message, time: int) -> None:
        self.running.size -= len(message.text.encode())
        message.text, message.redacted = "", time
        self._record_change(message, time)

    def skip_to(self, sequence: int) -> None:
        totals = self.running
        totals.gaps = skipping_to(totals.gaps, totals.sequence, sequence)
        self.txn.put(TOTALS_KEY, encode(totals), db=self.tables.meta)

    def _record_change(self, message: Message, time: int) -> tuple[bytes, Topic]:
        """Store the message as it now is, log the change, and return its topic to be updated."""
        txn, tables, totals = self.txn, self.tables, self.running
        record = encode(message)
        if message.redacted is None:
            txn.put(pack(message.number), record, db=tables.messages)
        else:
            overwrite(txn, tables.messages, pack(message.number), record)

        totals.sequence = totals.next_sequence
        totals.time = max(time, totals.time)
        totals.lead = totals.time - time
        totals.checksum = crc32(record, totals.checksum)
        sequence = pack(totals.sequence)
        change = Change(message.number, totals.messages, totals.checksum)
        txn.put(sequence, encode(change), db=tables.changes)

        key = digest(message.topic)
        topic = self._topics.get(key)
        if topic is None:
            topic = self._topics[key] = self.find_topic(message.topic) or Topic(message.topic, time)
            self._latest_before[key] = topic.latest
        txn.put(key + pack(topic.change_count), sequence, db=tables.topic_changes)
        topic.change_count += 1
        return key, topic

    def _add_reply(self, reply: Message, parent: Message) -> None:
        txn, tables = self.txn, self.tables
        scope, position = pack(parent.number), pack(parent.reply_count)
        txn.put(scope + position, pack(reply.number), db=tables.replies)
        if reply.created < parent.last_activity:
            # The clock has been set back. Earlier replies cannot be younger than this one.
            later = list(scan(txn, tables.reply_times, scope, scope + pack(reply.created)))
            position = later[0][1] if later else position
            for key, _ in later:
                txn.delete(key, db=tables.reply_times)
        txn.put(scope + pack(reply.created), position, overwrite=False, db=tables.reply_times)
        parent.reply_count += 1
        parent.last_activity = reply.created
        txn.put(scope, encode(parent), db=tables.messages)

        root, length = pack(reply.root), self.thread(reply.root).length
        if length == 1:
            txn.put(root + pack(0), root, db=tables.threads)
        txn.put(root + pack(length), pack(reply.number), db=tables.threads)

    def finish(self) -> Collection[Hashable]:
        if not self._topics:
            return ()
        self.txn.put(TOTALS_KEY, encode(self.running), db=self.tables.meta)
        moves = []
        for key, topic in self._topics.items():
            self.txn.put(key, encode(topic), db=self.tables.topics)
            if topic.latest != self._latest_before[key]:
                moves.append((key, self._latest_before[key], topic.latest))
        move_topics(self.txn, self.tables, moves)
        return [changed(), *(changed(topic.name) for topic in self._topics.values())]
