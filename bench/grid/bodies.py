"""Bodies of messages and notes, one request at a time: who hands over a file waits for it."""

import base64
import random
from collections.abc import Iterator

from bench import seed
from bench.traffic import escape, file, get, post, source_code, tool
from bench.ways import Ways, every, in_turn
from tcchat.chat.rules.bodies import Body
from tcchat.web.parser import MAX_BODY_BYTES

_COLD = 50
_DATA = {
    "1 KB": source_code(1000).encode(),
    "60 KB": source_code(60_000).encode(),
    "1 MiB": random.Random(1).randbytes(2**20),
}


def _names(data: bytes) -> list[str]:
    """Those of a cold run. The first is also the hot one."""
    return [seed.name(f"b{len(data)}-", number) for number in range(_COLD)]


def contents() -> Iterator[object]:
    for data in _DATA.values():
        body = Body.of(data)
        for name in _names(data):
            yield from (seed.file(name, body), seed.note("files", name, body=body))


def _reads(data: bytes, paths: list[str]) -> Ways:
    raw = {"GET": [get(paths[0])], "Cold": list(map(get, paths))}
    # MCP escapes a text, and sends anything else in base64.
    encoded = data[:70] if data.isascii() else base64.b64encode(data[:60])
    return {
        **every(raw, data, in_turn),
        "MCP": in_turn(tool("read_raw", path=paths[0]), expected=encoded),
    }


def _writes(data: bytes, names: list[str]) -> tuple[Ways, Ways]:
    """Of a message and of a note, by each way in that takes this much."""
    hot = names[0]

    def uploads(path: str) -> dict[str, list[bytes]]:
        requests = [file(f"{path.format(name)}/fix?reply=short", data) for name in names]
        return {"File": requests[:1], "Cold": requests}

    says, notes = uploads("/r/{}/file/agent"), uploads("/kv/files/{}/file")
    if len(data) < MAX_BODY_BYTES:
        body = data.decode()
        query = f"?reply=short&body={escape(body)}"
        says |= {
            "GET": [get(f"/r/{hot}/say/agent/fix{query}")],
            "MCP": [tool("say", room=hot, nick="agent", text="fix", body=body)],
            "POST": [post(f"/r/{hot}?reply=short", {"from": "agent", "text": "fix", "body": body})],
        }
        notes |= {
            "GET": [get(f"/kv/files/{hot}/set/fix{query}")],
            "MCP": [tool("write_note", namespace="files", key=hot, value="fix", body=body)],
            "POST": [post(f"/kv/files/{hot}?reply=short", {"value": "fix", "body": body})],
        }
    return every(says, b"ok ", in_turn), every(notes, b"ok ", in_turn)


def operations() -> dict[str, Ways]:
    rows = {}
    for size, data in _DATA.items():
        names = _names(data)
        says, notes = _writes(data, names)
        # Reads first, before a ring drops what they read.
        rows |= {
            f"Read a message's {size}": _reads(data, [f"/r/{name}/m/1/raw" for name in names]),
            f"Read a note's {size}": _reads(data, [f"/kv/files/{name}/raw" for name in names]),
            f"Say with {size}": says,
            f"Set a note with {size}": notes,
        }
    return rows
