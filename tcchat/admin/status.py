"""The status report: what the stores hold, and what a running daemon is doing."""

from collections.abc import Iterator
from typing import Self

from msgspec import Struct

from tcchat.bridge.progress import BridgeStatus
from tcchat.chat.store import access
from tcchat.chat.store.layout import Mark
from tcchat.chat.store.records import MAIL_SHARE, TASK_SHARE
from tcchat.chat.store.snapshot import Snapshot


class Usage(Struct):
    used: int
    cap: int | None

    def __str__(self) -> str:
        if not self.cap:
            return f"{self.used:,}"
        return f"{self.used:,} of {self.cap:,} ({self.used / self.cap:.0%})"


class Activity(Struct):
    """What only a running daemon knows."""

    version: str
    pid: int
    uptime_seconds: int
    connections: Usage
    waiters: Usage
    reads_per_second: float
    writes_per_second: float
    rate_limited_per_second: float
    queued_writes: int
    problems: list[str]
    feed_cap: int | None
    bridge: BridgeStatus | None
    disk_cap: int = 0


class ChatStatus(Struct):
    rooms: Usage
    room_bytes: Usage
    pending_task_bytes: Usage
    pending_mail_bytes: Usage
    notes: Usage
    note_bytes: Usage
    file_bytes: int
    marks: dict[str, list[str]]
    access: str
    tokens: int

    @classmethod
    def of(cls, snapshot: Snapshot, file_bytes: int) -> Self:
        totals, limits = snapshot.read_totals(), snapshot.read_limits()
        kinds = Mark.BLOCKED_KEY, Mark.BLOCKED_NETWORK, Mark.PINNED_ROOM, Mark.PINNED_NAMESPACE
        return cls(
            Usage(sum(totals.rooms_by_classes), limits.rooms),
            Usage(totals.message_bytes, limits.room_bytes_total),
            Usage(totals.task_bytes, limits.room_bytes_total // TASK_SHARE),
            Usage(totals.mail_bytes, limits.room_bytes_total // MAIL_SHARE),
            Usage(totals.notes, limits.notes),
            Usage(totals.note_bytes, limits.note_bytes_total),
            file_bytes,
            {kind.value: [subject for subject, _ in snapshot.marks(kind)] for kind in kinds},
            "private" if access.is_private(snapshot) else "open",
            access.count_tokens(snapshot),
        )


class FeedStatus(Struct):
    messages: int
    topics: int
    message_bytes: Usage
    file_bytes: int


class Status(Struct):
    daemon: Activity | None
    chat: ChatStatus
    feed: FeedStatus | None
    disk_bytes: Usage
    disk_free_bytes: int

    def as_text(self) -> str:
        return "".join(f"{label:18}{value}\n" for label, value in self._rows())

    def _rows(self) -> Iterator[tuple[str, object]]:
        yield from _activity_rows(self.daemon) if self.daemon else [("daemon", "not running")]
        chat = self.chat
        yield "access", chat.access
        yield "tokens", f"{chat.tokens:,}"
        yield "rooms", chat.rooms
        yield "room bytes", chat.room_bytes
        yield "open task bytes", chat.pending_task_bytes
        yield "unread mail bytes", chat.pending_mail_bytes
        yield "notes", chat.notes
        yield "note bytes", chat.note_bytes
        yield "chat file", f"{chat.file_bytes:,} bytes"
        if feed := self.feed:
            yield "feed messages", f"{feed.messages:,}"
            yield "feed topics", f"{feed.topics:,}"
            yield "feed bytes", feed.message_bytes
            yield "feed file", f"{feed.file_bytes:,} bytes"
        yield "disk bytes", self.disk_bytes
        yield "disk free", f"{self.disk_free_bytes:,} bytes"
        for kind, subjects in chat.marks.items():
            yield from ((kind.replace("-", " "), subject) for subject in subjects)


def _activity_rows(daemon: Activity) -> Iterator[tuple[str, object]]:
    yield "daemon", f"running {daemon.version}, pid {daemon.pid}, up {daemon.uptime_seconds:,} s"
    yield from (("PROBLEM", problem) for problem in daemon.problems)
    yield "connections", daemon.connections
    yield "waiters", daemon.waiters
    yield "chat reads", f"{daemon.reads_per_second:,.1f}/s"
    yield "chat writes", f"{daemon.writes_per_second:,.1f}/s"
    yield "rate-limited", f"{daemon.rate_limited_per_second:,.1f}/s"
    yield "queued writes", daemon.queued_writes
    if bridge := daemon.bridge:
        counts = f"{bridge.delivered:,} delivered, {bridge.refused:,} refused, {bridge.gaps:,} gaps"
        yield "bridge", counts
        yield "bridge lag", f"{bridge.lag_messages:,} messages, {bridge.lag_seconds:,.1f} s"
        if bridge.last_error:
            yield "bridge error", bridge.last_error
