"""What the three plugins have in common. None holds a secret, or anything about one project."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from tcchat import __version__
from tcchat.cli.client.hooks import files
from tcchat.cli.client.hooks.joining.jsonc import Key, Settings
from tcchat.cli.errors import CommandError
from tcchat.client import directories

Json = dict[str, Any]

NAME = "tcchat"
FULL_NAME = f"{NAME}@{NAME}"
MANIFEST = {"name": NAME, "version": __version__, "description": "Mail, tasks and locks for teams"}

_CLI_SECONDS = 120
_OLD_HOOK = re.compile(r"tcchat.* hook --options ")


def program() -> str:
    """Return this program's whole path, since an agent and its hooks may have another PATH."""
    return Path(os.path.abspath(shutil.which(sys.argv[0]) or sys.argv[0])).as_posix()


class Plugin(ABC):
    cli: ClassVar[str]
    title: ClassVar[str]
    advice: ClassVar[str]
    """This says what the CLI will ask the user, and what it cannot do."""
    old_settings: ClassVar[str]
    """tcchat 0.3 put its hooks in this file of the project."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        """This is the project's main worktree."""

    @property
    def root(self) -> Path:
        return directories.for_config() / "plugins" / self.cli

    @abstractmethod
    def contents(self) -> dict[Path, object]:
        """Return the plugin's files. What is not text is written as JSON."""

    @abstractmethod
    def check_first(self) -> None:
        """Raise whatever would keep `enable` from working."""

    @abstractmethod
    def enable(self) -> None:
        """Have the CLI load the files in this project, and allow the tools."""

    @abstractmethod
    def disable(self, is_last: bool) -> None:
        """Undo `enable`. Other projects may still need the plugin."""

    @abstractmethod
    def faults(self) -> Iterator[str]:
        """Yield what keeps the CLI from loading the plugin."""

    @abstractmethod
    def other_server(self) -> tuple[str, list[str]]:
        """Return the URL of any MCP server of our name, and the arguments that remove it."""

    def command(self, action: str) -> str:
        return shlex.join([program(), "hook", action, self.cli])

    def server(self, **more: object) -> Json:
        entry = {"command": program(), "args": ["hook", "mcp", self.cli], **more}
        return {"mcpServers": {NAME: entry}}

    def hooks(self, *events: str, **matchers: str) -> Json:
        """No option of a project's is here, since Codex asks again for trust in a changed hook."""
        group = {"hooks": [{"type": "command", "command": self.command("run")}]}
        matched = {event: [{"matcher": tools, **group}] for event, tools in matchers.items()}
        return {"hooks": {event: [group] for event in events} | matched}

    def stale_files(self) -> dict[Path, bytes]:
        wanted = {
            path: (each if isinstance(each, str) else json.dumps(each, indent=2) + "\n").encode()
            for path, each in self.contents().items()
        }
        return {
            path: data
            for path, data in wanted.items()
            if not path.exists() or path.read_bytes() != data
        }

    def write(self) -> None:
        for path, data in self.stale_files().items():
            files.replace(path, data, 0o644)

    def delete(self) -> None:
        for path in self.contents():
            path.unlink(missing_ok=True)
        shutil.rmtree(self.root, ignore_errors=True)

    def run(self, *arguments: str) -> str:
        """Run the CLI itself, which knows how to change its own settings."""
        line = shlex.join([self.cli, *arguments])
        if (path := shutil.which(self.cli)) is None:
            raise CommandError(f"cannot run {line}: install {self.title}, or add it to the PATH")
        try:
            done = subprocess.run(
                [path, *arguments],
                cwd=self.folder,
                input="",
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_CLI_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise CommandError(f"{line} took over {_CLI_SECONDS} seconds: try it alone") from None
        if done.returncode:
            words = " ".join((done.stderr or done.stdout).split())
            raise CommandError(f"{line} failed. Is {self.title} up to date? It said: {words}")
        return done.stdout

    def old_files(self) -> list[Path]:
        places = dict.fromkeys([Path.cwd(), self.folder])
        return [(each / self.old_settings).resolve() for each in places]


def old_hooks(settings: Settings) -> Iterator[tuple[Key, ...]]:
    """Yield the place of each hook that tcchat 0.3 installed, the last first."""
    events = settings.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for group in reversed(range(len(groups) if isinstance(groups, list) else 0)):
            handlers = settings.get("hooks", event, group, "hooks")
            for index in reversed(range(len(handlers) if isinstance(handlers, list) else 0)):
                if _OLD_HOOK.search(str(settings.get("hooks", event, group, "hooks", index))):
                    yield "hooks", event, group, "hooks", index


def remove_old_hooks(settings: Settings) -> bool:
    """Return whether there were any. Their options, which hold a token, go with them."""
    found = list(old_hooks(settings))
    for keys in found:
        settings.remove(*keys)
    settings.save()
    options = f"hook-{files.name_for(str(settings.path))}.json"
    (directories.for_config() / options).unlink(missing_ok=True)
    return bool(found)
