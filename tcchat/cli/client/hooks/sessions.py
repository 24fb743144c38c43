"""This user's sessions, and their names. Hooks, the MCP server and waking all look here."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import count
from pathlib import Path

import msgspec

from tcchat.cli.client.hooks import files, owners
from tcchat.cli.client.hooks.owners import Owner
from tcchat.cli.client.hooks.quick import SESSIONS_FILE
from tcchat.cli.client.terminal import connect
from tcchat.client import Client, directories
from tcchat.client.projects import NoProject, find_project
from tcchat.client.session import ANONYMOUS

_PATIENCE_SECONDS = 10
_KEPT = 200
"""This many sessions are remembered, so that one that is resumed gets its name back."""
_MAX_NAME_CHARS = 48


class Session(msgspec.Struct):
    key: str
    """This names the file that holds its state."""
    name: str
    project: str = ""
    """Its locks are in this project."""
    server: str = ""
    member: str = ""
    owner: Owner | None = None
    ids: list[str] = []
    """The CLI gives it a new id at each /clear. The last is the present one."""
    options: str = ""
    """This is the file of the options with which it joined."""
    has_ended: bool = False
    is_worker: bool = False
    """`tcchat work` started it, so mail would end up in the answer to a task."""

    @property
    def is_live(self) -> bool:
        return not self.has_ended and (self.owner is None or self.owner.is_alive)

    def client(self, args: Namespace, timeout: float | None = None) -> Client:
        named = Namespace(**vars(args) | {"nick": self.name or None})
        return connect(Client, named, timeout or args.timeout)


class _Sessions(msgspec.Struct):
    all: list[Session] = []


def _editing() -> AbstractContextManager[_Sessions]:
    return files.editing(SESSIONS_FILE, _Sessions, _PATIENCE_SECONDS)


def newest_first() -> list[Session]:
    return files.read(SESSIONS_FILE, _Sessions).all[::-1]


def with_id(session_id: str) -> Session | None:
    return next((each for each in newest_first() if session_id in each.ids), None)


def with_key(key: str) -> Session | None:
    return next((each for each in newest_first() if each.key == key), None)


def of_this_cli() -> Session | None:
    """Return the session of the CLI that started this process, if that has one at a time."""
    owner = Owner.of(owners.cli_process())
    return next((e for e in newest_first() if e.owner == owner and not e.has_ended), None)


def fixed(args: Namespace, session_id: str, directory: Path) -> Session:
    """A hook that `join` did not install has no MCP server to agree with, so its name is fixed."""
    chat = connect(Client, args, args.timeout)
    key = files.name_for(session_id, chat.session.settings[:4], args.room, args.trust)
    # The server is asked for a token's name later, where a fault can be reported.
    name = chat.session.settings.nick or ""
    return Session(key, name, _project(directory), is_worker="TCCHAT_TRY" in os.environ)


def start(
    args: Namespace,
    session_id: str,
    directory: Path,
    source: str = "",
    title: str = "",
    find_owner: Callable[[Path, list[Owner]], Owner | None] = owners.find,
) -> Session | None:
    """Return the live session with this id, naming it if it is new."""
    with _editing() as sessions:
        live = [each for each in sessions.all if each.is_live]
        if session := next((each for each in live if session_id in each.ids), None):
            session.ids.sort(key=session_id.__eq__)
            return session
        if (owner := find_owner(directory, [e.owner for e in live if e.owner])) is None:
            return None
        earlier = next((each.name for each in sessions.all[::-1] if session_id in each.ids), "")
        session = _new(args, owner, session_id, directory)
        taken = {each.name for each in live if each.server == session.server}
        replaced = next((each for each in live[::-1] if _replaces(owner, source, each)), None)
        if replaced and (not earlier or earlier in taken):
            replaced.ids = [*filter(None, replaced.ids[-_KEPT:]), session_id]
            return replaced
        if replaced:
            replaced.has_ended = True
        session.name = next(each for each in _names(session, earlier, title) if each not in taken)
        old = [each for each in sessions.all[:-_KEPT] if each in live]
        sessions.all = [*old, *sessions.all[-_KEPT:], session]
    directories.remove_old_files(directories.for_state())
    return session


def _new(args: Namespace, owner: Owner, session_id: str, directory: Path) -> Session:
    server = connect(Client, args).session.settings.url
    member = args.nick or owner.variable("TCCHAT_NICK") or args.token_name or ANONYMOUS
    is_worker = owner.variable("TCCHAT_TRY") is not None
    key = f"session-{os.urandom(12).hex()}"
    project = _project(directory, owner.variable("TCCHAT_PROJECT"))
    ids, options = [session_id], str(args.options)
    return Session(key, "", project, server, member, owner, ids, options, is_worker=is_worker)


def _replaces(owner: Owner, source: str, session: Session) -> bool:
    """Say whether a new id is an old session going on, as after /clear."""
    if session.owner != owner:
        return False
    if owner.is_window or source == "clear" or session.ids == [""]:
        return True
    return source not in ("", "startup") and not owner.is_shared


def _names(session: Session, earlier: str, title: str) -> Iterator[str]:
    member = session.member
    if earlier == member or earlier.startswith(f"{member}--"):
        yield earlier
    if not session.is_worker:
        yield member
    words = "-".join(re.findall(r"[a-z0-9_]+", title.lower()))
    if words and len(member) + 2 < _MAX_NAME_CHARS:
        yield f"{member}--{words}"[:_MAX_NAME_CHARS].rstrip("-")
    yield from (f"{member}--{number}" for number in count(2))


def _project(directory: Path, name: str | None = None) -> str:
    with suppress(NoProject):
        return find_project(directory, name).name
    return ""


def end(session: Session) -> bool:
    """Return whether its name is now free. It is not if another session has taken it since."""
    with _editing() as sessions:
        is_new = any(each.key == session.key and not each.has_ended for each in sessions.all)
        for each in sessions.all:
            each.has_ended |= each.key == session.key
        same = [e for e in sessions.all if (e.server, e.name) == (session.server, session.name)]
        return is_new and not any(each.is_live for each in same)


def ended_names(session: Session) -> list[str]:
    """Return the names whose mail this session looks after: one session does so for its member."""
    family = [e for e in newest_first() if (e.server, e.member) == (session.server, session.member)]
    live = [each for each in family if each.is_live]
    names = [each.name for each in live if not each.is_worker]
    if not names or session.name != (session.member if session.member in names else names[-1]):
        return []
    in_use = {each.name for each in live}
    return list(dict.fromkeys(each.name for each in family if each.name not in in_use))
