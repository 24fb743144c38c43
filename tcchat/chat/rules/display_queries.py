"""The parameters of the reads that keep a display, such as the page for people, up to date."""

from tcchat.chat.rules import parameters as p
from tcchat.chat.rules.identity import public_key
from tcchat.chat.rules.names import check_name
from tcchat.chat.rules.query import Fields, Query, takes
from tcchat.refusal import BadRequest


class ActivityQuery(Query):
    rooms: tuple[str, ...] = takes(p.ALSO_ROOMS)


class HeadsQuery(ActivityQuery):
    part: str = takes(p.NAME_PART)
    as_of: str = takes(p.AS_OF)
    limit: int = takes(p.LIMIT)
    below: tuple[int, str] | None = takes(p.CURSOR)
    inbox: str = takes(p.COUNTED_INBOX)


class PreviewsQuery(Query):
    room: str = takes(p.ROOM)
    seqs: tuple[int, ...] = takes(p.PREVIEWED)

    def settle(self, fields: Fields) -> None:
        if not self.seqs:
            raise BadRequest(f"bad seq: name 1 to {p.MAX_PREVIEWS} messages, as in seq=4,7.")


class ReceiptQuery(Query):
    room: str = takes(p.ROOM)
    author: str = takes(p.SENT_BY)
    retry_id: str | None = takes(p.SENT_ID)

    def settle(self, fields: Fields) -> None:
        if not (self.author and self.retry_id):
            raise BadRequest("bad query: send the message's author as from, and its id.")
        public_key(self.author) if self.author.startswith("did:") else check_name(self.author)
