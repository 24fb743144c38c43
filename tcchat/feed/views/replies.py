"""Replies of any length: whole if they are short, and otherwise streamed."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec.json import encode

from tcchat.feed.views.json import Json
from tcchat.refusal import NoRoute, Refusal
from tcchat.web.callers import Caller
from tcchat.web.limiter import Buckets
from tcchat.web.reply import JSON, NDJSON, NO_SNIFF, NO_STORE, Reply, Stream, header, headers
from tcchat.web.routes import Cost

T = TypeVar("T")

CONTENT_SIGNAL = header("Content-Signal", "search=yes, ai-input=yes, ai-train=yes")
FRESH_JSON = JSON + NO_SNIFF + NO_STORE
BLOCKED = "this server's operator has blocked your address."

_WHOLE_BYTES = 128 * 1024


def page(name: str, slices: Iterator[list[T]], view: Callable[[T], Json], envelope: Json) -> Reply:
    """Reply with a JSON object: the rows' views in an array called `name`, then the envelope."""
    head, tail = b'{"%b":[' % name.encode(), b"],%b" % encode(envelope)[1:]
    pieces = (encode(list(map(view, rows)))[1:-1] for rows in slices)
    return Reply(_body(head, pieces, b",", tail), FRESH_JSON + CONTENT_SIGNAL)


def lines(slices: Iterator[list[T]], view: Callable[[T], Json], fields: bytes) -> Reply:
    pieces = (b"".join([encode(view(row)) + b"\n" for row in rows]) for rows in slices)
    return Reply(_body(b"", pieces, b"", b""), NDJSON + NO_STORE + CONTENT_SIGNAL + fields)


def _body(head: bytes, pieces: Iterator[bytes], comma: bytes, tail: bytes) -> bytes | Stream:
    first, size = [], 0
    for piece in pieces:
        first.append(piece)
        size += len(piece)
        if size >= _WHOLE_BYTES:
            return _stream(head + comma.join(first), pieces, comma, tail)
    return head + comma.join(first) + tail


async def _stream(piece: bytes, pieces: Iterator[bytes], comma: bytes, tail: bytes) -> Stream:
    yield piece
    for piece in pieces:
        yield comma + piece
    yield tail


def refusal(refused: Refusal) -> Reply:
    hint = " GET /llms.txt lists the routes." if isinstance(refused, NoRoute) else ""
    body = encode({"error": refused.code, "message": refused.message + hint})
    return Reply(body, FRESH_JSON + headers(refused.headers), refused.status)


def over_budget(caller: Caller, cost: Cost, buckets: Buckets, retry_after: int) -> str:
    return f"you have used your {buckets.capacity} {cost.value}s a minute: retry in {retry_after}s."
