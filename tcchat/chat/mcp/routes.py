"""/mcp, and the card that points to it."""

from tcchat.chat.documents.facts import facts
from tcchat.chat.documents.routes import Documents
from tcchat.chat.mcp.catalog import VOCABULARY, with_arguments
from tcchat.chat.mcp.subjects import SUBJECTS, as_in_routes
from tcchat.chat.mcp.tools import Tools, default_nick
from tcchat.chat.routes.replies import PRIVATE, Replies
from tcchat.chat.rules import names
from tcchat.chat.views.common import refusal_text
from tcchat.mcp.catalog import Catalog
from tcchat.mcp.endpoint import Endpoint, Runner
from tcchat.mcp.protocol import INVALID_REQUEST, RpcError
from tcchat.mcp.tool import Arguments
from tcchat.refusal import Refusal
from tcchat.settings import Settings
from tcchat.web.admission import Admission
from tcchat.web.calls import Eventually
from tcchat.web.documents import Templates
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, free, public, touches
from tcchat.web.subjects import UNNAMED, Subject


class McpRoutes:
    app = KleinApp()

    def __init__(
        self,
        tools: Tools,
        documents: Documents,
        replies: Replies,
        admission: Admission,
        settings: Settings,
    ) -> None:
        self._tools = tools
        self._documents = documents
        self._replies = replies
        data = Templates(__package__, "", facts(settings)).data("catalog.yaml")
        for name, entry in data["tools"].items():
            data["tools"][name] = with_arguments(entry, tools.bounds)
        self._catalog = Catalog(data, VOCABULARY, settings.static_cache_seconds)
        self._endpoint = Endpoint(self._catalog, self, admission, PRIVATE)

    @app.route("/.well-known/mcp/server-card.json", methods=["GET"])
    @public
    def mcp_server_card(self, request: Request) -> Reply:
        base = self._documents.visitor(request).base
        return self._catalog.card(base, self._documents.cache_control())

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
        return SUBJECTS[touches]

    def named(self, request: Request, arguments: Arguments) -> Arguments:
        return as_in_routes(request, arguments)

    def check_url(self, request: Request) -> None:
        if request.query and not names.is_name(default_nick(request)):
            raise RpcError(INVALID_REQUEST, f"nick in the URL must match /{names.NAME_PATTERN}/.")

    def refusal_text(self, refusal: Refusal) -> bytes:
        return refusal_text(refusal)

    def budget_notice(self, request: Request) -> str:
        return self._replies.budget_notice(request)
