"""Whom a message is for, and what it answers."""

import msgspec

MAX_RECIPIENTS = 16
PRIORITIES = range(1, 6)
DEFAULT_PRIORITY = 3
DEFAULT_TRIES = 5
MAX_TRIES = 1000


class Address(msgspec.Struct, frozen=True, array_like=True, gc=False):
    to: tuple[str, ...] = ()
    re: int | None = None
    priority: int = DEFAULT_PRIORITY
    tries: int = DEFAULT_TRIES
