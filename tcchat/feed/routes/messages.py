"""Posting and reading messages."""

from functools import partial

from msgspec.json import encode

from tcchat.feed import rules
from tcchat.feed.operations.messages import Messages
from tcchat.feed.operations.modified import Modified
from tcchat.feed.operations.rows import Entry, Rows
from tcchat.feed.routes import subjects
from tcchat.feed.store.records import Message
from tcchat.feed.views import json, replies
from tcchat.feed.views.links import Links
from tcchat.feed.views.representations import Representations
from tcchat.web.calls import Eventually
from tcchat.web.reply import Reply, header
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, reads, touches, writes
from tcchat.web.subjects import UNNAMED


class MessageRoutes:
    app = KleinApp()

    def __init__(
        self, messages: Messages, representations: Representations, public_url: str | None
    ) -> None:
        self._messages = messages
        self._representations = representations
        self._links = partial(Links.of, public_url=public_url)

    @app.route("/messages", methods=["POST"])
    @writes
    @touches(subjects.TOPIC)
    def create_message(self, request: Request) -> Eventually[Reply]:
        body = request.json_object('{"topic": "a topic", "message": "your message"}')
        draft = rules.draft(body, request.headers.get(b"idempotency-key"))

        def reply(message: Message) -> Reply:
            view = json.created(message)
            location = header("Location", self._links(request).message(view["id"]))
            return Reply(encode(view), replies.FRESH_JSON + location, 201)

        return request.then(self._messages.post(request.call, draft), reply)

    @app.route("/messages")
    @reads
    @touches(subjects.TOPIC_FILTER)
    def list_messages(self, request: Request) -> Reply:
        topic, page = rules.topic_filter(request.query), rules.page(request.query)
        descending = rules.is_descending(request.query)
        rows = self._messages.page(topic, page, descending)
        order = "desc" if descending else None
        url = partial(self._links(request).to, "/messages", topic=topic, order=order)
        envelope = json.envelope(page, rows.total, url)
        return replies.page("messages", rows.slices, json.listed_message, envelope)

    @app.route("/messages/<id>")
    @reads
    @touches(UNNAMED)
    def get_message(self, request: Request, id: str) -> Eventually[Reply]:
        kind, links = self._representations.negotiate(request), self._links(request)

        def reply(found: tuple[Entry, Modified]) -> Reply:
            entry, modified = found
            view = json.message_resource(entry, links)
            return self._representations.of_message(
                request, kind, entry.message, modified, view, links
            )

        return request.then(self._messages.get(request.call, id), reply)

    @app.route("/messages/<id>/replies")
    @reads
    @touches(UNNAMED)
    def list_replies(self, request: Request, id: str) -> Eventually[Reply]:
        page = rules.page(request.query)
        return request.then(
            self._messages.replies(request.call, id, page),
            lambda rows: self._page(request, f"/messages/{id}/replies", page, rows),
        )

    @app.route("/messages/<id>/thread")
    @reads
    @touches(UNNAMED)
    def get_thread(self, request: Request, id: str) -> Eventually[Reply]:
        page = rules.page(request.query)

        def reply(thread: tuple[Rows[Entry], str]) -> Reply:
            rows, root = thread
            return self._page(request, f"/messages/{id}/thread", page, rows, root=root)

        return request.then(self._messages.thread(request.call, id, page), reply)

    def _page(
        self, request: Request, path: str, page: rules.Paging, rows: Rows[Entry], **more: str
    ) -> Reply:
        envelope = json.envelope(page, rows.total, partial(self._links(request).to, path))
        return replies.page("messages", rows.slices, json.listed_message, envelope | more)
