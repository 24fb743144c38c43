"""Keeps web pages from using a visitor's browser against a server that only the visitor can reach.

Agents, curl and a URL that a person types send none of the marks that are refused here.
"""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from tcchat.refusal import Forbidden, excerpt
from tcchat.web.cors import Cors
from tcchat.web.request import Request

_PURPOSE_HEADERS = (b"sec-purpose", b"purpose", b"x-purpose", b"x-moz")
_SPECULATIVE = ("prefetch", "prerender", "preview")
_MARKS = frozenset({b"origin", b"sec-fetch-site", *_PURPOSE_HEADERS})
_PRIVATE_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".home.arpa")
_CACHED_HOSTS = 256


class BrowserGuard:
    def __init__(self, cors: Cors, public_url: str | None, public_url_setting: str) -> None:
        self.checks_host = False
        """This is set for a listener on loopback with no proxy, to which no public name leads."""
        self._cors = cors
        self._public_origin = public_url and _origin_of(public_url)
        self._public_host = public_url and urlsplit(public_url).hostname
        self.setting = public_url_setting
        self._is_ours = lru_cache(_CACHED_HOSTS)(self._is_our_host)

    def check_host(self, request: Request) -> None:
        """A page can point its own name at loopback, and then read as if it were ours."""
        if self.checks_host and not self._is_ours(request.headers.get(b"host", b"")):
            raise Forbidden(
                f"the Host {excerpt(request.header(b'host'))} is not this server's. Use its "
                f"address or localhost. To serve that name, its operator sets {self.setting}."
            )

    def _is_our_host(self, host: bytes) -> bool:
        name = _name_in(host)
        return name.removesuffix(".") == self._public_host or not _is_public_name(name)

    def check_write(self, request: Request) -> None:
        headers = request.headers
        if _MARKS.isdisjoint(headers):
            if b"accept-language" in headers:
                self._check_unmarked(request)
            return
        purposes = " ".join(map(request.header, _PURPOSE_HEADERS)).lower()
        if any(each in purposes for each in _SPECULATIVE):
            raise Forbidden("a prefetch cannot write, and nothing was written. Request it plainly.")
        if not self._is_allowed(request):
            raise _from_another_page()

    def _is_allowed(self, request: Request) -> bool:
        origin, site = request.header(b"origin"), request.header(b"sec-fetch-site").lower()
        if self._cors.allows(origin or "*") or origin == self._public_origin:
            return True
        if site:
            return site in ("same-origin", "none")
        return not origin or origin.partition("://")[2] == request.header(b"host").lower()

    def _check_unmarked(self, request: Request) -> None:
        """A browser marks nothing for a name that it does not know is loopback, like 0.0.0.0."""
        agent, name = request.header(b"user-agent"), _name_in(request.headers.get(b"host", b""))
        is_browser = agent.startswith("Mozilla/") and "compatible;" not in agent
        is_marked_name = f".{name}".endswith(".localhost") or name.startswith(("127.", "::1"))
        is_ours = is_marked_name or name == self._public_host or self._cors.allows("*")
        if self.checks_host and is_browser and not is_ours:
            raise Forbidden(
                "under this name a browser does not say which page a write comes from, so nothing "
                "was written. Use localhost or 127.0.0.1."
            )

    def allows_origin(self, request: Request) -> bool:
        """MCP uses this stricter check, since it must resist a rebound name on any listener."""
        origin = request.header(b"origin")
        if not origin or origin == self._public_origin or self._cors.allows(origin):
            return True
        name = _name_in(request.headers.get(b"host", b""))
        return origin == request.origin() and (name == "localhost" or bool(_address_in(name)))


def _from_another_page() -> Forbidden:
    return Forbidden(
        "a page of another origin cannot write here, and nothing was written. Type the URL or send "
        "it from a program, or have the operator add that origin to CHAT_CORS_ORIGINS."
    )


def _origin_of(url: str) -> str:
    """Return the URL's origin as a browser writes it."""
    scheme, host, *_ = urlsplit(url.lower())
    return f"{scheme}://{host.removesuffix(':443' if scheme == 'https' else ':80')}"


def _name_in(host: bytes) -> str:
    text = host.decode("latin-1").strip().lower()
    return text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]


def _address_in(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_public_name(name: str) -> bool:
    """Return whether public DNS could serve the name. A final dot makes any name public."""
    is_private = f".{name.removesuffix('.')}".endswith(_PRIVATE_SUFFIXES)
    return "." in name and not is_private and _address_in(name) is None
