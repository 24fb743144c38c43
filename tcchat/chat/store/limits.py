"""How the store's limits follow from the settings."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from msgspec.structs import asdict

from tcchat.chat.store.records import FOREVER, Limits
from tcchat.runtime import MICROSECONDS
from tcchat.settings import Settings

SETTING_OF = {
    "rooms": "max_rooms",
    "room_bytes": "max_room_bytes",
    "room_bytes_total": "max_room_bytes_total",
    "notes": "max_notes_total",
    "notes_per_namespace": "max_notes_per_ns",
    "note_bytes_total": "max_note_bytes_total",
    "ephemeral": "ephemeral_ttl_seconds",
    "stillborn": "stillborn_seconds",
    "idle": "idle_seconds",
    "inbox_messages": "max_inbox_messages",
    "inbox_bytes": "max_inbox_bytes",
    "thread_depth": "max_thread_depth",
}


LIFTED_WHEN_PRIVATE = ("idle_seconds", "max_room_bytes")


def limits_of(settings: Settings) -> Limits:
    values = {field: getattr(settings, name) * _scale(name) for field, name in SETTING_OF.items()}
    return Limits(**{field: round(min(value, FOREVER)) for field, value in values.items()})


def with_limits(settings: Settings, limits: Limits) -> Settings:
    values: dict[str, Any] = {}
    for field, name in SETTING_OF.items():
        value, scale = getattr(limits, field), _scale(name)
        exact = value / scale if value % scale else value // scale
        values[name] = math.inf if value == FOREVER else exact
    return replace(settings, **values)


def resolve(
    stored: Limits | None, wanted: Limits, given: Collection[str], is_private: bool
) -> Limits:
    """The limits in force. A default never lowers a stored one: only a `given` setting does."""
    values = asdict(wanted)
    values["given"] = tuple(name for name in SETTING_OF.values() if name in given)
    for field, name in SETTING_OF.items():
        if stored and name not in given:
            values[field] = max(values[field], getattr(stored, field))
    least = {"idle": FOREVER, "room_bytes": values["room_bytes_total"]} if is_private else {}
    for field, value in least.items():
        if SETTING_OF[field] not in given:
            values[field] = max(values[field], value)
    if SETTING_OF["stillborn"] not in given:
        values["stillborn"] = max(values["stillborn"], values["idle"])
    return Limits(**values)


def _scale(setting: str) -> int:
    return MICROSECONDS if setting.endswith("_seconds") else 1
