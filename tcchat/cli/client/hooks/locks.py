"""The guard before an edit, and the upkeep of a session's own locks."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tcchat.chat.rules.text import sweep
from tcchat.cli.client.hooks.options import Checkout
from tcchat.client import Client, Conflict, Forbidden, Lock
from tcchat.client.projects import NoProject, Project
from tcchat.client.session import ANONYMOUS

_RENEW_BELOW_SECONDS = 1200
_MAX_NAMED = 10
_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)


def _listed(chat: Client, project: str, paths: list[str] | None = None) -> list[Lock]:
    with suppress(Forbidden):  # A token's scope may leave the project out.
        return chat.locks(project, paths)
    return []


def _edited(tool_input: Mapping[str, Any], directory: Path, project: str) -> Iterator[str]:
    """Yield the paths that a tool would change, in any worktree of the session's repository."""
    named = [tool_input[key] for key in ("file_path", "notebook_path") if tool_input.get(key)]
    here, checkouts = Checkout.of(directory), dict[Path, Checkout | None]()
    for name in named or _PATCHED.findall(tool_input.get("command", "")):
        folder = next(filter(Path.is_dir, (directory / name).resolve().parents))
        if folder not in checkouts:
            checkouts[folder] = Checkout.of(folder)
        there = checkouts[folder]
        if here:
            root = there.root if there and there.repository == here.repository else here.root
            with suppress(NoProject):
                yield Project(project, root).relative(name, directory)


def objection(chat: Client, project: str, tool_input: Mapping[str, Any], directory: Path) -> str:
    """Return why an edit must not go ahead, or nothing if it may."""
    paths, name = list(_edited(tool_input, directory, project)), chat.name()
    theirs = [each for each in _listed(chat, project, paths) if each.nick != name]
    if not theirs:
        return ""
    lines = [
        sweep(f"{each.nick} has locked {each.path} for {math.ceil(each.expires_in / 60)} more min")
        + (f', giving the reason "{sweep(each.why)}".' if each.why else ".")
        for each in theirs[:_MAX_NAMED]
    ]
    holders = ",".join(sorted({each.nick for each in theirs}))
    return (
        f"tcchat stopped this edit: {' '.join(lines)} To ask them, call say with to={holders}. To "
        "wait, call lock with the paths that you need and wait=50. Do not edit them another way."
    )


def renew(chat: Client, project: str) -> None:
    name, due = chat.name(), defaultdict[str, list[str]](list)
    for lock in _listed(chat, project):
        if lock.nick == name and lock.expires_in < _RENEW_BELOW_SECONDS:
            due[lock.why].append(lock.path)
    for why, paths in due.items():
        with suppress(Conflict, Forbidden):  # It has just lapsed, or is another token's.
            chat.take_locks(project, paths, why=why)


def release(chat: Client, project: str) -> None:
    if project and chat.name() != ANONYMOUS:
        chat.unlock(project)
