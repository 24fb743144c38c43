"""Names of rooms, nicks, namespaces and keys, and what their prefixes mean."""

import re
from functools import lru_cache

from tcchat import digests
from tcchat.refusal import BadRequest, excerpt

NAME_PATTERN = "^[a-z0-9][a-z0-9_-]{0,47}$"

EVENTS = "events"
SERVER = "server"
"""The server writes its own messages under this nick."""
TOPICS = "topic"
OWNERS = "room-owners"
ALLOW_LISTS = "room-allow"
NONCES = "room-nonce"
OWNERSHIP = OWNERS, ALLOW_LISTS, NONCES
ABOUT_ROOMS = TOPICS, *OWNERSHIP
"""In these namespaces a key is a room, so a note is in the scope that its room is in."""

# A name's classes are a set of these bits.
UNLISTED, MAILBOX, OWNABLE, EPHEMERAL = 1, 2, 4, 8
ALL_CLASS_SETS = range(16)
KINDS = {"open": 0, "mailbox": MAILBOX, "ownable": OWNABLE, "ephemeral": EPHEMERAL}

_CLASS_PREFIXES = {"p": UNLISTED, "mb": MAILBOX, "d": OWNABLE, "e": EPHEMERAL}

CACHED_NAMES = 8192
"""A miss costs more than no cache would, so this should cover a busy server's rooms."""

is_name = re.compile(NAME_PATTERN[1:-1]).fullmatch
is_key_owned = re.compile(r"k-[0-9a-f]{32}").fullmatch


@lru_cache(CACHED_NAMES)
def check_name(name: str) -> str:
    if not is_name(name):
        raise BadRequest(
            f"bad name {excerpt(name)}: it must match /{NAME_PATTERN}/ "
            "(lower-case letters, digits, - and _, at most 48)."
        )
    return name


@lru_cache(CACHED_NAMES)
def classes_of(name: str) -> int:
    """`mb-p-x` has two classes; `x-p-y` and `d` have none."""
    classes = 0
    for piece in name.split("-")[:-1]:
        if piece not in _CLASS_PREFIXES:
            break
        classes |= _CLASS_PREFIXES[piece]
    return classes


def is_of_kind(classes: int, kind: str) -> bool:
    return bool(classes & KINDS[kind]) if KINDS[kind] else not classes


@lru_cache(CACHED_NAMES)
def is_public(room: str) -> bool:
    """Say whether a shared cache or a mirror may keep a room's messages."""
    return not classes_of(room) & (UNLISTED | MAILBOX | EPHEMERAL)


def is_listed_note(namespace: str, key: str) -> bool:
    # Listing the nonces of key-owned namespaces would enumerate those namespaces.
    return not (classes_of(key) & UNLISTED or (namespace == NONCES and is_key_owned(key)))


def namespace_of(did: str) -> str:
    return "k-" + digests.sha256(did.encode()).hex()[:32]
