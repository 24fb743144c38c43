"""/members, /me and /search."""

from dataclasses import dataclass
from typing import ClassVar

from twisted.internet.defer import Deferred

from tcchat.chat.operations.search import Searches
from tcchat.chat.operations.team import Team
from tcchat.chat.routes import subjects
from tcchat.chat.routes.inboxes import is_glance
from tcchat.chat.routes.parsing import parses
from tcchat.chat.routes.replies import Replies
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.team_queries import MembersQuery, MeQuery, SearchQuery
from tcchat.chat.views.team import TeamViews
from tcchat.web.browsers import BrowserGuard
from tcchat.web.calls import Eventually
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, reads, touches
from tcchat.web.subjects import UNNAMED


@dataclass(eq=False)
class TeamRoutes:
    app: ClassVar[KleinApp] = KleinApp()

    team: Team
    searches: Searches
    views: TeamViews
    replies: Replies
    browsers: BrowserGuard
    bounds: Bounds

    @app.route("/members", methods=["GET"])
    @reads
    @touches(UNNAMED)
    @parses(MembersQuery)
    def list_members(self, request: Request, query: MembersQuery) -> Eventually[Reply]:
        view = self.replies.viewing(request, self.views.members, query.as_json)
        return request.then(Deferred.fromCoroutine(self.team.members(request.call, query)), view)

    @app.route("/me", methods=["GET"])
    @reads
    @touches(subjects.OWN)
    @parses(MeQuery)
    def read_own(self, request: Request, query: MeQuery) -> Eventually[Reply]:
        query.is_glance = is_glance(self.browsers, request)
        view = self.replies.viewing(request, self.views.own, query.as_json)
        return request.then(Deferred.fromCoroutine(self.team.own(request.call, query)), view)

    @app.route("/search", methods=["GET"])
    @reads
    @touches(subjects.SEARCH)
    @parses(SearchQuery)
    def search(self, request: Request, query: SearchQuery) -> Eventually[Reply]:
        view = self.replies.viewing(request, self.views.results, query.as_json)
        return request.then(self.searches.search(request.call, query), view)
