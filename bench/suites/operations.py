"""Every chat operation through every interface, on short ASCII and on the longest CJK text."""

import statistics
import subprocess
from itertools import count, islice
from subprocess import DEVNULL, PIPE

from bench import seed, servers
from bench.client import Connection, milliseconds
from bench.matrix import MOST_TRIES, Ways, just, rank
from bench.report import Run, figure, row, table
from bench.suites.nchan import MOST_SIGNED_PER_SECOND
from bench.traffic import LONG, SHORT, escape, get, post, say, signed_fields, signed_says, tool
from bench.wrk import UNIQUE

_COLD = 2000
_DELETED = 40_000
_TEXTS = {"short": SHORT, "long": LONG}
_PAGE = {"short": 50, "long": 5}


def _cold(size: str) -> list[str]:
    return [seed.name(f"{size}-", number) for number in range(_COLD)]


def _reads(size: str) -> dict[str, Ways]:
    limit, cold = _PAGE[size], _cold(size)

    def room(query: str, **arguments: object) -> Ways:
        query = f"?limit={limit}{query}"
        return {
            "GET": just(get(f"/r/{size}{query}")),
            "JSON": just(get(f"/r/{size}{query}&format=json")),
            "MCP": just(tool("read_room", room=size, limit=limit, **arguments)),
            "Cold": just(*(get(f"/r/{name}{query}") for name in cold)),
        }

    def watch(rooms: list[str], query: str = "") -> bytes:
        return get("/watch?limit=1&r=" + "&r=".join(f"{name}:0" for name in rooms) + query)

    return {
        f"Read {limit} messages": room(""),
        f"Read {limit} with `after`": room("&after=0", after=0),
        f"Read {limit} with a filter": room("&q=0", q="0"),
        "Watch 8 rooms that have news": {
            "GET": just(watch(cold[:8])),
            "JSON": just(watch(cold[:8], "&format=json")),
            "MCP": just(tool("watch_rooms", rooms=[f"{name}:0" for name in cold[:8]], limit=1)),
            "Cold": just(*(watch(cold[start : start + 8]) for start in range(0, _COLD, 8))),
        },
        "Read a note": {
            "GET": just(get(f"/kv/{size}/{cold[0]}")),
            "JSON": just(get(f"/kv/{size}/{cold[0]}?format=json")),
            "MCP": just(tool("read_note", namespace=size, key=cold[0])),
            "Cold": just(*(get(f"/kv/{size}/{name}") for name in cold)),
        },
        f"List {limit} notes with values": {
            "GET": just(get(f"/kv/{size}?values=1&limit={limit}")),
            "JSON": just(get(f"/kv/{size}?values=1&limit={limit}&format=json")),
            "MCP": just(tool("list_notes", namespace=size, values=True, limit=limit)),
            "Cold": just(*(get(f"/kv/{size}?values=1&limit={limit}&after={key}") for key in cold)),
        },
    }


def _writes(size: str) -> dict[str, Ways]:
    text, cold, hot = _TEXTS[size], _cold(size), f"busy-{size}"
    distinct = f"{UNIQUE} {text}"
    value = escape(distinct)
    most = MOST_SIGNED_PER_SECOND if size == "short" else MOST_SIGNED_PER_SECOND // 3

    def signed() -> list[dict[str, str]]:
        return [fields for _, fields in islice(signed_fields([hot], text), most)]

    return {
        "Say": {
            "GET": just(say(hot, text)),
            "JSON": just(say(hot, text, "?format=json")),
            "POST": just(post(f"/r/{hot}", {"from": "agent", "text": distinct})),
            "MCP": just(tool("say", room=hot, nick="agent", text=distinct)),
            "Cold": just(*(say(name, text) for name in cold)),
        },
        "Signed say": {
            "GET": lambda: islice(signed_says([hot], text), most),
            "JSON": lambda: islice(signed_says([hot], text, "?format=json"), most),
            "POST": lambda: (post(f"/r/{hot}", fields) for fields in signed()),
            "MCP": lambda: (tool("say_signed", room=hot, **fields) for fields in signed()),
            "Cold": lambda: islice(signed_says(cold, text), most),
        },
        "Set a note": {
            "GET": just(get(f"/kv/{size}/hot/set/{value}")),
            "JSON": just(get(f"/kv/{size}/hot/set/{value}?format=json")),
            "POST": just(post(f"/kv/{size}/hot", {"value": distinct})),
            "MCP": just(tool("write_note", namespace=size, key="hot", value=distinct)),
            "Cold": just(*(get(f"/kv/{size}/{name}/set/{value}") for name in cold)),
        },
    }


def _others() -> dict[str, Ways]:
    numbers = count()

    def doomed() -> list[str]:
        return [f"k{number:07}" for number in islice(numbers, _DELETED)]

    return {
        "List 50 rooms": {
            "GET": just(get("/rooms")),
            "JSON": just(get("/rooms?format=json")),
            "MCP": just(tool("list_rooms")),
            "Cold": just(*(get(f"/rooms?prefix=short-{digit:x}") for digit in range(16))),
        },
        "List 50 keys": {
            "GET": just(get("/kv/short?limit=50")),
            "JSON": just(get("/kv/short?limit=50&format=json")),
            "MCP": just(tool("list_notes", namespace="short", limit=50)),
        },
        "Delete a note": {
            "GET": lambda: (get(f"/kv/doomed/{key}/delete") for key in doomed()),
            "JSON": lambda: (get(f"/kv/doomed/{key}/delete?format=json") for key in doomed()),
            "MCP": lambda: (tool("delete_note", namespace="doomed", key=key) for key in doomed()),
        },
        "Export 50 messages": {
            "GET": just(get(f"/r/{_cold('short')[0]}/export")),
            "Cold": just(*(get(f"/r/{name}/export") for name in _cold("short"))),
        },
        "Read the manual": {"GET": just(get("/llms.txt")), "MCP": just(tool("read_docs"))},
    }


def _event_ms(port: int, text: str) -> float:
    with Connection(port) as stream, Connection(port) as writer:
        stream.send(get("/watch?r=streamed", "Accept: text/event-stream\r\n"))

        def next_event() -> None:
            while not stream.body.endswith(b"\n\n"):
                stream.read_some()
            stream.body.clear()

        next_event()
        times = []
        for number in range(200):
            write = post("/r/streamed?reply=short", {"from": "a", "text": f"{number} {text}"})
            times.append(milliseconds(lambda write=write: (writer.send(write), next_event())))
            writer.reply()
    return statistics.median(times)


def _shell(port: int, size: str) -> tuple[float, float]:
    """Milliseconds for one `tcchat say`, and messages a second out of `tcchat tail`."""
    command, url = servers.BIN / "tcchat", f"--url=http://127.0.0.1:{port}"

    def shell_say(number: int) -> None:
        arguments = [command, "say", url, "shell", f"{number} {_TEXTS[size]}"]
        subprocess.run(arguments, check=True, stdout=DEVNULL)

    say_ms = statistics.median(milliseconds(lambda n=n: shell_say(n)) for n in range(9))
    wanted = 50_000 if size == "short" else 800
    with subprocess.Popen([command, "tail", url, f"{size}:0"], stdout=PIPE, stderr=DEVNULL) as tail:
        assert tail.stdout
        tail.stdout.readline()
        elapsed = milliseconds(lambda: list(islice(tail.stdout, wanted)))
        tail.terminate()
    return say_ms, wanted / elapsed * 1000


def measure(run: Run) -> None:
    root = seed.chat(
        run.directory / "operations",
        (seed.note("doomed", f"k{number:07}") for number in range(4 * MOST_TRIES * _DELETED)),
        seed.messages("long", 840, LONG),
        *(seed.messages(room, _PAGE["long"], LONG) for room in _cold("long")),
        seed.messages("short", seed.FULL_RING_MESSAGES),
        *(seed.messages(room, _PAGE["short"]) for room in _cold("short")),
        (seed.note(size, key, text) for size, text in _TEXTS.items() for key in _cold(size)),
    )
    # Reads first, before the writes change what there is to read.
    operations = _others() | {
        f"{name}, {size}": ways
        for group in (_reads, _writes)
        for size in _TEXTS
        for name, ways in group(size).items()
    }
    with servers.tcchat(root) as server:
        rank(server.port, operations)
        table("Text", "A write to its event on a stream", "`tcchat say`", "`tcchat tail`")
        for size, text in _TEXTS.items():
            say_ms, tailed = _shell(server.port, size)
            event_ms = _event_ms(server.port, text)
            row(size, figure(event_ms, "ms"), figure(say_ms, "ms"), figure(tailed, "/s"))
