"""The reaper against writes that expire, arriving as fast as wrk can send them.

The store starts with as many receipts of retry ids as it may keep, so each new one puts it over.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

from bench import seed, servers
from bench.report import Run, at_most, figure, row, table
from bench.steady import drive
from bench.target import Target
from bench.traffic import SHORT, escape, get, post, say
from bench.wrk import UNIQUE, throughput
from tcchat.chat.commands.base import receipt_key
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.formats import SCHEMA
from tcchat.chat.store.records import QUEUE_BOUNDS, Queue, Receipt
from tcchat.chat.store.store import Store
from tcchat.storage.database import Database

_SECONDS = 15
_ROOMS = [f"busy-{number}" for number in range(64)]
_BATCH = 100
_BYSTANDER_PER_SECOND = 200
_LIFE_SECONDS = 1
_REAP_SECONDS = 2
"""Far less than the default, so that a short flood meets the reaper several times."""
_BACKLOG_SECONDS = 5
_DRAIN_SECONDS = 5
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class _Flood:
    requests: list[bytes]
    queue: Queue
    writes_each: int = 1


def _floods() -> dict[str, _Flood]:
    lease = f"/kv/presence/{UNIQUE}/set/{escape(SHORT)}?ttl={_LIFE_SECONDS}"
    # Texts this short are never taken for copies.
    batch = {"from": "agent", "id": f"batch-{UNIQUE}", "messages": [{"text": "tick"}] * _BATCH}
    return {
        f"Leases of {_LIFE_SECONDS} s": _Flood([get(lease)], Queue.LEASES),
        f"Mail that lasts {_LIFE_SECONDS} s": _Flood(
            [say(f"e-{room}", query="?to=nobody&reply=short") for room in _ROOMS],
            Queue.EPHEMERAL_PENDING,
        ),
        "Says with an id": _Flood(
            [get(f"/r/{room}/say/agent/tick?reply=short&id=retry-{UNIQUE}") for room in _ROOMS],
            Queue.RECEIPTS,
        ),
        f"Batches of {_BATCH} with an id": _Flood(
            [post(f"/r/{room}/batch", batch) for room in _ROOMS], Queue.RECEIPTS, _BATCH
        ),
    }


@dataclass(slots=True)
class _OldReceipt:
    """What a say with an id leaves, without the cost of the say."""

    number: int

    def apply(self, batch: Batch) -> None:
        key = receipt_key(_ROOMS[self.number % len(_ROOMS)], "old", f"{self.number:016}")
        batch.put_receipt(key, Receipt(bytes(16), 1, batch.uptime + self.number // 1000), None)


def build(root: Path) -> Path:
    return seed.chat(
        root,
        seed.messages("quiet", 50, at=seed.moment(seconds_ago=3600)),
        map(_OldReceipt, range(QUEUE_BOUNDS[Queue.RECEIPTS])),
    )


def _bystander() -> Iterator[bytes]:
    return cycle([get("/r/quiet"), get("/kv/quiet/status/set/fine")])


def _endure(port: int, name: str, flood: _Flood, backlog: Callable[[], int]) -> None:
    Target(port).fetch(flood.requests[0])
    with ThreadPoolExecutor() as threads:
        flooding = threads.submit(throughput, port, flood.requests, _SECONDS)
        bystander = threads.submit(drive, port, _bystander(), _BYSTANDER_PER_SECOND, _SECONDS)
        peak = 0
        while not flooding.done():
            peak = max(peak, backlog())
            time.sleep(0.05)
        ended = time.perf_counter()
        while backlog() > 0 and time.perf_counter() < ended + _PATIENCE_SECONDS:
            time.sleep(0.05)
        drained = time.perf_counter() - ended
    Target(port).fetch(flood.requests[-1])
    if not peak:
        raise RuntimeError(f"{name}: the flood left nothing to reap")
    if failures := bystander.result().failures:
        raise RuntimeError(f"{name}: {failures} of the bystander's requests failed")
    rate = flooding.result().per_second * flood.writes_each
    row(
        name,
        figure(rate, "/s"),
        figure(peak),
        *at_most(peak / rate, _BACKLOG_SECONDS, "s"),
        *at_most(drained, _DRAIN_SECONDS, "s"),
        *at_most(bystander.result().p99, 50, "ms"),
    )


def withstand(root: Path) -> None:
    table(
        f"A flood of {_SECONDS} s",
        "Writes",
        "Largest backlog",
        "In seconds of the flood",
        "Target",
        "Gone after",
        "Target",
        "A bystander's p99",
        "Target",
    )
    settings = {"ephemeral_ttl_seconds": _LIFE_SECONDS, "reap_seconds": _REAP_SECONDS}
    with (
        servers.tcchat(root, **settings) as server,
        closing(Database(root, SCHEMA, readonly=True)) as database,
    ):
        store = Store(database)

        def backlog(queue: Queue) -> int:
            with store.read() as snapshot:
                return snapshot.read_totals().queued[queue] - QUEUE_BOUNDS.get(queue, 0)

        for name, each in _floods().items():
            _endure(server.port, name, each, partial(backlog, each.queue))


def measure(run: Run) -> None:
    withstand(build(run.directory / "flood"))
