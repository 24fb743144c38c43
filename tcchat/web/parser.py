"""From a connection's bytes to requests, one at a time, with size limits. No I/O.

llhttp judges the syntax, but is only ever fed up to where one request may end. So pipelined
requests stay as plain bytes until their turn, and a head can be repaired before llhttp sees it.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from sys import getsizeof
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from tcchat.refusal import BadRequest, BodyTooLarge, HeadersTooLarge, UrlTooLong
from tcchat.tokens import SECRET_PREFIX
from tcchat.web.request import Headers, Request

MAX_URL_BYTES = 256 * 1024
MAX_BODY_BYTES = 256 * 1024
MAX_HEADERS = 48
MAX_HEADER_BYTES = 8192

_MAX_LINE_BYTES = MAX_URL_BYTES + len(b"PROPPATCH  HTTP/1.1\r\n")
_REST_OF_LINE = len(b"  HTTP/1.1")
_MAX_FRAMING_BYTES = 2 * MAX_BODY_BYTES
_CACHED_HEADER_BLOCKS = 512
_SECRET_PREFIX = SECRET_PREFIX.encode()
_CR, _LF = b"\r\n"
_BLANK_LINE = b"\r\n\r\n"
_CHUNKED_HEAD = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
_COMPRESSIONS = ("gzip", "x-gzip", "deflate", "br", "zstd", "compress")
"""These are listed by name, since some clients put a charset in Content-Encoding."""
_ASCII = bytes(range(128))
_METHOD_SO_FAR = re.compile(rb"[A-Z_-]{1,16}( |\Z)")
_UPGRADE_OFFER = re.compile(rb"\r\nupgrade:[^\r\n]*", re.IGNORECASE)
_BEARER_LINE = re.compile(rb"\r\n[Aa]uthorization: (Bearer \w+)(?![^\r])")
_ABSOLUTE_FORM = re.compile(r"https?://([^/?]*)/?", re.IGNORECASE)


class BodyLimit(NamedTuple):
    size: int = MAX_BODY_BYTES
    advice: str = "Send it in smaller parts"

    def refusal(self, how: str) -> BodyTooLarge:
        return BodyTooLarge(
            f"body too large: the limit is {self.size} bytes. {self.advice}.\n{how}."
        )


_USUAL_LIMIT = BodyLimit()


class _Message:
    """This collects what llhttp reports. llhttp checks the headers, but is not asked for them."""

    __slots__ = ("body", "complete", "target")

    def __init__(self) -> None:
        self.target = b""
        self.body = bytearray()
        self.complete = False

    def on_url(self, target: bytes) -> None:
        self.target = target

    def on_body(self, data: bytes) -> None:
        self.body += data

    def on_message_complete(self) -> None:
        self.complete = True


class _ChunkedMessage(_Message):
    """This also counts trailers, which llhttp reports as headers."""

    __slots__ = ("trailer_bytes", "trailers")

    def __init__(self) -> None:
        super().__init__()
        self.trailers = self.trailer_bytes = 0

    def on_header(self, name: bytes, value: bytes) -> None:
        self.trailers += 1
        self.trailer_bytes += len(name) + len(value)


class RequestParser:
    __slots__ = (
        "_body_left",
        "_fed",
        "_limit",
        "_limit_for",
        "_llhttp",
        "_message",
        "_searched",
        "buffer",
        "unfinished",
    )

    def __init__(self, limit_for: Callable[[Request], BodyLimit] = lambda _: _USUAL_LIMIT) -> None:
        """`limit_for` is asked only about a body that may pass the usual limit."""
        self._limit_for = limit_for
        self._limit = _USUAL_LIMIT
        self.buffer = bytearray()
        """Append what arrives, then call `next_request`."""
        self.unfinished: Request | None = None
        """The request whose head has been read, but not yet all of its body."""
        self._searched = 0
        self._body_left: int | None = None
        """This is None for a chunked body."""
        self._fed = 0
        self._restart()

    def _restart(self, message: _Message | None = None) -> None:
        self._message = message or _Message()
        self._llhttp = HttpRequestParser(self._message)
        # Whether the connection stays open is our decision alone.
        self._llhttp.set_dangerous_leniencies(lenient_keep_alive=True)

    @property
    def held_bytes(self) -> int:
        # A bytearray may keep twice the memory that its length suggests.
        held = getsizeof(self.buffer) if self.buffer else 0
        if request := self.unfinished:
            # Count all that was fed, because llhttp keeps an unfinished trailer to itself.
            held += len(request.target) + MAX_HEADER_BYTES + self._fed
        return held

    @property
    def expected_bytes(self) -> int:
        """Return the most that the unfinished request's body may still bring."""
        return self._limit.size if self._body_left is None else self._body_left

    def next_request(self) -> Request | None:
        """Return a whole request, or None until more arrives. A Refusal ends the connection."""
        request = self.unfinished or self._read_head()
        if request is None:
            return None
        message = self._message
        if not message.complete:
            self._read_body()
            if not message.complete:
                return None
            request.body = bytes(message.body)
            message.body = bytearray()
            self.unfinished = None
            if self._body_left is None:
                self._restart()
        message.complete = False
        return request

    def discard(self) -> None:
        self.buffer = bytearray()
        if self.unfinished or self._message.target:
            self.unfinished = None
            self._restart()

    def _read_head(self) -> Request | None:
        buffer = self.buffer
        if buffer and buffer[0] in b"\r\n":
            buffer[:] = buffer.lstrip(b"\r\n")
        # One byte is found many times faster than several, and the URL may be long.
        first_break = buffer.find(_CR, self._searched)
        end = buffer.find(_BLANK_LINE, first_break) if first_break >= 0 else -1
        if end < 0:
            if buffer:
                self._check_unfinished_head()
            return None
        head = self._take(end + 4)
        self._searched = 0

        line_end = head.find(_CR)
        if end > MAX_HEADER_BYTES:
            _check_size(head, line_end, end)
        block = bytes(head[line_end:end])
        parse = _headers_in if block.find(_SECRET_PREFIX) < 0 else _headers_with_token
        headers, has_one_host = parse(block)
        is_http10 = not head.endswith(b" HTTP/1.1", 0, line_end)
        if is_http10 and not head.endswith(b" HTTP/1.0", 0, line_end):
            raise _malformed("the request line must end in HTTP/1.1 or HTTP/1.0")
        if not head.isascii():
            # People type unescaped UTF-8 into curl, and llhttp refuses it.
            line = quote_from_bytes(head[:line_end], _ASCII).encode()
            head[:line_end], line_end = line, len(line)
        self._feed_head(head)

        message = self._message
        target, message.target = message.target.decode("latin-1"), b""
        method = self._llhttp.get_method()
        if len(method) + len(target) + _REST_OF_LINE != line_end:
            raise _malformed("the request line must hold exactly two spaces")
        if not has_one_host and (b"host" in headers or not is_http10):
            raise _malformed("send exactly one Host header")
        if target[0] != "/" and (absolute := _ABSOLUTE_FORM.match(target)):
            target = "/" + target[absolute.end() :]
            headers = {**headers, b"host": absolute[1].encode()}
        request = Request(method, target, headers, is_http10, not is_http10)
        if b"connection" in headers:
            request.keep_alive = _stays(request)
        if not message.complete or b"transfer-encoding" in headers:
            self._expect_body(request)
        return request

    def _feed_head(self, head: bytes | bytearray) -> None:
        try:
            self._llhttp.feed_data(head)
        except HttpParserError as error:
            raise _malformed(str(error)) from None
        except HttpParserUpgrade:
            # llhttp stops before the body. We never upgrade, so read it again without the offer.
            without_offer, offers = _UPGRADE_OFFER.subn(b"", head)
            if not offers:
                raise _malformed("this server is not a proxy") from None
            self._restart()
            self._feed_head(without_offer)

    def _feed(self, data: bytes | bytearray) -> None:
        try:
            self._llhttp.feed_data(data)
        except HttpParserError as error:
            raise _malformed(str(error)) from None

    def _check_unfinished_head(self) -> None:
        buffer, searched = self.buffer, self._searched
        if not _METHOD_SO_FAR.match(buffer):
            raise _malformed("this is not an HTTP request")
        if buffer.count(b"\n", searched + 1) > buffer.count(b"\r\n", searched):
            raise _malformed("lines must end in CRLF")
        if len(buffer) > MAX_HEADER_BYTES:
            line_end = buffer.find(b"\n")
            end = len(buffer) - len(_BLANK_LINE)
            _check_size(buffer, end if line_end < 0 else line_end - 1, end)
        self._searched = max(0, len(buffer) - 3)

    def _expect_body(self, request: Request) -> None:
        coding = request.headers.get(b"transfer-encoding")
        if coding is not None and (request.is_http10 or coding.strip().lower() != b"chunked"):
            raise _malformed("Transfer-Encoding must be chunked alone, on HTTP/1.1")
        self.unfinished = request
        encodings = request.header(b"content-encoding").lower().split(",")
        if any(each.strip() in _COMPRESSIONS for each in encodings):
            raise BadRequest(
                "a compressed request is not unpacked, so nothing was written. "
                "Send it without Content-Encoding."
            )
        self._fed = 0
        self._body_left = None
        if coding is None:
            self._body_left = int(request.headers[b"content-length"].lstrip(b"0"))
        else:
            self._restart(chunked := _ChunkedMessage())
            self._feed(_CHUNKED_HEAD)
            chunked.trailers = chunked.trailer_bytes = 0
        if self._body_left is None or self._body_left > MAX_BODY_BYTES:
            self._limit = self._limit_for(request)
            if self.expected_bytes > self._limit.size:
                raise self._limit.refusal(
                    f"the declared Content-Length was {self._body_left} bytes"
                )

    def _read_body(self) -> None:
        if self._body_left is not None:
            self._body_left -= self._feed_buffered(min(self._body_left, len(self.buffer)))
            return
        message = self._message
        assert isinstance(message, _ChunkedMessage)
        while not message.complete and (count := _safe_to_feed(self.buffer)):
            self._feed_buffered(count)
            received = len(message.body)
            if received > self._limit.size or self._fed - received > _MAX_FRAMING_BYTES:
                raise self._limit.refusal("the stream passed that size before it ended")
            _check_headers(message.trailers, message.trailer_bytes)

    def _feed_buffered(self, count: int) -> int:
        self._feed(self._take(count))
        self._fed += count
        return count

    def _take(self, count: int) -> bytearray:
        taken = self.buffer
        if count == len(taken):
            # Replace it rather than empty it: a block that shrinks in place fragments the heap.
            self.buffer = bytearray()
            return taken
        taken = taken[:count]
        del self.buffer[:count]
        return taken


def _headers_with_token(block: bytes) -> tuple[Headers, bool]:
    """No cache may keep a token, so its line is parsed every time."""
    _check_headers(block.count(_LF), len(block))
    if line := _BEARER_LINE.search(block):
        others = block[: line.start()] + block[line.end() :]
        if others.find(_SECRET_PREFIX) < 0:
            headers, has_one_host = _headers_in(others)
            if b"authorization" not in headers:
                return {**headers, b"authorization": line[1]}, has_one_host
    return _headers_in.__wrapped__(block)


@lru_cache(_CACHED_HEADER_BLOCKS)
def _headers_in(block: bytes) -> tuple[Headers, bool]:
    """Return the headers, and whether they name one host. Each line of `block` starts with CRLF.

    A client sends the same headers again and again.
    """
    _check_headers(block.count(_LF), len(block))
    headers: dict[bytes, bytes] = {}
    for line in block.split(b"\r\n")[1:]:
        name, _, value = line.partition(b":")
        name, value = name.lower(), value.strip(b" \t")
        headers[name] = b"%b, %b" % (headers[name], value) if name in headers else value
    return headers, b", " not in headers.get(b"host", b", ")


def _safe_to_feed(chunks: bytearray) -> int:
    """A chunked body can only end at a blank line. One that may be half here is held back."""
    end = chunks.find(_BLANK_LINE)
    if end >= 0:
        return end + len(_BLANK_LINE)
    return len(chunks) - max(size for size in range(4) if chunks.endswith(_BLANK_LINE[:size]))


def _stays(request: Request) -> bool:
    options = request.header(b"connection").lower()
    return "close" not in options and ("keep-alive" in options or not request.is_http10)


def _check_size(head: bytearray, line_end: int, end: int) -> None:
    if line_end > _MAX_LINE_BYTES or (
        head.rfind(b" ", 0, line_end) - head.find(b" ") - 1 > MAX_URL_BYTES
    ):
        raise UrlTooLong(
            f"URL too long: the limit is {MAX_URL_BYTES} bytes. Send long text with POST instead."
        )
    _check_headers(head.count(b"\n", line_end, end), end - line_end)


def _check_headers(count: int, size: int) -> None:
    if count > MAX_HEADERS or size > MAX_HEADER_BYTES:
        raise HeadersTooLarge(
            f"header block too large: {count} headers / {size} bytes "
            f"(max {MAX_HEADERS} / {MAX_HEADER_BYTES}). A plain GET needs only Host."
        )


def _malformed(cause: str) -> BadRequest:
    return BadRequest(f"malformed HTTP request: {cause}.")
