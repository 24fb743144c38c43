"""What each tool does: the operation and the view of its HTTP route."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from twisted.internet.defer import Deferred

from tcchat.chat.commands import WriteNote
from tcchat.chat.commands.base import Written
from tcchat.chat.commands.ownership import NOBODY
from tcchat.chat.documents.routes import Documents
from tcchat.chat.mcp.catalog import (
    ActionQuery,
    AllowQuery,
    ClaimQuery,
    DocsQuery,
    FormatQuery,
    LockActionQuery,
    PathQuery,
)
from tcchat.chat.operations.batches import Batches, Posted
from tcchat.chat.operations.directory import Directory
from tcchat.chat.operations.inboxes import InboxReader
from tcchat.chat.operations.locks import Locks
from tcchat.chat.operations.new_messages import NewMessage
from tcchat.chat.operations.notes import Notes
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.operations.saying import MESSAGES_IN_REPLY, RoomWriter, Said
from tcchat.chat.operations.search import Searches
from tcchat.chat.operations.task_lists import TaskLists
from tcchat.chat.operations.tasks import Tasks
from tcchat.chat.operations.team import Team
from tcchat.chat.operations.threads import Threads
from tcchat.chat.operations.watching import Watcher
from tcchat.chat.rules import bodies
from tcchat.chat.rules.addressing import ANON, Address
from tcchat.chat.rules.identity import ownership_payload
from tcchat.chat.rules.inbox_queries import (
    DoneQuery,
    FailQuery,
    InboxesQuery,
    InboxQuery,
    RenewQuery,
    TakeQuery,
    TasksQuery,
    ThreadQuery,
)
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.lock_queries import LockQuery, LocksQuery, UnlockQuery
from tcchat.chat.rules.names import ALLOW_LISTS, EVENTS, OWNERS, check_name
from tcchat.chat.rules.note_writes import DeleteNoteQuery, SetNoteQuery
from tcchat.chat.rules.queries import DirectoryQuery, ListingQuery, NoteQuery, RoomQuery, WatchQuery
from tcchat.chat.rules.query import Q
from tcchat.chat.rules.team_queries import MembersQuery, MeQuery, SearchQuery
from tcchat.chat.rules.text import MAX_MESSAGE_CHARS, MAX_NOTE_CHARS, clean, sweep
from tcchat.chat.rules.writes import BatchQuery, SayQuery, Signable
from tcchat.chat.views import inboxes, locks, notes
from tcchat.chat.views.common import Viewer
from tcchat.chat.views.reads import Views
from tcchat.chat.views.styles import TOOL
from tcchat.mcp.protocol import Block, exact_block
from tcchat.mcp.tool import Arguments
from tcchat.refusal import BadRequest, Refusal
from tcchat.web.calls import Eventually
from tcchat.web.documents import Visitor
from tcchat.web.request import Request

T = TypeVar("T")
Text = Eventually[bytes]

_RAW_PATH = re.compile(
    r"/(?:r/(?P<room>[^/]+)/m/([0-9]{1,18})|kv/(?P<ns>[^/]+)/(?P<key>[^/]+))/raw\Z"
)


def default_nick(request: Request) -> str:
    """With no session to keep a nick in, a client has a token, or names one in the URL."""
    return request.query.get("nick", request.call.caller.name or ANON)


def raw_path(path: str) -> re.Match[str]:
    if found := _RAW_PATH.search(path[-200:]):
        return found
    raise BadRequest("bad path: use /r/<room>/m/<seq>/raw or /kv/<namespace>/<key>/raw")


@dataclass(frozen=True)
class Tools:
    """Each public method runs the tool of its name."""

    reader: RoomReader
    writer: RoomWriter
    batches: Batches
    watcher: Watcher
    directory: Directory
    notes: Notes
    inboxes: InboxReader
    tasks: Tasks
    threads: Threads
    task_lists: TaskLists
    team: Team
    searches: Searches
    locks: Locks
    views: Views
    documents: Documents
    bounds: Bounds

    def _read(self, kind: type[Q], arguments: Arguments) -> Q:
        if names := kind.form.from_arguments:
            arguments = {names.get(name, name): value for name, value in arguments.items()}
        return kind().read(arguments, self.bounds)

    # Rooms

    def read_room(self, request: Request, arguments: Arguments) -> Text:
        if "thread" in arguments:
            thread = self._read(ThreadQuery, arguments)
            return _show(
                request, self.threads.read(request.call, thread), self.views.inboxes.thread
            )
        if arguments.get("after") == 0 and arguments.get("since"):  # a model filled in both
            arguments["after"] = arguments["since"]
        query = self._read(RoomQuery, arguments)
        return _show(request, self.reader.read(request.call, query), self.views.page)

    def wait_for_message(self, request: Request, arguments: Arguments) -> Text:
        renamed = {"after": arguments["since"], "wait": arguments["seconds"]}
        return self.read_room(request, arguments | renamed)

    def discover_rooms(self, request: Request, arguments: Arguments) -> Text:
        return self.read_room(request, arguments | {"room": EVENTS})

    def watch_rooms(self, request: Request, arguments: Arguments) -> Text:
        query = self._read(WatchQuery, arguments)
        return _show(request, self.watcher.watch(request.call, query), self.views.news)

    def list_rooms(self, request: Request, arguments: Arguments) -> Text:
        query = self._read(DirectoryQuery, arguments)
        return _show(request, self.directory.overview(request.call, query), self.views.directory)

    def say(self, request: Request, arguments: Arguments) -> Text:
        if "nick" not in arguments:
            arguments["nick"] = default_nick(request)
        return self._say(request, self._read(SayQuery, arguments))

    def say_signed(self, request: Request, arguments: Arguments) -> Text:
        query = self._read(SayQuery, arguments)
        if not _is_signed(query):
            text, body = bodies.split(query.text, query.body, MAX_MESSAGE_CHARS, True)
            signed = query.room, _nonce(arguments), text, body.sha256 if body else ""
            raise _unsigned((query.address or Address()).payload(*signed))
        return self._say(request, query)

    def _say(self, request: Request, query: SayQuery) -> Text:
        room, as_json = query.room, query.as_json
        saying = self.writer.say(request.call.caller, NewMessage.of(room, query))
        if query.wait is not None:
            asking = self.threads.ask(request.call, saying, query)
            return _show(request, asking, self.views.inboxes.thread)

        def show_room(said: Said) -> bytes:
            shown = RoomQuery(room=room, as_json=as_json, limit=MESSAGES_IN_REPLY)
            page = self.reader.page_up_to(shown, said.written.number)
            return self.views.rooms.after_write(page, said)

        if query.is_short and not as_json:
            return request.then(saying, lambda said: self.views.rooms.receipt(said, TOOL))
        return request.then(saying, show_room)

    def say_batch(self, request: Request, arguments: Arguments) -> Text:
        if isinstance(arguments["messages"], list):
            arguments["messages"] = list(map(_as_posted, arguments["messages"]))
        as_json = self._read(FormatQuery, arguments).as_json
        query = self._read(BatchQuery, {"nick": default_nick(request)} | arguments)
        posting = self.batches.post(request.call.caller, query)

        def reply(posted: Posted) -> bytes:
            results = posted.results
            if isinstance(results[0], Refusal) and not any(type(each) is int for each in results):
                raise results[0]  # a model may look no further than whether the call failed
            return inboxes.batch_results(posted) if as_json else inboxes.batch_receipt(posted)

        return request.then(posting, reply)

    def read_raw(self, request: Request, arguments: Arguments) -> Eventually[Block]:
        path = raw_path(self._read(PathQuery, arguments).path)
        room, seq, namespace, key = path.groups()
        if room is None:
            return _exact(self.notes.raw(check_name(namespace), check_name(key)), path[0])
        reading = self.reader.raw(request.call, check_name(room), int(seq))
        return request.then(reading, lambda data: _exact(data, path[0]))

    # Inboxes

    def read_inbox(self, request: Request, arguments: Arguments) -> Text:
        if arguments.setdefault("inbox", default_nick(request)) == "*":
            summarising = self.inboxes.summarise(request.call, self._read(InboxesQuery, arguments))
            return _show(request, summarising, self.views.inboxes.listing)
        query = self._read(InboxQuery, arguments)
        return _show(request, self.inboxes.read(request.call, query), self.views.inboxes.mail)

    def take_task(self, request: Request, arguments: Arguments) -> Text:
        query = self._read(TakeQuery, {"nick": default_nick(request)} | arguments)
        return _show(request, self.tasks.take(request.call, query), self.views.inboxes.taken)

    def finish_task(self, request: Request, arguments: Arguments) -> Text:
        action = self._read(ActionQuery, {"action": arguments.pop("action", None)}).action
        if action == "done":
            finishing = self.tasks.done(request.call, self._read(DoneQuery, arguments))
            return _show(request, finishing, self.views.inboxes.taken)
        if action == "renew":
            renewing = self.tasks.renew(request.call, self._read(RenewQuery, arguments))
            return request.then(renewing, inboxes.renewed)
        failure = self._read(FailQuery, arguments)
        failing = self.tasks.fail(request.call.caller, failure)
        return request.then(failing, partial(inboxes.failed, is_json=failure.as_json))

    def list_tasks(self, request: Request, arguments: Arguments) -> Text:
        reading = self.task_lists.read(request.call, self._read(TasksQuery, arguments))
        return _show(request, reading, self.views.task_lists.render)

    # Notes

    def read_note(self, request: Request, arguments: Arguments) -> Text:
        query = self._read(NoteQuery, arguments)
        return _show(request, self.notes.read(request.call, query), self.views.note)

    def list_notes(self, request: Request, arguments: Arguments) -> Text:
        query = self._read(ListingQuery, arguments)
        return _show(request, self.notes.list(request.call, query), self.views.listing)

    def write_note(self, request: Request, arguments: Arguments) -> Text:
        if arguments.keys().isdisjoint(("value", "body", "body_base64")):
            raise BadRequest("bad value: write_note requires it, or a body.")
        query = self._read(SetNoteQuery, arguments)
        return _receipt(request, self.notes.write(request.call.caller, query), query.as_json)

    def delete_note(self, request: Request, arguments: Arguments) -> Text:
        query = self._read(DeleteNoteQuery, arguments)
        return _receipt(request, self.notes.delete(request.call.caller, query), query.as_json)

    def claim_room(self, request: Request, arguments: Arguments) -> Text:
        query = self._read(ClaimQuery, arguments)
        return self._set_ownership(request, arguments, query, OWNERS, query.did or "<did>")

    def set_room_allow(self, request: Request, arguments: Arguments) -> Text:
        query = self._read(AllowQuery, arguments)
        dids = " ".join(query.dids) or NOBODY
        return self._set_ownership(request, arguments, query, ALLOW_LISTS, dids)

    def _set_ownership(
        self, request: Request, arguments: Arguments, query: ClaimQuery, namespace: str, value: str
    ) -> Text:
        if not _is_signed(query):
            value = clean(value, MAX_NOTE_CHARS)
            raise _unsigned(ownership_payload(namespace, query.room, _nonce(arguments), value))
        write = query.carry(SetNoteQuery, namespace=namespace, key=query.room, value=value)
        write.if_absent = namespace == OWNERS
        return _receipt(request, self.notes.write(request.call.caller, write), as_json=False)

    # Locks

    def lock(self, request: Request, arguments: Arguments) -> Text:
        action = self._read(LockActionQuery, {"action": arguments.pop("action", None)}).action
        arguments.setdefault("nick", default_nick(request))
        if action == "take":
            take = self._read(LockQuery, arguments)
            return request.then(self.locks.take(request.call, take), partial(locks.taken, take))
        if action == "list":
            query = self._read(LocksQuery, arguments)
            return request.then(
                self.locks.read(request.call, query), partial(locks.listing, query, style=TOOL)
            )
        release = self._read(UnlockQuery, arguments)
        releasing = self.locks.release(request.call.caller, release)
        return request.then(releasing, partial(locks.released, release))

    # The team, and the server itself

    def search(self, request: Request, arguments: Arguments) -> Text:
        searching = self.searches.search(request.call, self._read(SearchQuery, arguments))
        return _show(request, searching, self.views.team.results)

    def whoami(self, request: Request, arguments: Arguments) -> Text:
        call, viewer, team = request.call, _viewer(request), self.views.team
        query = self._read(MeQuery, {"nick": viewer.nick} | arguments)
        roster = self._read(MembersQuery, arguments)
        if roster.after:  # the caller has seen the rest
            listing = Deferred.fromCoroutine(self.team.members(call, roster))
            return _show(request, listing, team.members)
        limits = self.documents.text("whoami.txt", self._visitor(request)) if query.short else b""

        async def gather() -> bytes:
            own = await self.team.own(call, query)
            return (
                team.own_with_members(own, await self.team.members(call, roster), viewer) + limits
            )

        return Deferred.fromCoroutine(gather())

    def read_docs(self, request: Request, arguments: Arguments) -> Text:
        page = self._read(DocsQuery, arguments).page
        name = "llms.txt" if page == "manual" else f"{page}.md"
        return self.documents.text(name, self._visitor(request))

    def _visitor(self, request: Request) -> Visitor:
        """A model that calls tools needs no token, and so is not shown its own."""
        visitor = self.documents.visitor(request)
        return visitor._replace(base=visitor.base.removesuffix(request.prefix), token_path="")


def _viewer(request: Request) -> Viewer:
    return Viewer(style=TOOL, nick=default_nick(request))


def _show(request: Request, found: Eventually[T], view: Callable[[T, Viewer], bytes]) -> Text:
    viewer = _viewer(request)  # now, since `then` drops the request's URL
    return request.then(found, lambda result: view(result, viewer))


def _exact(data: bytes, path: str) -> Block:
    return exact_block(data, bodies.as_text(data), f"tcchat:{path}")


def _receipt(request: Request, writing: Deferred[tuple[WriteNote, Written]], as_json: bool) -> Text:
    return request.then(writing, notes.receipt_json if as_json else notes.tool_receipt)


def _is_signed(query: Signable) -> bool:
    return bool(query.did and query.sig and query.nonce)


def _nonce(arguments: Arguments) -> str:
    """A query keeps a nonce only beside a did, but the line to sign can be asked for without."""
    nonce = arguments.get("nonce")
    return (isinstance(nonce, str) and sweep(nonce)) or "<nonce>"


def _as_posted(message: object) -> object:
    """Models write a batch's message as they would call say, and fill in what they do not use."""
    if not isinstance(message, dict):
        return message
    return {"from" if name == "nick" else name: each for name, each in message.items() if each}


def _unsigned(payload: str) -> BadRequest:
    return BadRequest(
        "signature required: this server holds no keys. Call again with did, sig and nonce, where "
        "the nonce is above your last, such as the Unix time in milliseconds.\n"
        f"sign the next line with Ed25519, as UTF-8 and without its newline:\n{payload}"
    )
