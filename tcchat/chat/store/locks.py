"""Locks on paths. Each is a note with a lease, in a namespace that no caller can name.

So a lock expires, wakes its waiters and counts against the caps as any note does. Its key has a
mark before the path's first wildcard, and two paths can overlap only if what comes before one's
mark begins with what comes before the other's. That lets a search skip nearly every other lock.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tcchat.chat.rules.paths import Overlaps, literal_start
from tcchat.chat.store.records import Note
from tcchat.chat.store.snapshot import Snapshot

MAX_LOCKS = 5000
"""A project holds at most this many."""

_MARK = "\2"


class Lock(NamedTuple):
    project: str
    path: str
    nick: str
    why: str
    token: str
    """This names the token that took it, if one did."""
    left: int
    """It lasts this many microseconds more."""

    def belongs_to(self, nick: str, token: str) -> bool:
        return nick == self.nick and self.token in ("", token)


def namespace(project: str) -> str:
    return f"locks:{project}"


def key(path: str) -> str:
    start = literal_start(path)
    return f"/{start}{_MARK}{path[len(start) :]}"


def index_note(lock: Lock) -> tuple[str, str]:
    """Return the namespace and key of a note that lists a lock under its nick, and ends with it."""
    return _holder_namespace(lock.nick), f"/{lock.project}{key(lock.path)}"


def _holder_namespace(nick: str) -> str:
    return f"holder:{nick}"


def value(nick: str, why: str) -> bytes:
    return f"{nick} {why}".encode()


def _lock(project: str, key: str, note: Note, now: int) -> Lock:
    nick, _, why = note.value.decode().partition(" ")
    left = (note.expires or 0) - now
    return Lock(project, key[1:].replace(_MARK, ""), nick, why, note.via, left)


def find(snapshot: Snapshot, project: str, path: str, now: int) -> Lock | None:
    note = snapshot.note(namespace(project), key(path), now)
    return _lock(project, key(path), note, now) if note else None


def every(snapshot: Snapshot, project: str, now: int, prefix: str = "") -> Iterator[Lock]:
    for stored, note in snapshot.listed_notes(namespace(project), prefix, ""):
        if (note.expires or 0) > now:
            yield _lock(project, stored, note, now)


def overlapping(snapshot: Snapshot, project: str, paths: Iterable[str], now: int) -> Iterator[Lock]:
    """Yield each lock that overlaps any of the paths, once."""
    overlaps, seen = Overlaps(), set()
    for path in paths:
        start = literal_start(path)
        # Below a path without wildcards, only the contents of a directory can overlap it.
        longer = [f"/{start}{_MARK}", f"/{start}/"] if start == path else [f"/{start}"]
        shorter = [f"/{start[:end]}{_MARK}" for end in range(len(start))]
        for prefix in _in_use(snapshot, project, shorter + longer):
            for lock in every(snapshot, project, now, prefix):
                if lock.path not in seen and overlaps.between(path, lock.path):
                    seen.add(lock.path)
                    yield lock


def _in_use(snapshot: Snapshot, project: str, prefixes: list[str]) -> Iterator[str]:
    """Keep the prefixes that some key has. One seek for each is far cheaper than a scan."""
    cursor, start = snapshot.txn.cursor(snapshot.tables.notes), f"{namespace(project)}\0"
    for prefix in prefixes:
        wanted = (start + prefix).encode()
        if cursor.set_range(wanted) and cursor.key().startswith(wanted):
            yield prefix


def held_by(snapshot: Snapshot, nick: str, now: int, project: str = "") -> Iterator[Lock]:
    """Yield a nick's locks, in one project or in all, without reading anyone else's."""
    prefix = project and f"/{project}/"
    for listed, _note in snapshot.listed_notes(_holder_namespace(nick), prefix, ""):
        name, _, path = listed[1:].replace(_MARK, "").partition("/")
        if (lock := find(snapshot, name, path, now)) and lock.nick == nick:
            yield lock
