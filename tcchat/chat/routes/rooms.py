"""Reading rooms: /r/…, /rooms and /watch."""

from dataclasses import dataclass
from typing import ClassVar

from tcchat.chat.operations.directory import Directory
from tcchat.chat.operations.overview import Overview
from tcchat.chat.operations.reading import Export, RoomPage, RoomReader
from tcchat.chat.operations.watching import News, Watcher
from tcchat.chat.routes import subjects
from tcchat.chat.routes.parsing import parses
from tcchat.chat.routes.replies import PRIVATE, Replies, raw
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.names import is_public
from tcchat.chat.rules.queries import (
    DirectoryQuery,
    ExportQuery,
    RawMessageQuery,
    RoomQuery,
    WatchQuery,
    watched_rooms,
)
from tcchat.chat.views import rooms, watch
from tcchat.chat.views.reads import Views
from tcchat.web.calls import Eventually
from tcchat.web.reply import NDJSON, Reply, compressed, headers
from tcchat.web.request import Request
from tcchat.web.routes import KleinApp, reads, touches
from tcchat.web.subjects import UNNAMED

_EVENT_STREAM = headers({"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}) + PRIVATE


@dataclass(eq=False)
class RoomRoutes:
    app: ClassVar[KleinApp] = KleinApp()

    reader: RoomReader
    watcher: Watcher
    directory: Directory
    views: Views
    replies: Replies
    bounds: Bounds

    @app.route("/r/<room>", methods=["GET"])
    @reads
    @touches(subjects.ROOM)
    @parses(RoomQuery)
    def read_room(self, request: Request, query: RoomQuery) -> Eventually[Reply]:
        shareable = not (query.wait or query.short) and is_public(query.room)

        def reply(page: RoomPage) -> Reply:
            body = self.views.page(page, self.replies.viewer(request))
            return self.replies.data(request, body, page.query.as_json, shareable)

        return request.then(self.reader.read(request.call, query), reply)

    @app.route("/r/<room>/m/<seq>/raw", methods=["GET"])
    @reads
    @touches(subjects.ROOM)
    @parses(RawMessageQuery)
    def read_raw_message(self, request: Request, query: RawMessageQuery) -> Eventually[Reply]:
        return request.then(self.reader.raw(request.call, query.room, query.seq), raw)

    @app.route("/r/<room>/export", methods=["GET"])
    @reads
    @touches(subjects.ROOM)
    @parses(ExportQuery)
    def export_room(self, request: Request, query: ExportQuery) -> Eventually[Reply]:
        def reply(export: Export) -> Reply:
            about = {"X-Room-Generation": export.generation, "X-Room-Last-Seq": export.last_seq}
            fields = NDJSON + PRIVATE + headers(about)
            return compressed(request, Reply(rooms.export_lines(export), fields))

        exporting = self.reader.export(
            request.call, query.room, query.after or 0, query.with_bodies
        )
        return request.then(exporting, reply)

    @app.route("/rooms", methods=["GET"])
    @reads
    @touches(UNNAMED)
    @parses(DirectoryQuery)
    def list_rooms(self, request: Request, query: DirectoryQuery) -> Eventually[Reply]:
        def reply(overview: Overview) -> Reply:
            body = self.views.directory(overview, self.replies.viewer(request))
            return self.replies.data(request, body, query.as_json, shareable=not query.short)

        return request.then(self.directory.overview(request.call, query), reply)

    @app.route("/watch", methods=["GET"])
    @reads
    @touches(subjects.ROOMS)
    @parses(WatchQuery)
    def watch_rooms(self, request: Request, query: WatchQuery) -> Eventually[Reply]:
        if "text/event-stream" in request.header(b"accept").lower():
            query.as_json = True
            if last_event := request.header(b"last-event-id"):
                resumed = watched_rooms(last_event.split(","))
                query.rooms = {room: resumed.get(room, seq) for room, seq in query.rooms.items()}
            return request.then(
                self.watcher.stream(request.call, query),
                lambda stream: Reply(watch.events(stream, self.views.rooms.lines), _EVENT_STREAM),
            )

        def reply(news: News) -> Reply:
            body = self.views.news(news, self.replies.viewer(request))
            return self.replies.data(request, body, query.as_json)

        return request.then(self.watcher.watch(request.call, query), reply)
