"""Bodies: the exact bytes that a message or a note may have beside its one line."""

import base64
import hashlib
from typing import Self

import msgspec

from tcchat.chat.rules import parameters
from tcchat.chat.rules.parameters import Fields
from tcchat.chat.rules.text import as_text as as_text
from tcchat.chat.rules.text import clean, is_blank, sweep
from tcchat.refusal import BadRequest

SUMMARY_CHARS = 200

_SUMMARY_WINDOW = 4096
"""Sweeping takes time, so only this much after any leading space is looked at."""


class BodyInfo(msgspec.Struct, frozen=True, gc=False):
    """What a record says of its body."""

    bytes: int
    sha256: str


class Body(msgspec.Struct, frozen=True, array_like=True, gc=False):
    data: bytes
    sha256: str

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(data, hashlib.sha256(data).hexdigest())

    @property
    def info(self) -> BodyInfo:
        return BodyInfo(len(self.data), self.sha256)


def sent_in(fields: Fields, file: bytes | None = None) -> bytes | None:
    """A file, or else the `body` or `body_base64` field, where an empty one counts as absent."""
    if "body" not in fields and "body_base64" not in fields:
        return file
    if file is not None:
        if sent_in(fields) is not None:
            raise BadRequest("bad body: the file is the body, so nothing was written. Send one.")
        return file
    text, encoded = parameters.string(fields, "body"), parameters.string(fields, "body_base64")
    if text and encoded:
        raise BadRequest("bad body: send body or body_base64, not both.")
    try:
        if encoded:
            return base64.b64decode("".join(encoded.split()), validate=True)
        return text.encode() if text else None
    except ValueError:
        if encoded:
            raise BadRequest("bad body_base64: it must be standard base64, padded.") from None
        raise BadRequest("bad body: it holds a lone surrogate. Use body_base64.") from None


def summary(data: bytes) -> str:
    """The line that stands for a body that came without one."""
    start = (as_text(data) or "").lstrip()[:_SUMMARY_WINDOW]
    line = sweep(start)[:SUMMARY_CHARS].rstrip()
    return f"{len(data)} bytes" if is_blank(line) else line


def split(
    text: str, data: bytes | None, max_chars: int, is_signed: bool
) -> tuple[str, Body | None]:
    """The line and the body to store. A signature covers no body that was not sent as one."""
    if data is not None:
        return clean(text, max_chars) if sweep(text) else summary(data), Body.of(data)
    line = clean(text, max_chars)
    return line, None if is_signed or line == text else _original(text)


def _original(text: str) -> Body | None:
    """The text as it was sent, if the sweep changes more than what a shell or an editor adds."""
    inner = "<" + text.removeprefix("\ufeff").rstrip("\r\n") + ">"  # bracketed, so not trimmed
    try:
        return None if sweep(inner) == inner else Body.of(text.encode())
    except UnicodeEncodeError:
        return None  # a lone surrogate has no exact bytes
