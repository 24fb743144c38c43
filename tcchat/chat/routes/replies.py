"""The headers and footers of replies that carry callers' data, and of refusals."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tcchat.chat.rules.bodies import as_text
from tcchat.chat.views.budgets import low_budget
from tcchat.chat.views.common import ANYONE, Viewer, refusal_text
from tcchat.refusal import NoRoute, Refusal
from tcchat.web.reply import (
    JSON,
    NO_INDEX,
    NO_SNIFF,
    NO_STORE,
    TEXT,
    Reply,
    Stream,
    header,
    headers,
)
from tcchat.web.request import Request
from tcchat.web.routes import FREE, Route

T = TypeVar("T")

PRIVATE = NO_STORE + NO_INDEX

_PRIVATE_JSON, _PRIVATE_TEXT = JSON + PRIVATE, TEXT + PRIVATE
_BINARY = header("Content-Type", "application/octet-stream") + NO_SNIFF
_SANDBOX = header("Content-Security-Policy", "sandbox; default-src 'none'")


class Replies:
    def __init__(self, edge_cache_seconds: int) -> None:
        self._shared = PRIVATE
        if seconds := edge_cache_seconds:
            # No stale-while-revalidate: any cache could then show a redacted text for longer.
            policy = f"public, max-age=0, s-maxage={seconds}"
            self._shared = header("Cache-Control", policy) + NO_INDEX

    def data(
        self, request: Request, body: bytes | Stream, as_json: bool, shareable: bool = False
    ) -> Reply:
        """`shareable` lets a cache keep the reply."""
        caching = self._shared if shareable and not request.low_budget else PRIVATE
        return Reply(body, (JSON if as_json else TEXT) + caching)

    def with_notice(self, request: Request, body: bytes, as_json: bool) -> Reply:
        if request.low_budget and not as_json:
            body += self.budget_notice(request).encode()
        return Reply(body, _PRIVATE_JSON if as_json else _PRIVATE_TEXT)

    def viewing(
        self, request: Request, view: Callable[[T, Viewer], bytes], as_json: bool
    ) -> Callable[[T], Reply]:
        """Return a step for `Request.then`. The view places any notice itself."""
        return lambda result: self.data(request, view(result, self.viewer(request)), as_json)

    def viewer(self, request: Request) -> Viewer:
        if request.low_budget:
            return Viewer(request.prefix, self.budget_notice(request))
        return Viewer(request.prefix) if request.prefix else ANYONE

    def budget_notice(self, request: Request) -> str:
        return low_budget(*request.low_budget) if request.low_budget else ""


def raw(data: bytes) -> Reply:
    """Whatever a stranger sent, a browser must never run it."""
    return Reply(data, (_BINARY if as_text(data) is None else TEXT) + _SANDBOX + PRIVATE)


def asks_json(request: Request) -> bool:
    """technocore-chat's writes take `format` from the query alone, and their replies are kept."""
    return request.query.get("format") == "json"


class Refusals:
    def __init__(self, routes: Sequence[Route]) -> None:
        charged = [
            f"  {each.method:4} {each.pattern}\n" for each in routes if each.cost is not FREE
        ]
        # Without its token /stats must look like a path that does not exist.
        others = {each.pattern for each in routes if each.cost is FREE} - {"/stats"}
        text = f"routes:\n{''.join(sorted(charged))}also: {' '.join(sorted(others))}\n"
        self._route_list = text.replace("path:", "").encode() + b"the manual: /llms.txt\n"

    def render(self, refusal: Refusal) -> Reply:
        body = refusal_text(refusal) + (self._route_list if isinstance(refusal, NoRoute) else b"")
        return Reply(body, TEXT + PRIVATE + headers(refusal.headers), refusal.status)
