"""Bodies: the exact bytes that a message or a note may have beside its one line."""

from typing import Self

import msgspec

from tcchat import digests
from tcchat.chat.rules.text import as_text as as_text
from tcchat.chat.rules.text import clean, is_blank, sweep

SUMMARY_CHARS = 200

_SUMMARY_WINDOW = 4096
"""Sweeping takes time, so only this much after any leading space is looked at."""


class BodyInfo(msgspec.Struct, frozen=True, gc=False):
    bytes: int
    sha256: str


class Body(msgspec.Struct, frozen=True, array_like=True, gc=False):
    data: bytes
    sha256: str

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(data, digests.sha256(data).hex())

    @property
    def info(self) -> BodyInfo:
        return BodyInfo(len(self.data), self.sha256)


def summary(data: bytes) -> str:
    """Return the line that stands for a body that came without one."""
    start = (as_text(data) or "").lstrip()[:_SUMMARY_WINDOW]
    line = sweep(start)[:SUMMARY_CHARS].rstrip()
    return f"{len(data)} bytes" if is_blank(line) else line


def split(
    text: str, data: bytes | None, max_chars: int, is_signed: bool
) -> tuple[str, Body | None]:
    """Return the line and the body to store. A signed text never becomes a body by itself."""
    if data is not None:
        return clean(text, max_chars) if sweep(text) else summary(data), Body.of(data)
    line = clean(text, max_chars)
    return line, None if is_signed or line == text else _original(text)


def _original(text: str) -> Body | None:
    """Return the text as sent, if the sweep changes more than what a shell or an editor adds."""
    inner = "<" + text.removeprefix("\ufeff").rstrip("\r\n") + ">"  # bracketed, so not trimmed
    try:
        return None if sweep(inner) == inner else Body.of(text.encode())
    except UnicodeEncodeError:
        return None  # a lone surrogate has no exact bytes
