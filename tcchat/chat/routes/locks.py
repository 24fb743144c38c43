"""/locks/…"""

from dataclasses import dataclass
from typing import ClassVar

from tcchat.chat.operations.locks import Locks
from tcchat.chat.routes import subjects
from tcchat.chat.routes.parsing import parses
from tcchat.chat.routes.replies import Replies
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.lock_queries import LockQuery, LocksQuery, UnlockQuery
from tcchat.chat.views import locks
from tcchat.web.calls import Eventually
from tcchat.web.reply import Reply
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, reads, touches, writes

_EXAMPLE = '{"path": ["src/api/**"]}'


@dataclass(eq=False)
class LockRoutes:
    app: ClassVar[KleinApp] = KleinApp()

    locks: Locks
    replies: Replies
    bounds: Bounds

    @app.route("/locks/<project>", methods=["GET", "POST"])
    @reads
    @touches(subjects.PROJECT)
    @parses(LocksQuery, _EXAMPLE)
    def list_locks(self, request: Request, query: LocksQuery) -> Eventually[Reply]:
        return request.then(
            self.locks.read(request.call, query),
            lambda found: self._reply(request, query, locks.listing(query, found)),
        )

    @app.route("/locks/<project>/take/<nick>", methods=["GET", "POST"])
    @writes
    @touches(subjects.HOLDER)
    @parses(LockQuery, _EXAMPLE)
    def take_locks(self, request: Request, query: LockQuery) -> Eventually[Reply]:
        return request.then(
            self.locks.take(request.call, query),
            lambda found: self._reply(request, query, locks.taken(query, found)),
        )

    @app.route("/locks/<project>/release/<nick>", methods=["GET", "POST"])
    @writes
    @touches(subjects.HOLDER)
    @parses(UnlockQuery, _EXAMPLE)
    def release_locks(self, request: Request, query: UnlockQuery) -> Eventually[Reply]:
        return request.then(
            self.locks.release(request.call.caller, query),
            lambda paths: self._reply(request, query, locks.released(query, paths)),
        )

    def _reply(self, request: Request, query: LocksQuery, body: bytes) -> Reply:
        return self.replies.with_notice(request, body, query.as_json)
