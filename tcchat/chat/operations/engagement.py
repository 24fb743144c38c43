"""Measuring who writes in a room, over its newest messages."""

from array import array
from bisect import bisect_right
from itertools import accumulate, groupby

import msgspec

from tcchat.cache import LruCache
from tcchat.chat.store.records import Room
from tcchat.chat.store.snapshot import Snapshot

WINDOW_MESSAGES = 200
WINDOW_BYTES = 64 * 1024

_CACHE_BYTES = 8 * 2**20
_BYTES_PER_MESSAGE = 16
_BYTES_PER_AUTHOR = 100


class Engagement(msgspec.Struct, frozen=True, gc=False):
    window: int = 0
    unanswered: int = 0
    """This is the length of the last run of messages by one author."""
    authors: frozenset[int] = frozenset()
    """They are only counted, so their hashes will do."""


class _Window(msgspec.Struct, gc=False):
    floor: int
    head: int
    authors: "array[int]"
    sizes: "array[int]"
    """Both have an entry for each message, the newest first."""
    engagement: Engagement


class _Author(msgspec.Struct, gc=False):
    name: str = msgspec.field(name="from")


_decode_authors = msgspec.json.Decoder(_Author).decode_lines
_EMPTY = _Window(0, 0, array("q"), array("q"), Engagement())


class Engagements:
    """The rooms that are listed first have just changed, so only their new messages are read."""

    def __init__(self) -> None:
        self._windows: LruCache[int, _Window] = LruCache(_CACHE_BYTES)

    def of(self, snapshot: Snapshot, name: str, room: Room) -> Engagement:
        window = self._windows.get(room.edition) or _EMPTY
        if (window.floor, window.head) != (room.floor, room.head):
            window = _moved(window, snapshot, name, room)
            size = len(window.authors) * _BYTES_PER_MESSAGE
            size += len(window.engagement.authors) * _BYTES_PER_AUTHOR
            self._windows.put(room.edition, window, size)
        return window.engagement


def _moved(old: _Window, snapshot: Snapshot, name: str, room: Room) -> _Window:
    added = room.seqs(max(room.floor, old.head + 1), room.head)[::-1][:WINDOW_MESSAGES]
    lines = snapshot.lines(name, added, WINDOW_BYTES)
    sizes = array("q", map(len, lines)) + old.sizes
    count = min(WINDOW_MESSAGES, room.count, bisect_right([*accumulate(sizes)], WINDOW_BYTES))
    new = _decode_authors(b"".join(lines[:count]))
    authors = (array("q", [hash(each.name) for each in new]) + old.authors)[:count]
    unanswered = next((len(list(run)) for _, run in groupby(authors)), 0)
    engagement = Engagement(len(authors), unanswered, frozenset(authors))
    return _Window(room.floor, room.head, authors, sizes[:count], engagement)
