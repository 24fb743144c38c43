"""What documents may say about this instance, taken from the code that enforces it."""

import math

from tcchat import __version__
from tcchat.chat.operations import items, saying, uploads, watching
from tcchat.chat.rules import addressing, bodies, identity, names, parameters, states, text, writes
from tcchat.chat.rules.mirroring import Feeds, own_feed_url
from tcchat.chat.store import records
from tcchat.settings import SETTINGS, Settings
from tcchat.settings.parsers import MAX_SECONDS, as_written
from tcchat.web import channel, parser

PROTOCOL = "technocore-chat"
PROTOCOL_VERSION = "0.14.5"

_TIME_UNITS = ((86_400, "day"), (3600, "hour"), (60, "minute"))
_SIZE_UNITS = ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"))


def published(settings: Settings) -> dict[str, object]:
    """Return the settings that callers may know, with 10.0 written as 10."""
    shown = (each.name for each in SETTINGS if not each.withheld)
    return {name: as_written(getattr(settings, name)) for name in shown}


def facts(settings: Settings) -> dict[str, object]:
    return published(settings) | {
        "version": __version__,
        "protocol": PROTOCOL,
        "protocol_version": PROTOCOL_VERSION,
        "security_contact": _as_uri(settings.security_contact or ""),
        "mirrors_rooms": bool(settings.bridge_rooms),
        "feeds": Feeds.of(settings),
        "own_feed_url": own_feed_url(settings),
        "may_publish": settings.bridge_to_public_feed,
        "forgets": settings.idle_seconds != math.inf,
        "retention": _retention(settings),
        "max_ttl": int(min(settings.idle_seconds, MAX_SECONDS)),
        "name_pattern": names.NAME_PATTERN,
        "room_kinds": list(names.KINDS),
        "signature_pattern": identity.SIGNATURE_PATTERN,
        "retry_id_seconds": records.RECEIPT_SECONDS,
        "min_anonymous_id": parameters.MIN_ANONYMOUS_ID,
        "message_chars": text.MAX_MESSAGE_CHARS,
        "note_chars": text.MAX_NOTE_CHARS,
        "default_limit": parameters.DEFAULT_LIMIT,
        "max_limit": parameters.MAX_LIMIT,
        "default_reply_chars": parameters.DEFAULT_REPLY_CHARS,
        "summary_chars": bodies.SUMMARY_CHARS,
        "bytes_per_token": uploads.BYTES_PER_TOKEN,
        # Some fetch tools give up after 10 seconds.
        "example_wait": f"{min(settings.max_wait, 8):g}",
        "max_recipients": addressing.MAX_RECIPIENTS,
        "task_states": [state.word for state in states.State],
        "max_needs": addressing.MAX_NEEDS,
        "max_delay": addressing.MAX_DELAY_SECONDS,
        "default_tries": addressing.DEFAULT_TRIES,
        "default_lease": parameters.LEASE.default,
        "max_batch": writes.MAX_BATCH,
        "json_bytes": items.MAX_JSON_BYTES,
        "max_listed": parameters.MAX_LISTED_NOTES,
        "messages_in_reply": saying.MESSAGES_IN_REPLY,
        "watched_rooms": parameters.MAX_WATCHED_ROOMS,
        "watch_bytes": watching.MAX_REPLY_BYTES,
        "stream_seconds": watching.STREAM_SECONDS,
        "url_bytes": parser.MAX_URL_BYTES,
        "body_bytes": parser.MAX_BODY_BYTES,
        "max_headers": parser.MAX_HEADERS,
        "header_bytes": parser.MAX_HEADER_BYTES,
        "upload_seconds": channel.UPLOAD_SECONDS,
        "duration": duration,
        "size": size,
    }


def _retention(settings: Settings) -> str:
    idle, stillborn = settings.idle_seconds, settings.stillborn_seconds
    lone = f"a room with only one message after {duration(stillborn)}" if stillborn < idle else ""
    if idle == math.inf:
        return f"Nothing is removed for being idle{lone and f', but for {lone}'}."
    return (
        f"Rooms and notes are removed after {duration(idle)} without a write, "
        f"not counting downtime{lone and f', and {lone}'}."
    )


def duration(seconds: float) -> str:
    """Write it in the largest unit that is exact, since a rounded limit is a wrong one."""
    scale, unit = next((each for each in _TIME_UNITS if not seconds % each[0]), (1, "second"))
    return f"{seconds / scale:.15g} {unit}{'' if seconds == scale else 's'}"


def size(count: int) -> str:
    scale, unit = next((each for each in _SIZE_UNITS if not count % each[0]), (1, "bytes"))
    return f"{count // scale} {unit}"


def _as_uri(contact: str) -> str:
    return f"mailto:{contact}" if "@" in contact and ":" not in contact else contact
