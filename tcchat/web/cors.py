"""Lets pages from the listed origins read replies. Never with cookies."""

from collections.abc import Collection

from tcchat.web.reply import NO_STORE, TEXT, Reply, header, headers
from tcchat.web.request import Request

ANY_ORIGIN = header("Access-Control-Allow-Origin", "*")
"""This marks a document that every page may read."""

_METHODS = ("GET", "POST")
_ALLOWED_HEADERS = ("Accept", "Accept-Language", "Content-Language", "Content-Type")
_ALSO_ALLOWED = (
    "Authorization",
    "Idempotency-Key",
    "Last-Event-ID",
    "If-None-Match",
    "MCP-Protocol-Version",
    "Mcp-Method",
    "Mcp-Name",
    "Mcp-Session-Id",
)
_ASKS_FOR_METHOD = b"access-control-request-method"
_VARY = header("Vary", "Origin")


class Cors:
    def __init__(self, origins: Collection[str]) -> None:
        self.origins = origins

    def allows(self, origin: str) -> bool:
        listed = origin in self.origins or "*" in self.origins
        return listed and origin.isascii() and origin.isprintable() and bool(origin)

    def apply(self, request: Request, reply: Reply) -> Reply:
        origin = request.header(b"origin")
        if origin and request.method == b"OPTIONS" and _ASKS_FOR_METHOD in request.headers:
            reply = self._preflight(request, origin)
        added = _VARY
        if self.allows(origin) and ANY_ORIGIN not in reply.headers:
            added += headers(
                {"Access-Control-Allow-Origin": origin, "Access-Control-Expose-Headers": "*"}
            )
        return Reply(reply.body, reply.headers + added, reply.status, reply.stream_bytes)

    def _preflight(self, request: Request, origin: str) -> Reply:
        if not self.allows(origin):
            return Reply(b"400 this origin is not in CHAT_CORS_ORIGINS.\n", TEXT + NO_STORE, 400)
        # The longer list goes only to a page that asks for something on it.
        asked = request.header(b"access-control-request-headers").lower()
        allowed = [*_ALLOWED_HEADERS, *(name for name in _ALSO_ALLOWED if name.lower() in asked)]
        granted = {
            "Access-Control-Allow-Methods": ", ".join(_METHODS),
            "Access-Control-Allow-Headers": ", ".join(allowed),
            "Access-Control-Max-Age": 600,
        }
        return Reply(b"OK", TEXT + headers(granted))
