"""One HTTP exchange at a time, under a deadline and a size cap that cover the reply's body."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from treq.client import HTTPClient
from twisted.internet import defer
from twisted.internet.defer import Deferred
from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure
from twisted.web.client import HTTPConnectionPool, ResponseDone, _HTTP11ClientFactory
from twisted.web.http import PotentialDataLoss
from twisted.web.http_headers import Headers
from twisted.web.iweb import IBodyProducer, IResponse
from zope.interface import implementer

from tcchat.bridge.agent import STAND_IN, FeedAgent
from tcchat.runtime import Runtime, require_attributes

DEADLINE_SECONDS = 10

_IDLE_SECONDS = 30
_TIMEOUT_SECONDS = 5
"""A server that stalled is the likeliest to store a post after we have hung up."""


class TransientError(Exception):
    """The feed did not do what was asked. The message is logged, so it never quotes the feed."""

    def __init__(self, message: str, *, may_have_applied: bool = True, wait: float = 0) -> None:
        super().__init__(message)
        self.may_have_applied = may_have_applied
        """This is true if the request may have taken effect all the same."""
        self.wait = wait
        """The least time before the next request."""


class Answer(NamedTuple):
    status: int
    headers: Headers
    body: bytes

    def header(self, name: str) -> str:
        return self.headers.getRawHeaders(name.encode(), [b""])[0].decode("latin-1").strip()


class Transport:
    def __init__(self, runtime: Runtime) -> None:
        require_attributes(HTTPConnectionPool, "_factory")
        self._clock = runtime.clock
        self._pool = _Pool(runtime.reactor)  # type: ignore[no-untyped-call]
        self._reactor = runtime.reactor

    async def exchange(
        self, url: str, headers: Mapping[str, str], body: bytes | None, max_bytes: int
    ) -> Answer:
        """Send a GET, or a POST if there is a body."""
        self._pool.in_use = None
        # Each request has its own client, or treq would collect cookies without limit.
        sent = HTTPClient(FeedAgent(self._reactor, self._pool, url)).request(
            "GET" if body is None else "POST",
            STAND_IN,
            headers=Headers({name: [value] for name, value in headers.items()}),
            data=None if body is None else _Body(body),
            allow_redirects=False,
            unbuffered=True,
        )
        receiver = _Receiver(max_bytes)
        sent.addCallback(receiver.receive).addErrback(receiver.finish)
        try:
            return await receiver.answer.addTimeout(DEADLINE_SECONDS, self._clock)
        except Exception as error:
            connection = self._pool.in_use
            if connection is None:
                sent.cancel()
            else:
                connection.transport.abortConnection()
            if isinstance(error, TransientError | defer.CancelledError):
                raise
            raise _network_error(error, was_connected=connection is not None) from None

    def close(self) -> None:
        self._pool.closeCachedConnections()  # type: ignore[no-untyped-call]


def _network_error(error: Exception, was_connected: bool) -> TransientError:
    if not was_connected:
        return TransientError(
            f"cannot connect to the feed: {type(error).__name__}", may_have_applied=False
        )
    if isinstance(error, defer.TimeoutError):
        return TransientError(f"no whole reply within {DEADLINE_SECONDS} s", wait=_TIMEOUT_SECONDS)
    cause = error.reasons[0].value if hasattr(error, "reasons") else error
    if type(cause).__module__.startswith(("OpenSSL", "service_identity")):
        return TransientError(
            f"TLS failed: check the feed's certificate and --bridge-url ({cause!r})"
        )
    return TransientError(f"the connection to the feed failed: {type(cause).__name__}")


class _QuietFactory(_HTTP11ClientFactory):
    noisy = False  # or each attempt on a dead feed would write two lines to the log


class _Pool(HTTPConnectionPool):
    """The pool remembers the connection in use, since a stalled one must be aborted."""

    retryAutomatically = False
    cachedConnectionTimeout = _IDLE_SECONDS
    in_use: Any = None
    _factory = _QuietFactory

    def getConnection(self, key: object, endpoint: Any) -> Any:
        return super().getConnection(key, endpoint).addCallback(self._remember)

    def _remember(self, connection: Any) -> Any:
        self.in_use = connection
        return connection


@implementer(IBodyProducer)
class _Body:
    """This body leaves in one packet with the headers. treq's own takes more reactor turns."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self.length = len(body)

    def startProducing(self, consumer: Any) -> Deferred[None]:
        consumer.write(self._body)
        return defer.succeed(None)

    def stopProducing(self) -> None:
        """All is written at once, so there is nothing to stop, pause or resume."""

    pauseProducing = resumeProducing = stopProducing


class _Receiver(Protocol):
    def __init__(self, max_bytes: int) -> None:
        self.answer: Deferred[Answer] = Deferred()
        self._max_bytes = max_bytes
        self._body = bytearray()

    def receive(self, response: IResponse) -> None:
        self._response = response
        response.deliverBody(self)

    def dataReceived(self, data: bytes) -> None:
        if len(self._body) + len(data) > self._max_bytes:
            self.finish(
                Failure(TransientError(f"the feed's reply is over {self._max_bytes} bytes"))
            )
        else:
            self._body += data

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.finish(reason)

    def finish(self, reason: Failure) -> None:
        if self.answer.called:
            return
        if reason.check(ResponseDone, PotentialDataLoss):
            response = self._response
            self.answer.callback(Answer(response.code, response.headers, bytes(self._body)))
        else:
            self.answer.errback(reason)
