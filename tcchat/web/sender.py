"""The sending half of a connection: writes, and knows when the caller has stopped reading."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from twisted.internet.abstract import FileDescriptor
from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IPushProducer, ISSLTransport
from twisted.internet.tcp import Connection
from zope.interface import implementer

from tcchat.runtime import Runtime, require_attributes

_MAX_BATCHED_BYTES = 32 * 1024
_MAX_BATCH = 32


class Outbox:
    """The outbox sends small replies in batches, before the reactor next waits for events.

    Going back and forth between Python and the kernel's TCP code costs a fifth of a read's time.
    """

    def __init__(self, runtime: Runtime) -> None:
        transport = FileDescriptor(runtime.reactor)
        require_attributes(transport, "producerPaused", "dataBuffer", "_tempDataBuffer")
        self._scheduler = runtime.scheduler
        self._senders: list[Sender] = []
        self._is_due = False
        self._is_held = False

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Send the replies made inside together, and as soon as the last is made."""
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False
            self._send()

    def add(self, sender: "Sender") -> None:
        self._senders.append(sender)
        if len(self._senders) >= _MAX_BATCH and not self._is_held:
            self._send()
        elif not self._is_due:
            self._is_due = True
            self._scheduler.at_turn_end(self._end_turn)

    def _end_turn(self) -> None:
        self._is_due = False
        self._send()

    def _send(self) -> None:
        senders, self._senders = self._senders, []
        for sender in senders:
            sender.flush()


@implementer(IPushProducer)
class Sender:
    __slots__ = (
        "_drained",
        "_is_registered",
        "_on_backlog",
        "_outbox",
        "_reply",
        "_socket",
        "_transport",
        "backlog",
        "is_tls",
    )

    def __init__(self, transport: Any, outbox: Outbox, on_backlog: Callable[[], object]) -> None:
        self.is_tls = ISSLTransport.providedBy(transport)
        self.backlog = 0
        """Bytes that we hold until the caller reads. `on_backlog` hears of each change."""
        self._transport = transport
        self._socket = transport.getHandle() if isinstance(transport, Connection) else None
        """This is None under TLS, and on any other transport that is not a plain socket."""
        self._outbox = outbox
        self._reply = b""
        """The reply that is waiting for the outbox."""
        self._on_backlog = on_backlog
        self._drained: Deferred[None] | None = None
        transport.registerProducer(self, True)
        self._is_registered = True

    def write_soon(self, reply: bytes) -> None:
        if self._reply or len(reply) > _MAX_BATCHED_BYTES:
            self.write(reply)
        else:
            self._reply = reply
            self._outbox.add(self)

    def write(self, data: bytes) -> None:
        self._reply += data
        self.flush()

    def flush(self) -> None:
        data, self._reply = self._reply, b""
        if not data:
            return
        transport, sent = self._transport, 0
        if self._socket and not self.backlog:
            # Write straight to the socket: queueing costs a reactor turn and two epoll calls.
            try:
                sent = self._socket.send(data)
            except OSError:
                sent = 0  # the transport will meet any error again, and deal with it
            if sent == len(data):
                return
            # Ask for `resumeProducing`, however little is left.
            transport.producerPaused = True
        transport.write(data[sent:])
        if self.backlog or self._socket:
            self.backlog += len(data)
            self._on_backlog()

    def drained(self) -> Deferred[None]:
        """Fire once there is no backlog, or no connection."""
        if not self.backlog:
            return succeed(None)
        self._drained = Deferred()
        return self._drained

    def unregister(self) -> None:
        if self._is_registered:
            self._is_registered = False
            self._transport.unregisterProducer()

    def close_slowly(self) -> None:
        """Read on until the caller closes: one who is still sending would miss the reply."""
        self._transport.resumeProducing()
        if self._socket:
            self._transport.loseWriteConnection()
        else:
            self._transport.loseConnection()

    def close_now(self) -> None:
        # An orderly end to TLS waits for the caller.
        if self.is_tls:
            self._transport.abortConnection()
        else:
            self._transport.loseConnection()

    def abort(self) -> None:
        self._transport.abortConnection()
        # Twisted frees the unsent bytes a turn later, and one turn can abort thousands.
        socket = self._transport.transport if self.is_tls else self._transport
        if isinstance(socket, FileDescriptor):
            socket.dataBuffer, socket._tempDataBuffer = b"", []
        self.release()

    def release(self) -> None:
        """The connection is gone."""
        self._reply = b""
        self.resumeProducing()
        # The callback leads back here, and a cycle would keep the transport's buffers alive.
        self._on_backlog = lambda: None

    def pauseProducing(self) -> None:
        # TLS gathers writes and passes them on later, so this is all that we learn of its backlog.
        if not (self._socket or self.backlog):
            self.backlog = 2 * FileDescriptor.bufferSize
            self._on_backlog()

    def resumeProducing(self) -> None:
        self.backlog = 0
        self._on_backlog()
        drained, self._drained = self._drained, None
        if drained is not None:
            drained.callback(None)

    def stopProducing(self) -> None:
        pass
