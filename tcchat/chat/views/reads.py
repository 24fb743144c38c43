"""Picks the view that a read asked for. Routes and MCP tools both come here."""

from tcchat.chat.operations.notes import Found, Listing
from tcchat.chat.operations.overview import Overview
from tcchat.chat.operations.reading import RoomPage
from tcchat.chat.operations.watching import News
from tcchat.chat.store.store import Store
from tcchat.chat.views import directory, notes, watch
from tcchat.chat.views.common import ANYONE, Viewer
from tcchat.chat.views.inboxes import InboxViews
from tcchat.chat.views.rooms import RoomViews
from tcchat.chat.views.short.layout import Endings
from tcchat.chat.views.short.notes import ShortNotes
from tcchat.chat.views.short.rooms import ShortRooms
from tcchat.chat.views.task_lists import TaskListViews
from tcchat.chat.views.team import TeamViews
from tcchat.runtime import Runtime


class Views:
    def __init__(self, runtime: Runtime, store: Store) -> None:
        endings = Endings(runtime)
        self.rooms = RoomViews(store)
        self.inboxes = InboxViews(runtime, self.rooms, endings)
        self.task_lists = TaskListViews(endings)
        self.team = TeamViews(runtime, endings)
        self._short_rooms = ShortRooms(runtime, store, endings)
        self._short_notes = ShortNotes(runtime, store, endings)

    def page(self, page: RoomPage, viewer: Viewer = ANYONE) -> bytes:
        if short := page.query.short:
            return self._short_rooms.page(page, short, viewer)
        view = self.rooms.page(page, viewer.prefix)
        return view + viewer.notice.encode() if viewer.notice and not page.query.as_json else view

    def news(self, news: News, viewer: Viewer = ANYONE) -> bytes:
        if short := news.query.short:
            return self._short_rooms.news(news, short, viewer)
        return watch.render(news, self.rooms, viewer)

    def directory(self, overview: Overview, viewer: Viewer = ANYONE) -> bytes:
        if short := overview.query.short:
            return self._short_rooms.directory(overview, short, viewer)
        view = directory.render(overview, viewer.prefix)
        return view if overview.query.as_json else view + viewer.notice.encode()

    def note(self, found: Found, viewer: Viewer = ANYONE) -> bytes:
        if short := found.query.short:
            return self._short_notes.note(found, short, viewer)
        return notes.note(found)

    def listing(self, page: Listing, viewer: Viewer = ANYONE) -> bytes:
        if short := page.query.short:
            return self._short_notes.listing(page, short, viewer)
        is_closed = page.query.as_json or page.query.with_values
        return notes.listing(page, viewer.prefix) + (b"" if is_closed else viewer.notice.encode())
