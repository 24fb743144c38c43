"""What task states and locks cost as they pile up."""

import json
import time
from collections.abc import Iterator
from itertools import count, repeat

from msgspec.structs import replace

from bench import seed, servers
from bench.client import Connection, fetch, median_ms
from bench.report import Run, at_most, figure, row, table
from bench.steady import drive
from bench.traffic import get, post
from tcchat.chat.commands import Say
from tcchat.chat.rules.addressing import Address

_MANY, _FEW = 100_000, 50
_SAMPLES = 200
_BYSTANDER_PER_SECOND = 200


def _compare(name: str, port: int, few: Iterator[bytes], many: Iterator[bytes], most: int) -> None:
    """Take turns, so that a change in the machine's speed falls on both."""
    best = [float("inf")] * 2
    for _ in range(3):
        for side, requests in enumerate((few, many)):
            sample = [next(requests) for _ in range(_SAMPLES)]
            best[side] = min(best[side], median_ms(port, sample))
    row(name, figure(best[0], "ms"), *at_most(best[1] / best[0], most, "x"))


def _dependents(room: str, shape: str) -> Iterator[Say]:
    for seq, each in enumerate(seed.mail(room, room, _MANY + 1), 1):
        need = 1 if shape == "fan" else seq - 1
        yield replace(each, address=Address((room,), needs=(str(need),))) if seq > 1 else each


def _lists(run: Run) -> None:
    sources = seed.mail("few", "few", _FEW), seed.mail("many", "many", _MANY)
    with servers.tcchat(seed.chat(run.directory / "lists", *sources)) as server:
        for query in ("r={}", "to={}", "r={}&state=done"):
            few, many = (
                get(f"/tasks?format=json&{query.format(each)}") for each in ("few", "many")
            )
            _compare(f"`/tasks?{query.format('…')}`", server.port, repeat(few), repeat(many), 2)
        with Connection(server.port) as one, Connection(server.port) as other:
            sends = []
            for connection, inbox in ((one, "few"), (other, "many")):
                connection.send(get(f"/inbox/{inbox}/take/w?r=else&trust=~agent-1&wait=300"))
                path = "/r/else/say/eve/{}?reply=short&to=" + inbox
                sends.append(map(get, map(path.format, count())))
            _compare("A send, while a take with `r` and `trust` waits", server.port, *sends, 2)


def _failure(run: Run, shape: str) -> None:
    root = seed.chat(run.directory / shape, _dependents(shape, shape))
    with servers.tcchat(root) as server:
        started, slowest = time.perf_counter(), 0.0
        fetch(server.port, get(f"/r/{shape}/say/lead/stop?re=1&act=cancel&reply=short"))
        says = (get(f"/r/lobby/say/bob/{number}?reply=short") for number in count())
        while (
            "waiting" in json.loads(fetch(server.port, get("/tasks?limit=1&format=json")))["counts"]
        ):
            outcome = drive(server.port, says, _BYSTANDER_PER_SECOND, 1)
            slowest = max(slowest, *outcome.milliseconds)
        seconds = figure(time.perf_counter() - started, "s")
    name = f"The slowest say while a {shape} of {_MANY:,} dependents fails, in {seconds}"
    row(name, "", *at_most(slowest, 150, "ms"))


def _locks(run: Run) -> None:
    shapes = ("src/module{}/**", "src/api/handler{}.py", "docs/chapter{}/*.md", "tests/test_{}_*")
    with servers.tcchat(run.directory / "locks") as server:
        for project, total in (("few", 10), ("many", 1000)):
            for number in range(total):
                fields = {"path": shapes[number % len(shapes)].format(number)}
                fetch(server.port, post(f"/locks/{project}/take/agent-{number}", fields))
        for name, route in [
            ("Take a lock", "/take/ada?path=src/api/routes.py&path=docs/intro/"),
            ("Check a path", "?path=src/module4/models/user.py"),
        ]:
            few, many = (repeat(get(f"/locks/{project}{route}")) for project in ("few", "many"))
            _compare(f"{name} among 1,000, over 10", server.port, few, many, 3)


def measure(run: Run) -> None:
    table(f"With {_MANY:,} tasks, over {_FEW}", "With few", "Measured", "Target")
    _lists(run)
    for shape in ("fan", "chain"):
        _failure(run, shape)
    _locks(run)
