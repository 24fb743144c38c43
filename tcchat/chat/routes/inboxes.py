"""/inbox/…, /inboxes, /tasks and threads."""

from dataclasses import dataclass
from typing import ClassVar

from tcchat.chat.operations.inboxes import InboxReader
from tcchat.chat.operations.task_lists import TaskLists
from tcchat.chat.operations.tasks import Tasks
from tcchat.chat.operations.threads import Threads
from tcchat.chat.routes import subjects
from tcchat.chat.routes.parsing import parses
from tcchat.chat.routes.replies import Replies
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
from tcchat.chat.views import inboxes
from tcchat.chat.views.reads import Views
from tcchat.refusal import Forbidden, MethodNotAllowed
from tcchat.web.browsers import BrowserGuard
from tcchat.web.calls import Eventually
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, reads, takes_file, touches, writes

_GET_OR_POST = ["GET", "POST"]


def is_glance(browsers: BrowserGuard, request: Request) -> bool:
    """A HEAD, a prefetch or another site's page may read, but must leave no trace."""
    try:
        browsers.check_write(request)
    except Forbidden:
        return True
    return request.method == b"HEAD"


@dataclass(eq=False)
class InboxRoutes:
    app: ClassVar[KleinApp] = KleinApp()

    reader: InboxReader
    tasks: Tasks
    threads: Threads
    task_lists: TaskLists
    views: Views
    replies: Replies
    browsers: BrowserGuard
    bounds: Bounds

    @app.route("/r/<room>/m/<seq>", methods=["GET"])
    @reads
    @touches(subjects.ROOM)
    @parses(ThreadQuery)
    def read_thread(self, request: Request, query: ThreadQuery) -> Eventually[Reply]:
        view = self.replies.viewing(request, self.views.inboxes.thread, query.as_json)
        return request.then(self.threads.read(request.call, query), view)

    @app.route("/inboxes", methods=["GET"])
    @reads
    @touches(subjects.ROOMS)
    @parses(InboxesQuery)
    def list_inboxes(self, request: Request, query: InboxesQuery) -> Eventually[Reply]:
        view = self.replies.viewing(request, self.views.inboxes.listing, query.as_json)
        return request.then(self.reader.summarise(request.call, query), view)

    @app.route("/tasks", methods=["GET"])
    @reads
    @touches(subjects.ROOMS)
    @parses(TasksQuery)
    def list_tasks(self, request: Request, query: TasksQuery) -> Eventually[Reply]:
        view = self.replies.viewing(request, self.views.task_lists.render, query.as_json)
        return request.then(self.task_lists.read(request.call, query), view)

    @app.route("/inbox/<name>", methods=_GET_OR_POST)
    @reads
    @touches(subjects.INBOX)
    @parses(InboxQuery)
    def read_inbox(self, request: Request, query: InboxQuery) -> Eventually[Reply]:
        if query.done:
            if request.method == b"HEAD":
                raise MethodNotAllowed("HEAD cannot clear messages.", {"Allow": "GET, POST"})
            self.browsers.check_write(request)
        query.is_glance = is_glance(self.browsers, request)
        view = self.replies.viewing(request, self.views.inboxes.mail, query.as_json)
        return request.then(self.reader.read(request.call, query), view)

    @app.route("/inbox/<name>/take/<worker>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.WORKER)
    @parses(TakeQuery)
    def take(self, request: Request, query: TakeQuery) -> Eventually[Reply]:
        view = self.replies.viewing(request, self.views.inboxes.taken, query.as_json)
        return request.then(self.tasks.take(request.call, query), view)

    @app.route("/inbox/<name>/done/<ticket>/<path:text>", methods=_GET_OR_POST, endpoint="answer")
    @app.route("/inbox/<name>/done/<ticket>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.INBOX)
    @parses(DoneQuery)
    def done(self, request: Request, query: DoneQuery) -> Eventually[Reply]:
        return self._done(request, query)

    @app.route("/inbox/<name>/file/<ticket>/<path:text>", methods=["POST"])
    @writes
    @touches(subjects.INBOX)
    @takes_file
    @parses(DoneQuery)
    def done_with_file(self, request: Request, query: DoneQuery) -> Eventually[Reply]:
        return self._done(request, query)

    def _done(self, request: Request, query: DoneQuery) -> Eventually[Reply]:
        view = self.replies.viewing(request, self.views.inboxes.taken, query.as_json)
        return request.then(self.tasks.done(request.call, query), view)

    @app.route("/inbox/<name>/renew/<ticket>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.INBOX)
    @parses(RenewQuery)
    def renew(self, request: Request, query: RenewQuery) -> Eventually[Reply]:
        return request.then(
            self.tasks.renew(request.call, query),
            lambda renewal: self.replies.data(request, inboxes.renewed(renewal), query.as_json),
        )

    @app.route("/inbox/<name>/fail/<ticket>/<path:why>", methods=_GET_OR_POST, endpoint="fail_why")
    @app.route("/inbox/<name>/fail/<ticket>", methods=_GET_OR_POST)
    @writes
    @touches(subjects.INBOX)
    @parses(FailQuery)
    def fail(self, request: Request, query: FailQuery) -> Eventually[Reply]:
        as_json = query.as_json
        return request.then(
            self.tasks.fail(request.call.caller, query),
            lambda gave_up: self.replies.data(request, inboxes.failed(gave_up, as_json), as_json),
        )
