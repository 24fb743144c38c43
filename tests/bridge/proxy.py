"""A loopback proxy in front of a real feed, which misbehaves as it is told."""

import json
from collections import deque

from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.web.resource import Resource
from twisted.web.server import NOT_DONE_YET, Site

from tests.support.client import Client


class Proxy(Resource):
    """A fault is `async def fault(exchange)`. `script` holds one for each POST to come."""

    isLeaf = True

    def __init__(self, upstream_url, strips_key=False, tls=None):
        super().__init__()
        self.upstream = Client(upstream_url)
        self.strips_key = strips_key
        self.script = deque()
        self.outage = None
        """A fault for every request, while it is set."""
        self.exchanges = []
        site = Site(self, timeout=None)
        site.log = lambda request: None
        if tls:
            self._port = reactor.listenSSL(0, site, tls, interface="127.0.0.1")
        else:
            self._port = reactor.listenTCP(0, site, interface="127.0.0.1")
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._port.getHost().port}"

    @property
    def posts(self):
        return [each for each in self.exchanges if each.body is not None]

    def render(self, request):
        exchange = Exchange(self, request)
        self.exchanges.append(exchange)
        scripted = exchange.body is not None and self.script and not self.outage
        fault = self.script.popleft() if scripted else self.outage or relay
        Deferred.fromCoroutine(fault(exchange)).addErrback(lambda _: exchange.drop())
        return NOT_DONE_YET

    async def close(self):
        await self._port.stopListening()
        await self.upstream.close()


class Exchange:
    def __init__(self, proxy, request):
        self.request = request
        self.path = request.uri.decode()
        self.key = request.getHeader("idempotency-key")
        self.body = json.load(request.content) if request.method == b"POST" else None
        self.was_forwarded = self.is_abandoned = False
        self._proxy = proxy
        self._transport = request.transport
        request.notifyFinish().addErrback(lambda _: setattr(self, "is_abandoned", True))

    async def forward(self):
        if self.body is None:
            return await self._proxy.upstream.get(self.path)
        headers = {} if self._proxy.strips_key else {"Idempotency-Key": self.key}
        response = await self._proxy.upstream.post(self.path, self.body, headers)
        self.was_forwarded = True
        return response

    def begin(self, status, headers, body):
        self.request.setResponseCode(status)
        for name, value in headers.items():
            self.request.setHeader(name, value)
        self.request.write(body)

    def reply(self, status, headers, body):
        if not self.is_abandoned:
            self.begin(status, {**headers, "content-length": str(len(body))}, body)
            self.request.finish()

    def drop(self):
        self._transport.abortConnection()


async def relay(exchange):
    response = await exchange.forward()
    headers = {name: value for name, value in response.headers.items() if name.startswith("x-")}
    exchange.reply(response.status, headers, response.body)


def answer(status, headers=None, body=b"{}", commit=False):
    async def fault(exchange):
        if commit:
            await exchange.forward()
        exchange.reply(status, headers or {}, body)

    return fault


async def drop_request(exchange):
    exchange.drop()


async def drop_reply(exchange):
    await exchange.forward()
    exchange.drop()


async def stall(exchange):
    """The test may still forward or relay it, later."""


async def stall_reply(exchange):
    await exchange.forward()


async def stall_body(exchange):
    await exchange.forward()
    exchange.begin(201, {}, b'{"id": ')
