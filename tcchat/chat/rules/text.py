"""The sweep that makes every message and note one visible line."""

import re
import unicodedata
from itertools import filterfalse

from tcchat.refusal import BadRequest

MAX_MESSAGE_CHARS = 4096
MAX_NOTE_CHARS = 8192

_SWEPT_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Zl", "Zp"})
# Blanks and default-ignorable characters that the sweep keeps, because clients sign swept text.
_BLANK = (
    r"[\s\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\ufff0-\ufff8\U0001d159\U000e0000-\U000e0fff]*"
)
_SELECTOR = r"[\u180b-\u180d\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_SELECTOR_RUN = f"({_SELECTOR}){_SELECTOR}+"
_KEPT_IN_LINES = "\n\t\u200c\u200d\u200e\u200f\u061c"
# Only Unicode's own three flags, since any other run of tag characters can hide a message.
_TAGS = ("".join(chr(0xE0000 + ord(c)) for c in f"gb{part}\x7f") for part in ("eng", "sct", "wls"))
_FLAG = f"(\U0001f3f4(?:{'|'.join(_TAGS)}))"


def is_blank(text: str) -> bool:
    return bool(re.fullmatch(_BLANK, text))


def as_text(data: bytes) -> str | None:
    """Return the bytes as text, or None if they are binary."""
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def sweep(text: str) -> str:
    """Turn each control, format, surrogate, private or line-break character into a space; trim."""
    return (text if text.isprintable() else _blank_out(text, "")).strip()


def sweep_lines(text: str) -> list[str]:
    """Return a body as a view shows it, with its tabs and what scripts and emoji need."""
    pieces = re.split(_FLAG, _plain(text))
    pieces[::2] = [_blank_out(each, _KEPT_IN_LINES) for each in pieces[::2]]
    text = "".join(pieces)
    if not text.isascii():
        text = re.sub(_SELECTOR_RUN, r"\1", text)  # a long run can hide a message
    return text.removesuffix("\n").split("\n")


def is_altered(text: str, lines: list[str]) -> bool:
    """Say whether `sweep_lines` changed more of a text than its byte order mark and line ends."""
    return "\n".join(lines) != _plain(text).removesuffix("\n")


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").removeprefix("\ufeff")


def _blank_out(text: str, kept: str) -> str:
    unusual = filterfalse(str.isprintable, set(text).difference(kept))
    swept = [each for each in unusual if unicodedata.category(each) in _SWEPT_CATEGORIES]
    return text.translate(dict.fromkeys(map(ord, swept), " ")) if swept else text


def clean(text: str, max_chars: int) -> str:
    text = sweep(text)
    if len(text) > max_chars:
        raise BadRequest(
            f"text too long: {len(text)} characters, and the limit is {max_chars}. "
            "Split it, or send it as body, which keeps it exact."
        )
    if not text or (not text.isascii() and is_blank(text)):
        raise BadRequest(
            f"empty text: nothing visible is left after the sweep. Send 1 to {max_chars} "
            "visible characters."
        )
    return text
