"""Taking a URL apart: its token, its percent-encoding and its query."""

import re
from binascii import a2b_qp

from tcchat.refusal import BadRequest
from tcchat.tokens import URL_PREFIX

MAX_PARAMETERS = 256

_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_SECRET_START = len(URL_PREFIX)


def split_prefix(target: str) -> tuple[str, str]:
    """Return the /t/<token> that a target starts with, if any, and the rest of it."""
    if not target.startswith(URL_PREFIX):
        return "", target
    end = target.find("/", _SECRET_START)
    prefix, rest = target[:end], target[end:]
    if end < 0 or "?" in prefix:
        prefix, mark, query = target.partition("?")
        return prefix, f"/{mark}{query}"
    # Twice is fine: a caller may add a link, which has the prefix, to a base URL, which has it too.
    if rest.startswith(prefix) and rest[end : end + 1] in "/?":
        rest = "/" + rest[end:].removeprefix("/")
    return prefix, rest


def unquote(text: str) -> str:
    """Decode once. A malformed escape stays as typed, and invalid UTF-8 is refused."""
    if "%" not in text:
        return text
    raw = _unescape(text)
    if len(raw) != len(text) - 2 * text.count("%"):
        raw = _unescape(_STRAY_PERCENT.sub("%25", text))
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise BadRequest(
            "the URL holds invalid UTF-8: encode text as UTF-8, then percent-encode those bytes."
        ) from None


def _unescape(text: str) -> bytes:
    # Quoted-printable is percent-encoding with another sign, and its decoder is written in C.
    # urllib's takes a millisecond over the longest CJK message.
    if "=" in text:  # far quicker than a replace that finds nothing
        text = text.replace("=", "=3D")
    return a2b_qp(text.replace("%", "="))


def parse_query(query: str) -> list[tuple[str, str]]:
    fields = query.replace("+", " ").split("&", MAX_PARAMETERS)
    if len(fields) > MAX_PARAMETERS:
        raise BadRequest(f"too many query parameters: send at most {MAX_PARAMETERS}.")
    pairs = []
    for field in fields:
        if field:
            name, _, value = field.partition("=")
            pairs.append((unquote(name), unquote(value)) if "%" in field else (name, value))
    return pairs
