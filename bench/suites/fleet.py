"""What the additions for fleets cost, beside the plain operation."""

import random
from collections.abc import Iterable

from bench import seed, servers
from bench.client import Connection, median_ms
from bench.report import Run, at_least, at_most, row, table
from bench.suites.nchan import wake_ms
from bench.traffic import LONG, get, say
from bench.wrk import UNIQUE, throughput


def measure(run: Run) -> None:
    count = seed.FULL_RING_MESSAGES
    root = seed.chat(
        run.directory / "fleet",
        seed.messages("full", count),
        seed.messages("busy", count),
        seed.messages("long", 900, LONG),
        *(seed.messages(f"quiet-{number}", 2) for number in range(63)),
    )
    table("Work", "Measured", "Target")
    with servers.tcchat(root) as server:

        def rate(requests: Iterable[bytes]) -> float:
            runs = (throughput(server.port, requests, run.seconds) for _ in range(run.repeats))
            return max(runs).per_second

        cursors = random.Random(1).sample(range(count // 10, count - 1000), 5000)
        deep = rate([get(f"/r/full?after={cursor}") for cursor in cursors])
        cost = rate([get("/r/full")]) / deep
        row("`after` at random depths of a full ring, over a tail read", *at_most(cost, 2, "x"))

        others = "".join(f"&r=quiet-{number}:2" for number in range(63))
        with Connection(server.port) as waiter, Connection(server.port) as writer:
            one = wake_ms(waiter, writer, lambda seq: get(f"/r/a?after={seq}&wait=9"), say("a"))
            many = wake_ms(
                waiter, writer, lambda seq: get(f"/watch?r=b:{seq}{others}&wait=9"), say("b")
            )
        row("A wake through `/watch` on 64 rooms, over one room's", *at_most(many / one, 2, "x"))

        plain = rate([say("busy")])
        # Random ids, as clients make them, scatter over the store; counters would flatter it.
        starts = [seed.name("", number) for number in range(50_000)]
        requests = [get(f"/r/busy/say/agent/hi?id={start}{UNIQUE}") for start in starts]
        row("Rate of writes with an id, over those without", *at_least(rate(requests) / plain, 0.7))

        # Each search differs, or the last one's page would answer it.
        slowest = max(
            median_ms(server.port, [get(f"/r/{room}?after=0&q=absent{n}") for n in range(50)])
            for room in ("full", "long")
        )
        row(
            "A filtered read of a full room, all of it in one turn",
            *at_most(slowest, 10, "ms"),
        )
