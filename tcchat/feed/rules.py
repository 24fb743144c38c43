"""What a request may hold. A refusal names the field at fault."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tcchat.refusal import BadRequest, excerpt
from tcchat.spelling import Names

MAX_TOPIC_CHARACTERS = 200
MAX_MESSAGE_CHARACTERS = 10_000
MAX_QUERY_CHARACTERS = 500
DEFAULT_LIMIT = 100
MAX_LIMIT = 1000
MAX_OFFSET = 2**53 - 1
MAX_SEQUENCE = 2**63 - 1

RETRY_KEY = re.compile(r"[A-Za-z0-9_-]{16,64}")

_POST_FIELDS = Names(("topic", "message", "reply_to"))
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_INTEGER = re.compile(r"([+-]?)([0-9]+)")
_SEQUENCE = re.compile(r"[0-9]{1,19}")
_SECONDS = re.compile(r"[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?|\.[0-9]+")
_MAX_DIGITS = 20

Query = Mapping[str, str]


class Paging(NamedTuple):
    limit: int
    offset: int

    def within(self, total: int) -> range:
        return range(total)[self.offset : self.offset + self.limit]

    def has_more(self, total: int) -> bool:
        return self.offset + self.limit < total


class Submission(NamedTuple):
    topic: str
    text: str
    reply_to: str | None
    retry_key: str | None


def draft(body: Mapping[str, object], idempotency_key: bytes | None) -> Submission:
    _POST_FIELDS.check(body)
    return Submission(
        text_field(body, "topic", MAX_TOPIC_CHARACTERS),
        text_field(body, "message", MAX_MESSAGE_CHARACTERS),
        reply_to(body),
        retry_key(idempotency_key),
    )


def text_field(body: Mapping[str, object], name: str, most: int) -> str:
    value = body.get(name)
    if not isinstance(value, str):
        raise BadRequest(f"{name} is required, and must be a string.")
    text = value.strip()
    if not text:
        raise BadRequest(f"{name} must hold more than whitespace.")
    if len(text) > most:
        raise BadRequest(f"{name} has {len(text)} characters: shorten it to {most}.")
    if _UNSTORABLE.search(text):
        raise BadRequest(f"{name} holds a NUL or a lone surrogate: remove it.")
    return text


def reply_to(body: Mapping[str, object]) -> str | None:
    value = body.get("reply_to")
    if value is None:
        return None
    if not (isinstance(value, str) and 0 < len(value) <= 64) or _UNSTORABLE.search(value):
        raise BadRequest("reply_to must be the id of a message in the same topic, or null.")
    return value


def retry_key(header: bytes | None) -> str | None:
    if header is None:
        return None
    key = header.decode("latin-1").strip().removeprefix('"').removesuffix('"')
    if not RETRY_KEY.fullmatch(key):
        raise BadRequest("Idempotency-Key must be 16 to 64 of A-Z a-z 0-9 _ -. A UUID will do.")
    return key


def topic_filter(query: Query) -> str | None:
    return query.get("topic", "").strip() or None


def search_text(query: Query) -> str:
    text = query.get("q", "").strip()
    if len(text) > MAX_QUERY_CHARACTERS:
        raise BadRequest(f"q has {len(text)} characters: shorten it to {MAX_QUERY_CHARACTERS}.")
    return text


def page(query: Query) -> Paging:
    return Paging(
        limit=_clamped(query.get("limit", ""), DEFAULT_LIMIT, 1, MAX_LIMIT),
        offset=_clamped(query.get("offset", ""), 0, 0, MAX_OFFSET),
    )


def _clamped(text: str, default: int, least: int, most: int) -> int:
    match = _INTEGER.fullmatch(text.strip())
    if match is None:
        return default
    sign, digits = match.groups()
    return min(max(int(f"{sign}0{digits.lstrip('0')[:_MAX_DIGITS]}"), least), most)


def is_descending(query: Query) -> bool:
    order = query.get("order", "asc")
    if order not in ("asc", "desc"):
        raise BadRequest(f"order must be asc or desc, not {excerpt(order)}.")
    return order == "desc"


def sequence(query: Query, name: str) -> int | None:
    text = query.get(name)
    if text is None:
        return None
    if not _SEQUENCE.fullmatch(text) or int(text) > MAX_SEQUENCE:
        raise BadRequest(
            f"{name} must be a sequence number, 0 or more, not {excerpt(text)}. "
            "GET /corpus/snapshot.json has the latest."
        )
    return int(text)


def wait_seconds(query: Query, most: float) -> float:
    text = query.get("wait", "0")
    if not _SECONDS.fullmatch(text):
        raise BadRequest(f"wait must be a number of seconds, 0 or more, not {excerpt(text)}.")
    return min(float(text), most)
