"""The JSON of /heads, /activity, previews and receipts."""

from msgspec.json import encode

from tcchat.chat.operations.activity import MAX_WORKERS, Activity, GivenUp, Hold, Inbox, Task
from tcchat.chat.operations.heads import Head, Standing
from tcchat.chat.operations.lookups import Preview
from tcchat.chat.store.messages import Message, timestamp
from tcchat.chat.views import links
from tcchat.chat.views.common import Viewer
from tcchat.chat.views.directory import MAX_TOPIC_CHARS, shortened
from tcchat.runtime import MICROSECONDS

EXCERPT_CHARS = 200

Json = dict[str, object]


def heads(standing: Standing, viewer: Viewer) -> bytes:
    query, resume = standing.query, standing.resume
    path = resume and links.onward("/heads", query, below=resume)
    return _line(
        now=timestamp(standing.now),
        rooms=list(map(_head, standing.listed)),
        named=list(map(_head, standing.named)),
        pending=standing.pending,
        next=path and viewer.prefix + path,
    )


def _head(head: Head) -> Json:
    room, first = head.room, head.first_written
    return {
        "room": head.name,
        "exists": room.live,
        "head_seq": room.head,
        "floor_seq": head.floor,
        "gaps": room.gaps,
        "seq_as_of": head.seq_as_of,
        "first_ts": None if first is None else timestamp(first),
        "last_ts": None if first is None else timestamp(room.written),
        "redactions": room.redactions,
        "topic": head.topic and shortened(head.topic, MAX_TOPIC_CHARS),
    }


def activity(found: Activity, _: Viewer) -> bytes:
    return _line(
        now=timestamp(found.now),
        inboxes=[_inbox(*each) for each in found.inboxes.items()],
        held=list(map(_hold, found.holds)),
        given_up=list(map(_given_up, found.given_up)),
        partial=found.is_partial,
    )


def _inbox(name: str, inbox: Inbox) -> Json:
    return {
        "name": name,
        "pending": inbox.pending,
        "held": inbox.held,
        "waiting": inbox.waiting.total(),
        "workers": sorted(filter(None, inbox.waiting))[:MAX_WORKERS],
        "first": list(map(_task, inbox.next)),
    }


def _hold(hold: Hold) -> Json:
    return {
        "inbox": hold.inbox,
        "worker": hold.worker,
        "held_seconds": hold.held_for and hold.held_for // MICROSECONDS,
        "seconds_left": hold.left // MICROSECONDS,
        "task": _task(hold.task),
    }


def _task(task: Task) -> Json:
    return _excerpt(task.room, task.message) | {
        "try": task.attempts,
        "tries": task.max_attempts,
        "reason": shortened(task.reason, EXCERPT_CHARS),
    }


def _given_up(each: GivenUp) -> Json:
    task = each.task and _excerpt(each.room, each.task)
    return {"answer": _excerpt(each.room, each.answer), "task": task}


def _excerpt(room: str, message: Message) -> Json:
    return {
        "room": room,
        "seq": message.seq,
        "ts": message.ts,
        "from": message.author,
        "verified": message.verified,
        "text": shortened(message.text, EXCERPT_CHARS),
    }


def previews(found: list[Preview], _: Viewer) -> bytes:
    names = "seq", "sha256", "content", "whole"
    return _line(previews=[dict(zip(names, each, strict=True)) for each in found])


def receipt(seq: int | None, _: Viewer) -> bytes:
    return _line(seq=seq)


def _line(**fields: object) -> bytes:
    return encode(fields) + b"\n"
