"""Inboxes, takes and threads: short, or as JSON."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec

from tcchat.chat.operations.batches import Result
from tcchat.chat.operations.inboxes import InboxList, Mail
from tcchat.chat.operations.items import Item
from tcchat.chat.operations.saying import Said
from tcchat.chat.operations.tasks import Taken
from tcchat.chat.operations.threads import Thread
from tcchat.chat.rules.bodies import as_text
from tcchat.chat.rules.identity import author_label
from tcchat.chat.rules.queries import Short
from tcchat.chat.views import links
from tcchat.chat.views.common import ANYONE, Viewer, wait_notice
from tcchat.chat.views.rooms import RoomViews, receipt
from tcchat.chat.views.short.layout import MORE, Endings, ShortReply, head
from tcchat.runtime import MICROSECONDS, Runtime
from tcchat.web.waiters import Wait


class InboxViews:
    def __init__(self, runtime: Runtime, rooms: RoomViews, endings: Endings) -> None:
        self._runtime = runtime
        self._rooms = rooms
        self._endings = endings

    def mail(self, mail: Mail, viewer: Viewer = ANYONE) -> bytes:
        query = mail.query
        path = links.inbox(
            query, [(each.room, each.message.seq) for each in mail.items], mail.after
        )
        if query.short is None:
            fields = {"messages": list(map(_with_room, mail.items)), "has_more": mail.has_more}
            return _json(fields, viewer.prefix + path, mail.wait)
        notices = wait_notice(mail.wait, query.wait) + viewer.notice + MORE * mail.has_more
        reply = self._reply(query.short, mail.items, name_rooms=True)
        return self._endings.finish(reply, "(no new messages)\n", notices, path, viewer)

    def taken(self, taken: Taken, viewer: Viewer = ANYONE) -> bytes:
        query, path, said = taken.query, links.take(taken.query), taken.answer
        if query.short is None:
            fields = self._posted(said) | {"messages": list(map(_with_room, taken.items))}
            return _json(fields, viewer.prefix + path, taken.wait)
        reply = self._reply(query.short, taken.items, name_rooms=True)
        notices = wait_notice(taken.wait, query.wait) + viewer.notice
        if taken.items and not said:  # a worker who has just finished one knows how
            how = f"{links.PREFIX}/inbox/{query.inbox}/done/<ticket>/<answer>"
            notices += f"# finish it first: {how}\n"
        text = self._endings.finish(reply, "" if said else "(no tasks)\n", notices, path, viewer)
        return (receipt(said) if said else b"") + text

    def thread(self, thread: Thread, viewer: Viewer = ANYONE) -> bytes:
        query, said, first = thread.query, thread.question, thread.message
        path = links.thread(query, thread.after)
        if query.short is None:
            fields = self._posted(said) or {"message": first and _record(first)}
            fields |= {"answers": list(map(_record, thread.answers)), "has_more": thread.has_more}
            return _json(fields, viewer.prefix + path, thread.wait)
        reply = self._reply(query.short, [first, *thread.answers] if first else thread.answers)
        notices = wait_notice(thread.wait, query.wait) + viewer.notice + MORE * thread.has_more
        text = self._endings.finish(reply, "(no new answers)\n", notices, path, viewer)
        return (receipt(said) if said else b"") + text

    def listing(self, listing: InboxList, viewer: Viewer = ANYONE) -> bytes:
        query, inboxes, has_more = listing.query, listing.inboxes, listing.has_more
        if query.short is None:
            path = viewer.prefix + links.inboxes(query, inboxes[-1].name) if has_more else None
            return _json({"inboxes": inboxes}, path)
        reply = ShortReply(query.short, len(links.inboxes(query, "")))
        after = ""  # past the end, start again
        for each in inboxes:
            counts = f"{each.pending} pending, {each.held} held, {each.waiting} waiting"
            if not reply.add(f"- {each.name}: {counts}\n"):
                has_more = True
                break
            after = each.name
        if_empty = "(no more inboxes)\n" if query.after else "(no inboxes in use)\n"
        path = links.inboxes(query, after)
        return self._endings.finish(reply, if_empty, viewer.notice + MORE * has_more, path, viewer)

    def _posted(self, said: Said | None) -> dict[str, Any]:
        return {"posted": msgspec.Raw(self._rooms.posted_line(said).rstrip())} if said else {}

    def _reply(self, short: Short, items: Sequence[Item], name_rooms: bool = False) -> ShortReply:
        """Every item is shown: the operation has gathered only as many as fit."""
        reply, now = ShortReply(short, 0), self._runtime.now()
        for item in items:
            message = item.message
            label = f"{item.room}:{message.seq}" if name_rooms else message.seq
            author = author_label(message.author, item.is_lookalike, message.verified)
            start = head(label, message, author)
            text = f"{start} {message.text}\n"
            if message.body:
                route = links.raw_message(item.room, message.seq)
                load = partial(bytes, item.body or b"")
                text = reply.entry(start, message.text, message.body, load, route)
            if item.ticket:
                text += f"# ticket {item.ticket.id} try {item.ticket.attempt}\n"
            reply.items.append(reply.time_line((now - message.at) // MICROSECONDS) + text)
        return reply


def _record(item: Item) -> dict[str, Any]:
    record: dict[str, Any] = msgspec.to_builtins(item.message)
    if item.body is not None and (text := as_text(item.body)) is not None:
        record["content"] = text
    return record


def _with_room(item: Item) -> dict[str, Any]:
    record = {"room": item.room} | _record(item)
    return (
        record | {"ticket": item.ticket.id, "try": item.ticket.attempt} if item.ticket else record
    )


def _json(fields: dict[str, Any], path: str | None, wait: Wait | None = None) -> bytes:
    fields["next"] = path
    return msgspec.json.encode(fields | {"wait_held": wait.held} if wait else fields) + b"\n"


def renewed(seconds: float, as_json: bool) -> bytes:
    if as_json:
        return msgspec.json.encode({"lease": seconds}) + b"\n"
    return f"ok yours for {seconds:g}s\n".encode()


def failed(gave_up: bool, as_json: bool) -> bytes:
    if as_json:
        return msgspec.json.encode({"gave_up": gave_up}) + b"\n"
    return b"ok given up: that was its last try\n" if gave_up else b"ok given back\n"


def batch_results(results: list[Result]) -> bytes:
    entries = [
        {"status": 200, "seq": each}
        if isinstance(each, int)
        else {"status": each.status, "error": each.message.encode(errors="replace").decode()}
        for each in results
    ]
    return msgspec.json.encode({"results": entries}) + b"\n"
