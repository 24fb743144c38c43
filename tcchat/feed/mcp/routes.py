"""The feed's /mcp, and the card that points to it."""

from tcchat.feed.mcp.tools import Tools
from tcchat.feed.routes import subjects
from tcchat.feed.views import short
from tcchat.feed.views.links import Links
from tcchat.mcp.catalog import Catalog
from tcchat.mcp.endpoint import Endpoint, Runner
from tcchat.mcp.tool import Arguments, Vocabulary
from tcchat.refusal import Refusal
from tcchat.settings import Settings
from tcchat.web.admission import Admission
from tcchat.web.calls import Eventually
from tcchat.web.documents import Templates
from tcchat.web.reply import NO_STORE, Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, free, public, touches
from tcchat.web.subjects import UNNAMED, Subject

_SUBJECTS = {"topic": subjects.TOPIC, "filter": subjects.TOPIC_FILTER, "nothing": UNNAMED}
_VOCABULARY = Vocabulary(
    aliases={"query": "q", "text": "message", "re": "reply_to", "message_id": "id"},
    misnomers={},
    requests=("id", "body"),
    zero_counts=(),
)


class McpRoutes:
    app = KleinApp()

    def __init__(
        self, tools: Tools, templates: Templates, admission: Admission, settings: Settings
    ) -> None:
        self._tools = tools
        self._public_url = settings.feed_public_url
        data = templates.data("catalog.yaml")
        self._catalog = Catalog(data, _VOCABULARY, settings.static_cache_seconds)
        self._endpoint = Endpoint(self._catalog, self, admission, NO_STORE)

    @app.route("/.well-known/mcp/server-card.json")
    @public
    def mcp_server_card(self, request: Request) -> Reply:
        return self._catalog.card(Links.of(request, self._public_url).base, NO_STORE)

    @app.route("/mcp", methods=["POST"])
    @free
    @touches(UNNAMED)
    def mcp_message(self, request: Request) -> Eventually[Reply]:
        return self._endpoint.answer(request)

    # For the endpoint

    def runner(self, tool: str) -> Runner:
        runner: Runner = getattr(self._tools, tool)
        return runner

    def subject(self, touches: str) -> Subject:
        return _SUBJECTS[touches]

    def named(self, request: Request, arguments: Arguments) -> Arguments:
        return {name: str(value) for name, value in arguments.items()}

    def check_url(self, request: Request) -> None:
        """It has no options of its own."""

    def refusal_text(self, refusal: Refusal) -> bytes:
        return short.refusal(refusal)

    def budget_notice(self, request: Request) -> str:
        if not request.low_budget:
            return ""
        cost, buckets, left = request.low_budget
        return f"# budget: {left} of {buckets.capacity} {cost.value}s left this minute\n"
