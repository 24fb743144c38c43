"""/humans: the feed, for people to read and post in."""

from msgspec.json import encode

from tcchat.feed.rules import MAX_MESSAGE_CHARACTERS, MAX_TOPIC_CHARACTERS
from tcchat.page.serving import WebPage
from tcchat.web.members import Members
from tcchat.web.reply import JSON, Reply, header
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, free, public, touches
from tcchat.web.subjects import UNNAMED

BEAT_SECONDS = 5
"""How often the page reads again what it shows."""

_REVALIDATE = header("Cache-Control", "no-cache")


class PageRoutes:
    app = KleinApp()

    def __init__(self, members: Members) -> None:
        self._members = members
        rules = {
            "beat-seconds": BEAT_SECONDS,
            "max-chars": MAX_MESSAGE_CHARACTERS,
            "max-topic-chars": MAX_TOPIC_CHARACTERS,
        }
        self._pages = {
            is_private: WebPage(
                __package__, rules | {"access": "private" if is_private else "open"}
            )
            for is_private in (False, True)
        }

    @app.route("/humans")
    @public
    def human_page(self, request: Request) -> Reply:
        return self._pages[self._members.is_private].html(request, _REVALIDATE)

    @app.route("/whoami")
    @free
    @touches(UNNAMED)
    def whoami(self, request: Request) -> Reply:
        """The page offers only what its token may do."""
        caller = request.call.caller
        is_read_only = bool(caller.token and caller.token.is_read_only)
        fields = {"name": caller.name or None, "scopes": caller.scopes, "read_only": is_read_only}
        return Reply(encode(fields), JSON + header("Cache-Control", "no-store"))

    @app.route("/humans/<name>")
    @public
    def human_page_asset(self, request: Request, name: str) -> Reply:
        return self._pages[False].asset(request, name, _REVALIDATE)
