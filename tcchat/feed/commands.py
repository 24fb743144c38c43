"""Every change to the feed. `at` is Unix time in microseconds."""

from msgspec import Struct
from msgspec.structs import astuple

from tcchat.feed.store.batch import FeedBatch
from tcchat.feed.store.records import Message, Retry, digest
from tcchat.feed.store.snapshot import FeedSnapshot
from tcchat.refusal import BadRequest, Conflict, NotFound, StorageFull, excerpt

RETRY_HOURS = 24
_RETRY_MILLISECONDS = RETRY_HOURS * 3_600_000


class NoSuchMessage(NotFound):
    def __init__(self, message_id: str) -> None:
        super().__init__(f"no message has the id {excerpt(message_id)}. GET /messages lists them.")


class InAnotherTopic(BadRequest):
    def __init__(self, topic: str) -> None:
        super().__init__(
            f"reply_to names a message in the topic {excerpt(topic)}: post the reply to that topic."
        )
        self.topic = topic


class Repeat(Message):
    """The answer to a retry, which stored nothing."""


class Post(Struct, tag="post", array_like=True, frozen=True):
    at: int
    topic: str
    text: str
    max_bytes: int
    """The byte budget, carried along so that every node of a cluster decides alike."""
    reply_to: str | None = None
    retry_key: str | None = None

    def apply(self, batch: FeedBatch) -> Message:
        time = batch.time_for(self.at)
        if self.retry_key is None:
            return self._create(batch, time)
        if repeat := self.repeat_in(batch, time):
            return repeat
        message = self._create(batch, time)
        batch.remember(digest(self.topic, self.retry_key), Retry(message.number, self._digest()))
        return message

    def repeat_in(self, snapshot: FeedSnapshot, time: int) -> Repeat | None:
        """Return what an earlier attempt stored, if its key still holds at `time`."""
        retry = snapshot.retry(digest(self.topic, self.retry_key)) if self.retry_key else None
        if retry is None:
            return None
        first = snapshot.message(retry.number)
        if time >= first.created + _RETRY_MILLISECONDS:
            return None
        if retry.digest != self._digest():
            raise Conflict(
                "this Idempotency-Key was used for a different message in this topic: "
                "send a new key with each new message."
            )
        return Repeat(*astuple(first))

    def _digest(self) -> bytes:
        return digest(self.reply_to or "", self.text)

    def _create(self, batch: FeedBatch, time: int) -> Message:
        parent = self._parent(batch)
        number = batch.running.messages + 1
        message = Message(
            number=number,
            sequence=batch.running.next_sequence,
            topic=self.topic,
            text=self.text,
            created=time,
            reply_to=self.reply_to,
            root=parent.root if parent else number,
            depth=parent.depth + 1 if parent else 0,
            last_activity=time,
            id_lead=max(0, batch.running.time - time),
        )
        if batch.running.size + message.size > self.max_bytes:
            raise StorageFull(
                "the feed is full, and it never drops a message: nothing was written. "
                "Its operator can raise CHAT_FEED_MAX_BYTES."
            )
        batch.add(message, parent)
        return message

    def _parent(self, batch: FeedBatch) -> Message | None:
        if self.reply_to is None:
            return None
        parent = batch.find_message(self.reply_to)
        if parent is None:
            raise BadRequest(
                f"reply_to names no message: {excerpt(self.reply_to)}. "
                "Send the id of a message in the same topic, or null."
            )
        if parent.topic != self.topic:
            raise InAnotherTopic(parent.topic)
        return parent


class Redact(Struct, tag="redact", array_like=True, frozen=True):
    """Remove a message's text. It keeps its place, so threads and offsets hold."""

    at: int
    id: str

    def apply(self, batch: FeedBatch) -> Message:
        message = batch.find_message(self.id)
        if message is None:
            raise NoSuchMessage(self.id)
        if message.redacted is None:
            batch.redact(message, batch.time_for(self.at))
        return message


class SkipSequences(Struct, frozen=True):
    """Readies a backup to take a root's place. It is applied directly, never through a log."""

    at: int
    issued: int
    """The last sequence that the replaced root gave out, as far as is known."""
    skip: int

    def apply(self, batch: FeedBatch) -> None:
        batch.skip_to(max(self.issued, batch.running.next_sequence - 1 + self.skip))


FeedCommand = Post | Redact
