"""What the bridge asks of a 1--1 server."""

from collections.abc import Callable
from typing import Annotated, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from msgspec.json import Decoder
from werkzeug.http import parse_date

from tcchat import __version__
from tcchat.bridge.parents import FeedId
from tcchat.bridge.posts import Post
from tcchat.bridge.transport import Answer, TransientError, Transport
from tcchat.chat.rules.mirroring import without_token
from tcchat.runtime import Runtime

T = TypeVar("T")

_CHANGES_PER_PAGE = 100
_MAX_BYTES_PER_MESSAGE = 128 * 1024
"""This fits 10,000 characters, each escaped as a surrogate pair, and the other fields."""
_MAX_RETRY_AFTER = 3600
_MAX_ID_CHARS = 64
_BAD_MESSAGE = (400, 413, 422)
_HEADERS = {"User-Agent": f"tcchat-bridge/{__version__}", "Cache-Control": "no-cache"}

_Sequence = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Outcome(NamedTuple):
    is_stored: bool
    id: FeedId | None = None


class Throttled(TransientError):
    """The feed answered 429, so the same request will do later."""


class Change(msgspec.Struct):
    sequence: _Sequence
    message: str | None = None
    resource_id: FeedId | None = None


class _Snapshot(msgspec.Struct):
    sequence: _Sequence


class _Created(msgspec.Struct):
    id: FeedId


_decode_changes = Decoder(Change).decode_lines
_decode_snapshot = Decoder(_Snapshot).decode
_decode_created = Decoder(_Created).decode


class FeedClient:
    def __init__(self, runtime: Runtime, url: str, token: str | None = None) -> None:
        self._wall = runtime.wall
        self._url = url
        self.address = without_token(url)
        self._headers = _HEADERS | ({"Authorization": f"Bearer {token}"} if token else {})
        self._transport = Transport(runtime)

    async def check_is_private(self, topic: str) -> None:
        """Ask for a topic as a stranger would. Only a refusal of that passes."""
        url = f"{self.address}/messages?topic={quote(topic, safe='')}&limit=1"
        answer = await self._transport.exchange(url, _HEADERS, None, _MAX_BYTES_PER_MESSAGE)
        if answer.status == 200:
            raise TransientError(
                "this server is private and anyone can read the feed, so nothing is sent: make "
                "the feed private, or give --bridge-to-public-feed"
            )
        if answer.status != 401:
            raise self._error(answer)

    async def sequence(self) -> int:
        answer = await self._get("/corpus/snapshot.json", _MAX_BYTES_PER_MESSAGE)
        return self._read(answer, _decode_snapshot).sequence

    async def changes(self, topic: str, after: int) -> tuple[list[Change], bool]:
        """Return a page of a topic's changes, and whether another may follow."""
        query = f"topic={quote(topic, safe='')}&after={after}&limit={_CHANGES_PER_PAGE}"
        max_bytes = _CHANGES_PER_PAGE * _MAX_BYTES_PER_MESSAGE
        answer = await self._get(f"/corpus/changes.jsonl?{query}", max_bytes)
        changes = self._read(answer, _decode_changes)
        if changes and changes[-1].sequence <= after:
            raise TransientError("the feed's change stream ignores its cursor")
        return changes, bool(changes) and answer.header("X-Corpus-Has-More") != "false"

    async def post(self, topic: str, post: Post, reply_to: FeedId | None = None) -> Outcome:
        headers = {**self._headers, "Content-Type": "application/json", "Idempotency-Key": post.key}
        parent = {} if reply_to is None else {"reply_to": reply_to}
        body = msgspec.json.encode({"topic": topic, "message": post.text, **parent})
        answer = await self._transport.exchange(
            f"{self._url}/messages", headers, body, _MAX_BYTES_PER_MESSAGE
        )
        if parent and answer.status in (*_BAD_MESSAGE, 404):  # the feed may have lost the parent
            return await self.post(topic, post)
        if answer.status in _BAD_MESSAGE:
            return Outcome(is_stored=False)
        if answer.status == 409 and _differs_between_attempts(post, answer):
            return Outcome(is_stored=True)
        return Outcome(True, usable(self._read(answer, _decode_created).id))

    def close(self) -> None:
        self._transport.close()

    async def _get(self, path: str, max_bytes: int) -> Answer:
        return await self._transport.exchange(self._url + path, self._headers, None, max_bytes)

    def _read(self, answer: Answer, decode: Callable[[bytes], T]) -> T:
        if not 200 <= answer.status < 300:
            raise self._error(answer)
        try:
            return decode(answer.body)
        except (ValueError, RecursionError):
            raise TransientError(
                "the reply is not that of a 1--1 server: check --bridge-url"
            ) from None

    def _error(self, answer: Answer) -> TransientError:
        status = answer.status
        message = f"the feed answered {status}"
        if status in (404, 405) or 300 <= status < 400:
            message += ": check --bridge-url"
        elif status in (401, 403):
            message += ": check that --bridge-token is one that may write to these topics"
        was_turned_away = 400 <= status < 500 and status not in (408, 409)
        kind = Throttled if status == 429 else TransientError
        return kind(message, may_have_applied=not was_turned_away, wait=self._retry_after(answer))

    def _retry_after(self, answer: Answer) -> float:
        text = answer.header("Retry-After")
        if text.isdecimal():
            seconds = float(text)
        else:
            date = parse_date(text)
            seconds = date.timestamp() - self._wall() if date else 0
        return min(seconds, _MAX_RETRY_AFTER)


def usable(feed_id: FeedId | None) -> FeedId | None:
    """An id is stored, so its size cannot be left to the feed."""
    if isinstance(feed_id, int):
        return feed_id if abs(feed_id) < 2**63 else None
    return feed_id if feed_id and len(feed_id) <= _MAX_ID_CHARS else None


def _differs_between_attempts(post: Post, conflict: Answer) -> bool:
    """Return whether a conflict over a key means that an earlier attempt did arrive.

    A gap may have grown since, and a parent's id may have been forgotten.
    """
    return post.planned.is_gap or (post.parent is not None and b'"conflict"' in conflict.body)
