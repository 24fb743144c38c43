"""Topics in order of their newest message, reached at any offset in a few short scans.

A topic moves with every message, so it has no position to seek. Instead, message numbers are cut
into nested spans, 64 to the next larger, and each span counts the topics whose newest message is in
it. Reaching an offset steps over whole spans, the largest first.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from tcchat.feed.store.layout import Tables
from tcchat.feed.store.records import pack, unpack
from tcchat.storage.database import Txn, scan_back

_SPAN_BITS = (24, 18, 12, 6)
_PAST_ALL = 2**56


def spans_of(number: int) -> Iterator[bytes]:
    return (_span(bits, number) for bits in _SPAN_BITS)


def _span(bits: int, number: int) -> bytes:
    return bytes([bits]) + pack(number >> bits)


def move_topics(txn: Txn, tables: Tables, moves: list[tuple[bytes, int, int]]) -> None:
    """Each move is a topic's key, and its newest message before (0 if it is new) and after."""
    gains: Counter[bytes] = Counter()
    for topic, before, after in moves:
        txn.put(pack(after), topic, db=tables.recency)
        if before:
            txn.delete(pack(before), db=tables.recency)
        for bits in _SPAN_BITS:
            if not before:
                gains[_span(bits, after)] += 1
            elif before >> bits != after >> bits:
                gains[_span(bits, after)] += 1
                gains[_span(bits, before)] -= 1
    for span, gain in gains.items():
        if count := unpack(txn.get(span, b"", tables.recency_counts)) + gain:
            txn.put(span, pack(count), db=tables.recency_counts)
        else:
            txn.delete(span, db=tables.recency_counts)


def recent_topics(txn: Txn, tables: Tables, offset: int, limit: int) -> list[bytes]:
    """Return the keys of a page of topics, the most recently active first."""
    below = _PAST_ALL
    for bits in _SPAN_BITS:
        for span, count in scan_back(txn, tables.recency_counts, bytes([bits]), _span(bits, below)):
            if offset < unpack(count):
                below = (unpack(span[1:]) + 1) << bits
                break
            offset -= unpack(count)
        else:
            return []
    entries = scan_back(txn, tables.recency, below=pack(below))
    return [topic for _, topic in islice(entries, offset, offset + limit)]
