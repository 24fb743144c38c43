"""Keeps what a view has made of each message, so that it is made once."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from tcchat.cache import LruCache
from tcchat.chat.operations.reading import RoomPage

T = TypeVar("T")

_BLOCK_SLOTS = 64
_BYTES_PER_SLOT = 8


class _Block:
    """A block holds the items of consecutive seqs, with None for those not yet asked for."""

    __slots__ = ("items", "size")

    def __init__(self) -> None:
        self.items: list[Any] = [None] * _BLOCK_SLOTS
        self.size = _BLOCK_SLOTS * _BYTES_PER_SLOT


class Rendered(Generic[T]):
    """It is only ever asked for seqs that the store holds, so it cannot show what is gone."""

    def __init__(
        self,
        max_bytes: int,
        render: Callable[[str, range], list[T]],
        size: Callable[[list[T]], int],
    ) -> None:
        """`render` is given a room's name, and must make no item that is empty."""
        self._blocks: LruCache[tuple[int, int], _Block] = LruCache(max_bytes)
        self._render = render
        self._size = size

    def of(self, page: RoomPage, seqs: range | list[int], ahead: bool = False) -> list[T]:
        """The seqs must rise. With `ahead`, a miss also renders the rest of its block."""
        if isinstance(seqs, range):
            return self._run(page, seqs.start, seqs.stop - 1, ahead)
        return [self._run(page, seq, seq, ahead)[0] for seq in seqs]

    def _run(self, page: RoomPage, first: int, last: int, ahead: bool) -> list[T]:
        found: list[T] = []
        while first <= last:
            offset = first % _BLOCK_SLOTS
            start = first - offset
            key = page.room.edition, start
            block = self._blocks.get(key) or _Block()
            items = block.items[offset : offset + last - first + 1]
            if not all(items):
                miss, end = first + items.index(None), first + len(items)
                if ahead:
                    end = min(page.room.head + 1, start + _BLOCK_SLOTS)
                    for undone, _ in page.room.gaps:
                        end = undone if miss < undone < end else end
                self._fill(block, miss - start, self._render(page.query.room, range(miss, end)))
                self._blocks.put(key, block, block.size)
                items = block.items[offset : offset + len(items)]
            found += items
            first = start + _BLOCK_SLOTS
        return found

    def _fill(self, block: _Block, offset: int, items: list[T]) -> None:
        slots = slice(offset, offset + len(items))
        old, block.items[slots] = block.items[slots], items
        block.size += self._size(items) - self._size(list(filter(None, old)))
