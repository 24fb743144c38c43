"""The manual and the other documents: rendered on demand, cached, never rate limited."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from urllib.parse import quote

import msgspec
from werkzeug.http import parse_accept_header

from tcchat.cache import LruCache
from tcchat.chat.documents import openapi
from tcchat.chat.documents.config import config
from tcchat.chat.documents.facts import facts
from tcchat.chat.operations.context import Context
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.store.limits import with_limits
from tcchat.chat.views.common import to_json
from tcchat.refusal import NotFound
from tcchat.settings import Settings
from tcchat.web.documents import Templates, Visitor
from tcchat.web.reply import JSON, NO_SNIFF, NO_STORE, TEXT, Reply, compressed, header
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, Route, public

_MARKDOWN = header("Content-Type", "text/markdown; charset=utf-8") + NO_SNIFF
_XML = header("Content-Type", "application/xml")
_LINKSET = header("Content-Type", "application/linkset+json")
_VARY_ACCEPT = header("Vary", "Accept")
_LINKS = (
    ("/openapi.json", "service-desc", "application/json"),
    ("/llms.txt", "service-doc", "text/plain"),
    ("/.well-known/api-catalog", "api-catalog", "application/linkset+json"),
)
_CACHE_BYTES = 2 * 2**20
_CONTACT_VALID_FOR = timedelta(days=180)


class Documents:
    def __init__(
        self, context: Context, settings: Settings, routes: Callable[[], Sequence[Route]]
    ) -> None:
        self._context = context
        self.bounds: Bounds = context
        self._described: object = None
        self._settings = settings
        self._routes = routes
        self.has_contact = bool(settings.security_contact)
        self._shared = NO_STORE
        if seconds := settings.static_cache_seconds:
            policy = f"public, max-age=0, s-maxage={seconds}, stale-while-revalidate=60"
            self._shared = header("Cache-Control", policy)
        # One caller's Host must never reach another caller through a shared cache.
        self._with_urls = self._shared if settings.public_url else NO_STORE

    def _refresh(self) -> None:
        """Start afresh if the limits or the mirrored rooms have changed, as another node can."""
        limits, mirrored = in_force = self._context.limits, self._context.mirrored
        if in_force != self._described:
            self._described = in_force
            settings = replace(self._settings, bridge_rooms=tuple(mirrored.patterns))
            self._settings = with_limits(settings, limits)
            helpers = {"digest": self._digest, "hostname": _hostname}
            self._templates = Templates(__package__, "", facts(self._settings) | helpers)
            self._replies: LruCache[tuple[str, Visitor, str], Reply] = LruCache(_CACHE_BYTES)
            describe = partial(openapi.describe, self._templates, self._routes(), self.bounds)
            self._openapi = cache(describe)

    def visitor(self, request: Request) -> Visitor:
        return Visitor.of(request, self._settings.public_url, self._context.members)

    def text(self, name: str, visitor: Visitor) -> bytes:
        """Return a rendered document, such as llms.txt or patterns.md."""
        self._refresh()
        base = visitor.base
        match name:
            case "config":
                return to_json(config(self._settings, visitor))
            case "openapi.json":
                urls = {
                    "servers": [{"url": base or "/"}],
                    "externalDocs": {"url": f"{base}/llms.txt"},
                }
                return to_json(self._openapi(visitor.of_any_caller) | urls)
        body = self._templates.text(f"templates/{name}", visitor)
        return to_json(msgspec.Raw(body)) if name.endswith(".json") else body

    def headers(self, request: Request) -> bytes:
        """Return Cache-Control and Link, for a page that people or agents read."""
        return self._with_urls + self.link(request)

    def link(self, request: Request) -> bytes:
        base = self.visitor(request).base
        links = (f'<{base}{path}>; rel="{rel}"; type="{kind}"' for path, rel, kind in _LINKS)
        return header("Link", ", ".join(links))

    def cache_control(self, *, has_urls: bool = True) -> bytes:
        return self._with_urls if has_urls else self._shared

    def reply(self, request: Request, name: str, headers: bytes) -> Reply:
        self._refresh()
        key = name, self.visitor(request), request.header(b"accept-encoding")
        encoded = self._replies.get(key)
        if encoded is None:
            encoded = compressed(request, Reply(self.text(name, key[1]), b""))
            assert isinstance(encoded.body, bytes)
            if not request.prefix:  # no cache may keep a token
                self._replies.put(key, encoded, len(encoded.body) + len(key[1].base) + len(key[2]))
        return Reply(encoded.body, headers + encoded.headers)

    def contact_expiry(self) -> str:
        today = datetime.fromtimestamp(self._context.runtime.wall(), UTC).date()
        return f"{today + _CONTACT_VALID_FOR}T00:00:00Z"

    def _digest(self, name: str, visitor: Visitor) -> str:
        return "sha256:" + hashlib.sha256(self.text(name, visitor)).hexdigest()


class DocumentRoutes:
    app = KleinApp()

    def __init__(self, documents: Documents) -> None:
        self._documents = documents

    @app.route("/", methods=["GET"])
    @public
    def index(self, request: Request) -> Reply:
        return self._guide(request, "llms.txt")

    @app.route("/llms.txt", methods=["GET"])
    @public
    def manual(self, request: Request) -> Reply:
        return self._guide(request, "llms.txt")

    @app.route("/skill.md", methods=["GET"])
    @public
    def skill(self, request: Request) -> Reply:
        return self._markdown(request, "skill.md")

    @app.route("/patterns.md", methods=["GET"])
    @public
    def patterns(self, request: Request) -> Reply:
        return self._markdown(request, "patterns.md")

    @app.route("/interop.md", methods=["GET"])
    @public
    def interop(self, request: Request) -> Reply:
        return self._markdown(request, "interop.md")

    @app.route("/auth.md", methods=["GET"])
    @public
    def auth_document(self, request: Request) -> Reply:
        return self._markdown(request, "auth.md")

    @app.route("/openapi.json", methods=["GET"])
    @public
    def openapi_document(self, request: Request) -> Reply:
        return self._plain(request, "openapi.json", JSON)

    @app.route("/config", methods=["GET"])
    @public
    def effective_config(self, request: Request) -> Reply:
        cache_control = self._documents.cache_control(has_urls=False)
        return self._documents.reply(request, "config", JSON + cache_control)

    @app.route("/robots.txt", methods=["GET"])
    @public
    def robots(self, request: Request) -> Reply:
        return self._plain(request, "robots.txt", TEXT)

    @app.route("/sitemap.xml", methods=["GET"])
    @public
    def sitemap(self, request: Request) -> Reply:
        if not self._documents.visitor(request).base:
            raise NotFound(
                "no sitemap: it needs absolute URLs, and this server does not know its own. "
                "Send a valid Host header, or ask the operator to set CHAT_PUBLIC_URL."
            )
        return self._plain(request, "sitemap.xml", _XML)

    @app.route("/.well-known/agent.json", methods=["GET"])
    @public
    def agent_manifest(self, request: Request) -> Reply:
        return self._plain(request, "agent.json", JSON)

    @app.route("/.well-known/api-catalog", methods=["GET"])
    @public
    def api_catalog(self, request: Request) -> Reply:
        return self._plain(request, "api-catalog.json", _LINKSET)

    @app.route("/.well-known/ai-catalog.json", methods=["GET"])
    @public
    def ai_catalog(self, request: Request) -> Reply:
        return self._plain(request, "ai-catalog.json", JSON)

    @app.route("/.well-known/agent-skills/index.json", methods=["GET"])
    @public
    def agent_skills(self, request: Request) -> Reply:
        return self._plain(request, "agent-skills.json", JSON)

    @app.route("/.well-known/security.txt", methods=["GET"])
    @public
    def security_contact(self, request: Request) -> Reply:
        documents = self._documents
        if not documents.has_contact:  # the format requires one
            raise NotFound("no security.txt: the operator has not set CHAT_SECURITY_CONTACT.")
        body = documents.text("security.txt", documents.visitor(request))
        body += f"Expires: {documents.contact_expiry()}\n".encode()
        return compressed(request, Reply(body, TEXT + documents.cache_control()))

    def _plain(self, request: Request, name: str, content_type: bytes) -> Reply:
        return self._documents.reply(request, name, content_type + self._documents.cache_control())

    def _guide(self, request: Request, name: str, vary: bytes = b"") -> Reply:
        return self._documents.reply(request, name, TEXT + self._documents.headers(request) + vary)

    def _markdown(self, request: Request, name: str) -> Reply:
        if not _prefers_markdown(request.header(b"accept")):
            return self._guide(request, name, _VARY_ACCEPT)
        # Some shared caches ignore Vary, and would hand this label to everyone.
        headers = _MARKDOWN + NO_STORE + self._documents.link(request) + _VARY_ACCEPT
        return self._documents.reply(request, name, headers)


def _prefers_markdown(accept: str) -> bool:
    """Markdown must be named, since many fetch tools that send */* refuse to show it."""
    quality = {kind.partition(";")[0].lower(): q for kind, q in parse_accept_header(accept)}
    markdown = quality.get("text/markdown", 0)
    return markdown > 0 and markdown >= quality.get("text/plain", 0)


def _hostname(base: str) -> str:
    """Return the host alone, escaped so that it can be one part of a URN."""
    authority = base.partition("//")[2].partition("/")[0]
    return quote(re.sub(r":\d+$", "", authority)) or "localhost"
