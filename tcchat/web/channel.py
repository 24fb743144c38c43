"""One HTTP/1.1 connection: requests in order, deadlines, backpressure."""

import math
from collections.abc import Callable
from contextlib import aclosing
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from twisted.internet.abstract import FileDescriptor
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IHalfCloseableProtocol, IPushProducer, ISSLTransport
from twisted.internet.protocol import Protocol, connectionDone
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from tcchat.refusal import Refusal, TimedOut, Unavailable
from tcchat.web.callers import Caller
from tcchat.web.parser import RequestParser
from tcchat.web.reply import Reply, Stream, StreamAborted
from tcchat.web.request import Request

if TYPE_CHECKING:
    from tcchat.web.site import Site

UPLOAD_SECONDS = 10
"""For a head, and again for a body, however steadily it drips."""
IDLE_SECONDS = 75
SEND_SECONDS = 60
LINGER_SECONDS = 2

_REQUESTS_PER_TURN = 16
_MOST_PIPELINED_BYTES = 64 * 1024
_STATUS_LINES = {
    status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}
_WITHOUT_BODY = (204, 304)

_log = Logger()


@implementer(IHalfCloseableProtocol, IPushProducer)
class Channel(Protocol):
    transport: Any

    def __init__(self, site: "Site", peer: Caller) -> None:
        self.peer = peer
        self.deadline = math.inf
        self._site = site
        self._connections = site.connections
        self._parser = RequestParser()
        self._request: Request | None = None
        """The one being answered."""
        self._uploading: object = None
        """What the deadline is timing: the parser for a head, or the request for its body."""
        self._unsent = 0
        self._when_sent: Callable[[], object] | None = None
        self._holding = False
        self._serving = False
        self._reading = True
        self._input_ended = False
        self._closing = False

    # What the transport tells us

    def connectionMade(self) -> None:
        self._is_socket = isinstance(self.transport, FileDescriptor)
        self._secure = not self._is_socket and ISSLTransport.providedBy(self.transport)
        self.transport.registerProducer(self, True)
        if hasattr(self.transport.getHost(), "port"):
            self.transport.setTcpNoDelay(True)
        self._allow(UPLOAD_SECONDS)
        if refusal := self._connections.add(self):
            self._fail(refusal)

    def dataReceived(self, data: bytes) -> None:
        if not self._closing:
            self._parser.buffer += data
            self._serve()

    def readConnectionLost(self) -> None:
        # Nothing tells a half-close from a hang-up, so answer at once whatever has arrived.
        self._input_ended = True
        if self._closing:
            self.transport.loseConnection()
        elif self._request:
            self._request.hurry()
        else:
            self._serve()

    def writeConnectionLost(self) -> None:
        pass

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._closing = self._input_ended = True
        self.connected = False
        self._parser.discard()
        self._connections.remove(self)
        if self._request:
            self._request.hurry()
        self.resumeProducing()

    def pauseProducing(self) -> None:
        self._unsent = self._unsent or 1

    def resumeProducing(self) -> None:
        self._unsent = 0
        self._account()
        when_sent, self._when_sent = self._when_sent, None
        if when_sent:
            when_sent()

    def stopProducing(self) -> None:
        pass

    # What the server asks of us

    def expire(self) -> None:
        if self._uploading is None or self._closing:
            self.abort() if self._unsent or self._closing else self._close()
        else:
            part = "header" if self._uploading is self._parser else "body"
            self._fail(
                TimedOut(f"{part} upload exceeded {UPLOAD_SECONDS}s. Retry on a new connection.")
            )

    def evict(self) -> None:
        """Give back the memory that this connection holds."""
        if self._uploading is None or self._unsent:
            self.abort()
        else:
            self._fail(Unavailable("too many unfinished requests: nothing was written. Retry."))

    def hurry(self) -> None:
        if self._request:
            self._request.hurry()

    def close_if_idle(self) -> None:
        if not (self._request or self._uploading or self._closing):
            self._close()

    def abort(self) -> None:
        self._closing = True
        self._parser.discard()
        self.transport.abortConnection()

    # Requests

    def _serve(self) -> None:
        """Answer buffered requests in order, until one must wait or the caller stops reading."""
        if self._serving or self._closing:
            return
        parser = self._parser
        self._serving = True
        served = 0
        try:
            while parser.buffer and not (self._request or self._unsent or self._closing):
                if served == _REQUESTS_PER_TURN:
                    self._when_sent = None
                    self._site.runtime.reactor.callLater(0, self._serve)
                    self._throttle()
                    return
                request = parser.next_request()
                if request is None:
                    break
                served += 1
                self._begin(request)
        except Refusal as refusal:
            self._fail(refusal)
        finally:
            self._serving = False
        if not self._closing:
            self._await_more()

    def _await_more(self) -> None:
        parser = self._parser
        if parser.buffer or parser.unfinished or self._holding:
            self._throttle()
        if self._request:
            return
        if self._unsent:
            self._when_sent = self._when_sent or self._serve
        elif self._input_ended:
            self._close()
        elif parser.buffer or parser.unfinished:
            self._time_upload(parser.unfinished)
        else:
            self._allow(IDLE_SECONDS)

    def _time_upload(self, unfinished: Request | None) -> None:
        uploading = unfinished or self._parser
        if self._uploading is not uploading:
            self._uploading = uploading
            self._allow(UPLOAD_SECONDS)
            expects = unfinished and unfinished.header(b"expect").lower() == "100-continue"
            if unfinished and expects and not unfinished.is_http10:
                self._write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _throttle(self) -> None:
        """Stop reading while much is pipelined. Below that, reading on reveals a hang-up."""
        parser = self._parser
        backed_up = self._serving or self._request or self._unsent
        reading = not (backed_up and len(parser.buffer) > _MOST_PIPELINED_BYTES)
        if reading != self._reading and not self._input_ended:
            self._reading = reading
            self.transport.resumeProducing() if reading else self.transport.pauseProducing()
        self._account()

    def _account(self) -> None:
        held = self._parser.held_bytes + self._unsent if self.connected else 0
        if held or self._holding:
            self._holding = bool(held)
            self._connections.hold(self, held)

    def _allow(self, seconds: float) -> None:
        self.deadline = self._connections.now + seconds

    def _begin(self, request: Request) -> None:
        self._request = request
        self._uploading = None
        self.deadline = math.inf
        request.secure = self._secure
        request.hurried = self._input_ended or self._connections.draining
        self._site.handle(request, self.peer, self._respond)

    def _fail(self, refusal: Refusal) -> None:
        request = self._parser.unfinished or Request(b"GET", "", {}, self.peer)
        request.fault = refusal
        request.keep_alive = False
        self._parser.discard()
        self._account()
        self._begin(request)

    # Replies

    def _respond(self, request: Request, reply: Reply) -> None:
        if self._closing:
            return
        body, status = reply.body, reply.status
        if self._connections.draining:
            request.keep_alive = False
        if isinstance(body, bytes):
            framing = b"" if status in _WITHOUT_BODY else b"Content-Length: %d\r\n" % len(body)
        elif request.is_http10:
            framing, request.keep_alive = b"", False
        else:
            framing = b"Transfer-Encoding: chunked\r\n"
        if not request.keep_alive:
            framing += b"Connection: close\r\n"
        elif request.is_http10:
            framing += b"Connection: keep-alive\r\n"
        head = (_STATUS_LINES[status], self._connections.date, reply.headers, framing, b"\r\n")

        if request.method == b"HEAD":
            self._write(b"".join(head))
        elif isinstance(body, bytes):
            self._write(b"".join((*head, body)))
        else:
            self._write(b"".join(head))
            Deferred.fromCoroutine(self._stream(request, body))
            return
        self._finish(request)

    async def _stream(self, request: Request, body: Stream) -> None:
        chunked = not request.is_http10
        try:
            async with aclosing(body):
                async for piece in body:
                    if piece:
                        self._write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
                    await self._sent()
                    if self._closing:
                        return
        except StreamAborted:
            self.abort()
        except Exception:
            _log.failure("A streamed reply failed")
            self.abort()
        else:
            if chunked:
                self._write(b"0\r\n\r\n")
            self._finish(request)

    async def _sent(self) -> None:
        if self._unsent and self.connected:
            sent: Deferred[None] = Deferred()
            self._when_sent = lambda: sent.callback(None)
            await sent
            self.deadline = math.inf
        await self._site.runtime.next_turn()

    def _write(self, data: bytes) -> None:
        transport = self.transport
        if self._closing:
            return
        if self._is_socket and not self._unsent:
            # Straight to the socket: queueing costs a reactor turn and two epoll calls.
            sent = transport.writeSomeData(data)
            if sent == len(data):
                return
            if isinstance(sent, int):
                data = data[sent:]
            transport.producerPaused = True
            self.pauseProducing()
        transport.write(data)
        if self._unsent:
            self._unsent += len(data)
            self._allow(SEND_SECONDS)
            self._account()

    def _finish(self, request: Request) -> None:
        self._request = None
        if request.keep_alive:
            self._serve()
        elif not self._closing:
            self._close(linger=request.fault is not None or bool(self._parser.buffer))

    def _close(self, linger: bool = False) -> None:
        self._closing = True
        self._parser.discard()
        self._allow(SEND_SECONDS if self._unsent else LINGER_SECONDS)
        self._account()
        self.transport.unregisterProducer()
        if linger and self._is_socket and not self._input_ended and self._connections.can_linger:
            # Closing on a caller who is still sending would reset it before it reads the reply.
            self.transport.resumeProducing()
            self.transport.loseWriteConnection()
        else:
            self.transport.loseConnection()
