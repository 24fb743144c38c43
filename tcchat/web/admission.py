"""Whether a request may go on to its handler."""

from collections.abc import Callable

from tcchat.refusal import Forbidden
from tcchat.scheduler import Scheduler
from tcchat.web.access import Access, kept_private, read_only, shut_out
from tcchat.web.browsers import BrowserGuard
from tcchat.web.budgets import Budgets, low_budget_headers
from tcchat.web.callers import Caller
from tcchat.web.calls import Call
from tcchat.web.cancellations import Cancellations
from tcchat.web.cors import Cors
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import FREE, WRITE, Cost, Route
from tcchat.web.subjects import Sent
from tcchat.web.traffic import Traffic


class Admission:
    def __init__(
        self,
        is_blocked: Callable[[Caller], bool],
        blocked_message: str,
        access: Access,
        browsers: BrowserGuard,
        budgets: Budgets,
        cors: Cors,
        traffic: Traffic,
        cancellations: Cancellations,
        scheduler: Scheduler,
    ) -> None:
        self.access = access
        self.browsers = browsers
        self.budgets = budgets
        self.traffic = traffic
        self.cancellations = cancellations
        self.on_query: Callable[[dict[str, str]], object] | None = None
        """This is shown the query of each request that has one."""
        self._is_blocked = is_blocked
        self._blocked_message = blocked_message
        self._cors = cors
        self._scheduler = scheduler
        self._members = access.members

    def admit(self, request: Request, route: Route, values: list[str]) -> None:
        caller, subject = request.call.caller, route.subject
        self.traffic.count(caller, route.pattern, values)
        if self._is_blocked(caller):
            raise Forbidden(self._blocked_message)
        if caller.token is None and self._members.is_private and not subject.is_public:
            self.access.check_member(caller)
        self.browsers.check_host(request)
        if request.query and self.on_query:
            self.on_query(request.query)
        self.charge(request, route.cost)
        if caller.scopes or (subject.names and self._members.by_name):
            named = dict(zip(route.variables, values))  # noqa: B905 (a keyword doubles its cost)
            self.access.check(caller, subject, Sent(named, request))

    async def admit_next(self, call: Call) -> None:
        """A request that holds several calls awaits this before each, as if each came alone."""
        await self._scheduler.turn(call.caller.key)
        call.check_wanted()
        if not self._members.admits(call.caller):
            raise shut_out(call.caller)

    def charge(self, request: Request, cost: Cost) -> None:
        """A free route calls this too if it learns its real cost from the body, as MCP does."""
        if cost is WRITE:
            self.browsers.check_write(request)
            if (token := request.call.caller.token) and token.is_read_only:
                raise read_only(token)
        if cost is not FREE:
            self.budgets.charge(request, cost)

    def finish(self, request: Request, reply: Reply) -> Reply:
        """Add what every reply carries, refusals included."""
        if self._members.is_private or request.call.caller.token:
            reply.headers = kept_private(reply.headers)
        if request.low_budget:
            reply.headers += low_budget_headers(*request.low_budget[1:])
        return self._cors.apply(request, reply) if self._cors.origins else reply
