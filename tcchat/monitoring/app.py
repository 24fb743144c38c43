"""The application on --metrics-listen."""

from typing import Any

from klein import Klein
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from twisted.python.failure import Failure

from tcchat.refusal import Refusal
from tcchat.web.reply import NO_STORE, TEXT, Reply, header, headers
from tcchat.web.request import Request
from tcchat.web.router import Route, Router, free


class MetricsApp:
    app = Klein()

    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry
        self.router = Router([self.app])

    @app.route("/metrics", methods=["GET"])
    @free
    def metrics(self, request: Request) -> Reply:
        encode, content_type = choose_encoder(request.header(b"accept"))
        return Reply(encode(self._registry), header("Content-Type", content_type))

    def admit(self, request: Request, route: Route) -> None:
        """Whoever can reach this listener may scrape it."""

    def finish(self, request: Request, reply: Reply) -> Reply:
        reply.headers += NO_STORE
        return reply

    @app.handle_errors(Refusal)
    def refuse(self, request: Any, failure: Failure) -> Any:
        refusal = failure.value
        assert isinstance(refusal, Refusal)
        text = f"{refusal.status} {refusal.message}\nThis listener serves only GET /metrics.\n"
        return Reply(text.encode(), TEXT + headers(refusal.headers), refusal.status)
