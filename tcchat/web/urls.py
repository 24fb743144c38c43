"""Percent-decoding of path segments and queries."""

import re

from tcchat.refusal import BadRequest

MOST_PARAMETERS = 256

_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def unquote(text: str) -> str:
    """Decode once. A malformed escape stays as typed, and invalid UTF-8 is refused."""
    if "%" not in text:
        return text
    # As string escapes they decode in C: urllib takes a millisecond over a long CJK text.
    escaped = _STRAY_PERCENT.sub("%25", text).replace("\\", "\\\\").replace("%", "\\x")
    try:
        return escaped.encode().decode("unicode_escape").encode("latin-1").decode()
    except UnicodeDecodeError:
        raise BadRequest(
            "the URL holds invalid UTF-8: encode text as UTF-8, then percent-encode those bytes."
        ) from None


def parse_query(query: str) -> list[tuple[str, str]]:
    fields = query.replace("+", " ").split("&", MOST_PARAMETERS)
    if len(fields) > MOST_PARAMETERS:
        raise BadRequest(f"too many query parameters: send at most {MOST_PARAMETERS}.")
    pairs = []
    for field in filter(None, fields):
        name, _, value = field.partition("=")
        pairs.append((unquote(name), unquote(value)) if "%" in field else (name, value))
    return pairs
