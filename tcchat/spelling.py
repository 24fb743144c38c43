"""Catches a parameter that is misspelt, or that a write cannot honour, before it is lost.

Any other unknown name is left alone, since clients add cache-busters and fields of their own.
"""

import re
from collections.abc import Iterable, Mapping

from tcchat.refusal import BadRequest, excerpt

_MIN_LETTERS_FOR_A_TYPO = 5
_MAX_NAME_CHARS = 40
_MAX_UNKNOWN = 256
_NAME = re.compile(r"(?:amp;|#38;|#x26;|u0026|%[0-9a-f]{2}|[^a-z0-9])*([^=:\[]*)")
"""This finds a name between the debris of HTML, JSON or escaping and a value stuck to it."""
_RANDOM_NUMBER = re.compile(r"[0-9.]+")


class Names:
    def __init__(
        self,
        names: Iterable[str],
        misnomers: Mapping[str, str] | None = None,
        requests: Iterable[str] = (),
    ) -> None:
        """`misnomers` maps what another interface calls a parameter to its name here.

        `requests` are the names that plainly ask for something, such as other operations take.
        """
        self._requests = frozenset(map(_letters, requests))
        self.names = frozenset(names)
        spellings = {name: name for name in sorted(self.names)} | dict(misnomers or {})
        self._by_letters = {_letters(each): name for each, name in spellings.items()}

    def check(self, given: Mapping[str, object]) -> None:
        if self.names.issuperset(given):
            return
        # Refused, because checking them all is slow and checking only some could miss a guard.
        if len(given) - sum(name in given for name in self.names) > _MAX_UNKNOWN:
            raise BadRequest(
                f"too many unknown fields: send at most {_MAX_UNKNOWN}. Nothing was written."
            )
        for name, value in given.items():
            meant = None if name in self.names or value is None else self.meant_by(name)
            if meant and given.get(meant) is None:
                raise BadRequest(
                    f"bad parameter {excerpt(name)}: did you mean {meant}? Nothing was written. "
                    f"Spell it exactly {meant}, or leave it out."
                )

    def check_honoured(self, given: Mapping[str, object], what: str, taken: Iterable[str]) -> None:
        """Refuse a request that this write does not take. An empty value asks for nothing."""
        for name, value in given.items():
            if not value or name in self.names or name.startswith("_"):
                continue
            is_cache_buster = name == "r" and type(value) is str and _RANDOM_NUMBER.fullmatch(value)
            if _letters(name[:_MAX_NAME_CHARS]) in self._requests and not is_cache_buster:
                shown = name if name.isidentifier() and name.isascii() else excerpt(name)
                raise BadRequest(
                    f"bad {shown[:100]}: {what} takes none, so nothing was written. "
                    f"It takes {', '.join(taken)}."
                )

    def meant_by(self, name: str) -> str | None:
        letters = _letters(name[:_MAX_NAME_CHARS])
        if letters in self._by_letters:
            return self._by_letters[letters]
        for known, real in self._by_letters.items():
            is_long = len(known) >= _MIN_LETTERS_FOR_A_TYPO
            if _is_one_edit(letters, known) if is_long else _doubles_last(letters, known):
                return real
        return None


def _letters(name: str) -> str:
    found = _NAME.match(name.lower())
    return found[1].strip().replace("_", "").replace("-", "") if found else ""


def _doubles_last(one: str, other: str) -> bool:
    """Any other edit of a short name, such as `to`, could as well be a cache-buster."""
    return len(other) > 1 and one == other + other[-1]


def _is_one_edit(one: str, other: str) -> bool:
    """An edit adds, drops or changes one letter, or swaps two neighbours."""
    if abs(len(one) - len(other)) > 1:
        return False
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    swapped = one[1:2] + one[:1] + one[2:]
    return one[1:] in (other, other[1:]) or other in (swapped, other[:1] + one)
