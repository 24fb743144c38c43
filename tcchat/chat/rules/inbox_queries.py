"""What is asked of an inbox or a thread. In each, a `short` of None asks for JSON."""

import re

import msgspec

from tcchat.chat.rules import parameters
from tcchat.chat.rules.addressing import PRIORITIES
from tcchat.chat.rules.identity import public_key
from tcchat.chat.rules.names import SERVER, check_name, is_name
from tcchat.chat.rules.parameters import MAX_LIMIT, Fields
from tcchat.chat.rules.queries import MAX_WATCHED_ROOMS, Short, short_unless_json
from tcchat.refusal import BadRequest, Forbidden, excerpt

DEFAULT_LEASE_SECONDS = 300
MAX_LEASE_SECONDS = 86_400
MAX_CLEARED = 5 * MAX_LIMIT
MAX_TRUSTED = 64

_MIN_LEASE_SECONDS = 0.1
_CURSOR = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,18}){0,4}")
_REFERENCE = re.compile(r"([^:]+):([0-9]{1,18})")

Reference = tuple[str, int]
"""A room and a seq."""


class InboxQuery(msgspec.Struct, gc=False):
    inbox: str
    rooms: tuple[str, ...]
    """Empty for every listed room."""
    limit: int
    wait: float
    short: Short | None
    done: list[Reference]
    after: tuple[int, ...] | None
    """The last delivery seen at each priority, highest first, so that no newcomer is passed."""
    senders: tuple[str, ...] = ()
    """If any are given, only what one of them sent: names, ~nicks and DIDs, as views show them."""


def inbox_query(inbox: str, fields: Fields, max_wait: float) -> InboxQuery:
    return InboxQuery(
        check_name(inbox),
        named_rooms(fields),
        parameters.limit(fields),
        parameters.wait_seconds(fields, max_wait),
        short_unless_json(fields),
        _references(parameters.strings(fields, "done")),
        _cursor(fields.get("after")),
        _senders(fields),
    )


def named_rooms(fields: Fields) -> tuple[str, ...]:
    rooms = tuple(dict.fromkeys(parameters.strings(fields, "r")))
    if len(rooms) > MAX_WATCHED_ROOMS:
        raise BadRequest(f"bad r: name at most {MAX_WATCHED_ROOMS} rooms.")
    return tuple(map(check_name, rooms))


def _senders(fields: Fields) -> tuple[str, ...]:
    senders = tuple(dict.fromkeys(parameters.strings(fields, "trust")))
    if len(senders) > MAX_TRUSTED:
        raise BadRequest(f"bad trust: name at most {MAX_TRUSTED} senders.")
    for sender in senders:
        if sender.startswith("did:"):
            public_key(sender)
        elif not is_name(sender.removeprefix("~")):
            raise BadRequest(f"bad trust: {excerpt(sender)} must be a name, ~nick or did:key.")
    return senders


def _references(entries: list[str]) -> list[Reference]:
    if len(entries) > MAX_CLEARED:
        raise BadRequest(f"bad done: clear at most {MAX_CLEARED} messages at once.")
    return list(map(_reference, entries))


def _reference(entry: str) -> Reference:
    if found := _REFERENCE.fullmatch(entry):
        return check_name(found[1]), int(found[2])
    raise BadRequest(f"bad done: {excerpt(entry)} must be a room and a seq, like review:41.")


def _cursor(value: object) -> tuple[int, ...] | None:
    if value is None:
        return None
    if not _CURSOR.fullmatch(text := str(value) or "0"):
        raise BadRequest("bad after: send 0 to start, then follow each reply's next.")
    return (*map(int, text.split(".")), *[0] * len(PRIORITIES))[: len(PRIORITIES)]


class TakeQuery(msgspec.Struct, gc=False):
    inbox: str
    worker: str
    rooms: tuple[str, ...]
    lease: float
    limit: int
    wait: float
    short: Short | None
    senders: tuple[str, ...] = ()


def take_query(inbox: str, worker: str, fields: Fields, max_wait: float) -> TakeQuery:
    if worker == SERVER:
        raise Forbidden(f"the nick {SERVER} is the server's own. Choose another.")
    return TakeQuery(
        check_name(inbox),
        check_name(worker),
        named_rooms(fields),
        lease(fields) or DEFAULT_LEASE_SECONDS,
        min(parameters.advisory_number(fields, "limit") or 1, MAX_LIMIT),
        parameters.wait_seconds(fields, max_wait),
        short_unless_json(fields),
        _senders(fields),
    )


def lease(fields: Fields) -> float | None:
    return parameters.seconds(fields, "lease", _MIN_LEASE_SECONDS, MAX_LEASE_SECONDS)


def delay(fields: Fields) -> float:
    return parameters.seconds(fields, "delay", 0, MAX_LEASE_SECONDS) or 0


class InboxesQuery(msgspec.Struct, gc=False):
    rooms: tuple[str, ...]
    limit: int
    short: Short | None
    after: str


def inboxes_query(fields: Fields) -> InboxesQuery:
    after = parameters.name_start(fields, "after")
    return InboxesQuery(
        named_rooms(fields), parameters.limit(fields), short_unless_json(fields), after
    )


class ThreadQuery(msgspec.Struct, gc=False):
    room: str
    seq: int
    limit: int
    wait: float
    short: Short | None
    after: int | None


def thread_query(room: str, seq: object, fields: Fields, max_wait: float) -> ThreadQuery:
    return ThreadQuery(
        check_name(room),
        parameters.number({"seq": seq}, "seq") or 0,
        parameters.limit(fields),
        parameters.wait_seconds(fields, max_wait),
        short_unless_json(fields),
        parameters.number(fields, "after"),
    )
