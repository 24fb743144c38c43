"""One HTTP/1.1 connection: requests in order, deadlines, backpressure.

A connection is in one phase at a time, and goes round them in this order, skipping any that it
need not wait in. Every wait on the caller has a deadline, and any phase can lead to CLOSING.

    phase      waits for                                  at the deadline
    IDLE       the first byte of a request                close
    HEAD       the rest of its head                       408
    BODY       the rest of its body                       408
    ANSWERING  the handler, or the end of its stream      cut off a caller who is not reading
    RESTING    the caller to read, and the next turn      the same
    CLOSING    the last bytes to leave                    cut off

Bytes that arrive after a whole request stay unparsed until the connection is IDLE again. Parsing,
handling and each piece of a stream wait for the caller's turn in the scheduler.
"""

import math
from contextlib import aclosing, suppress
from enum import Enum
from typing import Any

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.interfaces import IHalfCloseableProtocol
from twisted.internet.protocol import Protocol, connectionDone
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from tcchat.refusal import Refusal, TimedOut, Unavailable
from tcchat.web.application import Application
from tcchat.web.callers import Caller, Callers
from tcchat.web.calls import Call
from tcchat.web.connections import Connections
from tcchat.web.framing import CONTINUE, LAST_CHUNK, chunk, frame
from tcchat.web.parser import MAX_BODY_BYTES, RequestParser
from tcchat.web.reply import Reply, Stream, StreamAborted
from tcchat.web.request import Request
from tcchat.web.sender import Sender

UPLOAD_SECONDS = 10
"""A new connection's first byte, a head, and each 256 KiB of a body each get this long."""
IDLE_SECONDS = 75
SEND_SECONDS = 60
LINGER_SECONDS = 2

_HALF_CLOSED_SECONDS = 1
_MAX_NESTED_REQUESTS = 16
"""Each pipelined request is read from within the reply to the one before."""
_MAX_PIPELINED_BYTES = 64 * 1024
_UNCOUNTED_BYTES = 1024
"""This much queued input is free, since the connection itself takes more and is bounded."""

_log = Logger()

_Phase = Enum("_Phase", "IDLE HEAD BODY ANSWERING RESTING CLOSING")
# These are plain names, because looking a member up on its Enum is slow.
IDLE, HEAD, BODY, ANSWERING, RESTING, CLOSING = _Phase
_READING = (IDLE, HEAD, BODY)


@implementer(IHalfCloseableProtocol)
class Channel(Protocol):
    transport: Any
    deadline: float
    _body_shares: int

    def __init__(
        self, connections: Connections, callers: Callers, application: Application, peer: Caller
    ) -> None:
        self.peer = peer
        self._connections = connections
        self._scheduler = connections.scheduler
        self._callers = callers
        self._application = application
        self._parser = RequestParser(application.body_limit)
        self.request: Request | None = None
        """The request that is being answered."""
        self._pipelined = 0
        self._kept_bytes = 0
        """What a queued request, or a stream between its pieces, keeps in memory."""
        self._turn: Deferred[None] | None = None
        self._input_ended = False
        self._is_read_queued = False
        self._is_paused = False

    # What the transport tells us

    def connectionMade(self) -> None:
        self._sender = Sender(self.transport, self._connections.outbox, self._backlog_changed)
        if self.peer.address is not None and hasattr(self.transport, "setTcpNoDelay"):
            self.transport.setTcpNoDelay(True)
        self._enter(IDLE, UPLOAD_SECONDS)
        if refusal := self._connections.add(self):
            self._refuse(refusal)

    def dataReceived(self, data: bytes) -> None:
        if self._phase in _READING and not self._is_read_queued:
            self._parser.buffer += data
            self._read_in_turn()
        elif self._phase is not CLOSING:
            self._parser.buffer += data
            self._throttle()

    def readConnectionLost(self) -> None:
        # Nothing tells a half-close from a hang-up, so answer at once whatever has arrived.
        self._input_ended = True
        if self._phase is CLOSING:
            self.transport.loseConnection()
        elif self._phase not in _READING:
            self._start_half_close_timeout()
            self.end_wait()
        elif not self._is_read_queued:
            self._close()

    def writeConnectionLost(self) -> None:
        pass

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._phase = CLOSING
        self._parser.discard()
        self._sender.release()
        self._sender.unregister()  # TLS would keep it, in a cycle
        self._abandon()
        self._connections.remove(self)

    def _backlog_changed(self) -> None:
        if self._phase in (ANSWERING, RESTING):
            self._enter(self._phase, SEND_SECONDS if self._sender.backlog else math.inf)
        elif self._phase is IDLE:  # the last reply left the outbox only now
            self._enter(IDLE, SEND_SECONDS if self._sender.backlog else IDLE_SECONDS)
        self._account()

    # What the server asks of us

    def expire(self) -> None:
        if self._is_read_queued:
            return  # the delay is ours
        if self._phase is IDLE and not self._sender.backlog:
            self._close()
        elif self._phase is ANSWERING and not self._sender.backlog:
            self.deadline = math.inf
            self._abandon()
        elif self._phase in (HEAD, BODY):
            part, shares = ("header", 1) if self._phase is HEAD else ("body", self._body_shares)
            cause = f"{part} upload exceeded {UPLOAD_SECONDS * shares}s"
            self._refuse(TimedOut(f"{cause}. Retry on a new connection."))
        else:
            self.abort()

    def evict(self) -> None:
        """Give back the memory that this connection holds."""
        if self._phase in (HEAD, BODY) and not self._sender.backlog:
            self._refuse(Unavailable("too many unfinished requests: nothing was written. Retry."))
        else:
            self.abort()

    def end_wait(self) -> None:
        if self.request:
            self.request.call.end_wait()

    def _abandon(self) -> None:
        if self.request:
            self.request.call.abandon()

    def _start_half_close_timeout(self) -> None:
        """A caller who has stopped sending has most likely gone, so long work is soon dropped."""
        if self._phase is ANSWERING and not self._sender.backlog:
            self._enter(ANSWERING, _HALF_CLOSED_SECONDS)

    def close_if_idle(self) -> None:
        if self._phase is IDLE and not self._is_read_queued:
            self._close()

    def abort(self) -> None:
        self._enter(CLOSING, math.inf)
        self._parser.discard()
        # End any stream now: its memory must be free before the next request is answered.
        self._kept_bytes = 0
        self._sender.abort()
        self._abandon()
        self.request = None
        if self._turn is not None:
            self._turn.cancel()

    # Reading

    def _enter(self, phase: _Phase, seconds: float) -> None:
        self._phase = phase
        self.deadline = self._connections.now + seconds

    def _read_in_turn(self) -> None:
        if self._scheduler.may_run(self.peer.key):
            self._read()
        else:
            self._is_read_queued = True
            self._scheduler.enqueue(self.peer.key, self._read_queued)
            if len(self._parser.buffer) > _UNCOUNTED_BYTES:
                self._throttle()

    def _read_queued(self) -> None:
        self._is_read_queued = False
        if self._phase in _READING:
            self._read()

    def _read(self) -> None:
        try:
            request = self._parser.next_request()
        except Refusal as refusal:
            self._refuse(refusal)
            return
        if request:
            self._answer(request)
        elif self._input_ended:
            self._close()
        else:
            self._await_rest()

    def _await_rest(self) -> None:
        unfinished = self._parser.unfinished
        if unfinished and self._phase is not BODY:
            self._body_shares = math.ceil(self._parser.expected_bytes / MAX_BODY_BYTES)
            self._enter(BODY, UPLOAD_SECONDS * self._body_shares)
            if unfinished.header(b"expect").lower() == "100-continue" and not unfinished.is_http10:
                self._sender.write(CONTINUE)
        elif self._parser.buffer and self._phase is IDLE:
            self._enter(HEAD, UPLOAD_SECONDS)
        self._throttle()

    def _throttle(self) -> None:
        """Stop reading while much is pipelined. Below that, reading on reveals a hang-up."""
        is_parsing = self._phase in _READING and not self._is_read_queued
        if not is_parsing and len(self._parser.buffer) > _MAX_PIPELINED_BYTES:
            self._is_paused = True
            self.transport.pauseProducing()
            # A hang-up would now go unseen, so nothing may stay parked.
            self.end_wait()
        elif self._is_paused and not self._input_ended and self._phase is not CLOSING:
            self._is_paused = False
            self.transport.resumeProducing()
        self._account()

    def _account(self) -> None:
        held = self._parser.held_bytes + self._sender.backlog + self._kept_bytes
        self._connections.hold(self, held)

    def _refuse(self, refusal: Refusal) -> None:
        """Answer a request that cannot be read to its end, and close."""
        request = self._parser.unfinished or Request(b"GET", "", {})
        request.fault = refusal
        request.keep_alive = False
        self._parser.discard()
        self._answer(request)

    # Answering

    def _answer(self, request: Request) -> None:
        self._phase, self.deadline, self.request = ANSWERING, math.inf, request
        connections = self._connections
        request.secure = self._sender.is_tls
        caller = self._callers.behind(self.peer, request.headers)
        request.call = Call(caller, self._input_ended or connections.draining)
        if self._input_ended:
            self._start_half_close_timeout()
        # Parsing was charged to the proxy, if there is one. Handling is charged to the caller.
        if caller is self.peer or self._scheduler.may_run(caller.key):
            self._application.handle(request, self._respond)
            if request.call.caller.token:  # limits follow it, not the address
                connections.uncount(self)
        else:
            self._kept_bytes = len(request.target) + len(request.body)
            self._scheduler.enqueue(caller.key, self._handle_queued)
        if self._parser.buffer or self._kept_bytes or self in connections.holders:
            self._throttle()

    def _handle_queued(self) -> None:
        self._keep(0)
        if self.request and self._phase is not CLOSING:
            self._application.handle(self.request, self._respond)

    def _respond(self, request: Request, reply: Reply) -> None:
        if self._phase is CLOSING:
            return
        if self._connections.draining:
            request.keep_alive = False
        self._sender.write_soon(frame(request, reply, self._connections.date))
        if isinstance(reply.body, bytes) or request.method == b"HEAD":
            self._finish(request)
        else:
            Deferred.fromCoroutine(self._stream(request, reply.body, reply.stream_bytes))

    async def _stream(self, request: Request, body: Stream, keeps: int) -> None:
        request.drop_input()
        try:
            async with aclosing(body):
                async for piece in body:
                    if not self._application.still_admits(request):
                        if request.call.has_slot:
                            break  # a stream of events can end anywhere, and no other can
                        raise StreamAborted
                    if piece:
                        self._send(piece if request.is_http10 else chunk(piece))
                    self._keep(keeps + len(piece))
                    await self._pause(request.call.caller)
                    del piece
                    self._keep(0)
                    if self._phase is CLOSING:
                        return
        except StreamAborted:
            self.abort()
        except Exception:
            self._application.report(request, Failure())
            self.abort()
        else:
            if not request.is_http10:
                self._send(LAST_CHUNK)
            self._finish(request)

    def _keep(self, size: int) -> None:
        self._kept_bytes = 0 if self._phase is CLOSING else size
        self._account()

    def _send(self, data: bytes) -> None:
        if self._phase is not CLOSING:
            self._sender.write(data)

    async def _pause(self, caller: Caller) -> None:
        await self._sender.drained()
        if self._phase is not CLOSING:
            self._turn = self._scheduler.turn(caller.key)
            with suppress(CancelledError):
                await self._turn
            self._turn = None

    def _finish(self, request: Request) -> None:
        self.request = None
        if self._phase is CLOSING:
            return
        if not request.keep_alive:
            self._close(refused=request.fault is not None)
        elif not (self._sender.backlog or self._parser.buffer or self._input_ended):
            self._pipelined = 0
            self._enter(IDLE, IDLE_SECONDS)
        elif self._sender.backlog or self._pipelined == _MAX_NESTED_REQUESTS:
            self._phase, self._pipelined = RESTING, 0
            resting = Deferred.fromCoroutine(self._pause(request.call.caller))
            resting.addCallback(lambda _: self._read_next())
        else:
            self._pipelined += 1
            self._read_next()

    def _read_next(self) -> None:
        if self._phase is not CLOSING:
            self._enter(IDLE, IDLE_SECONDS)
            self._read_in_turn()

    def _close(self, refused: bool = False) -> None:
        self._sender.flush()
        if self._phase is CLOSING:
            return  # what it could not send took us over the memory budget
        may_be_sending = (refused or self._parser.buffer) and not self._input_ended
        brief = refused and not self._sender.backlog
        self._enter(CLOSING, LINGER_SECONDS if brief else SEND_SECONDS)
        self._parser.discard()
        self._sender.unregister()
        if not may_be_sending:
            self.transport.loseConnection()
        elif self._connections.can_linger:
            self._sender.close_slowly()
        else:
            self._sender.close_now()
        self._account()
