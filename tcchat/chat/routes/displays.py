"""What a display for people needs besides the messages. These answer only in JSON."""

from dataclasses import dataclass
from typing import ClassVar

from twisted.internet.defer import Deferred

from tcchat.chat.operations.activity import Activities
from tcchat.chat.operations.heads import Heads
from tcchat.chat.operations.lookups import Lookups
from tcchat.chat.routes import subjects
from tcchat.chat.routes.replies import Replies
from tcchat.chat.rules import display_queries
from tcchat.chat.rules.inbox_queries import named_rooms
from tcchat.chat.rules.names import check_name
from tcchat.chat.rules.parameters import with_repeats
from tcchat.chat.views import displays
from tcchat.web.calls import Eventually
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, reads, touches


@dataclass(eq=False)
class DisplayRoutes:
    app: ClassVar[KleinApp] = KleinApp()

    heads: Heads
    activities: Activities
    lookups: Lookups
    replies: Replies

    @app.route("/heads", methods=["GET"])
    @reads
    @touches(subjects.ROOMS)
    def read_heads(self, request: Request) -> Eventually[Reply]:
        query = display_queries.heads_query(with_repeats(request.query, request.parameters))
        reading = Deferred.fromCoroutine(self.heads.read(request.call, query))
        return request.then(reading, self.replies.viewing(request, displays.heads, True))

    @app.route("/activity", methods=["GET"])
    @reads
    @touches(subjects.ROOMS)
    def read_activity(self, request: Request) -> Eventually[Reply]:
        rooms = named_rooms(with_repeats(request.query, request.parameters))
        reading = Deferred.fromCoroutine(self.activities.read(request.call, rooms))
        return request.then(reading, self.replies.viewing(request, displays.activity, True))

    @app.route("/r/<room>/previews", methods=["GET"])
    @reads
    @touches(subjects.ROOM)
    def read_previews(self, request: Request, room: str) -> Eventually[Reply]:
        asked = check_name(room), display_queries.previewed_seqs(request.query)
        reading = Deferred.fromCoroutine(self.lookups.previews(request.call, *asked))
        return request.then(reading, self.replies.viewing(request, displays.previews, True))

    @app.route("/r/<room>/receipt", methods=["GET"])
    @reads
    @touches(subjects.ROOM)
    def read_receipt(self, request: Request, room: str) -> Eventually[Reply]:
        sent = display_queries.sent_write(request.query)
        finding = self.lookups.seq_of_write(request.call, check_name(room), *sent)
        return request.then(finding, self.replies.viewing(request, displays.receipt, True))
