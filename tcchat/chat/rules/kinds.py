"""The kinds of value that a parameter can have: how each is read, described and put in a link.

A value comes as a query's string or as any JSON. One that only shapes a read is advisory, so
nonsense gives the default. One that decides what is stored, or where a reader resumes, is refused.
"""

import math
import re
from collections.abc import Callable
from typing import Any, Protocol, TypeVar
from urllib.parse import quote_plus

from tcchat.refusal import BadRequest, excerpt

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

Schema = dict[str, Any]

MAX_NUMBER = 2**63 - 1

_DIGITS = re.compile(r"[0-9]{1,19}")
_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


class Bounds(Protocol):
    @property
    def max_wait(self) -> float: ...

    @property
    def max_ttl(self) -> int: ...


class Kind(Protocol[T_co]):
    def read(self, name: str, value: object, bounds: Bounds) -> T_co | None:
        """Return the typed value, or None for the default. Raise BadRequest for a bad one."""

    def schema(self, bounds: Bounds) -> Schema:
        """Return its JSON Schema. A description there follows the parameter's own sentence."""

    def write(self, name: str, value: Any) -> str:
        """Return what a link's query holds for this value."""
        return f"{name}={value}"


class Text(Kind[T]):
    """`convert` checks a string and turns it into a value, and `show` turns that back."""

    def __init__(
        self, convert: Callable[[str, str], T], show: Callable[[Any], str] = str, **schema: object
    ) -> None:
        self._convert, self._show, self._schema = convert, show, schema

    def read(self, name: str, value: object, bounds: Bounds) -> T | None:
        if isinstance(value, str):
            return self._convert(name, value)
        raise BadRequest(f"bad {name}: must be a string")

    def schema(self, bounds: Bounds) -> Schema:
        return {"type": "string", **self._schema}

    def write(self, name: str, value: Any) -> str:
        return f"{name}={quote_plus(self._show(value), safe=':,')}"


class String(Text[str]):
    """It takes what `check` accepts. If the schema asks for more, the operation checks that."""

    def __init__(self, check: Callable[[str], str] = str, **schema: object) -> None:
        self.check, self._show, self._schema = check, str, schema

    def read(self, name: str, value: object, bounds: Bounds) -> str:
        if isinstance(value, str):
            return self.check(value)
        raise BadRequest(f"bad {name}: must be a string")


def matching(pattern: str, rule: str = "", may_be_empty: bool = False) -> Text[str]:
    matches, rule = re.compile(pattern).fullmatch, rule or f"must match /{pattern}/."

    def check(name: str, text: str) -> str:
        if matches(text) or (may_be_empty and not text):
            return text
        raise BadRequest(f"bad {name}: {excerpt(text)} {rule}")

    return Text(check, pattern=pattern)


def one_of(*words: str) -> Text[str | None]:
    def check(name: str, text: str) -> str | None:
        if text and text not in words:
            raise BadRequest(f"bad {name}: use one of {', '.join(words)}, not {excerpt(text)}.")
        return text or None

    return Text(check, enum=list(words))


class Whole(Kind[int]):
    def __init__(self, least: int = 0, most: int | Callable[[Bounds], int] = MAX_NUMBER) -> None:
        self._least, self._most = least, most

    def read(self, name: str, value: object, bounds: Bounds) -> int:
        number, most = whole(name, value), self._most
        most = most if isinstance(most, int) else most(bounds)
        if self._least <= number <= most:
            return number
        raise BadRequest(f"bad {name}: it must be from {self._least} to {most}.")

    def schema(self, bounds: Bounds) -> Schema:
        most = self._most if isinstance(self._most, int) else self._most(bounds)
        schema = {"type": "integer", "minimum": self._least}
        return schema if most == MAX_NUMBER else schema | {"maximum": most}


def whole(name: str, value: object) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # some JSON writers know only floats
    if not isinstance(value, (str, int)):
        raise BadRequest(f"bad {name}: must be a whole number, 0 or more.")
    if not _DIGITS.fullmatch(str(value)):
        raise BadRequest(f"bad {name}: {excerpt(str(value))} must be a whole number, 0 or more.")
    return min(int(value), MAX_NUMBER)


class Clamped(Kind[int]):
    """This whole number is advisory, and is moved into its range."""

    def __init__(self, least: int = 0, most: int = MAX_NUMBER) -> None:
        self._least, self._most = least, most

    def read(self, name: str, value: object, bounds: Bounds) -> int | None:
        try:
            number = int(value if isinstance(value, (str, int, float)) else "")
        except (ValueError, OverflowError):
            return None
        if self._least <= number <= self._most:
            return number
        return None if number < 0 else max(self._least, min(number, self._most))

    def schema(self, bounds: Bounds) -> Schema:
        note = {} if self._most == MAX_NUMBER else {"description": f"At most {self._most}."}
        return {"type": "integer"} | note


class Seconds(Kind[float]):
    def __init__(self, least: float = 0, most: float = math.inf) -> None:
        self._least, self._most = least, most

    def read(self, name: str, value: object, bounds: Bounds) -> float:
        if self._least <= (seconds := _float(value)) <= self._most:
            return seconds
        raise BadRequest(f"bad {name}: it must be from {self._least} to {self._most} seconds.")

    def schema(self, bounds: Bounds) -> Schema:
        return {"type": "number", "minimum": self._least, "maximum": self._most}

    def write(self, name: str, value: Any) -> str:
        return f"{name}={value:g}"


class Wait(Seconds):
    """A wait is advisory, and is cut to the longest that the operator allows."""

    def read(self, name: str, value: object, bounds: Bounds) -> float:
        seconds = _float(value)
        return min(seconds, bounds.max_wait) if seconds > 0 else 0

    def schema(self, bounds: Bounds) -> Schema:
        return {"type": "number", "description": f"At most {bounds.max_wait:g}."}


def _float(value: object) -> float:
    try:
        return float(str(value)) if type(value) in (str, int, float) else math.nan
    except ValueError:
        return math.nan


class Flag(Kind[bool]):
    def __init__(self, is_advisory: bool = False, takes_numbers: bool = True) -> None:
        self._is_advisory, self._takes_numbers = is_advisory, takes_numbers

    def read(self, name: str, value: object, bounds: Bounds) -> bool:
        if (
            self._is_advisory
            or isinstance(value, bool)
            or (self._takes_numbers and value in (0, 1))
        ):
            return value == 1 or is_true(value)
        if isinstance(value, str) and value.lower() in (*_TRUE, *_FALSE, ""):
            return is_true(value)
        raise BadRequest(
            f"bad {name}: use {', '.join(_TRUE)} or {', '.join(_FALSE)}; "
            "in JSON, a string or a boolean."
        )

    def schema(self, bounds: Bounds) -> Schema:
        return {"type": "boolean"}

    def write(self, name: str, value: Any) -> str:
        return f"{name}={value:d}"


def is_true(value: object) -> bool:
    return isinstance(value, (str, int)) and str(value).lower() in _TRUE


class Switch(Kind[bool]):
    """A switch is advisory: it is true for its first word, and false for anything else."""

    def __init__(self, on: str, off: str) -> None:
        self._on, self._off = on, off

    def read(self, name: str, value: object, bounds: Bounds) -> bool:
        return value == self._on

    def schema(self, bounds: Bounds) -> Schema:
        return {"type": "string", "enum": [self._on, self._off]}

    def write(self, name: str, value: Any) -> str:
        return f"{name}={self._on}"


class Many(Kind[tuple[T, ...]]):
    """A list comes in JSON, separated by commas, or by repeating a name in a query."""

    def __init__(
        self,
        item: Kind[T],
        most: int,
        is_set: bool = False,
        repeats_in_links: bool = False,
        has_commas: bool = True,
    ) -> None:
        """Without `has_commas`, a comma is part of an item, as it can be of a file's name."""
        self._item, self._most, self._has_commas = item, most, has_commas
        self._is_set, self._repeats_in_links = is_set, repeats_in_links

    def read(self, name: str, value: object, bounds: Bounds) -> tuple[T, ...]:
        if isinstance(value, str) and value and "," not in value and self._has_commas:
            item = self._item.read(name, value.strip(), bounds)  # most lists have just one
            return () if item is None else (item,)
        if isinstance(value, list) and self._has_commas and all(type(e) is str for e in value):
            value = ",".join(value)
        if isinstance(value, str) and self._has_commas:
            value = [each.strip() for each in value.split(",")] if value else []
            value = list(dict.fromkeys(value)) if self._is_set else value
        if type(value) in (int, str):
            value = [value]
        if not isinstance(value, list):
            raise BadRequest(f"bad {name}: must be a string, or a list of strings")
        if len(value) > self._most:
            raise BadRequest(f"bad {name}: name at most {self._most}.")
        read = self._item.read
        items = [item for each in value if (item := read(name, each, bounds)) is not None]
        return tuple(dict.fromkeys(items) if self._is_set else items)

    def schema(self, bounds: Bounds) -> Schema:
        return {"type": "array", "items": self._item.schema(bounds), "maxItems": self._most}

    def write(self, name: str, value: Any) -> str:
        separator = f"&{name}=" if self._repeats_in_links else ","
        items = [self._item.write("", each).removeprefix("=") for each in value]
        return f"{name}={separator.join(items)}"
