"""The store's tables, and how their values are decoded."""

from msgspec.msgpack import Decoder

from tcchat.feed.store.records import Change, Message, Retry, Topic, Totals
from tcchat.storage.database import Database, Schema

SCHEMA = Schema(
    "feed",
    version=3,
    tables=(
        "messages",  # number -> Message
        "changes",  # sequence -> Change
        "topics",  # digest of the name -> Topic
        "topic_messages",  # topic, position -> number
        "topic_changes",  # topic, position -> sequence
        "replies",  # parent, position -> number
        "reply_times",  # parent, time -> position of the first reply at that time
        "threads",  # root, position -> number; the root is listed with its first reply
        "recency",  # number of a topic's newest message -> topic
        "recency_counts",  # see recency.py
        "retries",  # digest of topic and Idempotency-Key -> Retry
    ),
    # Format 2 lets times go back, and 3 lets sequences have gaps. Each adds only fields whose
    # defaults are right for old records.
    migrate=lambda _database, _txn: 3,
)

TOTALS_KEY = b"totals"

decode_message = Decoder(Message).decode
decode_change = Decoder(Change).decode
decode_topic = Decoder(Topic).decode
decode_retry = Decoder(Retry).decode
decode_totals = Decoder(Totals).decode


class Tables:
    def __init__(self, database: Database) -> None:
        tables = database.tables
        self.meta = database.meta
        self.messages = tables["messages"]
        self.changes = tables["changes"]
        self.topics = tables["topics"]
        self.topic_messages = tables["topic_messages"]
        self.topic_changes = tables["topic_changes"]
        self.replies = tables["replies"]
        self.reply_times = tables["reply_times"]
        self.threads = tables["threads"]
        self.recency = tables["recency"]
        self.recency_counts = tables["recency_counts"]
        self.retries = tables["retries"]
