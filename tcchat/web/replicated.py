"""Tokens on a node of a cluster, whose copy of them can be out of date."""

from collections.abc import Callable
from typing import Protocol

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from tcchat.refusal import Refusal, Unauthorized, Unavailable
from tcchat.runtime import Runtime
from tcchat.tokens import URL_PREFIX
from tcchat.web.admission import Admission
from tcchat.web.application import Application, Respond
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.router import Router
from tcchat.web.routes import Route

_OUT_OF_TOUCH = "this node is out of touch with its cluster, so it cannot check your token"


class TokenLog(Protocol):
    def has_current_tokens(self) -> bool:
        """Return whether this node would have heard of a token revoked a few seconds ago."""

    def catch_up_on_tokens(self) -> Deferred[None]:
        """Fire when this node has every token added so far, or fail with a Refusal."""


class ReplicatedApplication(Application):
    """It catches up before it calls a token wrong, and trusts none while it is out of touch."""

    def __init__(
        self,
        runtime: Runtime,
        router: Router,
        render_refusal: Callable[[Refusal], Reply],
        admission: Admission,
        log: TokenLog,
    ) -> None:
        super().__init__(runtime.clock, router, render_refusal, admission)
        self._scheduler = runtime.scheduler
        self._access = admission.access
        self._log = log

    def handle(self, request: Request, respond: Respond) -> None:
        if request.fault or not self._has_unknown_token(request):
            super().handle(request, respond)
            return
        request.started = self._clock.seconds()
        handle = super().handle

        def refuse(failure: Failure) -> None:
            failure.trap(Refusal)
            self._conclude(self._render_refusal(_unchecked()), request, respond)

        caught_up = self._log.catch_up_on_tokens()
        in_turn = caught_up.addCallback(lambda _: self._scheduler.turn(request.call.caller.key))
        in_turn.addCallbacks(lambda _: handle(request, respond), refuse)

    def _has_unknown_token(self, request: Request) -> bool:
        if b"authorization" not in request.headers and not request.target.startswith(URL_PREFIX):
            return False
        as_it_came = request.target, request.prefix, request.call.caller
        try:
            self._access.identify(request)
        except Unauthorized:
            return True
        finally:
            request.target, request.prefix, request.call.caller = as_it_came
        return False

    def _route(self, request: Request) -> tuple[Route, list[str]]:
        route, values = super()._route(request)
        if not route.subject.is_public and self._is_in_doubt(request):
            raise _unchecked()
        return route, values

    def still_admits(self, request: Request) -> bool:
        is_public = request.route and request.route.subject.is_public
        return super().still_admits(request) and bool(is_public or not self._is_in_doubt(request))

    def _shut_out(self, request: Request) -> Refusal:
        if not super().still_admits(request):
            return super()._shut_out(request)
        return Unavailable(f"{_OUT_OF_TOUCH}. A write may stand: retry with the same id.")

    def _is_in_doubt(self, request: Request) -> bool:
        return request.call.caller.token is not None and not self._log.has_current_tokens()


def _unchecked() -> Unavailable:
    return Unavailable(f"{_OUT_OF_TOUCH}: nothing was written. Retry in a moment.")
