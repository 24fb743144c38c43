"""The one path that every request takes: route, admit, handle, finish."""

from collections.abc import Callable
from typing import Any, Protocol

from klein import Klein
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IAddress, IProtocolNegotiationFactory
from twisted.internet.protocol import ServerFactory
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from tcchat.refusal import InternalError, Refusal
from tcchat.runtime import Runtime
from tcchat.web.callers import Caller, Callers
from tcchat.web.channel import Channel
from tcchat.web.connections import Connections
from tcchat.web.reply import NO_STORE, TEXT, Reply
from tcchat.web.request import Request
from tcchat.web.router import Route, Router

Respond = Callable[[Request, Reply], None]
Observer = Callable[[Route | None, int, float], object]
"""Told each reply's route, its status, and the seconds until its head was ready."""

_FAILED = "the server failed, and has logged why."

_log = Logger()


class Application(Protocol):
    """What a protocol adds around its routes."""

    @property
    def app(self) -> Klein:
        """Its `handle_errors(Refusal)` turns every refusal into a Reply."""

    @property
    def router(self) -> Router: ...

    def admit(self, request: Request, route: Route) -> None:
        """Charge a routed request, or refuse it."""

    def finish(self, request: Request, reply: Reply) -> Reply:
        """Add what every reply carries, refusals included."""


def forget_frames(failure: Failure) -> None:
    """They lead back to it, and that cycle would keep a refused URL and body until a collection."""
    error = failure.value
    assert error is not None
    failure.tb = error.__traceback__ = error.__context__ = None


@implementer(IProtocolNegotiationFactory)
class Site(ServerFactory):
    noisy = False

    def __init__(
        self, runtime: Runtime, connections: Connections, callers: Callers, application: Application
    ) -> None:
        self.runtime = runtime
        self.connections = connections
        self.observers: list[Observer] = []
        self._callers = callers
        self._application = application
        self._app = application.app
        self._match = application.router.match
        # Klein runs error handlers in its own resource, and offers no public way to list them.
        [(_, self._error_handler)] = self._app._error_handlers

    def buildProtocol(self, addr: IAddress | None) -> Channel:
        return Channel(self, self._callers.at(getattr(addr, "host", "")))

    def acceptableProtocols(self) -> list[bytes]:
        """Without this, a TLS handshake fails for every client that offers ALPN, as curl does."""
        return [b"http/1.1"]

    def handle(self, request: Request, peer: Caller, respond: Respond) -> None:
        request.caller = self._callers.behind(peer, request.headers)
        if self.observers:
            request.started = self.runtime.clock.seconds()
        try:
            if request.fault and not request.target:
                raise request.fault
            route, values = self._match(request)
            request.route = route
            self._application.admit(request, route)
            if request.fault:
                raise request.fault
            result = route.call(request, *values)
        except Exception:
            self._conclude(Failure(), request, respond)
            return
        if type(result) is Deferred:  # isinstance is slow for an abstract base class
            if not result.called:
                request.drop_input()
            result.addBoth(self._conclude, request, respond)
        else:
            self._conclude(result, request, respond)

    def _conclude(self, result: Reply | Failure, request: Request, respond: Respond) -> None:
        try:
            reply = result if isinstance(result, Reply) else self._refuse(request, result)
            reply = self._application.finish(request, reply)
            for observe in self.observers:
                observe(request.route, reply.status, self.runtime.clock.seconds() - request.started)
        except Exception:
            # Nothing times a request that is being answered, so it must never be left unanswered.
            _log.failure("A reply could not be finished")
            reply = Reply(f"500 {_FAILED}\n".encode(), TEXT + NO_STORE, 500)
        respond(request, reply)

    def _refuse(self, request: Any, failure: Failure) -> Any:
        refusal = failure.value
        if not isinstance(refusal, Refusal):
            # The pattern, never the URL: that may hold an unlisted name or a signature.
            _log.failure("{route} failed", failure, route=request.route and request.route.pattern)
            refusal = InternalError(_FAILED)
            failure = Failure(refusal)
        forget_frames(failure)
        return self._app.execute_error_handler(self._error_handler, request, failure)
