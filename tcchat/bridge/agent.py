"""Connections to the feed, for any host that a URL can name."""

from typing import Any
from urllib.parse import urlsplit

from twisted.internet.defer import Deferred
from twisted.internet.endpoints import TCP4ClientEndpoint
from twisted.web.client import URI, Agent, HTTPConnectionPool
from twisted.web.http_headers import Headers
from twisted.web.iweb import IAgent, IAgentEndpointFactory, IBodyProducer, IResponse
from zope.interface import implementer

STAND_IN = "http://feed.invalid"
"""treq is given this, since it takes every host for a DNS name, which [::1] is not."""


@implementer(IAgent)
class FeedAgent:
    """This agent sends every request to one URL, and keeps treq from inflating the reply.

    It would do that before any cap could apply.
    """

    def __init__(self, reactor: Any, pool: HTTPConnectionPool, url: str) -> None:
        self._url = url.encode()
        parts = urlsplit(url)
        self._host = parts.netloc.encode()
        self._agent: IAgent = (
            Agent.usingEndpointFactory(reactor, _AnyName(reactor), pool)
            if "_" in parts.netloc
            else Agent(reactor, pool=pool)
        )

    def request(
        self,
        method: bytes,
        uri: bytes,
        headers: Headers | None = None,
        bodyProducer: IBodyProducer | None = None,
    ) -> Deferred[IResponse]:
        headers = headers or Headers()
        headers.setRawHeaders(b"accept-encoding", [b"identity"])
        headers.setRawHeaders(b"host", [self._host])
        return self._agent.request(method, self._url, headers, bodyProducer).addCallback(_as_sent)


def _as_sent(response: IResponse) -> IResponse:
    response.headers.removeHeader(b"content-encoding")
    return response


@implementer(IAgentEndpointFactory)
class _AnyName:
    """Containers' names often hold an underscore, which Twisted's usual endpoint refuses."""

    def __init__(self, reactor: Any) -> None:
        self._reactor = reactor

    def endpointForURI(self, uri: URI) -> TCP4ClientEndpoint:
        return TCP4ClientEndpoint(self._reactor, uri.host.decode(), uri.port)
