"""Prometheus metrics. Labels hold only route patterns and fixed words: never a name or address."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tcchat.chat.operations.context import Context
from tcchat.chat.store.records import MAIL_SHARE, TASK_SHARE, Queue
from tcchat.runtime import MICROSECONDS
from tcchat.storage.disk import taken_bytes
from tcchat.storage.writer import Writer
from tcchat.web.application import Application
from tcchat.web.connections import Connections
from tcchat.web.routes import Route
from tcchat.web.waiters import Waiters

if TYPE_CHECKING:
    from tcchat.bridge.service import Bridge

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 15)
_COMMANDS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512)


class _Sampled(Collector):
    """Figures that are kept elsewhere, and read at each scrape."""

    def __init__(self, sample: Callable[[], Iterator[Metric]]) -> None:
        self._sample = sample

    def collect(self) -> Iterator[Metric]:
        return self._sample()


class Metrics:
    def __init__(self, connections: Connections, waiters: Waiters) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        ours: dict[str, Any] = {"namespace": "tcchat", "registry": registry}
        Gauge("connections", "Open connections", **ours).set_function(connections.__len__)
        Gauge("waiters", "Long-polls and streams held", **ours).set_function(waiters.__len__)

        route = ["service", "method", "route"]
        self._requests = Counter("requests", "Replies sent", [*route, "status"], **ours)
        self._latency = Histogram(
            "request_seconds", "Time to a reply, waits included", route, buckets=_SECONDS, **ours
        )
        store = ["store"]
        self._commit_seconds = Histogram(
            "commit_seconds", "Time to apply and sync a batch", store, buckets=_SECONDS, **ours
        )
        self._batch_size = Histogram(
            "batch_commands", "Commands in a batch", store, buckets=_COMMANDS, **ours
        )
        self._queued = Gauge("queued_commands", "Commands waiting for the writer", store, **ours)
        self._writable = Gauge("store_writable", "0 while commits fail", store, **ours)
        self._file_bytes = Gauge("store_file_bytes", "Size of the data file", store, **ours)

    def watch_requests(self, service: str, application: Application) -> None:
        @cache
        def series(method: str, pattern: str, status: int) -> tuple[Counter, Histogram]:
            labels = service, method, pattern
            return self._requests.labels(*labels, status), self._latency.labels(*labels)

        def observe(route: Route | None, status: int, seconds: float) -> None:
            method, pattern = (route.method, route.pattern) if route else ("-", "-")
            requests, latency = series(method, pattern, status)
            requests.inc()
            latency.observe(seconds)

        application.observers.append(observe)

    def watch_writer(self, store: str, writer: Writer[Any]) -> None:
        batch_size, duration = self._batch_size.labels(store), self._commit_seconds.labels(store)

        def observe(commands: int, seconds: float) -> None:
            batch_size.observe(commands)
            duration.observe(seconds)

        writer.on_commit = observe
        self._queued.labels(store).set_function(lambda: writer.queued)
        self._writable.labels(store).set_function(lambda: writer.failure_reason is None)
        self._file_bytes.labels(store).set_function(writer.database.file_bytes)

    def watch_disk(self, root: Path, bound: int) -> None:
        ours: dict[str, Any] = {"namespace": "tcchat", "registry": self.registry}
        Gauge("disk_bytes", "Taken by the stores", **ours).set_function(lambda: taken_bytes(root))
        Gauge("disk_bytes_cap", "The most that they may take; 0 for no bound", **ours).set(bound)

    def watch_chat(self, context: Context) -> None:
        self.registry.register(_Sampled(lambda: _chat_figures(context)))

    def watch_bridge(self, bridge: "Bridge") -> None:
        self.registry.register(_Sampled(lambda: _bridge_figures(bridge)))


def _chat_figures(context: Context) -> Iterator[Metric]:
    snapshot = context.store.latest()
    totals, limits = snapshot.read_totals(), snapshot.read_limits()
    for name, used, cap in (
        ("rooms", sum(totals.rooms_by_classes), limits.rooms),
        ("room_bytes", totals.message_bytes, limits.room_bytes_total),
        ("pending_task_bytes", totals.task_bytes, limits.room_bytes_total // TASK_SHARE),
        ("pending_mail_bytes", totals.mail_bytes, limits.room_bytes_total // MAIL_SHARE),
        ("notes", totals.notes, limits.notes),
        ("note_bytes", totals.note_bytes, limits.note_bytes_total),
    ):
        yield GaugeMetricFamily(f"tcchat_{name}", "Held in the chat store", used)
        yield GaugeMetricFamily(f"tcchat_{name}_cap", "The most that the chat store takes", cap)
    counters = totals.counters
    yield CounterMetricFamily("tcchat_messages", "Messages ever stored", counters.messages)
    reaped = CounterMetricFamily("tcchat_reaped_rooms", "Rooms ever reaped", labels=["reason"])
    reaped.add_metric(["idle"], counters.reaped_idle)
    reaped.add_metric(["stillborn"], counters.reaped_stillborn)
    yield reaped
    yield GaugeMetricFamily(
        "tcchat_reaper_lag_seconds", "How overdue the reaper's oldest work is", _reaper_lag(context)
    )


def _reaper_lag(context: Context) -> float:
    snapshot = context.store.latest()
    limits = snapshot.read_limits()
    now = context.clock.now()
    overdue = [
        queue.time(now.steady, now.uptime) - time - limits.retention(queue)
        for queue in Queue
        for time, _ in islice(snapshot.queue(queue), 1)
    ]
    return max([0, *overdue]) / MICROSECONDS


def _bridge_figures(bridge: "Bridge") -> Iterator[Metric]:
    status = bridge.status()
    yield CounterMetricFamily("tcchat_bridge_delivered", "Messages mirrored", status.delivered)
    yield CounterMetricFamily("tcchat_bridge_refused", "Messages the feed refused", status.refused)
    yield CounterMetricFamily("tcchat_bridge_gaps", "Times a ring overtook the bridge", status.gaps)
    yield GaugeMetricFamily("tcchat_bridge_lag_messages", "Yet to mirror", status.lag_messages)
    yield GaugeMetricFamily(
        "tcchat_bridge_lag_seconds", "Age of the oldest message yet to mirror", status.lag_seconds
    )
