"""The data directory, and the lock that gives it one owner."""

import fcntl
import os
from pathlib import Path


class StoreError(Exception):
    """The data cannot be opened. The message is one line, for the operator."""


class RootInUse(StoreError):
    pass


class RootLock:
    """The one process that may write under a root holds this. The kernel frees it on a crash."""

    def __init__(self, root: Path) -> None:
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._descriptor = os.open(root / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            raise StoreError(f"cannot use {root} as --root: {error.strerror}") from None
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            raise RootInUse(
                f"{root} is in use by another tcchat: stop it, or choose another --root"
            ) from None

    def release(self) -> None:
        os.close(self._descriptor)


def sync_directory(path: Path) -> None:
    """Make a creation or a rename in `path` survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
