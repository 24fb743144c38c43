"""One page of hits, in an exact order: best first, and among equals the oldest first.

Tantivy breaks ties by where a document happens to lie, which changes as segments merge. So a page
is cut from a wider window, one that holds all that matters of the ties at the page's two edges.
"""

from collections.abc import Callable
from typing import NamedTuple

_MARGIN = 128
_WIDENING = 8


class Hit(NamedTuple):
    score: float
    """Negative BM25, so that hits sort as they are."""
    number: int


Top = Callable[[int, int, int | None], list[Hit]]
"""It takes an offset, a limit, and perhaps a number that hits must be below. Ties are unordered."""


def rank(top: Top, offset: int, limit: int) -> list[Hit]:
    margin = _MARGIN
    while True:
        start = max(0, offset - margin)
        size = offset - start + limit + margin
        window = top(start, size, None)
        place = slice(offset - start, offset - start + limit)
        page = window[place]
        if not page:
            return []
        tied_before = start > 0 and window[0].score == page[0].score
        tied_after = len(window) == size and window[-1].score == page[-1].score
        if not (tied_before or tied_after):
            return sorted(window)[place]
        if start == 0:
            return _best(top, window, offset + limit)[place]
        margin *= _WIDENING


def _best(top: Top, window: list[Hit], count: int) -> list[Hit]:
    """Return the first `count` hits, when more are tied for the last place than `window` holds.

    There may be millions, so ask only for those older than the one in that place so far.
    """
    best, size = sorted(window)[:count], len(window)
    while True:
        last = best[-1]
        older = top(0, size, last.number)
        best = sorted({*best, *older})[:count]
        if len(older) < size or older[-1].score > last.score:
            return best
        size *= 2
