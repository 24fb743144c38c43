"""Taking and releasing locks on paths."""

from itertools import islice

from tcchat.chat.commands.base import Command
from tcchat.chat.commands.notes import check_capacity
from tcchat.chat.store import locks
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.locks import MAX_LOCKS, Lock
from tcchat.chat.store.snapshot import Snapshot
from tcchat.refusal import BadRequest, Conflict, Forbidden
from tcchat.runtime import MICROSECONDS, whole_seconds

_MAX_NAMED = 5


class Locked(Conflict):
    """It says who is in the way and how to reach them, and offers no way to take their lock."""

    def __init__(self, found: list[Lock], nick: str) -> None:
        lines = [
            f"{each.nick} holds {each.path} for another {whole_seconds(each.left)}s"
            + (f", and says why (untrusted): {each.why}" if each.why else "")
            for each in found
        ]
        first = found[0]
        super().__init__(
            "locked: another lock overlaps yours, so nothing was locked.\n"
            + "\n".join(lines)
            + "\nAdd wait=<seconds> to wait your turn, or write to the holder with say: "
            f"/r/{first.project}/say/{nick}/<text>?to={first.nick}"
        )


class TakeLocks(Command):
    project: str
    nick: str
    token: str
    paths: tuple[str, ...]
    why: str
    ttl: int

    def in_the_way(self, snapshot: Snapshot, now: int) -> list[Lock]:
        found = locks.overlapping(snapshot, self.project, self.paths, now)
        others = (each for each in found if not each.belongs_to(self.nick, self.token))
        return list(islice(others, _MAX_NAMED))

    def apply(self, batch: Batch) -> tuple[list[Lock], int]:
        """Return the locks, and the bytes that they added."""
        batch.set_time(self.at)
        if found := self.in_the_way(batch, batch.now):
            raise Locked(found, self.nick)
        project, namespace, life = (
            self.project,
            locks.namespace(self.project),
            self.ttl * MICROSECONDS,
        )
        taken, added = [], 0
        for path in self.paths:
            old = locks.find(batch, project, path, batch.now)
            why = self.why or (old.why if old else "")  # a renewal need not repeat its reason
            taken.append(Lock(project, path, self.nick, why, self.token, life))
            added += old is None
        if added and batch.notes_in(namespace) + added > MAX_LOCKS:
            raise BadRequest(
                f"{project} may hold {MAX_LOCKS} locks, so nothing was locked. Release some, or "
                "lock a directory in place of its files."
            )
        writes = [(namespace, locks.key(e.path), locks.value(e.nick, e.why)) for e in taken]
        writes += [(*locks.index_note(each), b"-") for each in taken]
        check_capacity(batch, [(name, key, len(value)) for name, key, value in writes])
        for name, key, value in writes:
            old_note = batch.stored_note(name, key)
            batch.put_note(name, key, value, old_note, batch.now + life, via=self.token)
        size = sum(len(key) + len(value) for _, key, value in writes)
        return taken, size if added else 0


class ReleaseLocks(Command):
    project: str
    nick: str
    token: str
    paths: tuple[str, ...]
    """If there are none, all the nick's locks in the project are released."""

    def apply(self, batch: Batch) -> list[str]:
        """Return the paths that were released."""
        batch.set_time(self.at)
        project, now = self.project, batch.now
        named = (locks.find(batch, project, path, now) for path in self.paths)
        found = filter(None, named) if self.paths else locks.held_by(batch, self.nick, now, project)
        own = [each for each in found if each.nick == self.nick]
        for each in own:
            if not each.belongs_to(self.nick, self.token):
                raise Forbidden(
                    f"the token of {each.token} locked {each.path}, and only that token can "
                    "release it. Nothing was released."
                )
        for each in own:
            batch.delete_note(locks.namespace(project), locks.key(each.path))
            batch.delete_note(*locks.index_note(each))
        return [each.path for each in own]
