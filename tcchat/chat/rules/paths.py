"""The paths and patterns that locks name, and whether two of them overlap."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

from tcchat.chat.rules.text import sweep
from tcchat.refusal import BadRequest, excerpt

MAX_PATH_BYTES = 384
MAX_PATHS = 64
MAX_STEPS = 500_000
"""One request may compare this many characters, which takes a few hundredths of a second."""

_STEPS_PER_PAIR = 20
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_LITERAL_START = re.compile(r"[^*?]*")

Pieces = Sequence[Sequence[str]]
"""These are the parts of a pattern between its stars: of segments, or of one segment's letters."""


def normalise(name: str, text: str) -> str:
    path = unicodedata.normalize("NFC", sweep(text)).replace("\\", "/")
    if not path:
        raise BadRequest(f"bad {name}: it is empty. Name a file, a directory/ or a pattern.")
    if len(path.encode()) > MAX_PATH_BYTES:
        raise BadRequest(f"bad {name}: it is over {MAX_PATH_BYTES} bytes. Name its directory.")
    segments: list[str] = []
    for segment in (parts := path.split("/")):
        if _ABSOLUTE.match(path) or (segment == ".." and segments[-1:] in ([], ["**"])):
            raise BadRequest(
                f"bad {name}: {excerpt(text)} leaves the project. Give it from the project's root."
            )
        if segment == "..":
            segments.pop()
        elif segment not in ("", "."):
            segments.append(segment)
    if parts[-1] in ("", ".", "..") and segments[-1:] != ["**"]:
        segments.append("**")
    return "/".join(segments)


def literal_start(path: str) -> str:
    """Return what comes before its first wildcard."""
    found = _LITERAL_START.match(path)
    return found[0] if found else ""


class Overlaps:
    """It compares paths for one request, and refuses the request once that has cost too much."""

    def __init__(self) -> None:
        self._steps = MAX_STEPS

    def between(self, one: str, other: str) -> bool:
        self._spend(_STEPS_PER_PAIR)
        if _is_above(one, other) or _is_above(other, one):
            return True
        return self._meet(_split_path(one), _split_path(other), self._segments_meet)

    def _spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise BadRequest(
                "these paths would have to be compared with too many locks, so nothing was "
                "written. Name fewer at once, or start each with a directory."
            )

    def _segments_meet(self, one: str, other: str) -> bool:
        return one == other or self._meet(one.split("*"), other.split("*"), _letters_meet)

    def _meet(self, one: Pieces, other: Pieces, agree: Callable[[str, str], bool]) -> bool:
        """Say whether anything matches both patterns, at either level."""

        def fit(these: Sequence[str], those: Sequence[str]) -> bool:
            self._spend(1 + min(len(these), len(those)))
            return all(map(agree, these, those))

        if not (fit(one[0], other[0]) and fit(one[-1][::-1], other[-1][::-1])):
            return False
        if len(one) > 1 and len(other) > 1:
            return True  # each one's stars can stand for the middle of the other
        pattern, (fixed, *_) = (one, other) if len(other) == 1 else (other, one)
        if len(pattern) == 1:
            return len(pattern[0]) == len(fixed)
        # Placing each piece as early as it fits leaves the most room for the rest.
        start, end = len(pattern[0]), len(fixed) - len(pattern[-1])
        for piece in pattern[1:-1]:
            while start + len(piece) <= end and not fit(piece, fixed[start : start + len(piece)]):
                start += 1
            start += len(piece)
        return start <= end


def _letters_meet(one: str, other: str) -> bool:
    return one == other or one == "?" or other == "?"


def _is_above(directory: str, path: str) -> bool:
    """A bare name may be a directory, and then its lock covers what is in it."""
    return path.startswith(directory + "/") and literal_start(directory) == directory


@lru_cache(4096)
def _split_path(path: str) -> Pieces:
    pieces: list[list[str]] = [[]]
    for segment in path.split("/"):
        if segment == "**":
            pieces.append([])
        else:
            pieces[-1].append(segment)
    return pieces
