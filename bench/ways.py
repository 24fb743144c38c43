"""How to time one cell of a grid. Each checks replies, so that no refusal passes for work."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import cycle, islice
from typing import TypeVar

from bench.client import Connection, milliseconds
from bench.target import Target, checked
from bench.traffic import get, numbered
from bench.wrk import UNIQUE, throughput

T = TypeVar("T")

Way = Callable[[Target], float]
Ways = Mapping[str, Way]
Forms = Mapping[str, Sequence[bytes]]
"""The requests of each column."""

SAMPLES = 200
TOOL_RECEIPT = b'"text":"ok '

_PARKING_SECONDS = 0.002


def just(*requests: bytes, expected: bytes = b"", seconds: int = 1) -> Way:
    """The rate of requests that can be sent again and again."""

    def way(target: Target) -> float:
        target.fetch(requests[0], expected)
        rate = throughput(target.port, map(target.as_timed, requests), seconds).per_second
        target.fetch(requests[-1], expected)  # the run may have filled something
        return rate

    return way


def once(prepare: Callable[[Target], Iterable[bytes]], expected: bytes, seconds: int = 1) -> Way:
    """The rate of requests that each work only once. The run ends early if they run out."""

    def way(target: Target) -> float:
        first, *requests, last = prepare(target)
        target.fetch(first, expected)
        rate = throughput(target.port, map(target.as_timed, requests), seconds, once=True)
        target.fetch(last, expected)
        return rate.per_second

    return way


def in_turn(*requests: bytes, expected: bytes) -> Way:
    """The median milliseconds of requests sent one after another."""

    def way(target: Target) -> float:
        times = []
        with Connection(target.port) as connection:
            for request in map(target.ready, islice(cycle(requests), SAMPLES)):
                times.append(milliseconds(partial(connection.fetch, request)))
                checked(bytes(connection.body), expected)
        return statistics.median(times)

    return way


def woken(
    wait: Callable[[Target, str], bytes],
    write: Callable[[str, str], bytes],
    text: str,
    names: Sequence[str],
) -> Way:
    """The median milliseconds from writing a text to the parked reply that shows it."""

    def way(target: Target) -> float:
        times = []
        with Connection(target.port) as waiter, Connection(target.port) as writer:
            for name in islice(cycle(names), SAMPLES):
                mark = numbered(UNIQUE.encode())
                request = target.ready(write(name, f"{mark.decode()} {text}"))
                waiter.send(target.ready(wait(target, name)))
                time.sleep(_PARKING_SECONDS)
                started = time.perf_counter()
                writer.send(request)
                reply = waiter.reply()
                times.append((time.perf_counter() - started) * 1000)
                checked(writer.reply())
                checked(reply, mark)
        return statistics.median(times)

    return way


def layouts(path: str, short: bool = True) -> dict[str, list[bytes]]:
    """A GET for each layout of its reply. Some routes have no classic one beside the short."""
    start = path + ("&" if "?" in path else "?")
    forms = {"GET": path, "Short": f"{start}reply=short", "JSON": f"{start}format=json"}
    return {column: [get(each)] for column, each in forms.items() if short or column != "Short"}


def every(forms: Forms, expected: bytes, timing: Callable[..., Way] = just) -> Ways:
    return {column: timing(*requests, expected=expected) for column, requests in forms.items()}


def each_once(
    prepare: Callable[[Target], Iterable[T]],
    makers: Mapping[str, Callable[[T], bytes]],
    expected: bytes,
    over_mcp: bytes = b"",
) -> dict[str, Way]:
    """Each column makes its requests from things that are prepared afresh for it.

    A tool's receipt names no place, so it may be given a text of its own to check.
    """
    return {
        column: once(
            lambda target, make=make: map(make, prepare(target)),
            over_mcp if over_mcp and column == "MCP" else expected,
        )
        for column, make in makers.items()
    }


def by_get(path: Callable[[T], str]) -> dict[str, Callable[[T], bytes]]:
    """Makers of a GET, answered in text and in JSON."""

    def in_json(each: T) -> bytes:
        start = path(each)
        return get(start + ("&" if "?" in start else "?") + "format=json")

    return {"GET": lambda each: get(path(each)), "JSON": in_json}
