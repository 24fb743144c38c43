"""JSON-RPC messages under each MCP revision. No I/O.

The revisions up to 2025-11-25 open with `initialize`. Nothing is kept from it, not even the session
id that it issues, so any request may come first.

2026-07-28 has no handshake: each request names its revision in `params._meta`, and repeats in
headers what a proxy would route it by.
"""

import json
import re
import secrets
from base64 import b64decode
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from tcchat.refusal import BadRequest, excerpt
from tcchat.web.request import Request

CURRENT_REVISION = "2026-07-28"
HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
REVISIONS = (CURRENT_REVISION, *HANDSHAKE_REVISIONS)
BATCH_REVISION = "2025-03-26"
MAX_ID_CHARS = 256
MAX_BATCH_MESSAGES = 32

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
HEADER_MISMATCH = -32020
UNSUPPORTED_REVISION = -32022

_EXAMPLE = '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'
_REVISION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_SESSION_ID_CHARS = 32
_BASE64_HEADER = re.compile(r"=\?base64\?(.*)\?=")
_LONG_TEXT_BYTES = 4096
# A view holds no other control character: writes are swept, and an import lets in only tabs.
_ESCAPES = ((b"\\", rb"\\"), (b'"', rb"\""), (b"\n", rb"\n"), (b"\t", rb"\t"))


class RpcError(Exception):
    """A fault in the message itself. What a tool refuses is a result, for the model to read."""

    def __init__(self, code: int, message: str, status: int = 400, data: object = None) -> None:
        super().__init__(message)
        self.status = status
        self.fields = {"code": code, "message": message} | ({"data": data} if data else {})


class Message(NamedTuple):
    id: str | int | None
    """A notification has no id."""
    method: str
    params: dict[str, Any]


Block = dict[str, object]
"""One piece of a tool's result."""


def read_body(request: Request) -> dict[str, Any] | list[object]:
    """Return the request's one message, or its batch of them."""
    try:
        return request.json_object(_EXAMPLE)
    except BadRequest as refusal:
        with suppress(ValueError, RecursionError):
            if isinstance(batch := json.loads(request.body), list):
                return _checked_batch(request, batch)
        raise RpcError(PARSE_ERROR, refusal.message) from None


def _checked_batch(request: Request, batch: list[object]) -> list[object]:
    # The header came with the next revision, so a request without it follows this one.
    if request.header(b"mcp-protocol-version") not in ("", BATCH_REVISION):
        advice = "send one message a request."
        raise RpcError(INVALID_REQUEST, f"only revision {BATCH_REVISION} has batches: {advice}")
    if not 0 < len(batch) <= MAX_BATCH_MESSAGES:
        raise RpcError(INVALID_REQUEST, f"a batch must hold 1 to {MAX_BATCH_MESSAGES} messages.")
    return batch


def read_message(sent: object) -> Message:
    message = sent if isinstance(sent, dict) else {}
    id, method, params = message.get("id"), message.get("method"), message.get("params")
    if message.get("jsonrpc") != "2.0" or not isinstance(method, str):
        raise RpcError(INVALID_REQUEST, f"body must be a JSON-RPC request, like {_EXAMPLE}")
    if "id" in message and not is_id(id):
        raise RpcError(
            INVALID_REQUEST, f"id must be an integer, or up to {MAX_ID_CHARS} characters."
        )
    if not (params is None or isinstance(params, dict)):
        raise RpcError(INVALID_REQUEST, "params must be an object.")
    return Message(id, method, params or {})


def is_id(id: object) -> bool:
    return type(id) is int or (isinstance(id, str) and len(id) <= MAX_ID_CHARS)


def new_session_id() -> str:
    return secrets.token_hex(_SESSION_ID_CHARS // 2)


def call_key(request: Request, id: object) -> bytes | None:
    """Name a call so that only its own client can cancel it. Return None if it has no session.

    Clients choose the same ids, and may share an address and a token, so only a session id tells
    them apart. Revision 2026-07-28 has none: there, a client cancels by closing the connection.
    """
    session = request.headers.get(b"mcp-session-id", b"")
    if len(session) != _SESSION_ID_CHARS:
        return None
    return b"%b %a %a" % (session, request.call.caller.name, id)


def is_current(request: Request, call: Message) -> bool:
    """Return whether the call follows the current revision. Refuse it if it follows none."""
    if call.method == "initialize":
        return False
    revision = request.header(b"mcp-protocol-version")
    meta = call.params.get("_meta")
    meta = meta if isinstance(meta, dict) else {}
    if meta.get(_REVISION_KEY, revision) != revision:
        raise _mismatch("MCP-Protocol-Version", f"{_REVISION_KEY} in params._meta")
    if revision != CURRENT_REVISION:
        if revision and revision not in HANDSHAKE_REVISIONS:
            raise RpcError(
                UNSUPPORTED_REVISION,
                f"unsupported protocol version: use one of {', '.join(REVISIONS)}.",
                data={"supported": REVISIONS, "requested": revision},
            )
        return False
    if _REVISION_KEY not in meta or _CAPABILITIES_KEY not in meta:
        raise RpcError(
            INVALID_PARAMS, f"params._meta must hold {_REVISION_KEY} and {_CAPABILITIES_KEY}."
        )
    if request.header(b"mcp-method") != call.method:
        raise _mismatch("Mcp-Method", "method")
    if call.method == "tools/call" and _name_in_header(request) != call.params.get("name"):
        raise _mismatch("Mcp-Name", "params.name")
    return True


def _name_in_header(request: Request) -> str:
    name = request.header(b"mcp-name")
    if not (name.startswith("=") and (encoded := _BASE64_HEADER.fullmatch(name))):
        return name
    try:
        return b64decode(encoded[1], validate=True).decode()
    except ValueError:
        raise RpcError(HEADER_MISMATCH, "the Mcp-Name header must be base64 of UTF-8.") from None


def _mismatch(header: str, field: str) -> RpcError:
    return RpcError(HEADER_MISMATCH, f"the {header} header must equal {field}.")


def no_method(method: str, current: bool) -> RpcError:
    # To a client of the earlier revisions, a 404 would mean that its session has ended.
    message = f"no method {excerpt(method)}: this server offers tools/list and tools/call."
    return RpcError(METHOD_NOT_FOUND, message, 404 if current else 200)


def agreed_revision(call: Message) -> str:
    offered = call.params.get("protocolVersion")
    return str(offered) if offered in HANDSHAKE_REVISIONS else HANDSHAKE_REVISIONS[0]


def exact_block(data: bytes, text: str | None, uri: str) -> Block:
    """Wrap any bytes at all. `text` is None if they are binary."""
    if text is not None:
        return free_text_block(text)
    resource = {"uri": uri, "mimeType": "application/octet-stream", "blob": data}
    return {"type": "resource", "resource": resource}


def free_text_block(text: str) -> Block:
    """Wrap text that may hold any character."""
    return {"type": "text", "text": text}


def text_block(text: bytes) -> Block:
    """Wrap a view, whose only control characters are newlines and tabs."""
    if len(text) < _LONG_TEXT_BYTES:
        return {"type": "text", "text": text.decode()}
    # Quote it as bytes: decoding and encoding a long reply would cost twice as much as its GET.
    for special, escaped in _ESCAPES:
        text = text.replace(special, escaped)
    return {"type": "text", "text": msgspec.Raw(b'"%b"' % text)}


def result(id: str | int, fields: dict[str, Any], current: bool) -> bytes:
    if current:
        fields = {**fields, "resultType": "complete"}
    # Only the json module can write back the lone surrogate that an id may hold.
    echo = id if isinstance(id, int) else msgspec.Raw(json.dumps(id))
    return msgspec.json.encode({"jsonrpc": "2.0", "id": echo, "result": fields})


def error(id: str | int | None, fault: RpcError) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": id, "error": fault.fields}).encode()
