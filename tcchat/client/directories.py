"""The private directories in which the client keeps a user's files."""

import os
import time
from contextlib import suppress
from pathlib import Path

KEPT_DAYS = 30


def for_config() -> Path:
    return _private("XDG_CONFIG_HOME", ".config")


def for_state() -> Path:
    return _private("XDG_STATE_HOME", ".local/state")


def _private(variable: str, default: str) -> Path:
    path = Path(os.environ.get(variable) or Path.home() / default) / "tcchat"
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def remove_old_files(directory: Path) -> None:
    for path in directory.iterdir():
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - KEPT_DAYS * 86_400:
                path.unlink()
