"""Writing to rooms."""

from tcchat.chat.operations.batches import Batches
from tcchat.chat.operations.drafts import Draft
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.operations.saying import MESSAGES_IN_REPLY, RoomWriter, Said
from tcchat.chat.operations.threads import Threads
from tcchat.chat.routes import subjects
from tcchat.chat.routes.replies import Replies, posted_fields
from tcchat.chat.rules import bodies, mangling, parameters
from tcchat.chat.rules.identity import Signature
from tcchat.chat.rules.inbox_queries import thread_query
from tcchat.chat.rules.parameters import Fields
from tcchat.chat.rules.queries import RoomQuery, wants_json
from tcchat.chat.views.inboxes import batch_results
from tcchat.chat.views.reads import Views
from tcchat.chat.views.rooms import receipt
from tcchat.refusal import BadRequest
from tcchat.web.calls import Eventually
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, takes_file, touches, writes

_EXAMPLE = '{"from": "alice", "text": "hello"}'
_RETRY_HEADER = b"idempotency-key"


class SayRoutes:
    app = KleinApp()

    def __init__(
        self,
        writer: RoomWriter,
        batches: Batches,
        reader: RoomReader,
        threads: Threads,
        views: Views,
        replies: Replies,
        max_wait: float,
    ) -> None:
        self._writer = writer
        self._batches = batches
        self._reader = reader
        self._threads = threads
        self._views = views
        self._replies = replies
        self._max_wait = max_wait

    @app.route("/r/<room>", methods=["POST"])
    @writes
    @touches(subjects.ROOM)
    def post_message(self, request: Request, room: str) -> Eventually[Reply]:
        body, fields = posted_fields(request, mangling.POSTED_SAY, _EXAMPLE)
        mangling.check_url(mangling.SAY, request.query, request.target, has_text=False)
        draft = Draft.posted(room, body, fields, request.header(_RETRY_HEADER))
        return self._say(request, draft, fields)

    @app.route("/r/<room>/say/<nick>/<path:text>", methods=["GET"])
    @writes
    @touches(subjects.ROOM)
    def say(self, request: Request, room: str, nick: str, text: str) -> Eventually[Reply]:
        return self._say(request, _in_url(request, room, nick, text), request.query)

    @app.route("/r/<room>/say-signed/<did>/<sig>/<nonce>/<path:text>", methods=["GET"])
    @writes
    @touches(subjects.ROOM)
    def say_signed(
        self, request: Request, room: str, did: str, sig: str, nonce: str, text: str
    ) -> Eventually[Reply]:
        draft = _in_url(request, room, Signature(did, sig, nonce), text)
        return self._say(request, draft, request.query)

    @app.route("/r/<room>/file/<nick>/<path:text>", methods=["POST"])
    @writes
    @touches(subjects.ROOM)
    @takes_file
    def post_file(self, request: Request, room: str, nick: str, text: str) -> Eventually[Reply]:
        query = request.query
        if "sig" in query and not nick.startswith("did:"):
            raise BadRequest("bad sig: a signed file has its did:key in place of the nick.")
        signature = parameters.signature(query | {"did": nick}) if nick[:4] == "did:" else None
        draft = _in_url(request, room, signature or nick, text)
        draft.data = bodies.sent_in(query, request.body)
        return self._say(request, draft, query)

    @app.route("/r/<room>/batch", methods=["POST"])
    @writes
    @touches(subjects.ROOM)
    def post_batch(self, request: Request, room: str) -> Eventually[Reply]:
        body, fields = posted_fields(request, mangling.POSTED_SAY, f'{{"messages": [{_EXAMPLE}]}}')
        mangling.check_url(mangling.SAY, request.query, request.target, has_text=False)
        retry_id = parameters.retry_id(fields, request.header(_RETRY_HEADER))
        caller, messages = request.call.caller, body.get("messages")
        return request.then(
            self._batches.post(caller, room, messages, fields, retry_id),
            lambda results: self._replies.data(request, batch_results(results), as_json=True),
        )

    def _say(self, request: Request, draft: Draft, options: Fields) -> Eventually[Reply]:
        if draft.address is not None and options.get("wait") is not None:
            query = thread_query(draft.room, 0, options, self._max_wait)
            saying = self._writer.say(request.call.caller, draft)
            asking = self._threads.ask(request.call, saying, query)
            view = self._replies.viewing(request, self._views.inboxes.thread, not query.short)
            return request.then(asking, view)
        room, as_json = draft.room, wants_json(request.query)
        short = options.get("reply") == "short"

        def reply(said: Said) -> Reply:
            if short:
                return self._replies.data(request, receipt(said), as_json=False)
            query = RoomQuery(room, as_json, MESSAGES_IN_REPLY)
            page = self._reader.page_up_to(query, said.written.number)
            body = self._views.rooms.after_write(page, said, request.prefix)
            return self._replies.with_notice(request, body, as_json)

        return request.then(self._writer.say(request.call.caller, draft), reply)


def _in_url(request: Request, room: str, author: str | Signature, text: str) -> Draft:
    names = mangling.SAY if request.method == b"GET" else mangling.FILE
    mangling.check_url(names, request.query, request.target, isinstance(author, str))
    fields = parameters.with_repeats(request.query, request.parameters)
    return Draft.of(room, author, text, fields, request.header(_RETRY_HEADER))
