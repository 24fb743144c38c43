"""Members' tokens. The server keeps only a hash of each one's secret."""

import fnmatch
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from os.path import commonprefix
from typing import Literal, Self

import msgspec

from tcchat.digests import sha256

SECRET_PREFIX = "tcc_"
URL_PREFIX = "/t/"
"""A secret may follow it, ahead of any route."""

SESSION_MARK = "--"
"""A name such as `ada--review` belongs to the token `ada`."""

_RANDOM_CHARS = 24
"""These hold 142 bits."""

SECRET_PATTERN = f"{SECRET_PREFIX}[A-Za-z0-9]{{{_RANDOM_CHARS}}}"
PREFIX_CHARS = len(URL_PREFIX + SECRET_PREFIX) + _RANDOM_CHARS
"""What a token adds to a link."""

_MAX_START_CHARS = 48
"""The start of a name must fit a key in the store."""
_CACHED_SCOPES = 16_384
_WILDCARD = re.compile(r"[*?[]")

Scopes = tuple[str, ...]
"""Shell-style patterns for names. With none, every name is in scope."""


class Token(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """It is stored as an array: add a field last, with a default. Times are Unix microseconds."""

    name: str
    digest: bytes
    scopes: Scopes = ()
    is_read_only: bool = False
    issued: int = 0
    expires: int | None = None
    ended: Literal["", "revoked", "freed"] = ""
    """The record outlives its token. A revoked name stays reserved, but a freed one is open."""

    def end(self, how: Literal["revoked", "freed"]) -> Self:
        return msgspec.structs.replace(self, digest=b"", ended=how)

    def is_live(self, now: int) -> bool:
        return not (self.ended or self.has_expired(now))

    def has_expired(self, now: int) -> bool:
        return self.expires is not None and self.expires <= now


def owning_names(name: str) -> Iterator[str]:
    """Yield the name, and then each that it is a session of, the longest first."""
    end = len(name)
    while end > 0:
        yield name[:end]
        end = name.rfind(SESSION_MARK, 0, end + 1)


def owner_of(tokens: Mapping[str, Token], name: str) -> Token | None:
    if SESSION_MARK not in name:
        return tokens.get(name)
    return next((tokens[each] for each in owning_names(name) if each in tokens), None)


def new_secret() -> str:
    import secrets  # Every client loads this module, and none needs these two.
    from string import ascii_letters, digits

    while True:
        random = "".join(secrets.choice(ascii_letters + digits) for _ in range(_RANDOM_CHARS))
        if random != random.lower():  # so that it can never be the name of a room or a note
            return SECRET_PREFIX + random


def digest_of(secret: bytes) -> bytes:
    """A secret is too long to guess, so a quick hash with no salt is enough."""
    return sha256(secret)


def covers(scopes: Scopes, name: str) -> bool:
    return not scopes or matcher(scopes)(name) is not None


@lru_cache(_CACHED_SCOPES)
def matcher(scopes: Scopes) -> Callable[[str], re.Match[str] | None]:
    return re.compile("|".join(map(fnmatch.translate, scopes))).match


@lru_cache(_CACHED_SCOPES)
def common_start(scopes: Scopes) -> str:
    """Return what every name in scope begins with, so that a search can skip the rest."""
    starts = [_WILDCARD.split(pattern)[0][:_MAX_START_CHARS] for pattern in scopes]
    return commonprefix(starts)  # noqa: RUF071 (these are names, not paths)
