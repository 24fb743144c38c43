"""A server as one caller sees it, with every reply checked."""

import json
import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

from bench.client import Connection
from bench.traffic import bearing, closing, get, numbered
from bench.wrk import CONNECTIONS

_REFUSED = re.compile(rb'"isError": ?true|"error\\?": ?[{"\\]')
"""MCP and batches refuse with status 200. A batch over MCP does so inside a JSON string."""


def checked(reply: bytes, expected: bytes = b"") -> bytes:
    if reply.startswith((b'{"jsonrpc"', b'{"results"')) and _REFUSED.search(reply):
        raise RuntimeError(f"refused: {reply[:400]!r}")
    if expected not in reply:
        raise RuntimeError(f"{expected[:80]!r} is not in the reply: {reply[:400]!r}")
    return reply


@dataclass(frozen=True)
class Target:
    port: int
    secret: str | None = None
    closes: bool = False
    """Whether each timed request has a connection of its own."""

    def closing(self) -> Self:
        return replace(self, closes=True)

    def with_token(self, request: bytes) -> bytes:
        return bearing(self.secret, request) if self.secret else request

    def as_timed(self, request: bytes) -> bytes:
        return self.with_token(closing(request) if self.closes else request)

    def ready(self, request: bytes) -> bytes:
        """To be sent without wrk."""
        return numbered(self.with_token(request))

    def fetch(self, request: bytes, expected: bytes = b"") -> bytes:
        with Connection(self.port) as connection:
            return checked(connection.fetch(self.ready(request)), expected)

    def json(self, path: str, headers: str = "") -> Any:
        return json.loads(self.fetch(get(path, headers)))

    def fetch_all(self, requests: Iterable[bytes]) -> list[bytes]:
        """Many at a time, so that writes share their commits."""
        requests, replies = iter(requests), []
        with ExitStack() as stack:
            pool = [stack.enter_context(Connection(self.port)) for _ in range(CONNECTIONS)]
            while wave := list(zip(pool, islice(requests, CONNECTIONS), strict=False)):
                for connection, request in wave:
                    connection.send(self.ready(request))
                replies += [checked(connection.reply()) for connection, _ in wave]
        return replies
