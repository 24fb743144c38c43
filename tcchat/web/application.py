"""The one path that every request takes: identify, route, admit, handle, finish."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger
from twisted.python.failure import Failure

from tcchat.refusal import InternalError, Refusal, refusal_in
from tcchat.tokens import URL_PREFIX
from tcchat.web.access import shut_out
from tcchat.web.admission import Admission
from tcchat.web.reply import NO_STORE, TEXT, Reply
from tcchat.web.request import Request
from tcchat.web.router import Router
from tcchat.web.routes import Route

Respond = Callable[[Request, Reply], None]
Observer = Callable[[Route | None, int, float], object]
"""An observer is told each reply's route, its status, and the seconds until its head was ready."""

_FAILED = "the server failed, and has logged why."

_log = Logger()


class Application:
    """A service is its routes, how it words a refusal, and whom it lets in: all, by default."""

    def __init__(
        self,
        clock: IReactorTime,
        router: Router,
        render_refusal: Callable[[Refusal], Reply],
        admission: Admission | None = None,
    ) -> None:
        self.admission = admission
        self.observers: list[Observer] = []
        self.asks_soft: Callable[[Mapping[str, object]], bool] | None = None
        """A service sets this if it lets a request ask for its refusal with status 200."""
        self.explain_failure: Callable[[BaseException], Refusal | None] = lambda _: None
        """A service sets this if it has a store, which may be to blame."""
        self.body_limit = router.body_limit
        self._clock = clock
        self._match = router.match
        self._render_refusal = render_refusal

    def handle(self, request: Request, respond: Respond) -> None:
        if self.observers:
            request.started = self._clock.seconds()
        try:
            if "soft=" in request.target and self.asks_soft:
                # The parsed query will not do: the router may refuse the path, or the query itself.
                request.is_soft = self.asks_soft({"soft": _soft_value(request.target)})
            if request.fault and not request.target:
                raise request.fault
            route, values = self._route(request)
            request.route = route
            if (
                request.body
                and self.asks_soft
                and not route.takes_file
                and b'"soft"' in request.body
            ):
                with suppress(Refusal):  # the handler will say what is wrong with the body
                    request.is_soft |= self.asks_soft(request.json_object(""))
            if self.admission:
                self.admission.admit(request, route, values)
            if request.fault:
                raise request.fault
            if route.is_async:
                request.drop_input()
            result = route.call(request, *values)
        except Exception:
            result = Failure()
        if hasattr(result, "addBoth"):  # any kind of Deferred, more quickly than by isinstance
            request.drop_input()
            result.addBoth(self._conclude, request, respond)
        else:
            self._conclude(result, request, respond)
            del result  # a Failure's frames would lead back to it

    def _route(self, request: Request) -> tuple[Route, list[str]]:
        if not self.admission:
            return self._match(request)
        access = self.admission.access
        is_identified = False
        try:
            if b"authorization" in request.headers or request.target.startswith(URL_PREFIX):
                access.identify(request)
            is_identified = True
            return self._match(request)
        except Refusal:
            self.admission.traffic.count(request.call.caller, "", [])
            if is_identified:
                access.check_member(request.call.caller)
            raise

    def still_admits(self, request: Request) -> bool:
        """Check again a request that outlives its admission, such as a wait or a stream."""
        if not (self.admission and request.route) or request.route.subject.is_public:
            return True
        return self.admission.access.members.admits(request.call.caller)

    def _shut_out(self, request: Request) -> Refusal:
        return shut_out(request.call.caller)

    def _conclude(self, result: Reply | Failure, request: Request, respond: Respond) -> None:
        try:
            # A revocation also ends a request that is not parked, as while a node catches up.
            call = request.call
            if (call.has_waited or call.must_end) and not self.still_admits(request):
                result = self._render_refusal(self._shut_out(request))
            reply = result if isinstance(result, Reply) else self._refuse(request, result)
            if self.admission:
                reply = self.admission.finish(request, reply)
            for observe in self.observers:
                observe(request.route, reply.status, self._clock.seconds() - request.started)
            if request.is_soft and reply.status >= 400:
                reply.status = 200
        except Exception:
            # Nothing times a request that is being answered, so it must never be left unanswered.
            _log.failure("A reply could not be finished")
            reply = Reply(f"500 {_FAILED}\n".encode(), TEXT + NO_STORE, 500)
        respond(request, reply)

    def _refuse(self, request: Request, failure: Failure) -> Reply:
        if isinstance(failure.value, Refusal):
            return self._render_refusal(refusal_in(failure))
        return self._render_refusal(self.report(request, failure))

    def report(self, request: Request, failure: Failure) -> Refusal:
        """Explain or log a failure that is not a refusal."""
        if failure.value and (refusal := self.explain_failure(failure.value)):
            return refusal
        # Log the pattern, never the URL, which may hold an unlisted name or a signature.
        _log.failure("{route} failed", failure, route=request.route and request.route.pattern)
        return InternalError(_FAILED)


def _soft_value(target: str) -> str:
    return f"&{target.partition('?')[2]}".partition("&soft=")[2].partition("&")[0]
