"""Each tool: the rules and the operation of its route, with a short view."""

from collections.abc import Callable
from typing import TypeVar

from tcchat.feed import rules
from tcchat.feed.operations.messages import Messages
from tcchat.feed.operations.rows import Entry, Rows
from tcchat.feed.operations.search import Search
from tcchat.feed.operations.topics import Topics
from tcchat.feed.views import short
from tcchat.mcp.protocol import Block, free_text_block
from tcchat.mcp.tool import Arguments
from tcchat.refusal import BadRequest
from tcchat.web.calls import Eventually
from tcchat.web.request import Request

T = TypeVar("T")


class Tools:
    def __init__(self, messages: Messages, topics: Topics, search: Search) -> None:
        self._messages = messages
        self._topics = topics
        self._search = search

    def search(self, request: Request, arguments: Arguments) -> Eventually[Block]:
        query, page = _query(arguments)
        text, topic = rules.search_text(query), rules.topic_filter(query)
        if not text:
            raise BadRequest("bad q: send the words to look for.")
        found: Eventually[Rows[Entry]] = self._search.find(request.call, text, topic, page)
        return _show(request, found, lambda rows: short.hits(rows, page, text))

    def read_message(self, request: Request, arguments: Arguments) -> Eventually[Block]:
        found = self._messages.get(request.call, _id(arguments))
        return _show(request, found, lambda each: short.message(each[0]))

    def read_thread(self, request: Request, arguments: Arguments) -> Eventually[Block]:
        _, page = _query(arguments)
        found = self._messages.thread(request.call, _id(arguments), page)
        return _show(request, found, lambda each: short.thread(each[0], page))

    def list_topics(self, request: Request, arguments: Arguments) -> Eventually[Block]:
        query, page = _query(arguments)
        found = self._topics.page(request.call, rules.search_text(query), page)
        return _show(request, found, lambda rows: short.topics(rows, page))

    def read_topic(self, request: Request, arguments: Arguments) -> Eventually[Block]:
        _, page = _query(arguments)
        topic = rules.text_field(arguments, "topic", rules.MAX_TOPIC_CHARACTERS)
        return free_text_block(short.topic(self._messages.page(topic, page, descending=True), page))

    def post(self, request: Request, arguments: Arguments) -> Eventually[Block]:
        key = arguments.pop("idempotency_key", None)
        if not (key is None or isinstance(key, str)):
            raise BadRequest("bad idempotency_key: must be a string.")
        draft = rules.draft(arguments, key.encode(errors="replace") if key else None)
        return _show(request, self._messages.post(request.call, draft), short.receipt)


def _show(request: Request, result: Eventually[T], view: Callable[[T], str]) -> Eventually[Block]:
    return request.then(result, lambda found: free_text_block(view(found)))


def _query(arguments: Arguments) -> tuple[rules.Query, rules.Paging]:
    """Return the arguments as a URL would carry them, which cannot hold a lone surrogate."""
    for name, value in arguments.items():
        if isinstance(value, (list, dict)):
            raise BadRequest(f"bad {name}: must be a string or a number.")
    query = {name: str(each).encode(errors="replace").decode() for name, each in arguments.items()}
    page = rules.page(query)
    return query, page._replace(limit=min(page.limit, short.MAX_ROWS))


def _id(arguments: Arguments) -> str:
    return _query(arguments)[0]["id"].strip("[] ")
