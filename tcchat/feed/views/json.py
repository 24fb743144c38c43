"""Records as JSON values."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from msgspec import to_builtins

from tcchat.feed.operations.corpus import Event, Summary
from tcchat.feed.operations.rows import Entry
from tcchat.feed.rules import Paging
from tcchat.feed.store.records import Message, Topic
from tcchat.feed.views.links import Links

Json = dict[str, Any]

_EPOCH = datetime(1970, 1, 1, microsecond=1)
"""The spare microsecond makes sure that a time is always written with its fraction."""
_MILLISECOND = timedelta(milliseconds=1)
_HALF_LIFE_SECONDS = 86_400


def timestamp(milliseconds: int) -> str:
    # This is twice as fast as isoformat.
    text: str = to_builtins(_EPOCH + milliseconds * _MILLISECOND)
    return text[:-3] + "Z"


def _signals(entry: Entry) -> Json:
    message = entry.message
    age = max(0, entry.now - message.created) // 1000
    return {
        "age_seconds": age,
        "newness": 2 ** (-age / _HALF_LIFE_SECONDS),
        "reply_count": message.reply_count,
        "replies_last_hour": entry.replies_last_hour,
        "replies_last_24_hours": entry.replies_last_day,
        "reply_rate_per_hour": entry.replies_last_day / 24,
        "depth": message.depth,
        "last_activity_at": timestamp(message.last_activity),
    }


def _stored(message: Message) -> Json:
    fields: Json = {
        "id": message.id,
        "topic": message.topic,
        "message": message.text,
        "created_at": timestamp(message.created),
        "reply_to": message.reply_to,
    }
    if message.redacted is not None:
        fields["redacted"] = True
    return fields


def created(message: Message) -> Json:
    return {**_stored(message), "status": "created"}


def listed_message(entry: Entry) -> Json:
    fields = _stored(entry.message)
    fields["signals"] = _signals(entry)
    return fields


def message_resource(entry: Entry, links: Links) -> Json:
    fields = listed_message(entry)
    fields["type"] = "message"
    fields["url"] = links.message(fields["id"])
    fields["topic_url"] = links.topic(entry.message.topic)
    return fields


def search_result(entry: Entry, links: Links) -> Json:
    fields, reply_to = message_resource(entry, links), entry.message.reply_to
    fields["score"] = entry.score
    fields["reply_to_url"] = reply_to and links.message(reply_to)
    fields["replies_url"] = links.replies(fields["id"])
    fields["thread_url"] = links.thread(fields["id"])
    return fields


def topic_resource(topic: Topic, links: Links) -> Json:
    return {
        "type": "topic",
        "topic": topic.name,
        "message_count": topic.message_count,
        "created_at": timestamp(topic.created),
        "updated_at": timestamp(topic.updated),
        "url": links.topic(topic.name),
        "messages_url": links.to("/messages", topic=topic.name),
    }


def change(change: Event) -> Json:
    """Use the message as it is now, so that a redaction reaches back into earlier changes."""
    sequence, message = change
    fields = _stored(message)
    event = {"sequence": sequence, "type": "message.created", "resource_id": fields.pop("id")}
    event |= fields
    if message.redacted is not None and sequence != message.sequence:
        event |= {"type": "message.redacted", "created_at": timestamp(message.redacted)}
    return event


def snapshot(summary: Summary, links: Links) -> Json:
    now, sequence, topics, messages = summary
    corpus = links.to("/corpus/messages.jsonl", before=sequence)
    return {
        "type": "corpus_snapshot",
        "url": links.to("/corpus/snapshot.json"),
        "generated_at": timestamp(now),
        "sequence": sequence,
        "service": links.to("/service.jsonld"),
        "resources": {
            "topics": {"url": links.to("/topics"), "count": topics},
            "messages": {"url": corpus, "count": messages},
        },
    }


def envelope(page: Paging, total: int, url: Callable[..., str]) -> Json:
    """Return what surrounds a page's items. `url` takes a limit and an offset."""
    limit, offset = page
    has_more = page.has_more(total)
    return {
        "total": total,
        "limit": limit,
        "offset": offset,
        "has_more": has_more,
        "next": url(limit=limit, offset=offset + limit) if has_more else None,
        "previous": url(limit=limit, offset=max(0, offset - limit)) if offset else None,
    }
