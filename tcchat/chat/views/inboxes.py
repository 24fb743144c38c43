"""Inboxes, takes and threads: short, or as JSON."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace

from tcchat.chat.operations.batches import Posted
from tcchat.chat.operations.inboxes import InboxList, Mail
from tcchat.chat.operations.items import Item
from tcchat.chat.operations.saying import Said
from tcchat.chat.operations.tasks import Renewed, Taken
from tcchat.chat.operations.threads import Thread
from tcchat.chat.rules.queries import Short
from tcchat.chat.rules.text import sweep
from tcchat.chat.views import links, tasks
from tcchat.chat.views.common import ANYONE, Viewer, refusal_text, wait_notice
from tcchat.chat.views.items import as_addressee_sees, as_json, by_room, entry, record, with_room
from tcchat.chat.views.rooms import RoomViews
from tcchat.chat.views.short.layout import MORE, Endings, ShortReply
from tcchat.refusal import Refusal
from tcchat.runtime import MICROSECONDS, Runtime


class InboxViews:
    def __init__(self, runtime: Runtime, rooms: RoomViews, endings: Endings) -> None:
        self._runtime = runtime
        self._rooms = rooms
        self._endings = endings

    def mail(self, mail: Mail, viewer: Viewer = ANYONE) -> bytes:
        query, page = mail.query, mail.page
        # Ages are shown in steps of minutes, so what was made of a page is good for a second.
        asked = viewer.style, query.wait, mail.is_queue, self._runtime.now() // MICROSECONDS
        if not (page.rendered and page.rendered[0] == asked):
            page.rendered = asked, *self._messages(mail, viewer)
        _, messages, path = page.rendered
        if query.short is None:
            fields = {"messages": msgspec.Raw(messages), "has_more": page.has_more}
            if mail.end:
                fields["end"] = ".".join(map(str, mail.end))
            if mail.not_cleared:
                fields["not_cleared"] = [f"{room}:{seq}" for room, seq, _ in mail.not_cleared]
            return as_json(fields, viewer.prefix + path, mail.wait)
        notices = ""
        if mail.not_cleared:
            some = [f"{room}:{seq} is {state.word}" for room, seq, state in mail.not_cleared[:5]]
            notices += f"# not cleared: {', '.join(some)}{', …' * bool(mail.not_cleared[5:])}. "
            notices += "act=cancel ends a task\n"
        if mail.is_queue and page.items and query.after is None:
            notices += "# workers take from this inbox, so next clears nothing\n"
        notices += wait_notice(mail.wait, query.wait) + viewer.notice + MORE * page.has_more
        if page.items or query.after is not None or not viewer.style.is_tool:  # else the same call
            notices += f"next: {self._endings.link(query.short, path, viewer)}\n"
        return links.with_prefix(messages + notices.encode(), viewer.prefix)

    def _messages(self, mail: Mail, viewer: Viewer) -> tuple[bytes, str]:
        """Return a page's messages, as text or as a JSON array, and the path that goes on."""
        query, items = mail.query, mail.page.items
        shown = [(each.room, each.message.seq) for each in items]
        path = links.inbox(query, shown, mail.page.after, mail.is_queue)
        if query.short is None:
            return msgspec.json.encode(list(map(with_room, items))), path
        if not items:
            return b"(no new messages)\n", path
        if viewer.style.is_tool:
            items = list(map(as_addressee_sees, by_room(items)))
        text = self._reply(query.short, viewer, items, name_rooms=True).text("")
        return (text + tasks.how_to_confirm(items)).encode(), path

    def taken(self, taken: Taken, viewer: Viewer = ANYONE) -> bytes:
        query, path, said = taken.query, links.take(taken.query), taken.answer
        if query.short is None:
            fields = self._posted(said) | {"messages": list(map(with_room, taken.items))}
            return as_json(fields, viewer.prefix + path, taken.wait)
        notices = wait_notice(taken.wait, query.wait) + viewer.notice
        if viewer.style.is_tool:
            return self._taken_by_tool(taken, query.short, notices, viewer)
        reply = self._reply(query.short, viewer, taken.items, name_rooms=True)
        if taken.items and not said:  # a worker who has just finished one knows how
            how = f"{links.PREFIX}/inbox/{query.inbox}/done/<ticket>/<answer>"
            notices += f"# finish it first: {how}\n"
        text = self._endings.finish(reply, "" if said else "(no tasks)\n", notices, path, viewer)
        return (self._rooms.receipt(said) if said else b"") + text

    def _taken_by_tool(self, taken: Taken, short: Short, notices: str, viewer: Viewer) -> bytes:
        """It has no `next`, since a model that followed one would not do the task first."""
        said, items = taken.answer, list(map(as_addressee_sees, taken.items))
        if items and not said:
            notices += "# answer with finish_task\n"
        if_empty = "" if said and not taken.wait else "(no tasks)\n"
        reply = self._reply(short, viewer, items, name_rooms=True)
        text = self._endings.finish(reply, if_empty, notices, None, viewer)
        return (self._rooms.receipt(said, viewer.style) if said else b"") + text

    def thread(self, thread: Thread, viewer: Viewer = ANYONE) -> bytes:
        query, said, first = thread.query, thread.question, thread.message
        path, answers = links.thread(query, thread.after), thread.answers
        if query.short is None:
            fields = self._posted(said) or {"message": first and record(first)}
            if said and (remarks := [*tasks.unknown(said), *self._rooms.remarks(said)]):
                fields["notice"] = ". ".join(remarks)
            fields["answers"] = [
                record(each)
                for each in answers
                if not query.is_ask or thread.is_outcome(each.message)
            ]
            if query.is_ask:
                fields["comments"] = [
                    record(e) for e in answers if not thread.is_outcome(e.message)
                ]
            fields |= {"states": thread.states, "has_more": thread.has_more}
            return as_json(fields, viewer.prefix + path, thread.wait)
        if query.is_ask:
            answers = [
                each if thread.is_outcome(each.message) else _as_comment(each) for each in answers
            ]
        reply = self._reply(query.short, viewer, [first, *answers] if first else answers)
        notices = tasks.states_line(query.seq, thread.states)
        if first and thread.task and thread.task.confirm and thread.task.is_open:
            notices += tasks.how_to_answer([query.seq])
        notices += wait_notice(thread.wait, query.wait) + viewer.notice + MORE * thread.has_more
        is_over = viewer.style.is_tool and query.is_ask and thread.has_ended and not thread.has_more
        text = self._endings.finish(
            reply, "(no new answers)\n", notices, None if is_over else path, viewer
        )
        return (self._rooms.receipt(said, viewer.style) if said else b"") + text

    def listing(self, listing: InboxList, viewer: Viewer = ANYONE) -> bytes:
        query, inboxes, has_more = listing.query, listing.inboxes, listing.has_more
        if query.short is None:
            path = viewer.prefix + links.inboxes(query, inboxes[-1].name) if has_more else None
            return as_json({"inboxes": inboxes}, path)
        reply = ShortReply(query.short, viewer.style, len(links.inboxes(query, "")))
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
        if said is None:
            return {}
        posted = {"posted": msgspec.Raw(self._rooms.posted_line(said).rstrip())}
        return {**posted, "unknown": list(said.unknown)} if said.unknown else posted

    def _reply(
        self, short: Short, viewer: Viewer, items: Sequence[Item], name_rooms: bool = False
    ) -> ShortReply:
        """Every item is shown: the operation has gathered only as many as fit."""
        reply, now = ShortReply(short, viewer.style), self._runtime.now()
        for item in items:
            when = reply.time_line((now - item.message.at) // MICROSECONDS)
            when += reply.room_line(item.room) if name_rooms else ""
            reply.items.append(when + entry(reply, item, name_rooms))
        return reply


def _as_comment(item: Item) -> Item:
    """What ended some other task in the thread must not look like the asker's answer."""
    act = item.message.act if item.message.act in ("fyi", "retry") else ""
    return replace(item, message=replace(item.message, outcome=None, act=act, comment=True))


def renewed(renewal: Renewed) -> bytes:
    query, seconds, wait = renewal
    if query.as_json:
        fields = {"lease": seconds} | ({"wait_held": wait.held} if wait else {})
        return msgspec.json.encode(fields) + b"\n"
    return f"ok yours for {seconds:g}s\n{wait_notice(wait, query.wait)}".encode()


def failed(gave_up: bool, is_json: bool) -> bytes:
    if is_json:
        return msgspec.json.encode({"gave_up": gave_up}) + b"\n"
    return b"ok given up: that was its last try\n" if gave_up else b"ok given back\n"


def batch_results(posted: Posted) -> bytes:
    entries: list[dict[str, object]] = [
        {"status": 200, "seq": each}
        if isinstance(each, int)
        else {"status": each.status, "error": each.message.encode(errors="replace").decode()}
        for each in posted.results
    ]
    for index, names in posted.unknown.items():
        entries[index]["unknown"] = names
    return msgspec.json.encode({"results": entries}) + b"\n"


def batch_receipt(posted: Posted) -> bytes:
    """Give the seqs in the order of the messages, and then each refusal by its message's place."""
    seqs = [each for each in posted.results if isinstance(each, int)]
    is_run = len(seqs) > 2 and seqs == list(range(seqs[0], seqs[-1] + 1))
    text = f"ok seq {f'{seqs[0]}-{seqs[-1]}' if is_run else ','.join(map(str, seqs))}\n"
    if len(seqs) < len(posted.results):
        text = f"stored only {len(seqs)} of {len(posted.results)}:{text.removeprefix('ok')}"
    refused = [(at, each) for at, each in enumerate(posted.results, 1) if isinstance(each, Refusal)]
    for cause, run in groupby(refused, lambda each: refusal_text(each[1])):
        places = ",".join([str(place) for place, _ in run])
        text += f"# refused message {places}: {sweep(cause.decode())}\n"
    if unknown := ", ".join({name: None for names in posted.unknown.values() for name in names}):
        text += f"# unknown: no one has used {unknown}: see whoami. It is stored anyway\n"
    return text.encode()
