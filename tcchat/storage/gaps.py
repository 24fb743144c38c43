"""Numbering with gaps. A restore leaves one where the numbers that it undid were.

A number's position counts only the numbers outside the gaps, so positions are consecutive.
"""

from collections.abc import Sequence
from typing import overload

Gaps = tuple[tuple[int, int], ...]
"""The first and last number of each, rising. Only the last gap may lie above the newest record."""


def position_of(gaps: Gaps, number: int) -> int:
    """A number in a gap has the position of the one before that gap."""
    return number - sum(min(last, number) - first + 1 for first, last in gaps if first <= number)


def number_at(gaps: Gaps, position: int) -> int:
    for first, last in gaps:
        if position >= first:
            position += last - first + 1
    return position


def is_in_gap(gaps: Gaps, number: int) -> bool:
    return any(first <= number <= last for first, last in gaps)


def following(gaps: Gaps, number: int) -> int:
    """Return the next number, after one that is in no gap."""
    for first, last in gaps:
        if first == number + 1:
            number = last
    return number + 1


def skipping_to(gaps: Gaps, newest: int, last: int) -> Gaps:
    """Return the gaps with which the number after `newest` is the first above `last`."""
    earlier = tuple(gap for gap in gaps if gap[0] <= newest)
    return (*earlier, (newest + 1, last)) if last > newest else earlier


def between(gaps: Gaps, first: int, last: int) -> Sequence[int]:
    """Return the numbers from `first` to `last` that are in no gap."""
    if not gaps or first > gaps[-1][1]:
        return range(first, last + 1)
    return _at(gaps, range(position_of(gaps, first - 1) + 1, position_of(gaps, last) + 1))


def _at(gaps: Gaps, positions: range) -> Sequence[int]:
    """The result is a plain range unless a gap divides it."""
    if not positions:
        return positions
    start, end = number_at(gaps, positions[0]), number_at(gaps, positions[-1])
    if end - start == positions[-1] - positions[0]:
        return range(start, end + positions.step, positions.step)
    return _Divided(gaps, positions)


class _Divided(Sequence[int]):
    def __init__(self, gaps: Gaps, positions: range) -> None:
        self._gaps, self._positions = gaps, positions

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, index: int) -> int: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[int]: ...

    def __getitem__(self, index: int | slice) -> int | Sequence[int]:
        if isinstance(index, slice):
            return _at(self._gaps, self._positions[index])
        return number_at(self._gaps, self._positions[index])
