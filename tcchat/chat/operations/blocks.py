"""The networks that the operator has blocked."""

from collections.abc import Collection, Hashable
from ipaddress import ip_network

from tcchat.chat.store.layout import Mark
from tcchat.chat.store.store import Store
from tcchat.web.callers import Caller
from tcchat.web.connections import Connections


class BlockedNetworks:
    """Blocks stay in memory, as every request asks. A check is one lookup per prefix length."""

    def __init__(self, store: Store, connections: Connections) -> None:
        self._store = store
        self._connections = connections
        self._load()

    def notice(self, changed: Collection[Hashable]) -> None:
        if ("mark", Mark.BLOCKED_NETWORK) in changed:
            self._load()
            self._connections.end_waits_of(self.holds)

    def _load(self) -> None:
        self._starts: dict[tuple[int, int], set[int]] = {}
        for text, _ in self._store.latest().marks(Mark.BLOCKED_NETWORK):
            network = ip_network(text)
            starts = self._starts.setdefault((network.version, int(network.netmask)), set())
            starts.add(int(network.network_address))

    def holds(self, caller: Caller) -> bool:
        if not self._starts or (address := caller.address) is None:
            return False
        return any(
            version == address.version and int(address) & mask in starts
            for (version, mask), starts in self._starts.items()
        )
