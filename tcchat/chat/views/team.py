"""/members, /me and /search: short, or as JSON."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from tcchat.chat.operations.items import Item
from tcchat.chat.operations.search import Hit, Results
from tcchat.chat.operations.task_lists import SHORT_TEXT_CHARS, Listed
from tcchat.chat.operations.team import Member, MemberList, Own
from tcchat.chat.rules.identity import author_label
from tcchat.chat.rules.queries import Short
from tcchat.chat.store.messages import timestamp
from tcchat.chat.views import links, locks, task_lists, tasks
from tcchat.chat.views.common import ANYONE, Viewer, age
from tcchat.chat.views.directory import shortened
from tcchat.chat.views.items import as_addressee_sees, as_json, author_of, entry, with_room
from tcchat.chat.views.short.calls import call_for
from tcchat.chat.views.short.layout import MORE, Endings, ShortReply
from tcchat.chat.views.styles import Style
from tcchat.runtime import MICROSECONDS, Runtime

_NOTHING_OWN = "(no mail, tasks or locks)\n"
_SENT_CHARS = 40
"""This much of a task is enough to remind the one who sent it."""


class TeamViews:
    def __init__(self, runtime: Runtime, endings: Endings) -> None:
        self._runtime = runtime
        self._endings = endings

    def members(self, listing: MemberList, viewer: Viewer = ANYONE) -> bytes:
        query, members = listing.query, listing.members
        if query.short is None:
            path = _after(listing, len(members))
            return as_json({"members": members}, path and viewer.prefix + path)
        reply = ShortReply(query.short, viewer.style)
        path = _after(listing, reply.extend([_member_line(each, reply.style) for each in members]))
        notices = viewer.notice + MORE * bool(path)
        return self._endings.finish(reply, "(no members)\n", notices, path, viewer)

    def own(self, own: Own, viewer: Viewer = ANYONE) -> bytes:
        if short := own.query.short:
            return self._short_own(own, short, viewer)
        return encode(_own_fields(own, viewer)) + b"\n"

    def own_with_members(self, own: Own, listing: MemberList, viewer: Viewer) -> bytes:
        if own.query.short:
            return self._short_own(own, own.query.short, viewer, listing)
        fields = _own_fields(own, ANYONE) | {"members": listing.members}
        if path := _after(listing, len(listing.members)):
            fields["more"]["members"] = path
        return encode(fields) + b"\n"

    def _short_own(
        self, own: Own, short: Short, viewer: Viewer, listing: MemberList | None = None
    ) -> bytes:
        reply, mail = ShortReply(short, viewer.style), [*own.mail.page.items, *own.read]
        sections = {
            "mail": [(each.room, entry(reply, _brief(each), name_room=True)) for each in mail],
            "holding": [(e.task.room, _held_line(e, reply.style)) for e in own.holding.tasks],
            "sent": [(e.task.room, _sent_line(e, reply.style)) for e in own.sent.tasks],
        }
        for title, lines in sections.items():
            if lines:
                reply.start_section(title)
                reply.items += [reply.room_line(room) + line for room, line in lines]
        for project, held in groupby(own.locks, attrgetter("project")):
            reply.items.append(f"# locks in {project}: {', '.join([e.path for e in held])}\n")
        notices = tasks.how_to_confirm(mail)
        more, is_empty = dict(_more(own)), not reply.items
        if listing and listing.members:
            reply.start_section("members")
            shown = reply.extend([_member_line(each, reply.style) for each in listing.members])
            more |= {"members": path} if (path := _after(listing, shown)) else {}
        for what, path in more.items():
            link = call_for(path, viewer.nick) if viewer.style.is_tool else links.PREFIX + path
            notices += f"# more {what}: {link}\n"
        text = self._endings.finish(reply, "", notices + viewer.notice, None, viewer)
        return f"# you are {own.name}\n{_NOTHING_OWN * is_empty}".encode() + text

    def results(self, results: Results, viewer: Viewer = ANYONE) -> bytes:
        query, hits, resume = results.query, results.hits, results.resume
        if query.short is None:
            path = resume and viewer.prefix + links.onward("/search", query, below=resume)
            return as_json({"hits": list(map(_hit, hits)), "complete": resume is None}, path)
        reply = ShortReply(query.short, viewer.style, len(links.onward("/search", query)))
        if (shown := reply.extend([self._hit_line(reply, each) for each in hits])) < len(hits):
            resume = hits[shown - 1].position
        path = resume and links.onward("/search", query, below=resume)
        if_empty = "(no hits yet)\n" if path else "(no hits)\n"
        notices = viewer.notice + MORE * bool(path)
        return self._endings.finish(reply, if_empty, notices, path, viewer)

    def _hit_line(self, reply: ShortReply, hit: Hit) -> str:
        time, name, seq = hit.position
        when = age(max(0, self._runtime.now() - time) // MICROSECONDS)
        if isinstance(hit.found, Item):
            start = reply.style.start(seq, author_of(hit.found), f" {when} ago", name)
            return f"{reply.room_line(name)}{start} {hit.snippet}\n"
        return f"[note {name}] {when} ago: {hit.snippet}\n"


def _after(listing: MemberList, shown: int) -> str | None:
    if shown == len(listing.members) and not listing.has_more:
        return None
    return links.onward("/members", listing.query, after=listing.members[shown - 1].name)


def _member_line(member: Member, style: Style) -> str:
    seen = "not seen" if member.seen is None else f"{age(member.seen)} ago"
    facts = ["waiting" if member.waiting else seen]
    facts += [f"{member.pending} pending"] * bool(member.pending)
    facts += [f"{member.held} held"] * bool(member.held)
    status = f": {shortened(member.status, SHORT_TEXT_CHARS)}" if member.status else ""
    name = style.name(author_label(member.name, verified=member.verified))
    return f"- {name} {', '.join(facts)}{status}\n"


def _own_fields(own: Own, viewer: Viewer) -> dict[str, Any]:
    return {
        "name": own.name,
        "mail": list(map(with_room, [*own.mail.page.items, *own.read])),
        "holding": list(map(task_lists.row, own.holding.tasks)),
        "sent": list(map(task_lists.row, own.sent.tasks)),
        "locks": [{"project": each.project} | locks.record(each) for each in own.locks],
        "more": {what: viewer.prefix + path for what, path in _more(own)},
    }


def _more(own: Own) -> Iterator[tuple[str, str]]:
    """Yield each list that was cut, and a link to the rest of it that clears nothing."""
    mail = own.mail
    if mail.page.has_more:
        yield "mail", links.onward(f"/inbox/{own.name}", mail.query, after=mail.page.after)
    if own.has_read_more:
        yield "read", links.onward(f"/tasks?to={own.name}&state=read", own.query, nick="")
    for what, found in (("holding", own.holding), ("sent", own.sent)):
        if found.has_more:
            yield what, links.onward("/tasks", found.query, after=found.tasks[-1].row.delivery.row)
    if own.more_locks_in:
        yield "locks", f"/locks/{own.more_locks_in}" + "?format=json" * own.query.as_json


def _brief(item: Item) -> Item:
    """Its inbox has the whole text."""
    text = shortened(item.message.text, SHORT_TEXT_CHARS)
    return as_addressee_sees(replace(item, message=replace(item.message, text=text), body=None))


def _held_line(listed: Listed, style: Style) -> str:
    task = listed.task
    facts = f" to {listed.row.inbox}" + (f" ticket {task.ticket.id}" if task.ticket else "")
    start = style.start(task.message.seq, author_of(task), facts, task.room)
    return f"{start} {task.message.text}\n"


def _sent_line(listed: Listed, style: Style) -> str:
    (_, inbox, stored, _), task = listed.row, listed.task
    facts = f" to {inbox} {task_lists.standing(stored, inbox)}"
    start = style.start(task.message.seq, "", facts, task.room)
    return f"{start} {shortened(task.message.text, _SENT_CHARS)}\n"


def _hit(hit: Hit) -> dict[str, Any]:
    time, name, seq = hit.position
    fields: dict[str, Any]
    if isinstance(hit.found, Item):
        message = hit.found.message
        fields = {"room": name, "seq": seq, "from": message.author}
        fields |= {"verified": True} if message.verified else {}
    else:
        fields = dict(zip(("ns", "key"), name.split("/"), strict=True))
    return fields | {"ts": timestamp(time), "snippet": hit.snippet}
