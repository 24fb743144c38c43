"""What the room directory reports, and the figures derived from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from tcchat.chat.operations.engagement import WINDOW_MESSAGES, Engagement
from tcchat.chat.rules.names import ALL_CLASS_SETS, UNLISTED
from tcchat.chat.rules.queries import DirectoryQuery
from tcchat.chat.store.records import Limits, Totals


class Entry(msgspec.Struct, gc=False):
    room: str
    last_seq: int
    bytes: int
    idle_seconds: int
    topic: str | None
    engagement: Engagement
    rank: int


@dataclass(slots=True)
class Overview:
    query: DirectoryQuery
    entries: list[Entry]
    totals: Totals
    limits: Limits
    resume: tuple[int, str] | None
    """This is the `below` of the next page."""


def ratio(count: int, of: int) -> float | None:
    return round(count / of, 4) if of else None


def listed_rooms(totals: Totals) -> int:
    return sum(totals.rooms_by_classes[each] for each in ALL_CLASS_SETS if not each & UNLISTED)


def pooled_engagement(entries: Sequence[Entry]) -> dict[str, Any]:
    measures = [entry.engagement for entry in entries]
    messages = sum([each.window for each in measures])
    authors = frozenset().union(*[each.authors for each in measures])
    return {
        "window_cap": WINDOW_MESSAGES,
        "windowed_messages": messages,
        "zero_response_share": ratio(sum([each.unanswered for each in measures]), messages),
        "nick_diversity": ratio(len(authors), messages),
    }


def note_figures(overview: Overview) -> dict[str, int]:
    return {
        "total": overview.totals.notes,
        "bytes": overview.totals.note_bytes,
        "capacity": overview.limits.notes,
        "capacity_per_namespace": overview.limits.notes_per_namespace,
    }
