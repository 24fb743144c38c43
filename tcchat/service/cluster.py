"""Wires the cluster."""

from collections.abc import Callable
from importlib.util import find_spec

from tcchat.service.components import Cluster, Components
from tcchat.settings import SettingError


def build_cluster(components: Components, halt: Callable[[str], None]) -> Cluster:
    """`halt` stops the daemon, for the reason given in one line."""
    if find_spec("nats") is None:
        raise SettingError("cluster_url", "needs the extra: pip install 'tcchat[cluster]'")
    from tcchat.cluster.node import Node

    node = Node(components.runtime, components.settings, halt)
    cancellations = components.cancellations
    cancellations.tell_other_nodes = node.broadcast("cancel", cancellations.cancel_here)
    return node
