"""/humans: the chat client for people."""

import json

from tcchat.chat.documents.routes import Documents
from tcchat.chat.page.tools import browser_tools
from tcchat.chat.rules.mirroring import own_feed_url
from tcchat.chat.rules.names import NAME_PATTERN
from tcchat.chat.rules.text import MAX_MESSAGE_CHARS
from tcchat.page.serving import WebPage
from tcchat.settings import Settings
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, public

BEAT_SECONDS = 2
"""The page asks this often where the rooms stand."""


class PageRoutes:
    app = KleinApp()

    def __init__(self, documents: Documents, settings: Settings) -> None:
        self._documents = documents
        rules = {
            "beat-seconds": BEAT_SECONDS,
            "name-pattern": NAME_PATTERN,
            "max-chars": MAX_MESSAGE_CHARS,
            "max-body-bytes": settings.max_body_bytes,
            "ephemeral-seconds": settings.ephemeral_ttl_seconds,
            "has-own-feed": own_feed_url(settings) is not None,
            "may-publish": settings.bridge_to_public_feed,
            "tools": json.dumps(browser_tools(documents.bounds), separators=(",", ":")),
        }
        self._page = WebPage(__package__, rules)

    @app.route("/humans", methods=["GET"])
    @public
    def human_page(self, request: Request) -> Reply:
        return self._page.html(request, self._documents.headers(request))

    @app.route("/humans/<name>", methods=["GET"])
    @public
    def human_page_asset(self, request: Request, name: str) -> Reply:
        return self._page.asset(request, name, self._documents.cache_control(has_urls=False))
