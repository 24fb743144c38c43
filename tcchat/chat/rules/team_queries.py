"""The parameters of /members, /me and /search."""

from tcchat.chat.rules import parameters as p
from tcchat.chat.rules.inbox_queries import ROOM_MISNOMERS
from tcchat.chat.rules.queries import ShortOrJson
from tcchat.chat.rules.query import Fields, takes
from tcchat.chat.rules.values import Position
from tcchat.refusal import BadRequest


class MembersQuery(ShortOrJson):
    after: str = takes(p.AFTER_NAME)
    limit: int = takes(p.LIMIT)


class MeQuery(ShortOrJson):
    misnomers = ROOM_MISNOMERS | {"name": "nick"}

    nick: str = takes(p.OWN_NICK)
    rooms: tuple[str, ...] = takes(p.ROOMS)
    limit: int = takes(p.LIMIT_OF_EACH)
    is_glance: bool = False


class SearchQuery(ShortOrJson):
    misnomers = ROOM_MISNOMERS | {"query": "q", "namespace": "ns"}

    words: tuple[str, ...] = takes(p.SOUGHT)
    rooms: tuple[str, ...] = takes(p.SEARCHED_ROOMS)
    namespaces: tuple[str, ...] = takes(p.SEARCHED_NAMESPACES)
    author: str = takes(p.WRITTEN_BY)
    limit: int = takes(p.HITS_LIMIT)
    below: Position | None = takes(p.SEARCH_CURSOR)

    def settle(self, fields: Fields) -> None:
        ShortOrJson.settle(self, fields)
        if not self.words:
            raise BadRequest('bad q: give words or a "quoted phrase", like /search?q=deploy+key')
