"""What /me, /members and /search cost as the store grows, and what /me costs to read."""

import json
import select
import time
from collections.abc import Callable, Sequence

import psutil
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from bench import seed, servers
from bench.client import Connection, fetch, median_ms, milliseconds
from bench.report import Run, at_most, figure, row, table
from bench.servers import Running
from bench.suites.tokens import _MODEL, _TEXTS
from bench.traffic import SHORT, bearing, get, post, source_code
from tcchat.tokens import new_secret

_TASKS = 100_000
_MESSAGES = 200_000
_ROOMS = 20
_BODIES = 2500
_BODY_BYTES = 20_000
_SAMPLES = 500
_BATCH = 1000


def _post_all(port: int, room: str, messages: Sequence[object], **shared: str) -> None:
    for start in range(0, len(messages), _BATCH):
        fields = shared | {"messages": messages[start : start + _BATCH]}
        results = json.loads(fetch(port, post(f"/r/{room}/batch", fields)))["results"]
        if any(each["status"] != 200 for each in results):
            raise RuntimeError(f"a batch was refused: {results[-1]}")


def _cpu_ms(server: Running, action: Callable[[], object]) -> float:
    """The server's own time, which a busy machine changes less than it does the clock's."""
    process = psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    action()
    return (sum(process.cpu_times()[:2]) - before) * 1000


def _cost(server: Running, path: str) -> tuple[float, float]:
    times: list[float] = []
    cpu = _cpu_ms(server, lambda: times.append(median_ms(server.port, [get(path)] * _SAMPLES)))
    return times[0], cpu / _SAMPLES


def _add_tasks(port: int, numbers: range) -> None:
    """Half are ada's own, and half are in her inbox."""
    for name, to in (("ada", "builds"), ("lead", "ada")):
        messages = [{"text": f"{number} {SHORT}"} for number in numbers[::2]]
        _post_all(port, f"from-{name}", messages, to=to, **{"from": name})


def _growth(run: Run) -> None:
    paths = "/me?nick=ada", "/members"
    with servers.tcchat(run.directory / "growth") as server:
        _add_tasks(server.port, range(50))
        fetch(server.port, get("/inbox/builds/take/ada?limit=12&lease=86400"))
        few = [_cost(server, path) for path in paths]
        _add_tasks(server.port, range(50, _TASKS))
        many = [_cost(server, path) for path in paths]
    for path, (ms, cpu), (later_ms, later_cpu) in zip(paths, few, many, strict=True):
        row(f"`{path}` with 50 tasks", figure(ms, "ms"), "")
        row(f"With {_TASKS:,}, against that", *at_most(later_ms / ms, 2, "x"))
        row("The same in CPU time", *at_most(later_cpu / cpu, 2, "x"))


def _tokens(run: Run) -> None:
    root = run.directory / "tokens"
    ada, bob = new_secret(), new_secret()
    seed.chat(root, [seed.token("ada", ada), seed.token("bob", bob)])
    with servers.tcchat(root) as server:
        sends = (bob, "ada"), (bob, "builds"), (ada, "bob")
        for number, text in enumerate(_TEXTS[:9]):
            secret, to = sends[number % 3]
            fields = {"text": text.partition(" (")[0], "to": to}  # a member may repeat itself
            fetch(server.port, bearing(secret, post("/r/review", fields)))
        locks = "path=src/api/**&path=README.md&path=tests/test_api.py&why=refactor"
        for path in ("/inbox/builds/take/ada?limit=3", f"/locks/shop/take/ada?{locks}"):
            fetch(server.port, bearing(ada, get(path)))
        text = fetch(server.port, bearing(ada, get("/me"))).decode()
    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json")).compile()
    count = len(tokenizer.encode(text).ids)
    row("`/me` with three of each kind, in GPT-2's tokens", *at_most(count, 299))


def _search_once(port: int) -> tuple[float, float]:
    """Return how long it took, and the longest that another caller waited meanwhile."""
    with Connection(port) as searcher, Connection(port, source="127.0.0.3") as bystander:
        started, worst = time.perf_counter(), 0.0
        searcher.send(get("/search?q=nowhere-358&format=json"))
        while not select.select([searcher.socket], [], [], 0.005)[0]:
            worst = max(worst, milliseconds(lambda: bystander.fetch(get("/r/r0?limit=1"))))
        if not json.loads(searcher.reply())["complete"]:
            raise RuntimeError("the search stopped short")
        return (time.perf_counter() - started) * 1000, worst


def _search(run: Run) -> None:
    code = source_code(_BODY_BYTES)
    with servers.tcchat(run.directory / "search") as server:
        for room in range(_ROOMS):
            plain = (_MESSAGES - _BODIES) // _ROOMS
            messages = [{"text": f"{number} {SHORT}"} for number in range(plain)]
            _post_all(server.port, f"r{room}", messages, **{"from": "ada"})
        for start in range(0, _BODIES, 10):
            # Every other body goes beyond ASCII, which is slower to compare without case.
            bodies = [{"body": f"{n} {'é—' * (n % 2)}{code}"} for n in range(start, start + 10)]
            _post_all(server.port, f"r{start // 10 % _ROOMS}", bodies, **{"from": "ada"})
        runs: list[tuple[float, float]] = []
        cpu = _cpu_ms(server, lambda: runs.extend(_search_once(server.port) for _ in range(5)))
    row(
        f"A search of {_MESSAGES:,} messages and 50 MB of bodies", *at_most(min(runs)[0], 500, "ms")
    )
    row("The same in CPU time", *at_most(cpu / len(runs), 500, "ms"))
    row("A bystander's longest wait", *at_most(max(worst for _, worst in runs), 150, "ms"))


def measure(run: Run) -> None:
    table("Finding", "Measured", "Target")
    _search(run)
    _tokens(run)
    _growth(run)
