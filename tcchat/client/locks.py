"""Locks on paths. Any number may be named, though a request takes only so many."""

import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

import msgspec

from tcchat.chat.rules.paths import MAX_PATH_BYTES, MAX_PATHS, normalise
from tcchat.chat.rules.text import sweep
from tcchat.client.errors import ClientError, Conflict
from tcchat.client.holding import RENEWALS_PER_LEASE, Holder
from tcchat.client.records import Hold, Lock, Paths
from tcchat.client.session import Fields, Session, as_json, by_the_rules, checked
from tcchat.client.steps import Steps, deadline, poll

if TYPE_CHECKING:
    from tcchat.client.projects import Project

NameOrProject: TypeAlias = "str | Project"
"""Beside a name, paths are from the project's root. Beside a Project, they are from here."""

_ANY_ENDING = "*/**"
_MAX_NAMED = 5


class Locked(Conflict):
    locks: list[Lock]
    """These belong to others, and overlap what was asked for."""


class _Locks(msgspec.Struct):
    locks: list[Lock]


class _Released(msgspec.Struct):
    released: list[str]


def locks(
    session: Session, project: NameOrProject, paths: Paths | None = None
) -> Steps[list[Lock]]:
    """Return a project's locks, or those that overlap any of `paths`."""
    named = None if paths is None else map(_within_bounds, _from_root(project, paths))
    return (yield from _overlapping(session, _name(project), named))


def take_locks(
    session: Session,
    project: NameOrProject,
    paths: Paths,
    *,
    why: str = "",
    ttl: float = 1800,
    wait: float | None = 0,
) -> Steps[list[Lock]]:
    """Lock all the paths for `ttl` seconds, or none of them. Raises Locked after `wait`."""
    terms = {"why": why, "ttl": math.ceil(ttl)}
    return (yield from _take(session, _name(project), exact(project, paths), terms, wait))


def unlock(
    session: Session, project: NameOrProject, paths: Paths | None = None
) -> Steps[list[str]]:
    """Release your locks on exactly these paths, or all of them. Return the paths released."""
    path, released = f"/locks/{_name(project)}/release/{(yield from session.name())}", []
    given = [] if paths is None else exact(project, paths)
    named = (each for one in given for each in spellings(project, one))
    for group in [[]] if paths is None else _in_groups(named):
        reply = yield from _post(session, path, {"path": group})
        released += session.decode(_Released, reply).released
    return released


def spellings(project: NameOrProject, path: str) -> list[str]:
    """A local path may have been locked as a file or as a directory, if it has changed since."""
    bare = path.removesuffix("/**")
    other = f"{path}/**" if bare == path else bare
    is_literal = isinstance(project, str) or "*" in bare or "?" in bare
    return [path] if is_literal or len(other.encode()) > MAX_PATH_BYTES else [path, other]


def exact(project: NameOrProject, paths: Paths) -> list[str]:
    """Return the paths as the server spells them."""
    with by_the_rules():
        return list(dict.fromkeys(normalise("path", each) for each in _from_root(project, paths)))


def _name(project: NameOrProject) -> str:
    return checked(project if isinstance(project, str) else project.name)


def _from_root(project: NameOrProject, paths: Paths) -> list[str]:
    given = [
        os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
    # An empty path is left for the rules to refuse, since it would name the whole directory.
    return [each if isinstance(project, str) else each and project.relative(each) for each in given]


def _within_bounds(path: str) -> str:
    """A path that is too long to lock can still lie under a lock, so its start is checked."""
    if len(data := sweep(path).encode()) <= MAX_PATH_BYTES:
        return path
    return data[: MAX_PATH_BYTES - len(_ANY_ENDING)].decode(errors="ignore") + _ANY_ENDING


def _in_groups(paths: Iterable[str]) -> list[list[str]]:
    every = list(paths)
    return [every[start : start + MAX_PATHS] for start in range(0, len(every), MAX_PATHS)]


def _post(session: Session, path: str, fields: Fields, wait: float | None = None) -> Steps[bytes]:
    return (yield from session.send(path, {"wait": wait, "format": "json"}, as_json(fields)))


def _overlapping(session: Session, project: str, paths: Iterable[str] | None) -> Steps[list[Lock]]:
    found: dict[str, Lock] = {}
    for group in [[]] if paths is None else _in_groups(paths):
        reply = yield from _post(session, f"/locks/{project}", {"path": group})
        found |= {each.path: each for each in session.decode(_Locks, reply).locks}
    return [found[path] for path in sorted(found)]


def _own(session: Session, project: str, paths: list[str]) -> Steps[dict[str, int]]:
    """Return the seconds that are left of each of these that you hold."""
    nick, wanted = (yield from session.name()), set(paths)
    found = yield from _overlapping(session, project, paths)
    return {e.path: e.expires_in for e in found if e.nick == nick and e.path in wanted}


def _take(
    session: Session, project: str, paths: list[str], terms: Fields, wait: float | None
) -> Steps[list[Lock]]:
    if not paths:
        return []
    nick, groups = (yield from session.name()), _in_groups(paths)
    refusals: list[Conflict] = []
    earlier = (yield from _own(session, project, paths)) if len(groups) > 1 else {}

    def attempt(seconds: float) -> Steps[list[Lock]]:
        """Only the first request waits, so that two takers never hold what the other waits for."""
        taken: list[Lock] = []
        for index, group in enumerate(groups):
            try:
                path, fields = f"/locks/{project}/take/{nick}", {**terms, "path": group}
                reply = yield from _post(session, path, fields, 0 if index else seconds)
            except ClientError as error:
                with suppress(ClientError):
                    new = [each.path for each in taken if each.path not in earlier]
                    yield from unlock(session, project, new)
                if not isinstance(error, Conflict):
                    raise
                refusals[:] = [error]
                groups.insert(0, groups.pop(index))
                return []
            taken += session.decode(_Locks, reply).locks
        return taken

    if taken := (yield from poll(attempt, wait)):
        return taken
    found = yield from _overlapping(session, project, paths)
    others = [each for each in found if each.nick != nick]
    reason = "; ".join(map(str, others[:_MAX_NAMED])) + "; and more" * (len(others) > _MAX_NAMED)
    refusal = Locked(409, f"nothing was locked: {reason}" if others else refusals[0].reason)
    refusal.locks = others
    raise refusal


class PathHolder(Holder[Hold]):
    """Taking a lock that has gone succeeds, so each renewal first checks that it is still there.

    A lock that the nick held before the block is neither shortened nor released.
    """

    def __init__(
        self, session: Session, project: NameOrProject, paths: Paths, why: str, ttl: float
    ) -> None:
        self._project, self._paths, self._why = _name(project), exact(project, paths), why
        self._new: list[str] = []
        super().__init__(session, f"the lock on {', '.join(self._paths[:_MAX_NAMED])}", ttl)

    def acquire(self, wait: float | None) -> Steps[Hold]:
        ends, last = deadline(self._ttl), deadline(wait)
        earlier = yield from _own(self._session, self._project, self._paths)
        self._new = [each for each in self._paths if each not in earlier]
        yield from self._top_up(earlier, wait)
        if ends - time.monotonic() < self._ttl * (1 - 1 / RENEWALS_PER_LEASE):
            # There is no telling how much of that time was spent waiting, and how much holding.
            ends = deadline(self._ttl)
            held = yield from _own(self._session, self._project, self._paths)
            yield from self._top_up(held, last - time.monotonic())
        self.hold = Hold(ends=ends)
        return self.hold

    def _top_up(self, held: dict[str, int], wait: float | None) -> Steps[None]:
        due = [each for each in self._paths if held.get(each, 0) <= self._ttl]
        terms = {"why": self._why, "ttl": self._ttl}
        yield from _take(self._session, self._project, due, terms, wait)

    def _check(self) -> Steps[dict[str, int]]:
        held = yield from _own(self._session, self._project, self._paths)
        if gone := [each for each in self._paths if each not in held]:
            raise Conflict(409, f"{gone[0]} has expired or been released")
        return held

    def _extend(self) -> Steps[float]:
        ends = deadline(self._ttl)
        yield from self._top_up((yield from self._check()), 0)
        return ends

    def _give_up(self) -> Steps[None]:
        """A release that had to be repeated finds nothing, so its reply cannot show a loss."""
        try:
            yield from self._check()
        finally:
            with suppress(ClientError):
                yield from unlock(self._session, self._project, self._new)
