"""From a write to the reply, or the event, of whoever waits for it."""

import statistics
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice

from bench import seed
from bench.client import Connection
from bench.grid.sizes import SIZES, Size
from bench.target import Target, checked
from bench.traffic import get, post, tool
from bench.ways import SAMPLES, Way, Ways, by_get, woken

_COLD = [seed.name("w", number) for number in range(SAMPLES)]
_HOT = _COLD[:1]
_WATCHED = 64

Wait = tuple[str, int]
"""A room or a namespace, and its seq or version."""


def contents() -> Iterator[object]:
    for name in _COLD:
        yield from (*seed.messages(name, 50), seed.note(name, "k"))


def _say(room: str, text: str) -> bytes:
    return post(f"/r/{room}?reply=short", {"from": "agent", "text": text})


def _set(namespace: str, text: str) -> bytes:
    return post(f"/kv/{namespace}/k", {"value": text})


def _parked(
    size: Size,
    write: Callable[[str, str], bytes],
    cursor: Callable[[Target, str], int],
    path: Callable[[Wait], str],
    mcp: Callable[[Wait], bytes],
) -> Ways:
    def way(make: Callable[[Wait], bytes], names: list[str]) -> Way:
        return woken(
            lambda target, name: make((name, cursor(target, name))), write, size.text, names
        )

    makers = by_get(path) | {"Short": lambda each: get(f"{path(each)}&reply=short"), "MCP": mcp}
    hot = {column: way(make, _HOT) for column, make in makers.items()}
    return hot | {"Cold": way(makers["GET"], _COLD)}


def _streamed(size: Size, rooms: list[str]) -> Way:
    def way(target: Target) -> float:
        with Connection(target.port) as stream, Connection(target.port) as writer:

            def next_event() -> bytes:
                while not stream.body.endswith(b"\n\n"):
                    stream.read_some()
                event = bytes(stream.body)
                stream.body.clear()
                return event

            watch = get("/watch?r=" + "&r=".join(rooms), "Accept: text/event-stream\r\n")
            stream.send(target.ready(watch))
            next_event()
            times = []
            for room in islice(cycle(rooms), SAMPLES):
                request, started = target.ready(_say(room, size.distinct)), time.perf_counter()
                writer.send(request)
                event = next_event()
                times.append((time.perf_counter() - started) * 1000)
                checked(writer.reply())
                checked(event, size.sign)
        return statistics.median(times)

    return way


def _sized(size: Size) -> dict[str, Ways]:
    return {
        "A room": _parked(
            size,
            _say,
            lambda target, name: target.json(f"/r/{name}?limit=1&format=json")["head_seq"],
            lambda each: "/r/{}?after={}&wait=9".format(*each),
            lambda each: tool("read_room", room=each[0], after=each[1], wait=9),
        ),
        "A note": _parked(
            size,
            _set,
            lambda target, name: target.json(f"/kv/{name}/k?format=json")["version"],
            lambda each: "/kv/{}/k?version={}&wait=9".format(*each),
            lambda each: tool("read_note", namespace=each[0], key="k", version=each[1], wait=9),
        ),
        "A namespace": _parked(
            size,
            _set,
            lambda target, name: target.json(f"/kv/{name}?values=1&format=json")["version"],
            lambda each: "/kv/{}?values=1&version={}&wait=9".format(*each),
            lambda each: tool(
                "list_notes", namespace=each[0], values=True, version=each[1], wait=9
            ),
        ),
        "An event stream": {
            "GET": _streamed(size, _HOT),
            "Cold": _streamed(size, _COLD[:_WATCHED]),
        },
    }


def operations() -> dict[str, Ways]:
    return {f"{name}, {size.name}": ways for size in SIZES for name, ways in _sized(size).items()}
