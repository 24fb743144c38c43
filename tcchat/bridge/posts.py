"""What a message, or a gap where messages were, becomes in the feed."""

import hashlib
import hmac
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from tcchat.bridge.state import PlannedPost
from tcchat.chat.rules.bodies import as_text
from tcchat.chat.store.messages import Message
from tcchat.chat.store.snapshot import Snapshot
from tcchat.chat.views.links import raw_message
from tcchat.settings import SettingError

_MAX_PREFIX_CHARS = 152
"""A topic holds 200 characters, and a room's name up to 48."""
_MAX_POST_CHARS = 10_000
_MAX_BODY_BYTES = 3 * _MAX_POST_CHARS
"""No larger body could fit in a post."""


class Post(NamedTuple):
    text: str
    key: str
    planned: PlannedPost
    parent: str | None = None
    """The ref of the message that it answers, or empty if that has left the room."""


@dataclass(frozen=True)
class PostFormatter:
    secret: bytes
    public_url: str | None
    topic_prefix: str
    feed_url: str

    def topic(self, room: str) -> str:
        return self.topic_prefix + room

    def message(self, snapshot: Snapshot, room: str, message: Message) -> Post:
        """The feed trims a post, so the signed text must stand at neither end."""
        fields: dict[str, object] = {
            "generation": snapshot.room(room).generation_of(message.seq),
            "seq": message.seq,
            "time": message.ts,
            "from": message.author,
        }
        if message.verified:
            fields["verified"] = "true"
        if message.to:
            fields["to"] = ",".join(message.to)
        if message.re:
            fields["re"] = message.re
        needs = message.needs_str or ",".join(map(str, message.needs))
        terms: dict[str, object] = {"act": message.act, "confirm": int(message.confirm)}
        terms |= {"delay": message.delay, "needs": needs, "trust": ",".join(message.trust)}
        terms |= {"outcome": message.outcome or "", "for": ",".join(message.ended)}
        fields |= {name: value for name, value in terms.items() if value}
        if message.signature is not None:
            name = "sig" if message.sig else "sig2"
            fields |= {"nonce": message.nonce_str or message.nonce, name: message.signature}
        if body := message.body:
            fields |= {"body-bytes": body.bytes, "body-sha256": body.sha256}
        text = self._with_body(snapshot, room, message, fields)
        planned = PlannedPost(message.seq, digest(text), False, self._ref(room, message))
        parent = None if message.re is None else ""
        if message.re and message.re >= snapshot.room(room).floor:
            parent = self._ref(room, snapshot.message(room, message.re))
        # The text is in the key, because a room that has been forgotten starts its seqs again.
        return Post(text, self._sign(text), planned, parent)

    def _with_body(
        self, snapshot: Snapshot, room: str, message: Message, fields: dict[str, object]
    ) -> str:
        headline, body = f"{message.author}: {message.text}", message.body
        if body is None:
            return self._text(headline, room, fields)
        if body.bytes <= _MAX_BODY_BYTES and (exact := as_text(snapshot.body(room, message.seq))):
            # The prefix follows every kind of line break, so that no line can pass for a field.
            quoted = "".join(f"> {line}" for line in exact.splitlines(keepends=True))
            whole = self._text(f"{headline}\n\n{quoted}", room, fields)
            if _length(whole) <= _MAX_POST_CHARS:
                return whole
        url = (self.public_url or "") + raw_message(room, message.seq)
        return self._text(headline, room, fields | {"body-url": url})

    def _ref(self, room: str, message: Message) -> str:
        """An id holds in one topic of one feed, and a room's seqs can start again."""
        place = digest(f"{self.feed_url} {self.topic(room)}")[:6].hex()
        return f"{place}:{message.seq:x}:{digest(message.ts)[:4].hex()}"

    def gap(self, room: str, first: int, last: int) -> Post:
        lost = f"message {first}" if first == last else f"messages {first} to {last}"
        headline = f"[gap] {lost} left the room before being mirrored."
        text = self._text(headline, room, {"gap": f"{first}-{last}"})
        # `last` is not in the key: a gap may grow between two attempts, and gets one notice.
        return Post(text, self._sign(f"gap {room} {first}"), PlannedPost(last, digest(text), True))

    def _text(self, headline: str, room: str, fields: dict[str, object]) -> str:
        origin = self.public_url or f"tcchat:{self._sign('origin')[:16]}"
        fields = {"origin": origin, "room": room, **fields}
        return "\n".join([headline, "", *(f"{name}: {value}" for name, value in fields.items())])

    def _sign(self, text: str) -> str:
        return hmac.digest(self.secret, text.encode(), "sha256").hex()


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _length(text: str) -> int:
    """Count in UTF-16 units, as a feed written in JavaScript would."""
    return len(text.encode("utf-16-le")) // 2


def check_topic_prefix(prefix: str) -> None:
    if _length(prefix) > _MAX_PREFIX_CHARS:
        raise SettingError("bridge_topic_prefix", f"must be at most {_MAX_PREFIX_CHARS} characters")


def check_url(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme == "https" and "_" in parts.netloc:
        raise SettingError(
            "bridge_url",
            "has an underscore in its host, which no certificate can: use another name",
        )
