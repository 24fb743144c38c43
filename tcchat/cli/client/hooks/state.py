"""What one session has been shown. Its hooks may run at the same time, so the file is locked."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import msgspec

from tcchat.client import directories
from tcchat.client.inboxes import START

_LOCK_RETRY_SECONDS = 0.01


class State(msgspec.Struct):
    shown: set[str] = set()
    cursor: str = START
    """Everything before this cursor has been shown."""
    scanned: float = 0
    """The inbox was last read from its start at this time."""
    blocks: int = 0
    """This many stops in a row have been held off."""
    reported: set[str] = set()
    silent_until: float = 0


class Busy(Exception):
    """Another hook of this session holds the lock."""


def name_for(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@contextmanager
def locked(name: str, patience: float) -> Iterator[BinaryIO]:
    ends = time.monotonic() + patience
    with open(
        os.open(directories.for_state() / name, os.O_RDWR | os.O_CREAT, 0o600), "r+b"
    ) as file:
        while not _try_to_lock(file):
            if time.monotonic() >= ends:
                raise Busy
            time.sleep(_LOCK_RETRY_SECONDS)
        yield file


def _try_to_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def editing(name: str, patience: float) -> Iterator[State]:
    """The state is saved only if the block ends well, so at worst mail is shown twice."""
    with locked(name, patience) as file:
        stored, state = file.read(), State()
        with suppress(msgspec.DecodeError):
            state = msgspec.json.decode(stored, type=State)
        if not stored:
            directories.remove_old_files(directories.for_state())
        yield state
        file.seek(0)
        file.write(msgspec.json.encode(state))
        file.truncate()
