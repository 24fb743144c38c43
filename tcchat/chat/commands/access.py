"""Issuing, replacing and ending tokens, and making the server private or open."""

from msgspec.structs import replace

from tcchat.chat.commands.base import Command
from tcchat.chat.store import access
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Mark
from tcchat.chat.store.limits import LIFTED_WHEN_PRIVATE, resolve
from tcchat.refusal import Conflict, NotFound
from tcchat.tokens import Token


class AddToken(Command):
    token: Token

    def apply(self, batch: Batch) -> tuple[bool, bool]:
        """Return whether the server was private before, and whether it is now."""
        name, was_private = self.token.name, access.is_private(batch)
        if (old := access.token(batch, name)) and old.is_live(self.token.issued):
            raise Conflict(f"{name} has a token already: `tcchat token rotate {name}` replaces it")
        access.put_token(batch, name, self.token)
        if access.stated(batch) is None:
            _make_private(batch)
        return was_private, access.is_private(batch)


class RotateToken(Command):
    name: str
    digest: bytes

    def apply(self, batch: Batch) -> int | None:
        """Return when the new token expires. It lasts as long as the old one was issued for."""
        old, now = _token_of(batch, self.name), self.at.wall
        expires = old.expires and now + old.expires - old.issued
        new = replace(old, digest=self.digest, issued=now, expires=expires)
        access.put_token(batch, self.name, new)
        return expires


class RevokeToken(Command):
    name: str

    def apply(self, batch: Batch) -> None:
        access.put_token(batch, self.name, _token_of(batch, self.name).end("revoked"))


class FreeName(Command):
    name: str

    def apply(self, batch: Batch) -> None:
        name = self.name
        if (token := access.token(batch, name)) is None or token.ended == "freed":
            raise NotFound(f"the name {name} is not reserved: `tcchat token list` shows which are")
        if token.is_live(self.at.wall):
            raise Conflict(f"{name} has a token: end it first with `tcchat token revoke {name}`")
        access.put_token(batch, name, token.end("freed"))


class SetAccess(Command):
    is_private: bool

    def apply(self, batch: Batch) -> None:
        if self.is_private:
            _make_private(batch)
        elif access.is_private(batch):
            if not set(LIFTED_WHEN_PRIVATE) <= set(batch.limits.given):
                raise Conflict(
                    "a private server keeps everything, and strangers could fill it: start the "
                    "daemon with --idle-seconds and --max-room-bytes first. Whatever is older or "
                    "larger than those is then removed"
                )
            batch.put_mark(Mark.ACCESS, "", access.OPEN)


def _token_of(batch: Batch, name: str) -> Token:
    if (token := access.token(batch, name)) is None or token.ended:
        raise NotFound(f"{name} has no token: `tcchat token list` shows who has")
    return token


def _make_private(batch: Batch) -> None:
    batch.put_mark(Mark.ACCESS, "", access.PRIVATE)
    if limits := batch.stored_limits():
        batch.set_limits(resolve(limits, limits, limits.given, is_private=True))
