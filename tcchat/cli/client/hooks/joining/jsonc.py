"""Editing a user's JSON settings in place, so that their comments and layout stay."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tcchat.cli.client.hooks import files
from tcchat.cli.errors import CommandError

Key = str | int

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_GAP = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Span(NamedTuple):
    start: int
    """An object's member starts at its name."""
    value: int
    end: int


class Settings:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
            self._text = self._saved = text if text.strip() else "{\n}\n"
            if not isinstance(self.get(), dict):
                raise ValueError("it must hold an object")
        except ValueError as error:
            raise CommandError(f"{path} is not JSON, so it was left alone: {error}") from None

    @property
    def _plain(self) -> str:
        """Comments become spaces, so that every position stays the same."""
        return _STRING_OR_COMMENT.sub(lambda each: each[1] or " " * len(each[0]), self._text)

    def get(self, *keys: Key) -> Any:
        value = json.loads(self._plain)
        with suppress(LookupError, TypeError):
            for key in keys:
                value = value[key]
            return value
        return None

    def put(self, *keys: str, value: object) -> None:
        """Set a value, making whatever is missing on the way."""
        present = max(n for n in range(len(keys)) if self.get(*keys[:n]) is not None)
        for key in reversed(keys[present + 1 :]):
            value = {key: value}
        name, within = keys[present], self._container(keys[:present], dict)
        if name not in within:
            self._add(keys[:present], f"{json.dumps(name)}: {json.dumps(value)}")
        elif within[name] != value:
            _, start, end = self._span(keys[: present + 1])
            self._text = self._text[:start] + json.dumps(value) + self._text[end:]

    def include(self, *keys: str, item: object) -> None:
        """Have the list at these keys hold this item."""
        if self.get(*keys) is None:
            self.put(*keys, value=[item])
        elif item not in self._container(keys, list):
            self._add(keys, json.dumps(item))

    def _container(self, keys: Sequence[str], kind: type) -> Any:
        if not isinstance(found := self.get(*keys), kind):
            raise CommandError(f"{self.path} has an odd {'.'.join(keys)}, so it was left alone")
        return found

    def _add(self, keys: Sequence[str], entry: str) -> None:
        plain, end = self._plain, self._span(keys).end - 1
        last, after_comments = len(plain[:end].rstrip()), len(self._text[:end].rstrip())
        comma, indent = "," * bool(self.get(*keys)), "  " * (len(keys) + 1)
        head, tail = self._text[:last] + comma, self._text[after_comments:]
        self._text = f"{head}{self._text[last:after_comments]}\n{indent}{entry}{tail}"

    def remove(self, *keys: Key) -> None:
        """Remove a value, and whatever that leaves empty."""
        if self.get(*keys) is None:
            return
        while len(keys) > 1 and len(self.get(*keys[:-1])) == 1:
            keys = keys[:-1]
        start, _, end = self._span(keys)
        plain, text = self._plain, list(self._text)
        before, after = len(plain[:start].rstrip()) - 1, len(plain) - len(plain[end:].lstrip())
        for comma in [each for each in (after, before) if plain[each] == ","][:1]:
            text[comma] = ""
        # Comments among what goes are the user's own, so they stay.
        found = _STRING_OR_COMMENT.finditer(self._text, start, end)
        comments = "".join(f"{each[0]}\n" for each in found if not each[1])
        head, tail = "".join(text[:start]), "".join(text[end:])
        if not (comments or head.rpartition("\n")[2].strip() or tail.partition("\n")[0].strip()):
            head, tail = head.rstrip(" \t"), tail.partition("\n")[2]
        elif (
            not comments
            and tail.startswith(("}", "]"))
            and self._text[before + 1 : start].isspace()
        ):
            head = head.rstrip()
        self._text = head + comments + tail

    @property
    def has_changed(self) -> bool:
        return self._text != self._saved

    def save(self) -> None:
        if not self.has_changed:
            return
        if "".join(self._text.split()) == "{}":
            self.path.unlink()
        else:
            files.replace(self.path, self._text.encode(), 0o644)
        self._saved = self._text

    def _span(self, keys: Sequence[Key]) -> _Span:
        plain = self._plain
        span = _Span(plain.index("{"), plain.index("{"), plain.rindex("}") + 1)
        for key in keys:
            span = dict(_members(plain, span))[key]
        return span


def _members(plain: str, within: _Span) -> Iterator[tuple[Key, _Span]]:
    def past_gap(position: int) -> int:
        gap = _GAP.match(plain, position)
        return gap.end() if gap else position

    end, index = within.value + 1, 0
    while (start := past_gap(end)) < within.end - 1:
        key, value = index, start
        if plain[within.value] == "{":
            key, after_name = _decode(plain, start)
            value = past_gap(after_name)
        end, index = _decode(plain, value)[1], index + 1
        yield key, _Span(start, value, end)
