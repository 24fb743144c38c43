"""What crosses `<root>/admin.sock`: msgpack values, each after its length in four bytes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from tcchat.chat.commands import ChatCommand
from tcchat.feed.commands import FeedCommand

SOCKET_NAME = "admin.sock"
MAX_REQUEST = 512 * 1024
"""A command must also fit one message of a cluster's log."""


class ChangeChat(Struct, tag=True):
    command: ChatCommand


class ChangeFeed(Struct, tag=True):
    command: FeedCommand


class AskActivity(Struct, tag=True):
    pass


class AskBusiest(Struct, tag=True):
    limit: int


Request = ChangeChat | ChangeFeed | AskActivity | AskBusiest


class Answer(Struct):
    result: Any = None
    refusal: str | None = None


@contextmanager
def socket_address(root: Path) -> Iterator[str]:
    """Yield a short name for the socket, since an address holds only 108 bytes."""
    directory = os.open(root, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{directory}/{SOCKET_NAME}"
    finally:
        os.close(directory)
