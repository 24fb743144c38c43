"""The documents in which the feed describes itself. They are free, so the manual is always open."""

from collections.abc import Iterable
from functools import cache, lru_cache, partial

from msgspec.json import encode

from tcchat import __version__
from tcchat.feed import rules
from tcchat.feed.commands import RETRY_HOURS
from tcchat.feed.search.index import MAX_DEPTH, MAX_REPEATS
from tcchat.feed.search.indexer import TIMEOUT_SECONDS
from tcchat.feed.views import short, syndication
from tcchat.feed.views.json import Json
from tcchat.feed.views.replies import CONTENT_SIGNAL
from tcchat.feed.views.representations import JSON_LD_TYPE, JSON_TYPE, MEDIA_TYPES
from tcchat.settings import Settings
from tcchat.web.documents import Templates, Visitor, add_security, openapi_paths
from tcchat.web.members import Members
from tcchat.web.parser import MAX_BODY_BYTES
from tcchat.web.reply import NO_SNIFF, NO_STORE, Reply, compressed, header
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, Route, public

_PLAIN = "text/plain; charset=utf-8"
_CACHE_SIZE = 64


def feed_templates(settings: Settings, directory: str = "documents") -> Templates:
    facts = {
        "version": __version__,
        "rules": rules,
        "media_types": MEDIA_TYPES,
        "entries": syndication.ENTRIES,
        "max_rows": short.MAX_ROWS,
        "retry_hours": RETRY_HOURS,
        "patience": TIMEOUT_SECONDS,
        "search_depth": MAX_DEPTH,
        "search_repeats": MAX_REPEATS,
        "rate_bytes_per_day": settings.rate_bytes_per_day,
        "body_kib": MAX_BODY_BYTES // 1024,
        "rate_read": settings.rate_read,
        "rate_write": settings.rate_write,
        "rate_read_per_token": settings.rate_read_per_token,
        "rate_write_per_token": settings.rate_write_per_token,
        "max_wait": f"{settings.max_wait:g}",
    }
    return Templates("tcchat.feed", directory, facts)


class DocumentRoutes:
    app = KleinApp()

    def __init__(
        self, templates: Templates, members: Members, public_url: str | None, cache_seconds: int
    ) -> None:
        self.routes: Iterable[Route] = ()
        """What the OpenAPI document describes. Set once the router, which needs these, exists."""
        self._visitor = partial(Visitor.of, public_url=public_url, members=members)
        self._openapi = cache(self._describe)
        self._templates = templates
        self._cached_json = lru_cache(_CACHE_SIZE)(self._json)
        # URLs taken from Host must stay out of shared caches.
        shared = public_url and cache_seconds
        self._caching = (
            header("Cache-Control", f"public, max-age={cache_seconds}") if shared else NO_STORE
        )

    @app.route("/")
    @public
    def home(self, request: Request) -> Reply:
        return self._text(request, "llms.txt", _PLAIN)

    @app.route("/llms.txt")
    @public
    def short_manual(self, request: Request) -> Reply:
        return self._text(request, "llms.txt", _PLAIN)

    @app.route("/llms-full.txt")
    @public
    def full_manual(self, request: Request) -> Reply:
        return self._text(request, "llms-full.txt", _PLAIN)

    @app.route("/auth.md")
    @public
    def authentication(self, request: Request) -> Reply:
        return self._text(request, "auth.md", "text/markdown; charset=utf-8")

    @app.route("/robots.txt")
    @public
    def robots(self, request: Request) -> Reply:
        return self._text(request, "robots.txt", _PLAIN)

    @app.route("/sitemap.xml")
    @public
    def sitemap(self, request: Request) -> Reply:
        return self._text(request, "sitemap.xml", "application/xml; charset=utf-8")

    @app.route("/service.jsonld")
    @public
    def service_json_ld(self, request: Request) -> Reply:
        return self._data(request, "service.yaml", JSON_LD_TYPE)

    @app.route("/service.json")
    @public
    def service_json(self, request: Request) -> Reply:
        return self._data(request, "service.yaml", JSON_TYPE)

    @app.route("/vocab.jsonld")
    @public
    def vocabulary(self, request: Request) -> Reply:
        return self._data(request, "vocab.yaml", JSON_LD_TYPE)

    @app.route("/corpus/index.json")
    @public
    def corpus_index(self, request: Request) -> Reply:
        return self._data(request, "corpus.yaml", JSON_TYPE)

    @app.route("/.well-known/api-catalog")
    @public
    def api_catalog(self, request: Request) -> Reply:
        return self._data(request, "catalog.yaml", "application/linkset+json")

    @app.route("/.well-known/api-catalog.json")
    @public
    def api_catalog_json(self, request: Request) -> Reply:
        return self._data(request, "catalog.yaml", JSON_TYPE)

    @app.route("/openapi.json")
    @public
    def openapi(self, request: Request) -> Reply:
        visitor = self._visitor(request)
        document = self._openapi(visitor.of_any_caller) | {
            "servers": [{"url": visitor.base or "/"}]
        }
        return self._reply(request, encode(document), JSON_TYPE)

    def _describe(self, visitor: Visitor) -> Json:
        document: Json = self._templates.data("openapi.yaml", visitor)
        described = document.pop("operations")
        operations = {
            name: each and {"operationId": name, **each} for name, each in described.items()
        }
        document["paths"] = openapi_paths(self.routes, operations)
        add_security(document, self.routes, visitor)
        return document

    def _text(self, request: Request, name: str, media_type: str) -> Reply:
        body = self._templates.text(name, self._visitor(request))
        return self._reply(request, body, media_type)

    def _data(self, request: Request, name: str, media_type: str) -> Reply:
        render = self._json if request.prefix else self._cached_json  # no cache may keep a token
        return self._reply(request, render(name, self._visitor(request)), media_type)

    def _json(self, name: str, visitor: Visitor) -> bytes:
        return encode(self._templates.data(name, visitor))

    def _reply(self, request: Request, body: bytes, media_type: str) -> Reply:
        catalog = self._visitor(request).base + "/.well-known/api-catalog"
        fields = header("Content-Type", media_type) + header(
            "Link", f'<{catalog}>; rel="api-catalog"'
        )
        return compressed(request, Reply(body, fields + NO_SNIFF + self._caching + CONTENT_SIGNAL))
