"""The one rule of search: every word or phrase occurs, in any case, in the text or a text body."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from tcchat.chat.rules.text import as_text, sweep

SNIPPET_CHARS = 160

_LEAD_CHARS = 50
_ASCII = bytes(range(128))
_JOINERS = "\u200c\u200d"
"""Persian and Indic words have these. A body keeps them, but a phrase has spaces in their place."""
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


Word = tuple[str, tuple[str, ...]]
"""This is a case-folded word or phrase, and its other spellings."""


def spelled(words: Sequence[str]) -> tuple[Word, ...]:
    """An accent may be part of its letter or follow it, as in a file name from macOS."""
    return tuple(
        (word, tuple({normalize(form, word).casefold() for form in ("NFC", "NFD")} - {word}))
        for word in words
    )


def matches(words: Sequence[Word], text: str, body: bytes = b"") -> bool:
    missing = _missing(words, text.casefold())
    if not (missing and body):
        return not missing
    folded_body = _folded(body)
    for joiner in _JOINERS if any(" " in word for word, _ in missing) else ():
        folded_body = folded_body.replace(joiner.encode(), b" ")
    found = (any(each.encode() in folded_body for each in (word, *rest)) for word, rest in missing)
    return all(found) and as_text(body) is not None


def _missing(words: Sequence[Word], folded: str) -> list[Word]:
    return [
        (word, rest)
        for word, rest in words
        if not (word in folded or (rest and any(map(folded.__contains__, rest))))
    ]


def _folded(body: bytes) -> bytes:
    """Folding is slow beyond ASCII, and most bodies have nothing there that it would change."""
    if not body.isascii():
        if (rest := as_text(body.translate(None, _ASCII))) is None:
            return b""
        if rest.casefold() != rest:
            return (as_text(body) or "").casefold().encode()
    return body.lower()


def snippet(words: Sequence[Word], text: str, body: bytes = b"") -> str:
    """Return one line from around a match: in the body, if the text alone does not match."""
    folded = text.casefold()
    if missing := _missing(words, folded):
        text = as_text(body) or ""
        folded = text.casefold()
        for joiner in _JOINERS:
            folded = folded.replace(joiner, " ")
    word, rest = (missing or words)[0]
    found = max(map(folded.find, (word, *rest)))
    if len(folded) != len(text):
        found = _unfolded(text, found)
    start = max(0, min(found - _LEAD_CHARS, len(text) - SNIPPET_CHARS))
    end = start + SNIPPET_CHARS
    line = sweep(_COLOUR_CODE.sub("", text[start:end]))
    return "…" * (start > 0) + " ".join(line.split()) + "…" * (end < len(text))


def _unfolded(text: str, offset: int) -> int:
    """Turn an offset in the folded text into one in the text, since ß folds to two letters."""
    index = 0
    for step in (4096, 64, 1):
        while index < len(text) and (size := len(text[index : index + step].casefold())) <= offset:
            index, offset = index + step, offset - size
    return index
