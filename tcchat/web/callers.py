"""Who is calling: the unit that access, rate limits and caps apply to."""

from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

import msgspec

from tcchat.settings import Settings
from tcchat.tokens import Scopes, Token

_CACHE_SIZE = 20_000
_MAX_ADDRESS = 64
_PROXY_HEADERS = frozenset({b"x-forwarded-for", b"x-real-ip", b"cf-connecting-ip", b"forwarded"})


class Caller(msgspec.Struct, frozen=True, gc=False):
    key: bytes
    """A token's hash, an IPv4 address, or the /64 of an IPv6 one. Empty on a Unix socket."""
    address: IPv4Address | IPv6Address | None
    exempt: bool
    token: Token | None = None
    scopes: Scopes = ()
    """The scopes of the caller's token."""
    address_key: bytes = b""
    """What `key` would be without the token."""
    name: str = ""
    """The name of the caller's token."""


UNKNOWN = Caller(b"", None, False)


def came_through_proxy(headers: Mapping[bytes, bytes]) -> bool:
    return not _PROXY_HEADERS.isdisjoint(headers)


class Callers:
    def __init__(self, settings: Settings) -> None:
        self.proxy_header = (settings.client_ip_header or "").lower().encode()
        self.ignored_proxy_headers = 0
        """Requests that came through a proxy whose header is not trusted."""
        self._exempt = settings.rate_exempt
        self.at = lru_cache(_CACHE_SIZE)(self._at)

    def behind(self, peer: Caller, headers: Mapping[bytes, bytes]) -> Caller:
        if not self.proxy_header:
            self.ignored_proxy_headers += not _PROXY_HEADERS.isdisjoint(headers)
            return peer
        # Earlier entries are whatever the caller sent; the proxy added the last.
        entry = headers.get(self.proxy_header, b"").rpartition(b",")[2].strip()
        caller = self.at(entry[:_MAX_ADDRESS].decode("latin-1"))
        return peer if caller is UNKNOWN else caller

    def _at(self, host: str) -> Caller:
        # Some proxies add the port: "192.0.2.1:443", "[2001:db8::1]:443".
        if host.startswith("["):
            host = host[1:].partition("]")[0]
        elif host.count(":") == 1:
            host = host.partition(":")[0]
        try:
            address = ip_address(host)
        except ValueError:
            return UNKNOWN
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return Caller(address.packed[:8], address, any(address in net for net in self._exempt))
