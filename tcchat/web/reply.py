"""A reply, as handlers build it."""

import zlib
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

import msgspec
from werkzeug.http import parse_accept_header

from tcchat.web.request import Request

Stream = AsyncGenerator[bytes, None]
"""A long body. Each slice gets its own reactor turn, and waits until the last one was sent."""

_MIN_GZIP = 500
_GZIP_STREAM_BYTES = 192 * 1024
"""This covers the compressor, and the piece that it was last given."""
_GZIP = 16
"""Added to zlib's window bits, it selects the gzip container."""


class StreamAborted(Exception):
    """A stream that cannot finish truthfully raises this, so that the caller sees it break."""


class Reply(msgspec.Struct, eq=False):
    body: bytes | Stream
    headers: bytes
    """These are ready for the wire: join the results of `header` and `headers`."""
    status: int = 200
    stream_bytes: int = 0
    """What a streamed body keeps between pieces, besides the last one."""


def header(name: str, value: object) -> bytes:
    line = f"{name}: {value}"
    if not line.isprintable():
        raise ValueError(f"the {name} header cannot hold control characters")
    return line.encode("ascii") + b"\r\n"


def headers(fields: Mapping[str, object]) -> bytes:
    return b"".join(header(name, value) for name, value in fields.items())


NO_STORE = header("Cache-Control", "no-store")
NO_INDEX = header("X-Robots-Tag", "noindex")
NO_SNIFF = header("X-Content-Type-Options", "nosniff")
TEXT = header("Content-Type", "text/plain; charset=utf-8") + NO_SNIFF
JSON = header("Content-Type", "application/json")
NDJSON = header("Content-Type", "application/x-ndjson; charset=utf-8") + NO_SNIFF


def compressed(request: Request, reply: Reply) -> Reply:
    """Gzip the reply if the caller asks, and if it is long enough to gain."""
    body = reply.body
    if isinstance(body, bytes) and len(body) < _MIN_GZIP:
        return reply
    added = header("Vary", "Accept-Encoding")
    if parse_accept_header(request.header(b"accept-encoding")).quality("gzip"):
        added += header("Content-Encoding", "gzip")
        body = zlib.compress(body, wbits=_GZIP + 15) if isinstance(body, bytes) else _gzip(body)
    stream_bytes = 0 if body is reply.body else _GZIP_STREAM_BYTES
    return Reply(body, reply.headers + added, reply.status, stream_bytes)


async def _gzip(stream: Stream) -> Stream:
    # These are quick and small. zlib's defaults would hold 256 KiB for each slow reader.
    compressor = zlib.compressobj(level=1, wbits=_GZIP + 13, memLevel=5)
    async with aclosing(stream):
        async for piece in stream:
            yield compressor.compress(piece)
    yield compressor.flush()
