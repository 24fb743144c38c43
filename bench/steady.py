"""Requests at a fixed rate. Each is timed from when it was due, so a stall cannot hide."""

import gc
import re
import select
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

from bench.client import Connection, percentile
from bench.traffic import get

_POOL = 512
_NEXT = re.compile(rb"\nnext: (\S+)")

Loop = Callable[[Connection], bytes]
"""Makes a connection's next request from its last reply: a long-poller, or an exporter."""


@dataclass
class Outcome:
    milliseconds: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)
    looped: int = 0

    @property
    def p99(self) -> float:
        return percentile(self.milliseconds, 99)

    @property
    def failures(self) -> int:
        return sum(count for status, count in self.statuses.items() if status >= 300)


def next_link(connection: Connection) -> str:
    if not (link := _NEXT.search(connection.body)):
        raise RuntimeError(f"a reply has no next: line: {connection.body[:400]!r}")
    return link[1].decode()


def drive(
    port: int,
    requests: Iterator[bytes],
    per_second: float,
    seconds: float,
    loops: dict[Connection, Loop] | None = None,
) -> Outcome:
    """`loops` are connections with a request outstanding. They are kept going, but not timed."""
    outcome, loops = Outcome(), loops or {}
    with ExitStack() as stack:
        gc.disable()
        stack.callback(gc.enable)
        poller = stack.enter_context(select.epoll())
        idle = deque(stack.enter_context(Connection(port, keep_body=False)) for _ in range(_POOL))
        idle[-1].fetch(get("/healthz"))  # so that accepting the pool is not timed
        connections = {each.socket.fileno(): each for each in (*idle, *loops)}
        for descriptor in connections:
            poller.register(descriptor, select.EPOLLIN)
        due_at: dict[Connection, float] = {}
        started, sent, total = time.perf_counter(), 0, int(per_second * seconds)
        while sent < total or due_at:
            now = time.perf_counter()
            if now > started + seconds * 10:
                raise TimeoutError("the server fell hopelessly behind")
            while idle and sent < total and (due := started + sent / per_second) <= now:
                connection = idle.popleft()
                connection.send(next(requests))
                due_at[connection] = due
                sent += 1
            for descriptor, _ in poller.poll(0.001, 64):
                connection = connections[descriptor]
                if not connection.read_some():
                    continue
                outcome.statuses[connection.status] += 1
                if connection in loops:
                    outcome.looped += 1
                    connection.send(loops[connection](connection))
                else:
                    waited = time.perf_counter() - due_at.pop(connection)
                    outcome.milliseconds.append(waited * 1000)
                    idle.append(connection)
    return outcome
