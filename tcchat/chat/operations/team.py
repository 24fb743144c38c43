"""Who the members are, and all that is one member's own."""

from __future__ import annotations

from itertools import islice

import msgspec
from msgspec.structs import replace
from twisted.internet.defer import Deferred

from tcchat.chat.operations.context import Context
from tcchat.chat.operations.inboxes import InboxReader, Mail
from tcchat.chat.operations.items import Item, Items
from tcchat.chat.operations.presence import Presence, Sight
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.operations.task_lists import TaskList, TaskLists
from tcchat.chat.rules.inbox_queries import InboxQuery, TasksQuery
from tcchat.chat.rules.names import UNLISTED, classes_of
from tcchat.chat.rules.states import HELD
from tcchat.chat.rules.team_queries import MembersQuery, MeQuery
from tcchat.chat.store import locks, ready, task_lists
from tcchat.chat.store.locks import Lock
from tcchat.chat.store.snapshot import Snapshot
from tcchat.chat.store.task_lists import OPEN_STATUSES, READ_AND_OPEN
from tcchat.refusal import BadRequest
from tcchat.runtime import MICROSECONDS
from tcchat.tokens import common_start, covers
from tcchat.web.calls import Call

STATUS_NAMESPACE = "status"

_SLICE = 200


class Member(msgspec.Struct, gc=False):
    name: str
    verified: bool
    seen: int | None
    """It was last used this many seconds ago. A token's name may never have been."""
    waiting: bool
    pending: int
    held: int
    status: str | None


class MemberList(msgspec.Struct, gc=False):
    query: MembersQuery
    members: list[Member]
    has_more: bool


class Own(msgspec.Struct, gc=False):
    query: MeQuery
    name: str
    mail: Mail
    read: list[Item]
    """It has read these tasks, and they are still open."""
    has_read_more: bool
    holding: TaskList
    sent: TaskList
    locks: list[Lock]
    more_locks_in: str | None


class Team:
    def __init__(
        self,
        context: Context,
        presence: Presence,
        reader: RoomReader,
        inboxes: InboxReader,
        task_lists: TaskLists,
    ) -> None:
        self._context = context
        self._presence = presence
        self._reader = reader
        self._inboxes = inboxes
        self._task_lists = task_lists

    async def members(self, call: Call, query: MembersQuery) -> MemberList:
        context, sight = self._context, Sight(call.caller.scopes)
        if (catching_up := context.log.catch_up()) is not None:
            await catching_up
        seen: dict[str, int | None] = {}
        after, size = query.after, query.limit + 1  # most names are members'
        while len(seen) <= query.limit:
            await context.next_turn(call)
            names = list(islice(self._presence.names(sight, after), size))
            seen |= {name: ago for name, is_member, ago in names if is_member}
            if len(names) < size:
                break
            after, size = names[-1][0], _SLICE
        waiting = self._presence.waiting(sight)
        listening = {*waiting, *(worker for workers in waiting.values() for worker in workers)}
        members = [
            self._member(await context.next_turn(call), sight, name, ago, name in listening)
            for name, ago in islice(seen.items(), query.limit)
        ]
        return MemberList(query, members, len(seen) > query.limit)

    def _member(
        self, snapshot: Snapshot, sight: Sight, name: str, ago: int | None, is_waiting: bool
    ) -> Member:
        owner, status = self._context.members.owner(name), None
        if covers(sight.scopes, STATUS_NAMESPACE):
            note = snapshot.note(STATUS_NAMESPACE, name, self._context.clock.steady())
            if note and (owner is None or note.via == owner.name):
                status = note.value.decode()
        shown = held = 0
        for source in _sources(snapshot, sight, name):
            load = ready.load(snapshot, source, name)
            shown += load.shown
            if load.hidden:  # some may only be waiting
                held += task_lists.tally(snapshot, task_lists.to_inbox(name, source))[HELD]
        seen = 0 if is_waiting else ago and ago // MICROSECONDS
        return Member(name, owner is not None, seen, is_waiting, shown, held, status)

    async def own(self, call: Call, query: MeQuery) -> Own:
        if not (name := query.nick or call.caller.name):
            raise BadRequest("bad nick: say who you are, like /me?nick=ada, or send your token.")
        # Each of its lists gets a share of the reply.
        part = replace(query, max_chars=query.max_chars // 4)
        inbox = part.carry(InboxQuery, inbox=name, is_glance=query.is_glance)
        reading = self._inboxes.read(call, inbox)
        mail = await reading if isinstance(reading, Deferred) else reading

        async def tasks(statuses: frozenset[int] = OPEN_STATUSES, **whose: object) -> TaskList:
            asked = part.carry(TasksQuery, **whose)
            return await self._task_lists.gather(call, asked, statuses)

        holding, sent = await tasks(worker=name), await tasks(author=name, states=("open",))
        read = await tasks(frozenset([READ_AND_OPEN]), to=name, states=("open",))
        snapshot = self._context.store.latest()
        items, has_more = Items(snapshot, mail.query.short), read.has_more
        for row, task, _ in read.tasks:
            if message := self._reader.find(snapshot, task.room, task.message.seq):
                has_more |= not items.add(task.room, message, row.record)
        held = self._locks(call, query, name)
        more_in = held.pop().project if len(held) > query.limit else None
        return Own(query, name, mail, items.found, has_more, holding, sent, held, more_in)

    def _locks(self, call: Call, query: MeQuery, name: str) -> list[Lock]:
        """A project is seen as a room is."""
        context, caller = self._context, call.caller
        snapshot, is_own = context.store.latest(), context.members.owns(caller, name)

        def sees(lock: Lock) -> bool:
            if query.rooms:
                return lock.project in query.rooms
            is_listed = is_own or not classes_of(lock.project) & UNLISTED
            return is_listed and covers(caller.scopes, lock.project)

        held = locks.held_by(snapshot, name, snapshot.time(context.clock.steady()))
        return list(islice(filter(sees, held), query.limit + 1))


def _sources(snapshot: Snapshot, sight: Sight, inbox: str) -> set[str]:
    """The store counts all listed rooms together, but a scope has to be added up room by room."""
    if not sight.scopes:
        return {ready.LISTED_ROOMS}
    return {
        room
        for start in {common_start((pattern,)) for pattern in sight.scopes}
        for find in (ready.rooms, task_lists.rooms_with_tasks)
        for room in find(snapshot, inbox, start)
        if sight.sees(room)
    }
