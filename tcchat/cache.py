"""A cache that is bounded by the bytes that it holds."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ENTRY_BYTES = 300


class LruCache(Generic[K, V]):
    """It forgets the least recently used first. A key must change whenever its value would."""

    def __init__(self, max_bytes: int) -> None:
        self._spare = max_bytes
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()

    def get(self, key: K) -> V | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def put(self, key: K, value: V, size: int) -> None:
        if old := self._entries.pop(key, None):
            self._spare += old[1]
        self._entries[key] = value, size + _ENTRY_BYTES
        self._spare -= size + _ENTRY_BYTES
        while self._spare < 0:
            self._spare += self._entries.popitem(last=False)[1][1]
