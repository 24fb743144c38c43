"""Ten times the public technocore-chat's traffic, in its shape, at a fixed rate.

It runs twice: alone, and with a team's share on top. That share is 300 requests a second: 150
messages to 50 parked inbox readers, who clear them; 60 tasks for 32 parked workers, who answer
them; 27 posts and 60 reads of a 60 KB body; and 1 post and 2 reads of a 1 MiB file.
"""

import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from operator import itemgetter
from pathlib import Path

from bench import seed, servers, team
from bench.client import Connection, percentile
from bench.report import Run, at_most, figure, row, table
from bench.steady import Loop, drive, next_link
from bench.traffic import SHORT, escape, get, signed_says

PER_SECOND = 6700

_POLLERS = 5000
_ROOMS = 2500
_NOTES = 20_000
_EXPORTS = 4
_EXPORT_EVERY_SECONDS = 5


def _poll_again(connection: Connection) -> bytes:
    return get(f"{next_link(connection)}&wait=10")


def _schedule(rooms: list[str], seconds: int) -> list[bytes]:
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
    return [make() for make in makers]


def _spread(extra: list[bytes], among: list[bytes]) -> list[bytes]:
    placed = [(at / len(some), each) for some in (among, extra) for at, each in enumerate(some)]
    return [each for _, each in sorted(placed, key=itemgetter(0))]


def _park(stack: ExitStack, port: int, rooms: list[str]) -> dict[Connection, Loop]:
    loops: dict[Connection, Loop] = {}
    for number in range(_POLLERS):
        poller = stack.enter_context(Connection(port))
        poller.send(get(f"/r/{rooms[number % _ROOMS]}?after=50&wait=10"))
        loops[poller] = _poll_again
    for number in range(_EXPORTS):
        exporter = stack.enter_context(Connection(port, keep_body=False))
        steps = count()
        exporter.send(get(f"/r/pause-{number}?since=0&wait=2"))
        # A wait on a silent room is the pause between one export and the next.
        loops[exporter] = lambda _, steps=steps: get(
            f"/r/pause?since=0&wait={_EXPORT_EVERY_SECONDS}"
            if next(steps) % 2
            else "/r/full/export"
        )
    return loops


def _load(root: Path, seconds: int, with_team: bool) -> None:
    rooms = [seed.name("r", number) for number in range(_ROOMS)]
    seed.chat(
        root,
        seed.messages("full", seed.FULL_RING_MESSAGES),
        *(seed.messages(room, 50) for room in rooms),
        (seed.note("status", seed.name("k", number)) for number in range(_NOTES)),
        team.contents(),
    )
    requests = _spread(team.schedule(seconds) if with_team else [], _schedule(rooms, seconds))
    per_second = len(requests) // seconds
    with servers.tcchat(root) as server, ExitStack() as stack:
        loops = _park(stack, server.port, rooms)
        members = team.park(stack, server.port) if with_team else {}
        time.sleep(0.9)  # for the pollers to park
        outcome = drive(server.port, iter(requests), per_second, seconds, loops | members)
        left = team.left_undone(server.port, members, seconds) if with_team else {}

    who = "With a team, " if with_team else ""
    table(f"{who}{per_second:,} requests/s for {seconds} s", "Measured", "Target")
    others = "Re-polls, exports, clears and answers" if with_team else "Re-polls and exports"
    row(f"{others} on top of that", figure(outcome.looped / seconds, "/s"), "")
    row("Failed requests", *at_most(outcome.failures, 0))
    for name, number in left.items():
        row(name, *at_most(number, 0))
    row("Median", figure(percentile(outcome.milliseconds, 50), "ms"), "")
    row("p99", *at_most(outcome.p99, 50, "ms"))
    row("Slowest", figure(max(outcome.milliseconds), "ms"), "")


def measure(run: Run) -> None:
    seconds = run.seconds * run.repeats * 2
    _load(run.directory / "alone", seconds, with_team=False)
    _load(run.directory / "team", seconds, with_team=True)
