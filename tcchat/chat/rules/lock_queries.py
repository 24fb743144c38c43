"""The parameters of locks."""

from tcchat.chat.rules import parameters as p
from tcchat.chat.rules.addressing import ANON
from tcchat.chat.rules.names import SERVER
from tcchat.chat.rules.queries import ShortOrJson
from tcchat.chat.rules.query import Fields, takes
from tcchat.refusal import BadRequest, Forbidden


class LocksQuery(ShortOrJson):
    misnomers = dict.fromkeys(("paths", "file", "files"), "path")

    project: str = takes(p.PROJECT)
    paths: tuple[str, ...] = takes(p.PATHS)


class UnlockQuery(LocksQuery):
    writes = "release"

    nick: str = takes(p.HOLDER)


class LockQuery(UnlockQuery):
    writes = "a lock"

    why: str = takes(p.PURPOSE)
    ttl: int = takes(p.LOCK_TTL)
    wait: float = takes(p.WAIT_FOR_LOCK)

    def settle(self, fields: Fields) -> None:
        UnlockQuery.settle(self, fields)
        if self.nick in (ANON, SERVER):
            raise Forbidden(f"{self.nick} cannot hold a lock. Use a nick that is yours alone.")
        if not self.paths:
            raise BadRequest("bad path: name what to lock, like path=src/api/**&path=README.md")
