"""The options with which a CLI has joined a project.

They hold the token and the names of unlisted rooms, so they go in a private file of the user's.
"""

import json
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from tcchat.cli.client.hooks.files import name_for, replace
from tcchat.cli.client.terminal import SAVED_TRUST, add_saved_options
from tcchat.client import directories
from tcchat.client.projects import git
from tcchat.client.settings import Settings

TIMEOUT_SECONDS = 1.5
"""A hook waits this long for each reply, and for the lock."""
MAX_WAKES = 20


class Checkout(NamedTuple):
    root: Path
    repository: Path
    """All the worktrees of a repository have the same one."""

    @classmethod
    def of(cls, directory: Path) -> "Checkout | None":
        places = "--path-format=absolute", "--show-toplevel", "--git-common-dir"
        found = [Path(each).resolve() for each in git(directory, "rev-parse", *places).splitlines()]
        if not found:
            return None
        return cls(found[0], found[1].parent if found[1].name == ".git" else found[1])


def place_of(directory: Path) -> tuple[Path, Path]:
    """Return what joins from here, the repository or else this directory, and its main folder."""
    here = directory.resolve()
    root, repository = Checkout.of(directory) or (here, here)
    return repository, repository if (repository / ".git").exists() else root


def file_for(cli: str, place: Path) -> Path:
    return directories.for_config() / f"{cli}-{name_for(str(place))}.json"


def find(cli: str, directory: Path) -> Path | None:
    checkout, here = Checkout.of(directory), directory.resolve()
    places = [checkout.repository] if checkout else [here, *here.parents]
    return next(filter(Path.exists, (file_for(cli, each) for each in places)), None)


def save(file: Path, args: Namespace, connection: Settings, token_name: str | None) -> None:
    saved = {
        "url": connection.whole_url,
        "nick": connection.nick,
        "token_name": token_name,
        "key": args.key and str(Path(args.key).absolute()),
        "timeout": args.timeout,
        "max_wakes": args.max_wakes,
        "room": args.room,
        SAVED_TRUST: args.trust,
    }
    replace(file, json.dumps(saved, indent=2).encode())


def completed(args: Namespace, file: Path | None = None) -> Namespace:
    """Return a copy with the saved options, and the defaults, filled in."""
    args = Namespace(**vars(args) | {"options": file or args.options, "retries": 0})
    given = args.max_wakes
    add_saved_options(args)
    args.timeout = args.timeout or TIMEOUT_SECONDS
    args.max_wakes = next(each for each in (given, args.max_wakes, MAX_WAKES) if each is not None)
    return args
