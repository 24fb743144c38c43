"""Ten times the public technocore-chat's traffic, in its shape, at a fixed rate."""

import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count

from bench import seed, servers
from bench.client import Connection, percentile
from bench.report import Run, at_most, figure, row, table
from bench.steady import Loop, drive
from bench.traffic import SHORT, escape, get, signed_says

PER_SECOND = 6700

_POLLERS = 5000
_ROOMS = 2500
_NOTES = 20_000
_EXPORTS = 4
_EXPORT_EVERY_SECONDS = 5
_NEXT = re.compile(rb"\nnext: (\S+)")


def _poll_again(connection: Connection) -> bytes:
    link = _NEXT.search(connection.body)
    assert link, connection.body
    return get(f"{link[1].decode()}&wait=10")


def _schedule(rooms: list[str], seconds: int) -> Iterator[bytes]:
    chance = random.Random(1)
    signed = signed_says(rooms)

    def note() -> str:
        return f"/kv/status/{seed.name('k', chance.randrange(_NOTES))}"

    shares: dict[Callable[[], bytes], float] = {
        lambda: next(signed): 15,
        lambda: get(f"/r/{chance.choice(rooms)}"): 34.7,
        lambda: get(note()): 40,
        lambda: get(f"{note()}/set/{escape(SHORT)}"): 10,
        lambda: get("/rooms"): 0.3,
    }
    makers = chance.choices(list(shares), list(shares.values()), k=PER_SECOND * seconds)
    return iter([make() for make in makers])


def measure(run: Run) -> None:
    seconds = run.seconds * run.repeats * 2
    rooms = [seed.name("r", number) for number in range(_ROOMS)]
    root = seed.chat(
        run.directory / "mixed",
        seed.messages("full", seed.FULL_RING_MESSAGES),
        *(seed.messages(room, 50) for room in rooms),
        (seed.note("status", seed.name("k", number)) for number in range(_NOTES)),
    )
    requests = _schedule(rooms, seconds)
    with servers.tcchat(root) as server, ExitStack() as stack:
        loops: dict[Connection, Loop] = {}
        for number in range(_POLLERS):
            poller = stack.enter_context(Connection(server.port))
            poller.send(get(f"/r/{rooms[number % _ROOMS]}?after=50&wait=10"))
            loops[poller] = _poll_again
        for number in range(_EXPORTS):
            exporter = stack.enter_context(Connection(server.port, keep_body=False))
            steps = count()
            exporter.send(get(f"/r/pause-{number}?since=0&wait=2"))
            # A wait on a silent room is the pause between one export and the next.
            loops[exporter] = lambda _, steps=steps: get(
                f"/r/pause?since=0&wait={_EXPORT_EVERY_SECONDS}"
                if next(steps) % 2
                else "/r/full/export"
            )
        time.sleep(0.9)  # for the pollers to park
        outcome = drive(server.port, requests, PER_SECOND, seconds, loops)

    table(f"{PER_SECOND:,} requests/s for {seconds} s", "Measured", "Target")
    row("Re-polls and exports on top of that", figure(outcome.looped / seconds, "/s"), "")
    row("Failed requests", *at_most(outcome.failures, 0))
    row("Median", figure(percentile(outcome.milliseconds, 50), "ms"), "")
    row("p99", *at_most(outcome.p99, 50, "ms"))
    row("Slowest", figure(max(outcome.milliseconds), "ms"), "")
