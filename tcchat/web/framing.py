"""From a reply to its bytes. No I/O."""

from http import HTTPStatus

from tcchat.web.reply import Reply
from tcchat.web.request import Request

CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
LAST_CHUNK = b"0\r\n\r\n"

_STATUS_LINES = {
    status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}
_WITHOUT_BODY = (204, 304)


def frame(request: Request, reply: Reply, date: bytes) -> bytes:
    """Return the head, and the body too unless it is streamed or unwanted.

    Clears `request.keep_alive` if only closing can mark the body's end.
    """
    body, status = reply.body, reply.status
    if status in _WITHOUT_BODY:
        framing = body = b""
    elif isinstance(body, bytes):
        framing = b"Content-Length: %d\r\n" % len(body)
    elif request.is_http10:
        framing = body = b""
        request.keep_alive = False
    else:
        framing, body = b"Transfer-Encoding: chunked\r\n", b""
    if not request.keep_alive:
        framing += b"Connection: close\r\n"
    elif request.is_http10:
        framing += b"Connection: keep-alive\r\n"
    if request.method == b"HEAD":
        body = b""
    return b"".join((_STATUS_LINES[status], date, reply.headers, framing, b"\r\n", body))


def chunk(piece: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(piece), piece)
