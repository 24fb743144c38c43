"""Checks and conversions for the strings that have a form of their own.

Each function takes the parameter's name, for its refusal, and the string that was sent.
"""

import base64
import re

from tcchat.chat.rules.addressing import PRIORITIES
from tcchat.chat.rules.identity import public_key
from tcchat.chat.rules.kinds import Bounds, Kind, Schema, Text, whole
from tcchat.chat.rules.names import NAME_PATTERN, is_name
from tcchat.chat.rules.text import sweep
from tcchat.refusal import BadRequest, excerpt

MAX_SEARCH_CHARS = 200
MAX_SEARCH_WORDS = 16
LABEL_PATTERN = "^[A-Za-z_][A-Za-z0-9_.-]{0,47}$"
LABEL_RULE = "must start with a letter, and have up to 48 letters, digits, _, . and -."

Position = tuple[int, str, int]
"""A search orders what it finds by its time, then by its room and its seq."""

ADDRESSEE_PATTERN = "^[@~]?[A-Za-z0-9][A-Za-z0-9_-]{0,47}$"

_ADDRESSEE = re.compile(ADDRESSEE_PATTERN)
_TERM = re.compile(r'"([^"]*)"|“([^"”]*)”|(\S+)')
"""Phones and Macs type curly quotes."""
_POSITION = re.compile(r"([0-9]{1,19})\.([a-z0-9_/-]{1,97})\.([0-9]{1,19})")
_LABEL = re.compile(LABEL_PATTERN)
_DIRECTORY_CURSOR = re.compile(r"([0-9]{1,18})\.([a-z0-9_-]{1,48})")
_INBOX_CURSOR = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,18}){0,4}")


def addressee(name: str, text: str) -> str:
    """People write Bob and @bob, and paste the ~bob that they see."""
    if _ADDRESSEE.fullmatch(text):
        return text.lstrip("@~").lower()
    raise BadRequest(f"bad {name}: {excerpt(text)} must match /{NAME_PATTERN}/.")


def one_addressee(name: str, text: str) -> str:
    if text and not _ADDRESSEE.fullmatch(text):
        raise BadRequest(f"bad {name}: {excerpt(text)} must be one name.")
    return text and addressee(name, text)


def sender(name: str, text: str) -> str:
    if text.startswith("did:"):
        public_key(text)
    elif not is_name(text.removeprefix("~")):
        raise BadRequest(f"bad {name}: {excerpt(text)} must be a name, ~nick or whole did:key.")
    return text


def provable(name: str, text: str) -> str:
    if text.startswith("~"):
        raise BadRequest(
            f"bad {name}: anyone can use {excerpt(text)}. Name a token, or a whole did:key."
        )
    return sender(name, text)


class Need(Kind[str]):
    """A seq or a label. It stays a string, since a signature covers it as it was sent."""

    def __init__(self, json_type: str) -> None:
        self._json_type = json_type

    def read(self, name: str, value: object, bounds: Bounds) -> str:
        is_label = isinstance(value, str) and _LABEL.fullmatch(value)
        return str(value if is_label else whole(name, value))

    def schema(self, bounds: Bounds) -> Schema:
        return {"type": self._json_type}


def author(name: str, text: str) -> str:
    # The text view shows a nick as ~nick, and readers paste what they see.
    return (text := text.removeprefix("~")) and sender(name, text).removeprefix("~")


def words(name: str, text: str) -> tuple[str, ...]:
    # They are measured as a link will carry them, so that following one is never refused.
    terms = map("".join, _TERM.findall(sweep(text).casefold()))
    found = tuple(filter(str.strip, terms))
    if len(found) > MAX_SEARCH_WORDS or len(join_words(found)) > MAX_SEARCH_CHARS:
        raise BadRequest(
            f"bad {name}: use at most {MAX_SEARCH_WORDS} words and {MAX_SEARCH_CHARS} characters."
        )
    return found


def join_words(found: tuple[str, ...]) -> str:
    return " ".join([f'"{each}"' if " " in each else each for each in found])


def position(name: str, text: str) -> Position | None:
    if found := _POSITION.fullmatch(text):
        return int(found[1]), found[2], int(found[3])
    if text:
        raise _bad_cursor(name)
    return None


def _bad_cursor(name: str) -> BadRequest:
    return BadRequest(f"bad {name}: follow the next link of an earlier page, or leave it out.")


def directory_cursor(name: str, text: str) -> tuple[int, str] | None:
    """Return the rank and the name of the last room on the page before."""
    if found := _DIRECTORY_CURSOR.fullmatch(text):
        return int(found[1]), found[2]
    if text:
        raise _bad_cursor(name)
    return None


class InboxCursor(Text[tuple[int, ...]]):
    """The last delivery seen at each priority, highest first, so that no newcomer is passed."""

    def __init__(self) -> None:
        super().__init__(self._split, lambda seen: ".".join(map(str, seen)) if any(seen) else "0")

    def read(self, name: str, value: object, bounds: Bounds) -> tuple[int, ...] | None:
        return super().read(name, str(value) if type(value) is int else value, bounds)

    def _split(self, name: str, text: str) -> tuple[int, ...]:
        if not _INBOX_CURSOR.fullmatch(text := text or "0"):
            raise BadRequest(f"bad {name}: send 0 to start, then follow each reply's next.")
        return (*map(int, text.split(".")), *[0] * len(PRIORITIES))[: len(PRIORITIES)]


def utf8(name: str, text: str) -> bytes | None:
    try:
        return text.encode() or None
    except UnicodeEncodeError:
        raise BadRequest(f"bad {name}: it holds a lone surrogate. Use body_base64.") from None


def from_base64(name: str, text: str) -> bytes | None:
    try:
        return base64.b64decode("".join(text.split()), validate=True) if text else None
    except ValueError:
        raise BadRequest(f"bad {name}: it must be standard base64, padded.") from None
