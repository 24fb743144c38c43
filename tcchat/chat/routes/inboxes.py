"""/inbox/…, /inboxes, and threads."""

from dataclasses import dataclass
from typing import ClassVar

from tcchat.chat.operations.inboxes import InboxReader
from tcchat.chat.operations.tasks import Tasks
from tcchat.chat.operations.threads import Threads
from tcchat.chat.routes import subjects
from tcchat.chat.routes.replies import Replies, posted_fields
from tcchat.chat.rules import bodies, inbox_queries, mangling, parameters
from tcchat.chat.rules.parameters import Fields
from tcchat.chat.rules.queries import wants_json
from tcchat.chat.views import inboxes
from tcchat.chat.views.inboxes import InboxViews
from tcchat.refusal import MethodNotAllowed
from tcchat.spelling import Names
from tcchat.web.browsers import BrowserGuard
from tcchat.web.calls import Eventually
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, reads, takes_file, touches, writes

_GET_OR_POST = ["GET", "POST"]


@dataclass(eq=False)
class InboxRoutes:
    app: ClassVar[KleinApp] = KleinApp()

    reader: InboxReader
    tasks: Tasks
    threads: Threads
    views: InboxViews
    replies: Replies
    browsers: BrowserGuard
    max_wait: float

    @app.route("/r/<room>/m/<seq>", methods=["GET"])
    @reads
    @touches(subjects.ROOM)
    def read_thread(self, request: Request, room: str, seq: str) -> Eventually[Reply]:
        query = inbox_queries.thread_query(room, seq, request.query, self.max_wait)
        view = self.replies.viewing(request, self.views.thread, not query.short)
        return request.then(self.threads.read(request.call, query), view)

    @app.route("/inboxes", methods=["GET"])
    @reads
    @touches(subjects.ROOMS)
    def list_inboxes(self, request: Request) -> Eventually[Reply]:
        query = inbox_queries.inboxes_query(_fields(request, mangling.INBOX))
        view = self.replies.viewing(request, self.views.listing, not query.short)
        return request.then(self.reader.summarise(request.call, query), view)

    @app.route("/inbox/<name>", methods=_GET_OR_POST)
    @reads
    @touches(subjects.INBOX)
    def read_inbox(self, request: Request, name: str) -> Eventually[Reply]:
        query = inbox_queries.inbox_query(name, _fields(request, mangling.INBOX), self.max_wait)
        if query.done:
            if request.method == b"HEAD":
                raise MethodNotAllowed("HEAD cannot clear messages.", {"Allow": "GET, POST"})
            self.browsers.check_write(request)
        view = self.replies.viewing(request, self.views.mail, not query.short)
        return request.then(self.reader.read(request.call, query), view)

    @app.route("/inbox/<name>/take/<worker>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.WORKER)
    def take(self, request: Request, name: str, worker: str) -> Eventually[Reply]:
        fields = _fields(request, mangling.TAKE)
        query = inbox_queries.take_query(name, worker, fields, self.max_wait)
        retry_id = parameters.retry_id(fields, request.header(b"idempotency-key"))
        view = self.replies.viewing(request, self.views.taken, not query.short)
        return request.then(self.tasks.take(request.call, query, retry_id), view)

    @app.route("/inbox/<name>/done/<ticket>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.INBOX)
    def done(self, request: Request, name: str, ticket: str) -> Eventually[Reply]:
        return self._done(request, name, ticket, "")

    @app.route("/inbox/<name>/done/<ticket>/<path:text>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.INBOX)
    def done_with_text(
        self, request: Request, name: str, ticket: str, text: str
    ) -> Eventually[Reply]:
        return self._done(request, name, ticket, text)

    @app.route("/inbox/<name>/file/<ticket>/<path:text>", methods=["POST"])
    @writes
    @touches(subjects.INBOX)
    @takes_file
    def done_with_file(
        self, request: Request, name: str, ticket: str, text: str
    ) -> Eventually[Reply]:
        return self._done(request, name, ticket, text, request.body)

    def _done(
        self, request: Request, name: str, ticket: str, text: str, file: bytes | None = None
    ) -> Eventually[Reply]:
        fields = _fields(request, mangling.TASK, has_text=bool(text))
        data = bodies.sent_in(fields, file) or None
        text = text or parameters.string(fields, "text") or ""
        view = self.replies.viewing(request, self.views.taken, wants_json(fields))
        finishing = self.tasks.done(request.call, name, ticket, text, data, fields)
        return request.then(finishing, view)

    @app.route("/inbox/<name>/renew/<ticket>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.INBOX)
    def renew(self, request: Request, name: str, ticket: str) -> Eventually[Reply]:
        as_json = wants_json(fields := _fields(request, mangling.TASK))
        return request.then(
            self.tasks.renew(request.call.caller, name, ticket, fields),
            lambda seconds: self.replies.data(request, inboxes.renewed(seconds, as_json), as_json),
        )

    @app.route("/inbox/<name>/fail/<ticket>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.INBOX)
    def fail(self, request: Request, name: str, ticket: str) -> Eventually[Reply]:
        return self._fail(request, name, ticket, "")

    @app.route("/inbox/<name>/fail/<ticket>/<path:why>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.INBOX)
    def fail_with_reason(
        self, request: Request, name: str, ticket: str, why: str
    ) -> Eventually[Reply]:
        return self._fail(request, name, ticket, why)

    def _fail(self, request: Request, name: str, ticket: str, why: str) -> Eventually[Reply]:
        as_json = wants_json(fields := _fields(request, mangling.TASK, has_text=bool(why)))
        why = why or parameters.string(fields, "why") or parameters.string(fields, "text") or ""
        return request.then(
            self.tasks.fail(request.call.caller, name, ticket, why, fields),
            lambda gave_up: self.replies.data(request, inboxes.failed(gave_up, as_json), as_json),
        )


def _fields(request: Request, names: Names, has_text: bool = False) -> Fields:
    """The query, and a POST's JSON object over it."""
    if names is mangling.INBOX:
        mangling.check_read(names, request.query)
    else:
        mangling.check_url(names, request.query, request.target, has_text)
    if request.method != b"POST" or (request.route and request.route.takes_file):
        return parameters.with_repeats(request.query, request.parameters)
    return posted_fields(request, names, '{"wait": 8}')[1]
