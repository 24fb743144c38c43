"""What the services of one daemon share, and the order in which they start."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from twisted.application.service import IService
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from tcchat.cluster.position import read_position
from tcchat.refusal import Refusal
from tcchat.runtime import Runtime
from tcchat.service.listener import Listener
from tcchat.service.reserve import may_use_reserve
from tcchat.settings import Settings
from tcchat.storage.commands import Batch, Log
from tcchat.storage.database import Database, Schema, Txn, map_size_for
from tcchat.storage.health import Health
from tcchat.storage.root import StoreError
from tcchat.storage.space import Space
from tcchat.storage.writer import Writer
from tcchat.web.access import Access
from tcchat.web.admission import Admission
from tcchat.web.application import Application
from tcchat.web.browsers import BrowserGuard
from tcchat.web.budgets import Budgets, ByteBudget, Explain
from tcchat.web.callers import Caller, Callers
from tcchat.web.cancellations import Cancellations
from tcchat.web.connections import Connections
from tcchat.web.cors import Cors
from tcchat.web.members import Members
from tcchat.web.replicated import ReplicatedApplication, TokenLog
from tcchat.web.reply import Reply
from tcchat.web.router import Router
from tcchat.web.routes import Route
from tcchat.web.site import Site
from tcchat.web.traffic import Traffic
from tcchat.web.waiters import Waiters

B = TypeVar("B", bound=Batch)

_log = Logger()


class Cluster(TokenLog, Protocol):
    def replicate(self, writer: Writer[B], commands: Any) -> Log[B]:
        """Put the shared log in front of `writer`. `commands` is the union of its command types."""

    def lead(self, service: IService) -> IService:
        """Run `service` only while this node holds the cluster's lease. It may start again."""

    def wall(self) -> float:
        """Return the Unix time that the nodes agree on."""

    def ready(self, last_known_time: Callable[[], float | None]) -> Deferred[None]:
        """Fire when this node may serve. The store's last time helps to agree on the present."""

    def begin_shutdown(self) -> None:
        """Give the writes under way a moment, then refuse them, so that none delays stopping."""

    def startService(self) -> None: ...

    def stopService(self) -> None: ...


class Components:
    def __init__(
        self, runtime: Runtime, settings: Settings, halt: Callable[[str], None] = lambda _: None
    ) -> None:
        self.runtime = runtime
        self.settings = settings
        self.traffic = Traffic(runtime.clock)
        self._halt = halt
        self.callers = Callers(settings)
        self.members = Members(lambda: self.runtime.now())
        """The chat store keeps the tokens, for both services."""
        self.connections = Connections(runtime, settings, self.members)
        self.waiters = Waiters(runtime, self.connections.outbox, settings)
        self.cancellations = Cancellations()
        self.stored_bytes = ByteBudget(runtime.clock, settings)
        self.is_blocked: Callable[[Caller], bool] = lambda _: False
        """The chat store keeps the operator's blocks, for both services."""
        self.cluster: Cluster | None = None
        self.databases: list[Database] = []
        self.writers: dict[str, Writer[Any]] = {}
        self.listeners: dict[str, Listener] = {}

        # The stages start in this order, and stop one service at a time in the reverse.
        self.storage: list[IService] = []
        self.background: list[IService] = []
        self.serving: list[IService] = [self.traffic, self.connections]

    def open_database(self, schema: Schema) -> Database:
        settings = self.settings
        map_bytes = settings.map_bytes or map_size_for(0)
        self.databases.append(Database(settings.root, schema, map_bytes, fsync=settings.fsync))
        return self.databases[-1]

    def fit_map(self, database: Database, byte_caps: int) -> None:
        if not self.settings.map_bytes:
            database.enlarge_map(map_size_for(byte_caps))

    def open_log(self, database: Database, begin: Callable[[Txn], B], commands: Any) -> Log[B]:
        if not self.cluster and read_position(database):
            raise StoreError(
                f"{self.settings.root} belongs to a cluster: set --cluster-url, "
                "or run `tcchat leave-cluster` to make it a single node's for good"
            )
        health = Health(database, begin, self._halt, must_be_whole=bool(self.cluster))
        space = Space(database, self.settings.max_disk_bytes)
        # A node must apply whatever its cluster has taken.
        uses_reserve = (lambda _: True) if self.cluster else may_use_reserve
        writer = Writer(self.runtime, database, begin, health, space, uses_reserve)
        self.writers[database.schema.name] = writer
        writer.subscribe(self.waiters.wake)
        self.storage.append(writer)
        return self.cluster.replicate(writer, commands) if self.cluster else writer

    def run_on_one_node(self, service: IService) -> None:
        self.background.append(self.cluster.lead(service) if self.cluster else service)

    def admission(self, public_url_setting: str, blocked: str, explain: Explain) -> Admission:
        """Each service has its own public URL, rate limits and words for a refusal."""
        settings, cors = self.settings, Cors(self.settings.cors_origins)
        public_url = getattr(settings, public_url_setting)
        browsers = BrowserGuard(cors, public_url, f"CHAT_{public_url_setting.upper()}")
        budgets = Budgets(self.runtime.clock, settings, explain)
        checks = self.is_blocked, blocked, Access(self.members), browsers, budgets, cors
        return Admission(*checks, self.traffic, self.cancellations, self.runtime.scheduler)

    def serve(
        self,
        name: str,
        setting: str,
        router: Router,
        render_refusal: Callable[[Refusal], Reply],
        admission: Admission | None = None,
    ) -> Application:
        """Serve the routes on the endpoint that the named setting holds."""
        runtime, cluster = self.runtime, self.cluster
        application = (
            ReplicatedApplication(runtime, router, render_refusal, admission, cluster)
            if cluster and admission
            else Application(runtime.clock, router, render_refusal, admission)
        )
        if writer := self.writers.get(name):
            application.explain_failure = writer.notice
        if self.settings.debug:
            application.observers.append(_log_request)
        site, endpoint = (
            Site(self.connections, self.callers, application),
            getattr(self.settings, setting),
        )
        self.listeners[name] = Listener(self.runtime.reactor, name, setting, endpoint, site)
        self.serving.append(self.listeners[name])
        return application


def _log_request(route: Route | None, status: int, seconds: float) -> None:
    _log.info(
        "{route} {status} {milliseconds:.1f} ms",
        route=f"{route.method} {route.pattern}" if route else "-",
        status=status,
        milliseconds=seconds * 1000,
    )
