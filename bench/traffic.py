"""Requests as bytes, and the texts and keys that go in them."""

import base64
import json
import random
from collections.abc import Iterator
from itertools import count
from urllib.parse import quote

from nacl.signing import SigningKey

from bench.wrk import UNIQUE
from tcchat.chat.rules.identity import did_of, key_owned_payload, message_payload, ownership_payload
from tcchat.chat.rules.names import OWNERS, namespace_of

SHORT = "task finished, results are in the usual note"
LONG = "".join(map(chr, random.Random(1).choices(range(0x4E00, 0x9FA5), k=4096 - len(UNIQUE) - 1)))
"""With a number before it, the longest message allowed."""

_HEAD = "HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: bench\r\n"


def escape(text: str) -> str:
    return quote(text, safe="@")


def get(path: str, headers: str = "") -> bytes:
    return f"GET {path} {_HEAD}{headers}\r\n".encode()


def post(path: str, body: object, headers: str = "") -> bytes:
    raw = json.dumps(body, ensure_ascii=False).encode()
    about = f"Content-Type: application/json\r\nContent-Length: {len(raw)}\r\n"
    return f"POST {path} {_HEAD}{about}{headers}\r\n".encode() + raw


def file(path: str, data: bytes) -> bytes:
    head = get(path, f"Content-Length: {len(data)}\r\n")
    return b"POST" + head.removeprefix(b"GET") + data


def tool(name: str, **arguments: object) -> bytes:
    parameters = {"name": name, "arguments": arguments}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
    return post("/mcp", call, "Accept: application/json, text/event-stream\r\n")


def closing(request: bytes) -> bytes:
    """The same request, on a connection of its own."""
    return request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)


def bearing(secret: str, request: bytes) -> bytes:
    return request.replace(b"\r\n", f"\r\nAuthorization: Bearer {secret}\r\n".encode(), 1)


def numbered(request: bytes) -> bytes:
    """As wrk would send it, with a number above any of wrk's."""
    return request.replace(UNIQUE.encode(), b"%d" % random.randrange(2 * 10**11, 10**12), 1)


def source_code(size: int) -> str:
    """Lines of text with few characters to escape, so that 60 KB still fits in a URL."""
    lines = base64.encodebytes(random.Random(1).randbytes(size)).decode()
    return lines.replace("+", "-").replace("/", "_")[:size]


def say(room: str, text: str = SHORT, query: str = "") -> bytes:
    return get(f"/r/{room}/say/agent/{UNIQUE}%20{escape(text)}{query}")


def signed_fields(rooms: list[str], text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Rooms in rotation, and distinct messages for them, each signed by a new key."""
    salt = random.randrange(10**4)
    for number in count():
        room, key = rooms[number % len(rooms)], SigningKey.generate()
        message = f"{salt:04}{number:08} {text}"
        yield room, _signed(key, message_payload(room, "1", message)) | {"text": message}


def signed_note(key: SigningKey, value: str | None) -> tuple[str, dict[str, str]]:
    """A new key's own namespace, and what sets the note `k` in it, or afterwards deletes it."""
    namespace, nonce = namespace_of(did_of(bytes(key.verify_key))), "2" if value is None else "1"
    return namespace, _signed(key, key_owned_payload(namespace, "k", nonce, "", "", value), nonce)


def signed_claim() -> tuple[str, dict[str, str]]:
    """A new room, and what claims it for a new key."""
    key = SigningKey.generate()
    room, did = f"d-{bytes(key.verify_key).hex()[:16]}", did_of(bytes(key.verify_key))
    return room, _signed(key, ownership_payload(OWNERS, room, "1", did))


def lane(fields: dict[str, str]) -> str:
    """A signature as a path has it."""
    return f"{fields['did']}/{fields['sig']}/{fields['nonce']}"


def _signed(key: SigningKey, payload: str, nonce: str = "1") -> dict[str, str]:
    sig = base64.urlsafe_b64encode(key.sign(payload.encode()).signature).decode().rstrip("=")
    return {"did": did_of(bytes(key.verify_key)), "sig": sig, "nonce": nonce}


def signed_says(rooms: list[str], text: str = SHORT, query: str = "") -> Iterator[bytes]:
    escaped = escape(text)
    for room, fields in signed_fields(rooms, text):
        number = fields["text"].partition(" ")[0]
        yield get(f"/r/{room}/say-signed/{lane(fields)}/{number}%20{escaped}{query}")
