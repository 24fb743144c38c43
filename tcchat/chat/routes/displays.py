"""What a display for people needs besides the messages. These answer only in JSON."""

from dataclasses import dataclass
from typing import ClassVar

from twisted.internet.defer import Deferred

from tcchat.chat.operations.activity import Activities
from tcchat.chat.operations.heads import Heads
from tcchat.chat.operations.lookups import Lookups
from tcchat.chat.routes import subjects
from tcchat.chat.routes.parsing import parses
from tcchat.chat.routes.replies import Replies
from tcchat.chat.rules.display_queries import ActivityQuery, HeadsQuery, PreviewsQuery, ReceiptQuery
from tcchat.chat.rules.kinds import Bounds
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
    bounds: Bounds

    @app.route("/heads", methods=["GET"])
    @reads
    @touches(subjects.ROOMS)
    @parses(HeadsQuery)
    def read_heads(self, request: Request, query: HeadsQuery) -> Eventually[Reply]:
        reading = Deferred.fromCoroutine(self.heads.read(request.call, query))
        return request.then(reading, self.replies.viewing(request, displays.heads, True))

    @app.route("/activity", methods=["GET"])
    @reads
    @touches(subjects.ROOMS)
    @parses(ActivityQuery)
    def read_activity(self, request: Request, query: ActivityQuery) -> Eventually[Reply]:
        reading = Deferred.fromCoroutine(self.activities.read(request.call, query.rooms))
        return request.then(reading, self.replies.viewing(request, displays.activity, True))

    @app.route("/r/<room>/previews", methods=["GET"])
    @reads
    @touches(subjects.ROOM)
    @parses(PreviewsQuery)
    def read_previews(self, request: Request, query: PreviewsQuery) -> Eventually[Reply]:
        asked = query.room, sorted(set(query.seqs))
        reading = Deferred.fromCoroutine(self.lookups.previews(request.call, *asked))
        return request.then(reading, self.replies.viewing(request, displays.previews, True))

    @app.route("/r/<room>/receipt", methods=["GET"])
    @reads
    @touches(subjects.ROOM)
    @parses(ReceiptQuery)
    def read_receipt(self, request: Request, query: ReceiptQuery) -> Eventually[Reply]:
        sent = query.room, query.author, query.retry_id or ""
        finding = self.lookups.seq_of_write(request.call, *sent)
        return request.then(finding, self.replies.viewing(request, displays.receipt, True))
