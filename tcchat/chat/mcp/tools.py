"""What each tool does: the operation and the view of its HTTP route."""

import re
from dataclasses import dataclass

from tcchat.chat.commands.ownership import NOBODY
from tcchat.chat.documents.routes import Documents
from tcchat.chat.operations.batches import Batches, Result
from tcchat.chat.operations.directory import Directory
from tcchat.chat.operations.drafts import Draft
from tcchat.chat.operations.inboxes import InboxReader
from tcchat.chat.operations.notes import Notes
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.operations.saying import MESSAGES_IN_REPLY, RoomWriter, Said
from tcchat.chat.operations.tasks import Tasks
from tcchat.chat.operations.threads import Threads
from tcchat.chat.operations.watching import Watcher
from tcchat.chat.rules import addressing, bodies, inbox_queries, parameters, queries
from tcchat.chat.rules.identity import Signature, message_payload, ownership_payload
from tcchat.chat.rules.names import ALLOW_LISTS, EVENTS, OWNERS, check_name
from tcchat.chat.rules.text import MAX_MESSAGE_CHARS, MAX_NOTE_CHARS, clean, sweep
from tcchat.chat.views import inboxes, notes, rooms
from tcchat.chat.views.reads import Views
from tcchat.mcp.protocol import Block, exact_block
from tcchat.mcp.tool import Arguments
from tcchat.refusal import BadRequest, Refusal
from tcchat.web.calls import Eventually
from tcchat.web.documents import Visitor
from tcchat.web.request import Request

Text = Eventually[bytes]

ANONYMOUS = "anon"

_RAW_PATH = re.compile(
    r"/(?:r/(?P<room>[^/]+)/m/([0-9]{1,18})|kv/(?P<ns>[^/]+)/(?P<key>[^/]+))/raw\Z"
)


def default_nick(request: Request) -> str:
    """With no session to keep a nick in, a client has a token, or names one in the URL."""
    return request.query.get("nick", request.call.caller.name or ANONYMOUS)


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
    views: Views
    documents: Documents
    max_wait: float

    # Rooms

    def read_room(self, request: Request, arguments: Arguments) -> Text:
        if "thread" in arguments:
            room, seq = arguments["room"], arguments["thread"]
            thread = inbox_queries.thread_query(room, seq, arguments, self.max_wait)
            return request.then(self.threads.read(request.call, thread), self.views.inboxes.thread)
        if arguments.get("after") == 0 and arguments.get("since"):  # a model filled in both
            arguments["after"] = arguments["since"]
        query = queries.room_query(arguments["room"], arguments, self.max_wait)
        return request.then(self.reader.read(request.call, query), self.views.page)

    def wait_for_message(self, request: Request, arguments: Arguments) -> Text:
        return self.read_room(request, {"after": arguments["since"]} | arguments)

    def discover_rooms(self, request: Request, arguments: Arguments) -> Text:
        return self.read_room(request, arguments | {"room": EVENTS})

    def watch_rooms(self, request: Request, arguments: Arguments) -> Text:
        query = queries.watch_query(arguments["rooms"], arguments, self.max_wait)
        watching = self.watcher.watch(request.call, query)
        return request.then(watching, self.views.news)

    def list_rooms(self, request: Request, arguments: Arguments) -> Text:
        query = queries.directory_query(arguments)
        return request.then(self.directory.overview(request.call, query), self.views.directory)

    def say(self, request: Request, arguments: Arguments) -> Text:
        return self._say(request, arguments.get("nick") or default_nick(request), arguments)

    def say_signed(self, request: Request, arguments: Arguments) -> Text:
        if not _is_signed(arguments):
            room, data = check_name(arguments["room"]), bodies.sent_in(arguments)
            text, body = bodies.split(arguments.get("text", ""), data, MAX_MESSAGE_CHARS, True)
            sha256 = body.sha256 if body else ""
            address = addressing.address(arguments) or addressing.Address()
            raise _unsigned(
                message_payload(room, _nonce(arguments), text, sha256, address.to, address.re)
            )
        return self._say(request, parameters.signature(arguments) or "", arguments)

    def _say(self, request: Request, author: str | Signature, arguments: Arguments) -> Text:
        room, call = arguments["room"], request.call
        draft = Draft.of(room, author, arguments.get("text", ""), arguments)
        if draft.address is not None and "wait" in arguments:
            thread = inbox_queries.thread_query(room, 0, arguments, self.max_wait)
            asking = self.threads.ask(call, self.writer.say(call.caller, draft), thread)
            return request.then(asking, self.views.inboxes.thread)
        query = queries.RoomQuery(room, queries.wants_json(arguments), MESSAGES_IN_REPLY)

        def show_room(said: Said) -> bytes:
            page = self.reader.page_up_to(query, said.written.number)
            return self.views.rooms.after_write(page, said)

        is_short = arguments["reply"] == "short" and not query.as_json
        return request.then(
            self.writer.say(call.caller, draft), rooms.receipt if is_short else show_room
        )

    def say_batch(self, request: Request, arguments: Arguments) -> Text:
        shared = {"from": arguments.get("nick") or default_nick(request), "to": arguments.get("to")}
        caller, retry_id = request.call.caller, parameters.retry_id(arguments)
        if isinstance(messages := arguments["messages"], list):
            messages = list(map(_as_posted, messages))
        posting = self.batches.post(caller, arguments["room"], messages, shared, retry_id)

        def reply(results: list[Result]) -> bytes:
            if isinstance(results[0], Refusal) and not any(type(each) is int for each in results):
                raise results[0]  # a model may look no further than whether the call failed
            return inboxes.batch_results(results)

        return request.then(posting, reply)

    def read_raw(self, request: Request, arguments: Arguments) -> Eventually[Block]:
        path = raw_path(arguments["path"])
        room, seq, namespace, key = path.groups()
        if room is None:
            return _exact(self.notes.raw(namespace, key), path[0])
        reading = self.reader.raw(request.call, check_name(room), int(seq))
        return request.then(reading, lambda data: _exact(data, path[0]))

    # Inboxes

    def read_inbox(self, request: Request, arguments: Arguments) -> Text:
        inbox = arguments.get("inbox") or default_nick(request)
        if inbox == "*":
            summarising = self.inboxes.summarise(
                request.call, inbox_queries.inboxes_query(arguments)
            )
            return request.then(summarising, self.views.inboxes.listing)
        query = inbox_queries.inbox_query(inbox, arguments, self.max_wait)
        return request.then(self.inboxes.read(request.call, query), self.views.inboxes.mail)

    def take_task(self, request: Request, arguments: Arguments) -> Text:
        worker = arguments.get("nick") or default_nick(request)
        query = inbox_queries.take_query(arguments["inbox"], worker, arguments, self.max_wait)
        taking = self.tasks.take(request.call, query, parameters.retry_id(arguments))
        return request.then(taking, self.views.inboxes.taken)

    def finish_task(self, request: Request, arguments: Arguments) -> Text:
        inbox, ticket, text = arguments["inbox"], arguments["ticket"], arguments.get("text", "")
        as_json = queries.wants_json(arguments)
        if arguments["action"] == "renew":
            renewing = self.tasks.renew(request.call.caller, inbox, ticket, arguments)
            return request.then(renewing, lambda seconds: inboxes.renewed(seconds, as_json))
        if arguments["action"] == "fail":
            failing = self.tasks.fail(request.call.caller, inbox, ticket, text, arguments)
            return request.then(failing, lambda gave_up: inboxes.failed(gave_up, as_json))
        data = bodies.sent_in(arguments)
        finishing = self.tasks.done(request.call, inbox, ticket, text, data, arguments)
        return request.then(finishing, self.views.inboxes.taken)

    # Notes

    def read_note(self, request: Request, arguments: Arguments) -> Text:
        query = queries.note_query(
            arguments["namespace"], arguments["key"], arguments, self.max_wait
        )
        return request.then(self.notes.read(request.call, query), self.views.note)

    def list_notes(self, request: Request, arguments: Arguments) -> Text:
        query = queries.listing_query(arguments["namespace"], arguments, self.max_wait)
        return request.then(self.notes.list(request.call, query), self.views.listing)

    def write_note(self, request: Request, arguments: Arguments) -> Text:
        if arguments.keys().isdisjoint(("value", "body", "body_base64")):
            raise BadRequest("bad value: write_note requires it, or a body.")
        namespace, key = arguments["namespace"], arguments["key"]
        return self._write(request, namespace, key, arguments.get("value", ""), arguments)

    def delete_note(self, request: Request, arguments: Arguments) -> Text:
        return self._write(request, arguments["namespace"], arguments["key"], None, arguments)

    def claim_room(self, request: Request, arguments: Arguments) -> Text:
        owner = arguments.get("did", "").strip() or "<did>"
        return self._set_ownership(request, OWNERS, owner, arguments | {"if_absent": True})

    def set_room_allow(self, request: Request, arguments: Arguments) -> Text:
        dids = " ".join(arguments["dids"]) or NOBODY
        return self._set_ownership(request, ALLOW_LISTS, dids, arguments)

    def _set_ownership(
        self, request: Request, namespace: str, value: str, arguments: Arguments
    ) -> Text:
        room = check_name(arguments["room"])
        if not _is_signed(arguments):
            value = clean(value, MAX_NOTE_CHARS)
            raise _unsigned(ownership_payload(namespace, room, _nonce(arguments), value))
        return self._write(request, namespace, room, value, arguments)

    def _write(
        self, request: Request, namespace: str, key: str, value: str | None, arguments: Arguments
    ) -> Text:
        signature, retry_id = parameters.signature(arguments), parameters.retry_id(arguments)
        as_json, caller = queries.wants_json(arguments), request.call.caller
        writing = self.notes.write(caller, namespace, key, value, arguments, signature, retry_id)
        return request.then(writing, lambda done: notes.receipt(done, as_json, name_signer=True))

    # The server itself

    def whoami(self, request: Request, arguments: Arguments) -> Text:
        text = self.documents.text("whoami.txt", self._visitor(request))
        return text.replace(b"{nick}", default_nick(request).encode())

    def read_docs(self, request: Request, arguments: Arguments) -> Text:
        name = "llms.txt" if arguments["page"] == "manual" else f"{arguments['page']}.md"
        return self.documents.text(name, self._visitor(request))

    def _visitor(self, request: Request) -> Visitor:
        """A model that calls tools needs no token, and so is not shown its own."""
        visitor = self.documents.visitor(request)
        return visitor._replace(base=visitor.base.removesuffix(request.prefix), token_path="")


def _exact(data: bytes, path: str) -> Block:
    return exact_block(data, bodies.as_text(data), f"tcchat:{path}")


def _is_signed(arguments: Arguments) -> bool:
    return all(arguments.get(name, "").strip() for name in ("did", "sig", "nonce"))


def _nonce(arguments: Arguments) -> str:
    return sweep(arguments.get("nonce", "")) or "<nonce>"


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
