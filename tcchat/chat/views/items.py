"""One message of an inbox, a thread or a listing of tasks: as short lines, or as JSON."""

from functools import partial
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import replace

from tcchat.chat.operations.items import Item
from tcchat.chat.rules.addressing import ALL
from tcchat.chat.rules.bodies import as_text
from tcchat.chat.rules.identity import author_label
from tcchat.chat.views import links
from tcchat.chat.views.short.layout import ShortReply
from tcchat.web.waiters import Wait


def author_of(item: Item) -> str:
    return author_label(item.message.author, item.is_lookalike, item.message.verified)


def entry(reply: ShortReply, item: Item, name_room: bool) -> str:
    message = item.message
    start, remark = reply.style.frame(message, author_of(item), item.room if name_room else "")
    if message.body:
        route, load = links.raw_message(item.room, message.seq), partial(bytes, item.body or b"")
        text = reply.entry(start, message.text, message.body, load, route) + remark
    else:
        text = f"{start} {message.text}\n{remark}"
    if item.needed_answers:
        text += f"# the answers that it needs: {','.join(map(str, item.needed_answers))}\n"
    if ticket := item.ticket:
        is_usual = reply.style.is_tool and ticket.attempt == 1
        text += f"# ticket {ticket.id}{'' if is_usual else f' try {ticket.attempt}'}\n"
    return text


def as_addressee_sees(item: Item) -> Item:
    """The reader knows that its mail is to it. Beside `re`, though, `to` makes an answer a task."""
    message = item.message
    if len(message.to) != 1 or message.re or ALL in message.to:
        return item
    return replace(item, message=replace(message, to=()))


def by_room(items: list[Item]) -> list[Item]:
    """Put each room's messages together, so that a heading serves many. Priority still leads."""
    groups: dict[object, list[Item]] = {}
    for item in items:
        groups.setdefault((item.room, item.record and item.record.priority), []).append(item)
    return list(chain.from_iterable(groups.values()))


def record(item: Item) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(item.message)
    if item.body is not None and (text := as_text(item.body)) is not None:
        fields["content"] = text
    if stored := item.record:
        if stored.confirm:
            fields["confirm"] = True
        if stored.is_quiet:
            fields["quiet"] = True
        if stored.needs:
            fields["needed_answers"] = item.needed_answers
    return fields


def with_room(item: Item) -> dict[str, Any]:
    fields = {"room": item.room} | record(item)
    if item.ticket:
        fields |= {"ticket": item.ticket.id, "try": item.ticket.attempt}
    return fields


def as_json(fields: dict[str, Any], path: str | None, wait: Wait | None = None) -> bytes:
    fields["next"] = path
    return msgspec.json.encode(fields | {"wait_held": wait.held} if wait else fields) + b"\n"
