"""A treq client that sends paths exactly as written."""

import json
from dataclasses import dataclass
from io import BytesIO

import treq
from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.web.client import Agent, FileBodyProducer, HTTPConnectionPool
from twisted.web.http_headers import Headers


@dataclass
class Response:
    status: int
    headers: dict
    """Keyed by lower-case name."""
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def lines(self):
        return self.text.split("\n")[:-1]

    def json(self):
        return json.loads(self.body)


class Client:
    """Each call starts at once and returns a Deferred, so a test can park one and go on."""

    def __init__(self, url, source="127.0.0.1"):
        self.url = url
        self._pool = HTTPConnectionPool(reactor)
        self._pool.retryAutomatically = False  # our GETs write
        self._pool.maxPersistentPerHost = 64
        self._agent = Agent(reactor, pool=self._pool, bindAddress=(source, 0))

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def post(self, path, body, headers=None):
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.request("POST", path, raw, headers)

    def request(self, method, path, body=None, headers=None):
        return Deferred.fromCoroutine(self._request(method, path, body, headers))

    async def json(self, path):
        response = await self.get(path)
        assert response.status == 200, response.text
        return response.json()

    def open(self, method, path, body=None, headers=None):
        """Fire with the response as soon as its head arrives, for reading a stream."""
        return self._agent.request(
            method.encode(),
            (self.url + path).encode(),
            Headers({name: [value] for name, value in (headers or {}).items()}),
            None if body is None else FileBodyProducer(BytesIO(body)),
        )

    async def _request(self, *arguments):
        response = await self.open(*arguments)
        headers = {
            name.decode().lower(): b", ".join(values).decode()
            for name, values in response.headers.getAllRawHeaders()
        }
        if isinstance(response.length, int) and response.length:
            headers["content-length"] = str(response.length)
        return Response(response.code, headers, await treq.content(response))

    def close(self):
        """Close idle connections. Later requests open new ones."""
        return self._pool.closeCachedConnections()


async def until(condition, seconds=20):
    """Turn the real reactor until `condition()` holds, for what happens on other sockets."""
    deadline = reactor.seconds() + seconds
    while not (value := condition()):
        assert reactor.seconds() < deadline, "the condition never held"
        await deferLater(reactor, 0.001)
    return value
