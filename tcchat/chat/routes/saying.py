"""Writing to rooms."""

from dataclasses import dataclass
from typing import ClassVar

from tcchat.chat.operations.batches import Batches
from tcchat.chat.operations.new_messages import NewMessage
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.operations.saying import MESSAGES_IN_REPLY, RoomWriter, Said
from tcchat.chat.operations.threads import Threads
from tcchat.chat.routes import subjects
from tcchat.chat.routes.parsing import parses
from tcchat.chat.routes.replies import Replies, asks_json
from tcchat.chat.routes.webhooks import advises_webhooks
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.queries import RoomQuery
from tcchat.chat.rules.writes import BatchQuery, SayQuery
from tcchat.chat.views.inboxes import batch_results
from tcchat.chat.views.reads import Views
from tcchat.web.calls import Eventually
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, takes_file, touches, writes

_EXAMPLE = '{"from": "alice", "text": "hello"}'


@dataclass(eq=False)
class SayRoutes:
    app: ClassVar[KleinApp] = KleinApp()

    writer: RoomWriter
    batches: Batches
    reader: RoomReader
    threads: Threads
    views: Views
    replies: Replies
    bounds: Bounds

    @app.route("/r/<room>/say-signed/<did>/<sig>/<nonce>/<path:text>", endpoint="say_signed")
    @app.route("/r/<room>/say/<nick>/<path:text>")
    @app.route("/r/<room>", methods=["POST"], endpoint="post_message")
    @writes
    @touches(subjects.ROOM)
    @advises_webhooks
    @parses(SayQuery, _EXAMPLE)
    def say(self, request: Request, query: SayQuery) -> Eventually[Reply]:
        return self._say(request, query)

    @app.route("/r/<room>/file/<nick>/<path:text>", methods=["POST"])
    @writes
    @touches(subjects.ROOM)
    @takes_file
    @parses(SayQuery)
    def post_file(self, request: Request, query: SayQuery) -> Eventually[Reply]:
        return self._say(request, query)

    @app.route("/r/<room>/batch", methods=["POST"])
    @writes
    @touches(subjects.ROOM)
    @parses(BatchQuery, f'{{"messages": [{_EXAMPLE}]}}')
    def post_batch(self, request: Request, query: BatchQuery) -> Eventually[Reply]:
        return request.then(
            self.batches.post(request.call.caller, query),
            lambda posted: self.replies.data(request, batch_results(posted), as_json=True),
        )

    def _say(self, request: Request, query: SayQuery) -> Eventually[Reply]:
        room, is_short, as_json = query.room, query.is_short, query.as_json and asks_json(request)
        saying = self.writer.say(request.call.caller, NewMessage.of(room, query))
        if query.wait is not None:
            asking = self.threads.ask(request.call, saying, query)
            view = self.replies.viewing(request, self.views.inboxes.thread, query.as_json)
            return request.then(asking, view)

        def reply(said: Said) -> Reply:
            if is_short:
                return self.replies.data(request, self.views.rooms.receipt(said), as_json=False)
            shown = RoomQuery(room=room, as_json=as_json, limit=MESSAGES_IN_REPLY)
            page = self.reader.page_up_to(shown, said.written.number)
            body = self.views.rooms.after_write(page, said, request.prefix)
            return self.replies.with_notice(request, body, as_json)

        return request.then(saying, reply)
