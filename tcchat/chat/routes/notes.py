"""/kv/…"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from twisted.internet.defer import Deferred

from tcchat.chat.commands import WriteNote
from tcchat.chat.commands.base import Written
from tcchat.chat.operations.notes import Found, Listing, Notes
from tcchat.chat.routes import subjects
from tcchat.chat.routes.parsing import parses
from tcchat.chat.routes.replies import Replies, asks_json, raw
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.note_writes import DeleteNoteQuery, SetNoteQuery
from tcchat.chat.rules.queries import ListingQuery, NoteQuery, RawNoteQuery
from tcchat.chat.views import notes
from tcchat.chat.views.reads import Views
from tcchat.web.calls import Eventually
from tcchat.web.reply import Reply, Stream, header
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, reads, takes_file, touches, writes


@dataclass(eq=False)
class NoteRoutes:
    app: ClassVar[KleinApp] = KleinApp()

    notes: Notes
    views: Views
    replies: Replies
    bounds: Bounds

    @app.route("/kv/<ns>", methods=["GET"])
    @reads
    @touches(subjects.NAMESPACE)
    @parses(ListingQuery)
    def list_notes(self, request: Request, query: ListingQuery) -> Eventually[Reply]:
        def reply(listing: Listing) -> Reply:
            body: bytes | Stream
            if query.limit is None and listing.resume_after is not None:
                body = notes.whole_listing(query, self.notes.remaining(listing))
            else:
                body = self.views.listing(listing, self.replies.viewer(request))
            return self.replies.data(request, body, query.as_json)

        return request.then(self.notes.list(request.call, query), reply)

    @app.route("/kv/<ns>/<key>", methods=["GET"])
    @reads
    @touches(subjects.NOTE)
    @parses(NoteQuery)
    def read_note(self, request: Request, query: NoteQuery) -> Eventually[Reply]:
        def reply(found: Found) -> Reply:
            body = self.views.note(found, self.replies.viewer(request))
            reply = self.replies.data(request, body, query.as_json)
            # Nothing may follow the value in the classic view, so this goes in a header.
            if found.wait:
                reply.headers += header("X-Wait-Held", str(found.wait.held).lower())
            return reply

        return request.then(self.notes.read(request.call, query), reply)

    @app.route("/kv/<ns>/<key>/raw", methods=["GET"])
    @reads
    @touches(subjects.NOTE)
    @parses(RawNoteQuery)
    def read_raw_note(self, request: Request, query: RawNoteQuery) -> Reply:
        return raw(self.notes.raw(query.namespace, query.key))

    @app.route("/kv/<ns>/<key>/set-signed/<did>/<sig>/<nonce>/<path:value>", endpoint="set_signed")
    @app.route("/kv/<ns>/<key>/set/<path:value>")
    @app.route("/kv/<ns>/<key>", methods=["POST"], endpoint="post_note")
    @writes
    @touches(subjects.NOTE)
    @parses(SetNoteQuery, '{"value": "hello"}')
    def set_note(self, request: Request, query: SetNoteQuery) -> Eventually[Reply]:
        return self._receipt(request, self.notes.write(request.call.caller, query))

    @app.route("/kv/<ns>/<key>/file/<path:value>", methods=["POST"])
    @writes
    @touches(subjects.NOTE)
    @takes_file
    @parses(SetNoteQuery)
    def post_note_file(self, request: Request, query: SetNoteQuery) -> Eventually[Reply]:
        return self._receipt(request, self.notes.write(request.call.caller, query))

    @app.route("/kv/<ns>/<key>/delete-signed/<did>/<sig>/<nonce>", endpoint="delete_signed")
    @app.route("/kv/<ns>/<key>/delete")
    @writes
    @touches(subjects.NOTE)
    @parses(DeleteNoteQuery)
    def delete_note(self, request: Request, query: DeleteNoteQuery) -> Eventually[Reply]:
        return self._receipt(request, self.notes.delete(request.call.caller, query))

    def _receipt(
        self, request: Request, writing: Deferred[tuple[WriteNote, Written]]
    ) -> Eventually[Reply]:
        as_json = asks_json(request)

        def reply(outcome: tuple[WriteNote, Written]) -> Reply:
            body = notes.receipt(outcome, as_json, name_signer=request.method == b"GET")
            return self.replies.with_notice(request, body, as_json)

        return request.then(writing, reply)
