"""Reading rooms, notes, lists and documents."""

from collections.abc import Iterator

from bench import seed
from bench.grid.sizes import LARGE, SIZES, SMALL, Size
from bench.traffic import get, tool
from bench.ways import Ways, every, layouts

STATS_TOKEN = "figures"


def contents() -> Iterator[object]:
    for size, ring in ((LARGE, 840), (SMALL, seed.FULL_RING_MESSAGES)):
        yield from seed.messages(size.name, ring, size.text)
        for name in size.cold:
            yield from seed.messages(name, size.page, size.text)
            yield seed.note(size.name, name, size.text)


def _sized(size: Size) -> dict[str, Ways]:
    hot, limit, cold = size.name, size.page, size.cold
    groups = [cold[start : start + 8] for start in range(0, len(cold), 8)]

    def room(**arguments: object) -> dict[str, list[bytes]]:
        query, arguments = size.query(limit=limit, **arguments)
        return layouts(f"/r/{hot}?{query}") | {
            "MCP": [tool("read_room", room=hot, **arguments)],
            "Cold": [get(f"/r/{name}?{query}") for name in cold],
        }

    one_query, one = size.query(limit=1)

    def watch(rooms: list[str]) -> str:
        return f"/watch?{one_query}&r=" + "&r=".join(f"{name}:0" for name in rooms)

    page_query, page = size.query(limit=limit)
    listing, last_page = f"/kv/{hot}?values=1&{page_query}", sorted(cold)[-limit]
    rows = {
        f"Read {limit} messages": room(),
        f"Read {limit} with `after`": room(after=0),
        f"Read {limit} with `q`": room(q="0"),
        f"Read up to {limit} with `from`": room(**{"from": "agent-1"}),
        f"Export {limit} messages": {
            "GET": [get(f"/r/{cold[0]}/export")],
            "Cold": [get(f"/r/{name}/export") for name in cold],
        },
        "Watch 8 rooms that have news": {
            **layouts(watch(groups[0])),
            "MCP": [tool("watch_rooms", rooms=[f"{name}:0" for name in groups[0]], **one)],
            "Cold": [get(watch(group)) for group in groups],
        },
        "Read a note": {
            **layouts(f"/kv/{hot}/{cold[0]}"),
            "MCP": [tool("read_note", namespace=hot, key=cold[0])],
            "Cold": [get(f"/kv/{hot}/{name}") for name in cold],
        },
        f"List {limit} notes with values": {
            **layouts(listing),
            "MCP": [tool("list_notes", namespace=hot, values=True, **page)],
            "Cold": [get(f"{listing}&after={key}") for key in cold if key < last_page],
        },
    }
    return {f"{name}, {hot}": every(forms, size.sign) for name, forms in rows.items()}


def operations() -> dict[str, Ways]:
    starts = [f"short-{digit:x}" for digit in range(16)]
    rooms = {
        **layouts("/rooms"),
        "MCP": [tool("list_rooms")],
        "Cold": [get(f"/rooms?prefix={start}") for start in starts],
    }
    heads = {"GET": [get("/heads")], "Cold": [get(f"/heads?q={start}") for start in starts]}
    keys = layouts("/kv/short?limit=50") | {
        "MCP": [tool("list_notes", namespace="short", limit=50)]
    }
    manual = {"GET": [get("/llms.txt")], "MCP": [tool("read_docs")]}
    stats = get("/stats", f"X-Stats-Token: {STATS_TOKEN}\r\n")
    return {
        "List 50 rooms": every(rooms, b"short-"),
        "`/heads` of 50 rooms": every(heads, b"short-"),
        "List 50 keys": every(keys, b"short-"),
        "`/stats`": every({"GET": [stats]}, b"counters"),
        "Read the OpenAPI document": every({"GET": [get("/openapi.json")]}, b"openapi"),
        "Load `/humans`": every({"GET": [get("/humans")]}, b"<html"),
        "Read the manual": every(manual, b"# tcchat"),
        **{name: ways for size in SIZES for name, ways in _sized(size).items()},
    }
