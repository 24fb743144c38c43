"""tcchat beside the nearest peer that also syncs to disk: Redis behind Webdis."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from threading import Event

from bench import seed, servers
from bench.client import Connection, fetch, milliseconds
from bench.report import Run, at_least, at_most, figure, row, table
from bench.steady import drive
from bench.traffic import SHORT, escape, file, get, post, say
from bench.wrk import CONNECTIONS, UNIQUE, throughput, wrk
from tcchat.chat.commands import Say
from tcchat.chat.rules.addressing import Address
from tcchat.chat.rules.duplicates import MAX_TEXTS

_COLD = 2000
_BATCH = 100
_MOST_TASKS_PER_SECOND = 12_000
_BYSTANDER_PER_SECOND = 200


def _head(port: int, room: str) -> int:
    return int(json.loads(fetch(port, get(f"/r/{room}?limit=1&format=json")))["head_seq"])


def _batches() -> list[bytes]:
    """More texts than the duplicate filter remembers, so that none is refused as a copy."""
    messages = [{"text": f"{number:012} {SHORT}"} for number in range(2 * MAX_TEXTS)]
    return [
        post("/r/batched/batch", {"from": "a", "messages": messages[start : start + _BATCH]})
        for start in range(0, len(messages) - _BATCH, _BATCH)
    ]


def _batched(port: int, requests: list[bytes], seconds: int) -> float:
    """By what was stored, since a batch gets 200 even if its messages are refused."""
    before = _head(port, "batched")
    sent = throughput(port, requests, seconds).per_second * _BATCH
    return min(sent, (_head(port, "batched") - before) / seconds)


def _tasks(run: Run) -> float:
    count = _MOST_TASKS_PER_SECOND * run.seconds * run.repeats
    task = Say(seed.moment(), "work", "lead", SHORT, may_create=True, address=Address(("jobs",)))
    rates = []
    with servers.tcchat(seed.chat(run.directory / "tasks", repeat(task, count))) as server:
        for _ in range(run.repeats):
            before = _head(server.port, "work")
            wrk("answer.lua", server.port, run.seconds, CONNECTIONS)
            rates.append((_head(server.port, "work") - before) / run.seconds)
    return max(rates)


def _transfer(port: int, request: bytes, seconds: int) -> tuple[float, float]:
    """MB/s of 1 MiB requests on two connections, and the p99 of another address's reads."""
    stop = Event()

    def keep_sending() -> int:
        with Connection(port, keep_body=False, source="127.0.0.2") as connection:
            count = 0
            while not stop.is_set():
                connection.fetch(request)
                count += 1
        return count

    with ThreadPoolExecutor() as threads:
        senders, outcomes = [threads.submit(keep_sending) for _ in range(2)], []
        try:
            reads = repeat(get("/r/files?limit=1"))
            elapsed = milliseconds(
                lambda: outcomes.append(drive(port, reads, _BYSTANDER_PER_SECOND, seconds))
            )
        finally:
            stop.set()
    return sum(each.result() for each in senders) * 2**20 / elapsed / 1000, outcomes[0].p99


def _bodies(run: Run) -> None:
    data = random.Random(1).randbytes(2**20)
    settings = {"dupe_filter_seconds": 0, "rate_bytes_per_day": 10**12}
    with servers.tcchat(run.directory / "bodies", **settings) as server:
        fetch(server.port, file("/r/kept/file/a/blob?reply=short", data))
        for name, request, target in (
            ("in", file("/r/files/file/a/blob?reply=short", data), 100),
            ("out", get("/r/kept/m/1/raw"), 400),
        ):
            rate, p99 = max(
                _transfer(server.port, request, run.seconds) for _ in range(run.repeats)
            )
            measured, verdict = at_least(rate, target, "MB/s")
            row(f"1 MiB bodies {name}", measured, "", "", verdict)
            measured, verdict = at_most(p99, 20, "ms")
            row("A bystander's p99 meanwhile", measured, "", "", verdict)


def _fill(port: int, lists: list[str]) -> None:
    texts = "/".join(escape(f"{number:012} {SHORT}") for number in range(50))
    with Connection(port) as connection:
        for name in lists:
            connection.fetch(get(f"/RPUSH/{name}/{texts}"))


def measure(run: Run) -> None:
    cold = [seed.name("r", number) for number in range(_COLD)]
    root = seed.chat(
        run.directory / "chat",
        *(seed.messages(room, seed.FULL_RING_MESSAGES) for room in ("full", "busy", "batched")),
        *(seed.messages(room, 50) for room in cold),
    )
    theirs = {
        "hot": [get("/LRANGE/full/-50/-1")],
        "cold": [get(f"/LRANGE/{name}/-50/-1") for name in cold],
        "append": [get(f"/RPUSH/busy/{UNIQUE}%20{escape(SHORT)}")],
    }
    ours = {
        "Read 50 messages": ([get("/r/full")], "hot", 2),
        "The same with `reply=short`": ([get("/r/full?reply=short")], "hot", 2),
        f"Read 50, over {_COLD:,} rooms": ([get(f"/r/{name}") for name in cold], "cold", 0),
        "Those with `reply=short`": ([get(f"/r/{name}?reply=short") for name in cold], "cold", 0),
        "Say, with `reply=short`": ([say("busy", query="?reply=short")], "append", 0.22),
    }
    best, batched, batches = dict.fromkeys([*theirs, *ours], 0.0), 0.0, _batches()
    with (
        servers.webdis(run.directory) as webdis,
        servers.tcchat(root, rate_bytes_per_day=10**12) as server,
    ):
        _fill(webdis.port, ["full", *cold])
        work = [(name, webdis.port, each) for name, each in theirs.items()]
        work += [(name, server.port, each[0]) for name, each in ours.items()]
        for _ in range(run.repeats):
            for name, port, requests in work:
                best[name] = max(best[name], throughput(port, requests, run.seconds).per_second)
            batched = max(batched, _batched(server.port, batches, run.seconds))

    table("Work", "tcchat", "Redis", "Ratio", "Target")
    rows = [(name, best[name], best[peer], target) for name, (_, peer, target) in ours.items()]
    rows.append((f"Messages in batches of {_BATCH}", batched, best["append"], 1.5))
    for name, rate, peer, target in rows:
        ratio = at_least(rate / peer, target) if target else (figure(rate / peer), "")
        row(name, figure(rate, "/s"), figure(peer, "/s"), *ratio)
    tasks, says = _tasks(run), best["Say, with `reply=short`"]
    row(
        "Tasks taken and answered, over our says",
        figure(tasks, "/s"),
        "",
        *at_least(tasks / says, 0.4),
    )
    _bodies(run)
