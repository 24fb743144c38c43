"""Which of an inbox's messages a caller asks for, and may see."""

from collections.abc import Hashable

from tcchat.chat.rules.inbox_queries import InboxQuery, TakeQuery
from tcchat.chat.store import ready
from tcchat.chat.store.ready import LISTED_ROOMS, UNLISTED_ROOMS, Selection
from tcchat.chat.store.snapshot import Snapshot
from tcchat.tokens import common_start, covers, owning_names
from tcchat.web.callers import Caller
from tcchat.web.members import Members


def sources(caller: Caller, query: InboxQuery | TakeQuery) -> tuple[str, ...]:
    """Return what to wait on. Only an inbox's own token sees unlisted rooms without naming them."""
    # Access has refused an inbox of another token.
    is_own = caller.token and caller.name in owning_names(query.inbox)
    return query.rooms or ((LISTED_ROOMS, UNLISTED_ROOMS) if is_own else (LISTED_ROOMS,))


def select(snapshot: Snapshot, caller: Caller, query: InboxQuery | TakeQuery) -> Selection:
    wanted = sources(caller, query)
    if caller.scopes and not query.rooms:
        starts = {common_start((pattern,)) for pattern in caller.scopes}
        rooms = {
            room
            for start in starts
            for room in ready.rooms(snapshot, query.inbox, start)
            if ready.kind_of(room) in wanted and covers(caller.scopes, room)
        }
        wanted = tuple(sorted(rooms))
    return Selection(wanted, query.trust)


def narrowing(caller: Caller, query: TakeQuery) -> Hashable:
    """Return None if a taker wants every task from its sources."""
    is_narrow = query.trust or (caller.scopes and not query.rooms)
    return (caller.scopes, query.trust) if is_narrow else None


def is_anothers(members: Members, caller: Caller, inbox: str) -> bool:
    return members.owner(inbox) is not None and not members.owns(caller, inbox)
