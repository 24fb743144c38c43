"""Wires the metrics listener to everything that it reports on."""

from typing import TYPE_CHECKING

from tcchat.monitoring.app import MetricsApp
from tcchat.monitoring.metrics import Metrics
from tcchat.service.chat import Chat
from tcchat.service.parts import Parts

if TYPE_CHECKING:
    from tcchat.bridge.service import Bridge


def build_metrics(parts: Parts, chat: Chat, bridge: "Bridge | None") -> None:
    metrics = Metrics(parts.connections, parts.waiters)
    for name, listener in parts.listeners.items():
        metrics.watch_site(name, listener.site)
    for name, writer in parts.writers.items():
        metrics.watch_writer(name, writer)
    metrics.watch_chat(chat.context)
    if bridge:
        metrics.watch_bridge(bridge)
    parts.serve("metrics", "metrics_listen", MetricsApp(metrics.registry))
