"""The Atom and RSS feeds."""

from collections.abc import Callable, Sequence

from klein import Klein

from tcchat.feed import rules, syndication
from tcchat.feed.context import CONTENT_SIGNAL, Context
from tcchat.feed.links import Links
from tcchat.feed.records import Message
from tcchat.web.reply import NO_SNIFF, NO_STORE, Reply, header
from tcchat.web.request import Request
from tcchat.web.router import reads

Render = Callable[[Sequence[Message], str | None, Links, int], bytes]


class SyndicationRoutes:
    app = Klein()

    def __init__(self, context: Context) -> None:
        self._context = context
        self._feeds = syndication.Syndication()

    @app.route("/atom.xml")
    @reads
    def atom_feed(self, request: Request) -> Reply:
        return self._recent(request, self._feeds.atom, syndication.ATOM_TYPE)

    @app.route("/rss.xml")
    @reads
    def rss_feed(self, request: Request) -> Reply:
        return self._recent(request, self._feeds.rss, syndication.RSS_TYPE)

    def _recent(self, request: Request, render: Render, media_type: str) -> Reply:
        context, topic = self._context, rules.topic_filter(request.query)
        with context.store.read() as reader:
            listing = reader.messages(topic)
            newest = range(listing.length)[::-1][: syndication.ENTRIES]
            messages = [reader.message(reader.entry(listing, position)) for position in newest]
        body = render(messages, topic, context.links(request), context.now())
        content_type = header("Content-Type", f"{media_type}; charset=utf-8")
        return Reply(body, content_type + NO_SNIFF + NO_STORE + CONTENT_SIGNAL)
