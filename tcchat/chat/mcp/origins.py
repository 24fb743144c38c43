"""Which web pages may call /mcp."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from tcchat.settings import Settings
from tcchat.web.cors import Cors
from tcchat.web.request import Request


class Origins:
    def __init__(self, settings: Settings) -> None:
        self._cors = Cors(settings.cors_origins)
        self._public = settings.public_url and _origin_of(settings.public_url)

    def allow(self, request: Request) -> bool:
        origin = request.header(b"origin")
        if not origin or origin == self._public or self._cors.allows(origin):
            return True
        # A page whose name was rebound to our address also sends an Origin that matches Host.
        return origin == request.origin() and _needs_no_dns(origin)


def _origin_of(url: str) -> str:
    """As a browser writes it."""
    scheme, host, *_ = urlsplit(url.lower())
    return f"{scheme}://{host.removesuffix(':443' if scheme == 'https' else ':80')}"


def _needs_no_dns(origin: str) -> bool:
    try:
        host = urlsplit(origin).hostname or ""
        return host == "localhost" or bool(ip_address(host))
    except ValueError:
        return False
