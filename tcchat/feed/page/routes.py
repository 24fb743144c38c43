"""/humans: the feed, for people to read and post in."""

from tcchat.feed.rules import MAX_MESSAGE_CHARACTERS, MAX_TOPIC_CHARACTERS
from tcchat.page.serving import WebPage
from tcchat.web.members import Members
from tcchat.web.reply import Reply, header
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, public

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

    @app.route("/humans/<name>")
    @public
    def human_page_asset(self, request: Request, name: str) -> Reply:
        return self._pages[False].asset(request, name, _REVALIDATE)
