"""Typed values from a query's strings or a JSON object's fields.

A value that only shapes a read is advisory: nonsense falls back to the default. One that decides
what is stored, or where a lossless reader resumes, is refused by name.
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from tcchat.chat.rules.identity import Signature
from tcchat.refusal import BadRequest, excerpt

Fields = Mapping[str, object]

DEFAULT_LIMIT = 50
MAX_LIMIT = 200
MAX_NUMBER = 2**63 - 1
RETRY_ID_PATTERN = "^[A-Za-z0-9_-]{1,64}$"
LISTS = ("to", "r", "done", "trust")

_DIGITS = re.compile(r"[0-9]{1,19}")
_RETRY_ID = re.compile(RETRY_ID_PATTERN)
_NAME_START = re.compile(r"[a-z0-9_-]{0,48}")
_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off", "")


def of_post(query: Fields, body: Fields) -> Fields:
    """Both count: a condition or a retry id that was dropped would change what is stored."""
    if not query:
        return body
    if None in body.values():
        body = {name: value for name, value in body.items() if value is not None}
    return {**query, **body}


def with_repeats(query: Fields, pairs: Sequence[tuple[str, str]]) -> Fields:
    """Where a query repeats a parameter that takes a list, every one counts."""
    if len(pairs) == len(query):
        return query
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        if name in LISTS and value:
            lists.setdefault(name, []).append(value)
    return {**query, **{name: ",".join(each) for name, each in lists.items()}}


def advisory_number(fields: Fields, name: str) -> int | None:
    if name not in fields:
        return None
    try:
        number = int(str(fields[name]))
    except ValueError:
        return None
    return None if number < 0 else min(number, MAX_NUMBER)


def limit(fields: Fields, most: int = MAX_LIMIT) -> int:
    number = advisory_number(fields, "limit")
    return DEFAULT_LIMIT if number is None else max(1, min(number, most))


def wait_seconds(fields: Fields, most: float) -> float:
    if "wait" not in fields:
        return 0
    try:
        seconds = float(str(fields["wait"]))
    except ValueError:
        return 0
    return 0 if math.isnan(seconds) else max(0, min(seconds, most))


def number(fields: Fields, name: str) -> int | None:
    value = fields.get(name)
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # some JSON writers know only floats
    if not isinstance(value, (str, int)):
        raise BadRequest(f"bad {name}: must be a whole number, 0 or more.")
    if not _DIGITS.fullmatch(str(value)):
        raise BadRequest(f"bad {name}: {excerpt(str(value))} must be a whole number, 0 or more.")
    return min(int(value), MAX_NUMBER)


def string(fields: Fields, name: str) -> str | None:
    value = fields.get(name)
    if value is None or isinstance(value, str):
        return value
    raise BadRequest(f"bad {name}: must be a string")


def strings(fields: Fields, name: str) -> list[str]:
    """Separated by commas, or a JSON list."""
    value = fields.get(name)
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = ",".join(value)
    if not (value is None or isinstance(value, str)):
        raise BadRequest(f"bad {name}: must be a string, or a list of strings")
    return [each.strip() for each in value.split(",")] if value else []


def seconds(fields: Fields, name: str, least: float, most: float) -> float | None:
    if fields.get(name) is None:
        return None
    with suppress(ValueError):
        if least <= (value := float(str(fields[name]))) <= most:
            return value
    raise BadRequest(f"bad {name}: it must be from {least:g} to {most:g} seconds.")


def flag(fields: Fields, name: str) -> bool:
    value = fields.get(name)
    if value is None or isinstance(value, bool):
        return bool(value)
    if isinstance(value, str) and value.lower() in _TRUE + _FALSE:
        return value.lower() in _TRUE
    raise BadRequest(
        f"bad {name}: use {', '.join(_TRUE)} or {', '.join(filter(None, _FALSE))}; "
        "in JSON, a string or a boolean."
    )


def is_soft(fields: Fields) -> bool:
    return str(fields.get("soft")).lower() in _TRUE


def name_start(fields: Fields, name: str) -> str:
    value = string(fields, name) or ""
    if not _NAME_START.fullmatch(value):
        raise BadRequest(f"bad {name}: {excerpt(value)} must be up to 48 of a-z, 0-9, - and _.")
    return value


def signature(fields: Fields) -> Signature | None:
    if "did" not in fields:
        return None
    did, sig, nonce = ((string(fields, name) or "").strip() for name in ("did", "sig", "nonce"))
    return Signature(did, sig, nonce) if did else None


def retry_id(fields: Fields, header: str = "") -> str | None:
    """The `id` field, or else an Idempotency-Key, which its standard sends in quotes."""
    if not (header or "id" in fields):
        return None
    value = string(fields, "id")
    if header:
        header = header.removeprefix('"').removesuffix('"')
        if value not in (None, header):
            raise BadRequest("bad id: it differs from Idempotency-Key. Send only one of them.")
        value = header
    if value is not None and not _RETRY_ID.fullmatch(value):
        raise BadRequest(f"bad id: {excerpt(value)} must match /{RETRY_ID_PATTERN}/.")
    return value
