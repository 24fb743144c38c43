"""Short replies for a note, and for a listing of notes."""

from functools import partial

from tcchat.chat.commands.notes import NoNote
from tcchat.chat.operations.notes import Found, Listing
from tcchat.chat.rules.queries import Short
from tcchat.chat.store.records import Note
from tcchat.chat.store.store import Store
from tcchat.chat.views import links
from tcchat.chat.views.common import Viewer, wait_notice
from tcchat.chat.views.short.layout import MORE, Endings, ShortReply
from tcchat.runtime import MICROSECONDS, Runtime


class ShortNotes:
    def __init__(self, runtime: Runtime, store: Store, endings: Endings) -> None:
        self._runtime = runtime
        self._store = store
        self._endings = endings

    def note(self, found: Found, short: Short, viewer: Viewer) -> bytes:
        query, note, reply = found.query, found.note, ShortReply(short, viewer.style)
        path = f"/kv/{query.namespace}/{query.key}?version={note.version if note else 0}"
        if note and note.version != query.version:
            head = f"version {note.version}"
            if note.expires:
                left = max(0, note.expires + found.skew - self._runtime.now()) / MICROSECONDS
                head += f", expires in {left:.0f}s"
            reply.add(self._entry(reply, f"{head}:", query.namespace, query.key, note))
        notices, path = wait_notice(found.wait, query.wait), links.onward(path, query)
        text = self._endings.finish(
            reply, "(no change)\n" if note else "\n", notices + viewer.notice, path, viewer
        )
        if note is None:
            raise NoNote(query.namespace, query.key, text.decode())
        return text

    def listing(self, page: Listing, short: Short, viewer: Viewer) -> bytes:
        query, reply = page.query, ShortReply(short, viewer.style)
        after, has_more = query.after, page.resume_after is not None
        # A change behind a later page must not be missed, so the first page's version is kept.
        version = query.version if query.after and query.version is not None else page.version
        is_same = query.version == page.version and not query.after
        for key, note in [] if is_same else page.notes:
            item = f"- {key}\n"
            if query.with_values:
                item = self._entry(reply, f"- {key}:", query.namespace, key, note)
            if not reply.add(item):
                has_more = True
                break
            after = key
        else:
            after = page.resume_after or after
        has_more = has_more and not is_same
        if_empty = "(no change)" if is_same else "(no more notes)" if query.after else "(no notes)"
        notices = f"# version {version}\n" * (not is_same) + wait_notice(page.wait, query.wait)
        notices += viewer.notice + (MORE if has_more else "")
        path = links.listing(query, after if has_more else "", version)
        return self._endings.finish(reply, f"{if_empty}\n", notices, path, viewer)

    def _entry(self, reply: ShortReply, head: str, namespace: str, key: str, note: Note) -> str:
        if note.body is None:
            return f"{head} {note.value.decode()}\n"
        load = partial(self._store.latest().note_body, namespace, key)
        return reply.entry(head, note.value.decode(), note.body, load, f"/kv/{namespace}/{key}/raw")
