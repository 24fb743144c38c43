"""The parameters of inboxes, tasks and threads."""

from tcchat.chat.rules import parameters as p
from tcchat.chat.rules.names import SERVER
from tcchat.chat.rules.queries import ShortOrJson
from tcchat.chat.rules.query import Fields, Query, takes
from tcchat.chat.rules.references import Reference
from tcchat.chat.rules.writes import WithBody
from tcchat.refusal import Forbidden

ROOM_MISNOMERS = {"room": "r", "rooms": "r"}
"""The shell and the Python client call `r` by these names."""


class InboxQuery(ShortOrJson):
    misnomers = ROOM_MISNOMERS

    inbox: str = takes(p.INBOX)
    done: tuple[Reference, ...] = takes(p.CLEARED)
    after: tuple[int, ...] | None = takes(p.INBOX_CURSOR)
    rooms: tuple[str, ...] = takes(p.ROOMS)
    trust: tuple[str, ...] = takes(p.TRUST)
    limit: int = takes(p.LIMIT)
    no_bodies: bool = takes(p.NO_BODIES)
    wait: float = takes(p.WAIT)
    is_glance: bool = False
    """No one asked for it, so it does not show that the inbox has a reader."""


class InboxesQuery(ShortOrJson):
    misnomers = ROOM_MISNOMERS

    rooms: tuple[str, ...] = takes(p.ROOMS)
    after: str = takes(p.AFTER_NAME)
    limit: int = takes(p.LIMIT)


class ThreadQuery(ShortOrJson):
    room: str = takes(p.ROOM)
    seq: int = takes(p.SEQ)
    after: int | None = takes(p.AFTER)
    is_ask: bool = takes(p.AS_ASK)
    trust: tuple[str, ...] = takes(p.TRUST)
    limit: int = takes(p.LIMIT)
    no_bodies: bool = takes(p.NO_BODIES)
    wait: float = takes(p.WAIT)


class TasksQuery(ShortOrJson):
    misnomers = ROOM_MISNOMERS | {"inbox": "to", "status": "state"}

    rooms: tuple[str, ...] = takes(p.ROOMS)
    to: str = takes(p.TASKS_FOR)
    author: str = takes(p.TASKS_FROM)
    worker: str = takes(p.TASKS_HELD_BY)
    states: tuple[str | None, ...] = takes(p.STATES)
    after: int = takes(p.ROW)
    limit: int | None = takes(p.TASKS_LIMIT)
    no_bodies: bool = takes(p.NO_BODIES)
    wait: float = takes(p.WAIT_FOR_TASKS)


class TakeQuery(ShortOrJson):
    writes = "take"
    misnomers = ROOM_MISNOMERS

    inbox: str = takes(p.INBOX)
    worker: str = takes(p.WORKER)
    rooms: tuple[str, ...] = takes(p.ROOMS)
    trust: tuple[str, ...] = takes(p.TRUST)
    lease: float = takes(p.LEASE)
    limit: int = takes(p.TAKE_LIMIT)
    wait: float = takes(p.WAIT)
    retry_id: str | None = takes(p.RETRY_ID)
    did: str | None = takes(p.TAKER_DID)
    sig: str = takes(p.SIG, only_with=("did",))
    nonce: str = takes(p.TAKER_NONCE, only_with=("did",))

    def settle(self, fields: Fields) -> None:
        ShortOrJson.settle(self, fields)
        if self.worker == SERVER:
            raise Forbidden(f"the nick {SERVER} is the server's own. Choose another.")


class DoneQuery(WithBody):
    """What it shares with a take is for the next one: made at once with `wait`, or by `next`."""

    writes = "done"

    inbox: str = takes(p.INBOX)
    ticket: str = takes(p.TICKET)
    text: str = takes(p.TEXT)
    wait: float | None = takes(p.WAIT_FOR_TASK)
    rooms: tuple[str, ...] = takes(p.ROOMS)
    trust: tuple[str, ...] = takes(p.TRUST)
    lease: float | None = takes(p.NEW_LEASE)
    limit: int = takes(p.TAKE_LIMIT)
    as_json: bool = takes(p.FORMAT)
    max_chars: int = takes(p.MAX_CHARS)
    is_soft: bool = takes(p.SOFT)


class _OnTicket(Query):
    inbox: str = takes(p.INBOX)
    ticket: str = takes(p.TICKET)
    as_json: bool = takes(p.FORMAT)
    is_soft: bool = takes(p.SOFT)


class RenewQuery(_OnTicket):
    writes = "renew"

    lease: float | None = takes(p.NEW_LEASE)
    wait: float = takes(p.WAIT_FOR_CANCEL)


class FailQuery(_OnTicket):
    writes = "fail"

    why: str = takes(p.WHY)
    delay: float = takes(p.DELAY)
