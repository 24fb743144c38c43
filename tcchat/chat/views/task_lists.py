"""A listing of tasks, short or as JSON."""

from typing import Any

from tcchat.chat.operations.task_lists import Listed, TaskList
from tcchat.chat.rules.queries import Short
from tcchat.chat.rules.states import HELD, WAITING
from tcchat.chat.store.pending import Pending
from tcchat.chat.views import links, tasks
from tcchat.chat.views.common import ANYONE, Viewer, wait_notice
from tcchat.chat.views.items import as_json, author_of, entry, record
from tcchat.chat.views.short.layout import MORE, Endings, ShortReply


class TaskListViews:
    def __init__(self, endings: Endings) -> None:
        self._endings = endings

    def render(self, found: TaskList, viewer: Viewer = ANYONE) -> bytes:
        query, path = found.query, None
        if found.has_more:
            path = links.onward("/tasks", query, after=found.tasks[-1].row.delivery.row, wait=0)
        elif found.wait:
            path = links.onward("/tasks", query, after=query.after)
        if query.short:
            return self._short(found, query.short, path, viewer)
        fields: dict[str, Any] = {} if found.counts is None else {"counts": found.counts}
        fields["tasks"] = list(map(row, found.tasks))
        if query.wait:
            fields["still_open"] = found.wait is not None
        return as_json(fields, path and viewer.prefix + path, found.wait)

    def _short(self, found: TaskList, short: Short, path: str | None, viewer: Viewer) -> bytes:
        query, reply = found.query, ShortReply(short, viewer.style)
        name_rooms, shown, unconfirmed = len(query.rooms) != 1, set(), []
        for (_, inbox, stored, _), task, answer in found.tasks:
            room, seq = task.room if name_rooms else "", task.message.seq
            facts = f" to {inbox} {standing(stored, inbox)}"
            start = reply.room_line(room) + reply.style.start(seq, author_of(task), facts, room)
            reply.items.append(f"{start} {task.message.text}\n")
            if task.ticket:
                reply.items.append(f"# ticket {task.ticket.id}\n")
            if answer and (answer.room, answer.message.seq) not in shown:
                shown.add((answer.room, answer.message.seq))
                reply.items.append(entry(reply, answer, name_rooms))
            if stored.confirm and inbox in stored.open_inboxes:
                unconfirmed.append(f"{room}:{seq}" if room else seq)
        counts = ", ".join([f"{count} {word}" for word, count in (found.counts or {}).items()])
        notices = (counts and f"# in all: {counts}\n") + tasks.how_to_answer(
            [*dict.fromkeys(unconfirmed)]
        )
        if found.wait:
            notices += "# some are still open\n" + wait_notice(found.wait, query.wait)
        notices += viewer.notice + MORE * found.has_more
        return self._endings.finish(reply, "(no tasks)\n", notices, path, viewer)


def standing(stored: Pending, inbox: str) -> str:
    delivery = stored.deliveries[inbox]
    if delivery.state is HELD:
        return f"is held by {delivery.worker} try {delivery.attempts}"
    if delivery.state is WAITING and stored.unmet:
        return f"is waiting for {','.join(map(str, stored.unmet))}"
    return f"is {delivery.state.word}"


def row(listed: Listed) -> dict[str, Any]:
    (_, inbox, stored, delivery), message = listed.row, listed.task.message
    fields = {
        "room": listed.task.room,
        "seq": message.seq,
        "ts": message.ts,
        "to": inbox,
        "from": message.author,
        "text": message.text,
        "state": delivery.state.word,
        "try": delivery.attempts,
        "worker": delivery.worker or None,
        "answer": listed.answer and record(listed.answer),
    }
    extras = {"verified": message.verified, "confirm": stored.confirm, "needs": stored.needs}
    extras |= {"trust": stored.trust, "reason": delivery.reason}
    extras |= {"ticket": listed.task.ticket.id if listed.task.ticket else ""}
    return fields | {name: value for name, value in extras.items() if value}
