"""Turning what a caller gives into a message's line and body, signed if there is a key."""

import base64
import hashlib
from collections.abc import Callable
from typing import NamedTuple, Self
from urllib.parse import quote

import msgspec

from tcchat.chat.rules.text import MAX_MESSAGE_CHARS, as_text, clean, sweep
from tcchat.client.errors import BadReply, Refused
from tcchat.client.records import Content
from tcchat.client.session import FOR_EVER, Fields, Session, as_json, by_the_rules
from tcchat.client.steps import Steps

MAX_JSON_BYTES = 250 * 1024
"""Any route but a file's takes a request of this size, with room left for a signature."""
MAX_BODY_BYTES = 8 * 2**20
"""No server takes a larger body."""


class _Limits(msgspec.Struct):
    max_body_bytes: int


class _Config(msgspec.Struct):
    settings: _Limits


def body_limit(session: Session) -> Steps[int]:
    """Return the size of the largest body that this server takes."""
    try:
        reply = yield from session.send("/config", {}, None, FOR_EVER)
        return min(session.decode(_Config, reply).settings.max_body_bytes, MAX_BODY_BYTES)
    except (Refused, BadReply):  # A proxy may hide that page.
        return MAX_BODY_BYTES


def as_bytes(content: Content) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content


class Parts(NamedTuple):
    line: str
    body: bytes | None

    @classmethod
    def of(cls, text: Content, body: Content | None, max_chars: int = MAX_MESSAGE_CHARS) -> Self:
        """A text that is not one short line becomes the body, so that it arrives exactly."""
        from tcchat.chat.rules.bodies import summary  # It is slow to import.

        if not (isinstance(text, Content) and isinstance(body, Content | None)):
            raise TypeError("a text or a body must be str or bytes: for other data, use json.dumps")
        if isinstance(text, bytes):
            if body:
                raise TypeError("with a body, the text must be a str")
            text, body = (decoded, None) if (decoded := as_text(text)) is not None else ("", text)
        line = sweep(text)
        if not body and line and (line != text or len(line) > max_chars):
            line, body = line if len(line) <= max_chars else "", text
        data = as_bytes(body or b"")
        with by_the_rules():
            return cls(summary(data) if data and not line else clean(line, max_chars), data or None)

    def fields(self, line_name: str = "text") -> dict[str, object]:
        encoded = self.body and base64.b64encode(self.body).decode()
        return {line_name: self.line, "body_base64": encoded}

    def payload(self, room: str, to: list[str], re: int | None) -> Callable[[str], str]:
        from tcchat.chat.rules.identity import message_payload

        sha256 = hashlib.sha256(self.body).hexdigest() if self.body else ""
        return lambda nonce: message_payload(room, nonce, self.line, sha256, to, re)

    @property
    def is_file(self) -> bool:
        """Return whether the message is too large to send as JSON."""
        return len(self.body or b"") * 4 // 3 + 6 * len(self.line) + 4096 > MAX_JSON_BYTES


def post(
    session: Session,
    path: str,
    file_path: str,
    parts: Parts,
    fields: Fields,
    retries: float | None,
    line_name: str = "text",
) -> Steps[bytes]:
    if parts.is_file:
        # A bare dot would be taken for a step in the path.
        line = quote(parts.line, safe="").replace(".", "%2E")
        return (yield from session.send(f"{file_path}/{line}", fields, parts.body, retries))
    query = {name: fields.get(name) for name in ("format", "wait")}
    body = as_json(
        {name: each for name, each in fields.items() if name not in query} | parts.fields(line_name)
    )
    return (yield from session.send(path, query, body, retries))
