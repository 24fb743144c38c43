"""Which project a directory belongs to, and how its paths are named there."""

import hashlib
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from tcchat.client.errors import ClientError

_MAX_LOCAL_HOPS = 8
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
_SCP_LIKE = re.compile(r"(?:[^@/]+@)?([^:/]{2,}):(?!//)(.*)")


class NoProject(ClientError):
    """A directory is in no repository, or a path is outside the project."""


class Project(NamedTuple):
    name: str
    root: Path

    def relative(self, path: str, directory: Path | None = None) -> str:
        """Name a path or a pattern, given from `directory`, from the project's root."""
        given = Path(directory or Path.cwd(), path)
        whole = Path(os.path.realpath(given))
        if not whole.is_relative_to(self.root) and os.path.islink(given):
            whole = Path(os.path.realpath(given.parent), given.name)  # The link itself is meant.
        if not whole.is_relative_to(self.root):
            raise NoProject(f"{path} is outside the project at {self.root}")
        is_directory = path.endswith("/") or os.path.isdir(whole)
        return whole.relative_to(self.root).as_posix() + "/" * is_directory


def find_project(directory: Path | None = None, name: str | None = None) -> Project:
    """Every clone and worktree of a repository gets one name, unless `name` overrides it."""
    directory, name = directory or Path.cwd(), name or os.environ.get("TCCHAT_PROJECT")
    root = _git(directory, "rev-parse", "--show-toplevel")
    if not (root or name):
        raise NoProject(f"{directory} is in no git repository: name the project with --project")
    top = Path(root or directory).resolve()
    return Project(name or _name_of(top), top)


def _name_of(repository: Path) -> str:
    """Go by where it was cloned from, which even a shallow clone knows."""
    for _ in range(_MAX_LOCAL_HOPS):
        found = _git(repository, "config", "--get-regexp", r"^remote\.(upstream|origin)\.url$")
        if not found:
            break
        url = max(found.splitlines()).partition(" ")[2]  # a fork's upstream sorts last
        if address := _network_address(url):
            title = re.sub(r"[^a-z0-9]+", "-", address.rpartition("/")[2])[:32].strip("-")
            return f"git-{title}-{_digest(address)[:8]}"
        source = repository / (unquote(urlsplit(url).path) if "://" in url else url)
        if not source.is_dir():
            break
        repository = source
    # A repository that came from nowhere is known by its first commit, or else by its place.
    firsts = _git(repository, "rev-list", "--max-parents=0", "--branches", "--remotes").split()
    place = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    return f"git-{(firsts[-1] if firsts else _digest(_git(repository, *place)))[:12]}"


def _network_address(url: str) -> str | None:
    """Return the host and the path, which are the same over SSH and HTTPS."""
    if scp := _SCP_LIKE.fullmatch(url):
        host, path = scp.groups()
    else:
        parts = urlsplit(url)
        host, path = parts.hostname or "", parts.path
    return f"{host}/{path.strip('/').removesuffix('.git')}".lower() if host else None


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def _git(directory: Path, *arguments: str) -> str:
    # A git hook's variables would point every command at the repository that ran the hook.
    env = {name: each for name, each in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        done = subprocess.run(["git", "-C", directory, *arguments], capture_output=True, env=env)
    except FileNotFoundError:
        return ""
    return os.fsdecode(done.stdout).rstrip("\n") if done.returncode == 0 else ""
