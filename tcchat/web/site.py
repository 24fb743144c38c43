"""The factory that gives each connection a channel to an application."""

from twisted.internet.interfaces import IAddress, IProtocolNegotiationFactory
from twisted.internet.protocol import ServerFactory
from zope.interface import implementer

from tcchat.web.application import Application
from tcchat.web.callers import Callers
from tcchat.web.channel import Channel
from tcchat.web.connections import Connections


@implementer(IProtocolNegotiationFactory)
class Site(ServerFactory):
    noisy = False

    def __init__(
        self, connections: Connections, callers: Callers, application: Application
    ) -> None:
        self.application = application
        self._connections = connections
        self._callers = callers

    def buildProtocol(self, addr: IAddress | None) -> Channel:
        peer = self._callers.at(getattr(addr, "host", ""))
        return Channel(self._connections, self._callers, self.application, peer)

    @property
    def needs_addresses(self) -> bool:
        """Return whether the site tells callers apart by their sockets."""
        return bool(self.application.admission) and not self._callers.proxy_header

    def listens_on_loopback(self) -> None:
        if (admission := self.application.admission) and self.needs_addresses:
            admission.browsers.checks_host = True

    def acceptableProtocols(self) -> list[bytes]:
        """Without this, a TLS handshake fails for every client that offers ALPN, as curl does."""
        return [b"http/1.1"]
