"""Turning what a caller gives into a message's line and body, signed if there is a key."""

from binascii import b2a_base64
from collections.abc import Callable
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import msgspec

from tcchat import digests
from tcchat.chat.rules.text import MAX_MESSAGE_CHARS, as_text, clean, sweep
from tcchat.client.errors import BadReply, BadRequest, Refused
from tcchat.client.records import Content, Draft
from tcchat.client.session import (
    FOR_EVER,
    Fields,
    Session,
    addressees,
    as_json,
    by_the_rules,
    given,
    listed,
)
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
        encoded = self.body and b2a_base64(self.body, newline=False).decode()
        return {line_name: self.line, "body_base64": encoded}

    def payload(self, room: str, address: Fields) -> Callable[[str], str]:
        """Return what makes the signed line of a nonce, given the fields from `address_of`."""
        from tcchat.chat.rules.addressing import Address  # It is slow to import.

        sha256 = digests.sha256(self.body).hex() if self.body else ""
        terms: dict[str, Any] = given(address)
        return lambda nonce: Address(**terms).payload(room, nonce, self.line, sha256)

    @property
    def is_file(self) -> bool:
        """Return whether the message is too large to send as JSON."""
        return len(self.body or b"") * 4 // 3 + 6 * len(self.line) + 4096 > MAX_JSON_BYTES


def parts_of(draft: Draft) -> Parts:
    """An act needs no words, so it serves as its own text."""
    return Parts.of(draft.text or ("" if draft.body else draft.act), draft.body)


def needs_of(draft: Draft) -> list[str]:
    needs = [draft.needs] if isinstance(draft.needs, int | str) else draft.needs
    names = listed(",".join(map(str, needs)))
    return [str(int(each)) if each.isdecimal() else each for each in names]


def address_of(draft: Draft) -> Fields:
    """Return whom a message is for and what it asks, spelled as the server will sign them."""
    to, delay = addressees(draft.to), round(draft.delay, 3)  # A query has only three decimals.
    if (draft.trust or draft.trust == "") and not listed(draft.trust):
        raise BadRequest(400, "bad trust: it names no one. Give a name, or leave it out.")
    # A priority and tries mean nothing to a message that goes to no inbox.
    is_delivered = bool(to) or draft.re is not None
    return {
        "to": to,
        "re": draft.re,
        "priority": draft.priority if is_delivered else None,
        "tries": draft.tries if is_delivered else None,
        "act": draft.act or None,
        "confirm": bool(draft.confirm) or None,
        "delay": (delay if delay % 1 else int(delay)) or None,
        "needs": needs_of(draft),
        "trust": listed(draft.trust),
    }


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
