"""Lists of any length, read a slice at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, Protocol, TypeVar

import msgspec

from tcchat.feed.store.records import Message
from tcchat.feed.store.snapshot import FeedSnapshot, Listing
from tcchat.feed.store.store import FeedStore

_SLICE_BYTES = 32 * 1024
_HOUR = 3_600_000


class _Sized(Protocol):
    @property
    def size(self) -> int: ...


K = TypeVar("K")
R = TypeVar("R", bound=_Sized)


class Entry(msgspec.Struct, gc=False):
    """A message, with its recent replies as of `now`."""

    message: Message
    now: int
    replies_last_hour: int
    replies_last_day: int
    score: float = 0
    """Only the results of a search have a score."""

    @property
    def size(self) -> int:
        return len(self.message.text) + 512


def entry(snapshot: FeedSnapshot, message: Message, now: int, score: float = 0) -> Entry:
    last_day = snapshot.replies_after(message, now - 24 * _HOUR)
    last_hour = last_day and snapshot.replies_after(message, now - _HOUR)
    return Entry(message, now, last_hour, last_day, score)


class Rows(NamedTuple, Generic[R]):
    total: int
    """This counts the whole list, of which these rows may be one page."""
    slices: Iterator[list[R]]
    """Each is read from its own snapshot when it is asked for, so none is held in between."""


def read_slices(
    store: FeedStore, keys: Iterable[K], load: Callable[[FeedSnapshot, K], R]
) -> Iterator[list[R]]:
    remaining = iter(keys)
    while True:
        rows, size = [], 0
        with store.read() as snapshot:
            for key in remaining:
                rows.append(load(snapshot, key))
                size += rows[-1].size
                if size >= _SLICE_BYTES:
                    break
        if rows:
            yield rows
        if size < _SLICE_BYTES:
            return


def listed(store: FeedStore, listing: Listing, positions: range, now: int) -> Rows[Entry]:
    def load(snapshot: FeedSnapshot, position: int) -> Entry:
        return entry(snapshot, snapshot.message(snapshot.entry(listing, position)), now)

    return Rows(listing.length, read_slices(store, positions, load))
