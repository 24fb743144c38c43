"""Full-text search."""

from functools import partial

from klein import Klein

from tcchat.feed import rules, views
from tcchat.feed.context import Context
from tcchat.feed.reader import Reader
from tcchat.feed.search.indexer import Indexer
from tcchat.feed.search.ranking import Hit
from tcchat.refusal import BadRequest
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.router import reads


class SearchRoutes:
    app = Klein()

    def __init__(self, context: Context, indexer: Indexer) -> None:
        self._context = context
        self._indexer = indexer

    @app.route("/search")
    @reads
    async def search_messages(self, request: Request) -> Reply:
        context, query, links = self._context, request.query, self._context.links(request)
        text, topic, page = rules.search_text(query), rules.topic_filter(query), rules.page(query)
        if not text:
            raise BadRequest("q is required: send the words to look for, as in /search?q=tea.")
        total, hits = await self._indexer.search(text, topic, page.offset, page.limit)

        def view(reader: Reader, hit: Hit) -> views.Json:
            message = reader.message(hit.number)
            return views.search_result(message, hit.score, context.signals(reader, message), links)

        envelope = views.envelope(page, total, partial(links.to, "/search", q=text, topic=topic))
        return context.page("messages", hits, view, envelope)
