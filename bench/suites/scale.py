"""A store ten times the size of the public technocore-chat's, beside a small one.

It ends with the suite `flood`, and takes about twelve minutes and 12 GB of disk.
"""

import mmap
import random
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from bench import seed, servers
from bench.client import Connection, milliseconds, percentile
from bench.report import Run, at_least, at_most, figure, row, table
from bench.steady import drive
from bench.suites import flood
from bench.target import Target
from bench.tasks import Place, answer_path, held_tickets
from bench.traffic import SHORT, escape, file, get, say, source_code
from bench.ways import Way, Ways, just, once
from bench.wrk import UNIQUE, throughput
from tcchat.chat.commands import SetLimits
from tcchat.chat.rules.bodies import Body
from tcchat.chat.store.limits import limits_of
from tcchat.settings import Settings


@dataclass(frozen=True)
class _Contents:
    rooms: int
    notes: int
    inboxes: int
    """Each has three messages, and a worker holds a ticket for one."""
    bodies: int
    expired_rooms: int = 0
    expired_notes: int = 0
    """Both are on top of the live ones."""


_SMALL = _Contents(10_000, 10_000, 5000, 1000)
_LARGE = _Contents(2_300_000, 9_500_000, 100_000, 50_000, 100_000, 500_000)
_BODY = source_code(16_000).encode()
_SECONDS = 2
_MONTH_SECONDS = 30 * 86_400
_SETTINGS = {
    "max_rooms": 10**7,
    "max_notes_per_ns": 10**7,
    "stillborn_seconds": _MONTH_SECONDS,
    "idle_seconds": _MONTH_SECONDS,
    "stats_token": "figures",
}
_REAPING_PER_SECOND = 2000
_ANSWER, _UPLOAD = "Answer a task and take the next", "Write a 16 KB body"


def _room(number: int) -> str:
    """Expired rooms and notes have negative numbers, and so names among the others."""
    return seed.name("r", number % 2**60)


def _note(number: int) -> tuple[str, str]:
    return f"ns{number % 1000}", seed.name("k", number % 2**60)


def _place(number: int) -> Place:
    return Place(_room(number), seed.name("i", number))


def _commands(contents: _Contents) -> Iterator[object]:
    limits = replace(limits_of(Settings()), rooms=10**7, notes_per_namespace=10**7)
    long_ago, body = seed.moment(seconds_ago=10 * 86_400), Body.of(_BODY)
    yield SetLimits(long_ago, limits, ())
    for number in range(-contents.expired_notes, 0):
        yield seed.note(*_note(number), at=long_ago)
    for number in range(-contents.expired_rooms, 0):
        yield from seed.messages(_room(number), 2, at=long_ago)
    for number in range(contents.notes):
        yield seed.note(*_note(number))
    for number in range(contents.rooms):
        if number < contents.bodies:
            yield seed.file(_room(number), body)
        if number < contents.inboxes:
            yield from (*seed.mail(*_place(number), 3), seed.held(_place(number).inbox))
        else:
            yield from seed.messages(_room(number), 2)
    yield from seed.messages("full", seed.FULL_RING_MESSAGES)


def _sample(contents: _Contents, kind: str) -> list[int]:
    """As many as the small store has, drawn from the whole of this one."""
    return random.Random(1).sample(range(getattr(contents, kind)), getattr(_SMALL, kind))


def _steady_work(contents: _Contents) -> dict[str, list[bytes]]:
    paths = ["/kv/{}/{}".format(*_note(each)) for each in _sample(contents, "notes")]
    return {
        "Read a room": [get(f"/r/{_room(each)}") for each in _sample(contents, "rooms")],
        "Read a note": [get(path) for path in paths],
        "Set a note": [get(f"{path}/set/{UNIQUE}{escape(SHORT)}") for path in paths],
    }


def _answers(contents: _Contents, target: Target) -> list[bytes]:
    places = list(map(_place, _sample(contents, "inboxes")))
    return [get(answer_path(*each)) for each in held_tickets(target, places)]


def _uploads(contents: _Contents, _: Target) -> list[bytes]:
    rooms = map(_room, _sample(contents, "rooms")[::2])
    return [file(f"/r/{room}/file/agent/{UNIQUE}?reply=short", _BODY) for room in rooms]


def _work(contents: _Contents) -> Ways:
    rooms = list(map(_room, _sample(contents, "rooms")))
    places = list(map(_place, _sample(contents, "inboxes")))
    bodies = list(map(_room, _sample(contents, "bodies")))

    def rate(requests: list[bytes], expected: bytes) -> Way:
        return just(*requests, expected=expected, seconds=_SECONDS)

    steady, text = _steady_work(contents), SHORT.encode()
    return {
        "Read a room": rate(steady["Read a room"], text),
        "Read a note": rate(steady["Read a note"], text),
        "Read an inbox": rate([get(f"/inbox/{each.inbox}") for each in places], text),
        "Read a 16 KB body": rate([get(f"/r/{room}/m/1/raw") for room in bodies], _BODY),
        "Say": rate([say(room) for room in rooms], text),
        "Set a note": rate(steady["Set a note"], b"ok "),
        "Create a room": rate(
            [get(f"/r/{room}{UNIQUE}/say/agent/hello") for room in rooms], b"hello"
        ),
        "`/rooms`": rate([get("/rooms")], b"/r/"),
        _ANSWER: once(partial(_answers, contents), b"# ticket", _SECONDS),
        _UPLOAD: once(partial(_uploads, contents), b"ok ", _SECONDS),
    }


def _parts(server: servers.Running, name: str, requests: list[bytes]) -> dict[str, float]:
    """Split a write's cost between the daemon and the disk."""
    process, target = psutil.Process(server.process.pid), Target(server.port)

    def used() -> tuple[float, int]:
        return sum(process.cpu_times()[:2]), process.io_counters().write_chars

    before = used()
    throughput(server.port, map(target.as_timed, requests), 20, once=True)
    seconds, written = (after - at for after, at in zip(used(), before, strict=True))
    return {
        f"{name}: µs of CPU": seconds * 1e6 / len(requests),
        f"{name}: pages written": written / mmap.PAGESIZE / len(requests),
    }


class _Measured(NamedTuple):
    rates: dict[str, float]
    parts: dict[str, float]
    startup_seconds: float
    heap_bytes: int


def _measure(run: Run, root: Path, contents: _Contents) -> _Measured:
    with servers.tcchat(root, **_SETTINGS) as server:
        target = Target(server.port)
        rates = {
            name: max(way(target) for _ in range(run.repeats))
            for name, way in _work(contents).items()
        }
        parts = _parts(server, _ANSWER, _answers(contents, target))
        parts |= _parts(server, _UPLOAD, _uploads(contents, target))
        return _Measured(rates, parts, server.startup_seconds, server.memory("RssAnon"))


def measure(run: Run) -> None:
    with ProcessPoolExecutor(1) as other_core:
        flooded = other_core.submit(flood.build, run.directory / "flood")
        small_root = seed.chat(run.directory / "small", _commands(_SMALL))
        large_root = seed.chat(run.directory / "large", _commands(_LARGE))
    small, small_parts, small_start, small_heap = _measure(run, small_root, _SMALL)
    large, large_parts, large_start, large_heap = _measure(run, large_root, _LARGE)

    table("Work", "Small store", "Large store", "Cost", "Target")
    for name in small:
        rates = figure(small[name], "/s"), figure(large[name], "/s")
        row(name, *rates, *at_most(small[name] / large[name], 1.5, "x"))
    for name, part in small_parts.items():
        row(
            name, figure(part), figure(large_parts[name]), figure(large_parts[name] / part, "x"), ""
        )
    measured, target = at_most(large_start, 2, "s")
    row("Start-up", figure(small_start, "s"), measured, "", target)
    heaps = figure(small_heap / 1e6, "MB"), figure(large_heap / 1e6, "MB")
    row("Heap after all that", *heaps, "", "")

    lifetimes = {"idle_seconds": 7 * 86_400, "stillborn_seconds": 86_400}
    with servers.tcchat(large_root, **_SETTINGS | lifetimes) as server:
        _reap(Target(server.port))
        _export(server.port)
    flood.withstand(flooded.result())


def _reap(server: Target) -> None:
    def figures() -> tuple[int, int]:
        """Rooms reaped, and notes left."""
        stats = server.json("/stats", f"X-Stats-Token: {_SETTINGS['stats_token']}\r\n")
        return stats["counters"]["reaped_idle"], stats["notes"]["total"]

    requests = cycle(
        each for group in zip(*_steady_work(_LARGE).values(), strict=True) for each in group
    )
    started, spells = time.perf_counter(), []
    while True:
        spells.append(drive(server.port, requests, _REAPING_PER_SECOND, 5))
        if spells[-1].failures:
            raise RuntimeError(f"requests failed during reaping: {spells[-1].statuses}")
        rooms, notes = figures()
        if (rooms, notes) == (_LARGE.expired_rooms, _LARGE.notes):
            break
        if rooms > _LARGE.expired_rooms or notes < _LARGE.notes or len(spells) > 120:
            raise RuntimeError(f"the reaper has removed {rooms:,} rooms, and left {notes:,} notes")
    took = figure(time.perf_counter() - started, "s")
    _check_gone(server)

    times = [each for spell in spells for each in spell.milliseconds]
    measured, target = at_most(percentile(times, 99), 50, "ms")
    expired = f"{_LARGE.expired_rooms:,} rooms and {_LARGE.expired_notes:,} notes"
    row(f"p99 while reaping {expired} ({took})", "", measured, "", target)
    row("The p99 of its worst 5 s", "", figure(max(each.p99 for each in spells), "ms"), "", "")


def _check_gone(server: Target) -> None:
    """The counts are right. So should be what a caller sees."""
    for number in range(-_LARGE.expired_rooms, 0, _LARGE.expired_rooms // 100):
        if server.json(f"/r/{_room(number)}?format=json")["messages"]:
            raise RuntimeError(f"the expired room {_room(number)} is still there")
    for number in range(-_LARGE.expired_notes, 0, _LARGE.expired_notes // 100):
        server.fetch(get("/kv/{}/{}?soft=1".format(*_note(number))), b"no note")


def _export(port: int) -> None:
    with Connection(port, keep_body=False) as connection:
        export = get("/r/full/export")
        elapsed = min(milliseconds(lambda: connection.fetch(export)) for _ in range(5))
    measured, target = at_least(connection.received / elapsed / 1000, 200, "MB/s")
    row("Export a full room", "", measured, "", target)
