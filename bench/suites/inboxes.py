"""What inboxes cost: a take against the backlog, an addressed say, a read, a wake, and grids."""

import json
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count

from bench import seed, servers
from bench.client import Connection, fetch, milliseconds
from bench.grid import inboxes, team
from bench.matrix import both, rank
from bench.report import Run, at_least, at_most, figure, row, table
from bench.traffic import SHORT, get, post, say
from bench.wrk import UNIQUE, throughput

_BACKLOG = 100_000
_SAMPLES = 300
_BATCH = 1000
_WAITING = 1000
_PAGE = 50
_COLD = 2000

_numbers = count()


def _send(connection: Connection, room: str, inbox: str, how_many: int) -> None:
    for start in range(0, how_many, _BATCH):
        size = min(_BATCH, how_many - start)
        messages = [{"text": f"{next(_numbers)} {SHORT}"} for _ in range(size)]
        fields = {"from": "lead", "to": inbox, "tries": 1000, "messages": messages}
        results = json.loads(connection.fetch(post(f"/r/{room}/batch", fields)))["results"]
        if any(each["status"] != 200 for each in results):
            raise RuntimeError(f"a batch was refused: {results[-1]}")


def _take(connection: Connection, inbox: str, query: str = "") -> list[dict[str, str]]:
    taken = json.loads(connection.fetch(get(f"/inbox/{inbox}/take/w?format=json{query}")))
    if not taken["messages"]:
        raise RuntimeError(f"nothing to take from {inbox}")
    return list(taken["messages"])


def _take_ms(connection: Connection, inbox: str) -> float:
    """Each task is given back, so that the inbox keeps its size."""
    times, taken = [], []
    for _ in range(_SAMPLES):
        times.append(milliseconds(lambda: taken.extend(_take(connection, inbox, "&r=named"))))
        connection.fetch(get(f"/inbox/{inbox}/fail/{taken[-1]['ticket']}/later"))
    return statistics.median(times)


def _backlog(run: Run) -> None:
    with servers.tcchat(run.directory / "backlog") as server, Connection(server.port) as connection:
        _send(connection, "named", "few", 10)
        few = _take_ms(connection, "few")
        _send(connection, "named", "many", _BACKLOG // 2)
        for _ in range(_BACKLOG // 2 // 200):
            _take(connection, "many", "&limit=200&lease=3600")
        _send(connection, "other", "many", _BACKLOG // 2 - 10)
        _send(connection, "named", "many", 10)
        many = _take_ms(connection, "many")
    row("Take, with 10 pending", figure(few, "ms"), "")
    row(f"Take, with {_BACKLOG:,} held or elsewhere, against that", *at_most(many / few, 2, "x"))


def _addressed(run: Run) -> None:
    rates = {"": 0.0, "?to=bob": 0.0}
    for repeat in range(run.repeats):
        for query, best in rates.items():
            with servers.tcchat(run.directory / f"say-{repeat}-{len(query)}") as server:
                rate = throughput(server.port, [say("team", query=query)], run.seconds).per_second
            rates[query] = max(best, rate)
    row("Plain says", figure(rates[""], "/s"), "")
    row("Addressed says, against that", *at_least(rates["?to=bob"] / rates[""], 0.7, "x"))


def _reads(run: Run) -> None:
    """A page is checked against the store after any write, and made afresh if it has changed."""
    names = [f"in-{number}" for number in range(_COLD)]
    root = seed.chat(run.directory / "reads", *(seed.mail(each, each, _PAGE) for each in names))
    write = get(f"/kv/notes/one/set/{UNIQUE}")
    mixes: dict[str, Callable[[str], list[bytes]]] = {
        f"Read {_PAGE} of an inbox, over {_PAGE} of a room": lambda path: [get(path + names[0])],
        "The same, with a write for each 9 reads": lambda path: [
            *[get(path + names[0])] * 9,
            write,
        ],
        f"The same, from {_COLD:,} of each in turn": lambda path: [get(path + e) for e in names],
    }
    with servers.tcchat(root) as server:
        if fetch(server.port, get(f"/inbox/{names[0]}")).count(b"\n[") != _PAGE:
            raise RuntimeError("the inbox shows fewer messages than the room")
        for name, mix in mixes.items():
            best = dict.fromkeys(("/inbox/", "/r/"), 0.0)
            for path in [*best] * run.repeats:
                rate = throughput(server.port, mix(path), run.seconds).per_second
                best[path] = max(best[path], rate)
            row(name, *at_least(best["/inbox/"] / best["/r/"], 0.25, "x"))


def _wake_ms(port: int, inbox: str, waiting: int) -> float:
    """From sending a say until the longest waiting taker has its reply."""
    request, times = get(f"/inbox/{inbox}/take/w?wait=120&lease=3600"), []
    with ExitStack() as stack:
        sender, *takers = [stack.enter_context(Connection(port)) for _ in range(waiting + 1)]
        # A worker's first take waits for its name to be stored, and others could pass it.
        sender.fetch(get(f"/inbox/{inbox}/take/w"))
        for taker in takers:
            taker.send(request)
            time.sleep(0.001)  # so that they queue in this order
        for number in range(_SAMPLES):
            time.sleep(0.005)
            taker, started = takers[number % waiting], time.perf_counter()
            sender.send(get(f"/r/jobs/say/lead/{next(_numbers)}?to={inbox}&reply=short"))
            if b"# ticket" not in taker.reply():
                raise RuntimeError("a taker woke without a task")
            times.append((time.perf_counter() - started) * 1000)
            sender.reply()
            taker.send(request)
    return statistics.median(times)


def measure(run: Run) -> None:
    table("Inboxes", "Measured", "Target")
    _backlog(run)
    _addressed(run)
    _reads(run)
    with servers.tcchat(run.directory / "wake") as server:
        one = _wake_ms(server.port, "one", 1)
        row("From a say to a waiting taker's reply", *at_most(one, 2, "ms"))
        crowd = _wake_ms(server.port, "crowd", _WAITING)
        row(f"The same with {_WAITING:,} waiting", *at_most(crowd, 2, "ms"))
    with both(run.directory / "grid", inboxes.contents()) as (public, private):
        variants = {"New connection": public.closing(), "Token": private}
        rank("Requests a second", inboxes.operations(), public, variants)
        rank("Median ms, with a parked worker", inboxes.asks(), public, {"Token": private})
    with both(run.directory / "team", team.contents()) as (public, private):
        rank("A team's calls a second", team.operations(), public, {"Token": private})
