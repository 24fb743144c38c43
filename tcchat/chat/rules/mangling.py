"""Refuses a write whose URL shows that a guard, or a part of its text, was lost on the way."""

import re
from itertools import dropwhile, islice
from urllib.parse import unquote

from tcchat.chat.rules.query import Fields, Form
from tcchat.refusal import BadRequest, excerpt
from tcchat.spelling import Names

_CONDITIONS = ("if", "if_absent", "if_version", "ttl")
_GUARDS = frozenset((*_CONDITIONS, "id", "to", "re", "r", "trust"))
_TEXT_BESIDE_A_PATH = ("if", "body")
_FREE_TEXT = (*_TEXT_BESIDE_A_PATH, "text", "why")
_ALSO_IN_LINKS = frozenset(("id", "ref", "format"))
_MAX_SUSPECTS = 8
_BURIED_NAME = re.compile(r"[?;&,]([\w;-]{1,40})=")
_NAME_IN_PATH = re.compile(r"&([\w;-]{1,40})=")
_LIST_SEPARATOR = re.compile(r"(?:,|%2C)%20", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[\w.:\[\]$-]*", re.ASCII)
_BARE_CACHE_BUSTER = re.compile(r"(?=.*(?:[0-9]|cache))[\w.:-]+|_?", re.ASCII | re.IGNORECASE)
_CACHE_BUSTER_NAME = re.compile(
    r"_.*|cb|ts|rnd|rand(om)?|timestamp|nonce|.*(cache|bust).*", re.IGNORECASE
)
_TIMESTAMP = re.compile(r"[0-9]{10}[0-9.]*")
_LINK = re.compile(r"(?:://|\bwww\.)[^?]*\Z")


def check_url(form: Form, query: dict[str, str], target: str, has_text: bool) -> None:
    """`has_text` says that the path ends in text that no signature vouches for."""
    _check_query(form.names, query, target)
    if has_text:
        is_known = form.names.names.issuperset(query) and _ALSO_IN_LINKS.isdisjoint(query)
        _check_text_is_whole(form, target, is_known)


def check_read(names: Names, query: Fields) -> None:
    """Check a read that also clears. A cache-buster such as _r is no misspelling there."""
    names.check({name: value for name, value in query.items() if not name.startswith("_")})


def _check_query(names: Names, query: dict[str, str], target: str) -> None:
    names.check(query)
    for name, value in query.items():
        if (
            "=" in value
            and name not in _FREE_TEXT
            and (guard := _guard_in(names, _BURIED_NAME, value))
        ):
            raise BadRequest(
                f"bad {guard}: it is inside the value of {excerpt(name)}, so nothing was "
                "written. Put ? before the first parameter, and a plain & before each other."
            )
    if "body" in query:
        _check_body_is_whole(names, target.partition("?")[2].split("&"))
    if query.get("if_absent") == "" and "if_absent=" not in target:
        raise BadRequest(
            "bad if_absent: it has no value, so nothing was written. Send if_absent=1."
        )


def _check_body_is_whole(names: Names, fields: list[str]) -> None:
    """A body in a query ends at the first bare ampersand."""
    for field in islice(dropwhile(lambda each: not each.startswith("body="), fields), 1, None):
        name, equals, _ = field.partition("=")
        is_parameter = name in names.names or _CACHE_BUSTER_NAME.fullmatch(name[:40])
        if not (equals and is_parameter) or name == "body":
            raise BadRequest(
                f"body cut at &: {excerpt('&' + field[:240])} would be lost, so nothing was "
                "written. In the body, write & as %26 and + as %2B, or send it with POST."
            )


def _guard_in(names: Names, pattern: re.Pattern[str], text: str) -> str | None:
    suspects = (names.meant_by(found[1]) for found in islice(pattern.finditer(text), _MAX_SUSPECTS))
    return next((name for name in suspects if name in _GUARDS), None)


def _check_text_is_whole(form: Form, target: str, has_only_parameters: bool) -> None:
    """Text in a path ends at the first bare question mark."""
    path, mark, raw_query = target.partition("?")
    last_word = path.rpartition("%20")[2]
    if "&" in last_word and "%3F" not in last_word:
        guard = _guard_in(form.names, _NAME_IN_PATH, last_word)
        if guard in _CONDITIONS:
            raise BadRequest(
                f"bad {guard}: it follows & in the value, so nothing was written. Put ? before the "
                "first parameter, or write a & that is part of the value as %26."
            )
    if not mark or (has_only_parameters and raw_query and "%" not in raw_query):
        return
    for field in raw_query.split("&"):
        if not raw_query or _is_text(form, field, last_word):
            raise BadRequest(
                f"text cut at ?: {excerpt(unquote(mark + raw_query[:240]))} reads as part of it, "
                "but would be lost, so nothing was written. In the text, write ? as %3F and & as "
                "%26, or send it with POST."
            )


def _is_text(form: Form, field: str, last_word: str) -> bool:
    """Say whether a field of the query is more likely the rest of the text than a parameter."""
    name, equals, value = field.partition("=")
    if "%20" in value and name not in _TEXT_BESIDE_A_PATH:
        is_list = name in form.lists and not _is_link(last_word)
        return not is_list or "%20" in _LIST_SEPARATOR.sub("", value)
    if name in form.names.names:
        return _is_a_links_own(name, value) and _is_link(last_word)
    if not equals:
        return not _BARE_CACHE_BUSTER.fullmatch(name[:200])
    if not (_CACHE_BUSTER_NAME.fullmatch(name[:40]) or _TIMESTAMP.fullmatch(value)):
        return _is_link(last_word) or not _PLAIN_NAME.fullmatch(name)
    return False


def _is_link(word: str) -> bool:
    return bool(_LINK.search(unquote(word[-500:])))


def _is_a_links_own(name: str, value: str) -> bool:
    """A link in the text may end like item?id=123, tree?ref=main or data?format=csv."""
    return (
        (name == "id" and value.isdigit())
        or (name == "ref" and not value.startswith("422-"))
        or (name == "format" and value not in ("json", "text"))
    )
