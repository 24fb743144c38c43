"""Locks, short or as JSON."""

from itertools import takewhile

from msgspec.json import encode

from tcchat.chat.rules.identity import author_label
from tcchat.chat.rules.lock_queries import LockQuery, LocksQuery, UnlockQuery
from tcchat.chat.store.locks import Lock
from tcchat.chat.views.short.layout import ShortReply
from tcchat.chat.views.styles import ROUTE, Style
from tcchat.runtime import whole_seconds
from tcchat.tokens import owning_names


def _is_verified(lock: Lock) -> bool:
    return lock.token in owning_names(lock.nick)


def record(lock: Lock) -> dict[str, object]:
    fields: dict[str, object] = {"path": lock.path, "nick": lock.nick, "why": lock.why}
    fields["expires_in"] = whole_seconds(lock.left)
    if lock.token:
        fields |= {"verified": True} if _is_verified(lock) else {"via": lock.token}
    return fields


def _line(lock: Lock, style: Style) -> str:
    holder = style.name(author_label(lock.nick, verified=_is_verified(lock)))
    why = lock.why and f" ({lock.why})"
    return f"- {holder} for {whole_seconds(lock.left)}s: {lock.path}{why}\n"


def listing(query: LocksQuery, found: list[Lock], style: Style = ROUTE) -> bytes:
    if query.short is None:
        return encode({"locks": list(map(record, found))}) + b"\n"
    reply = ShortReply(query.short, style)
    left_out = len(found) - len(list(takewhile(reply.add, (_line(e, style) for e in found))))
    notice = f"# {left_out} more: narrow it with path=\n" if left_out else ""
    return (reply.text("(no locks)\n") + notice).encode()


def taken(query: LockQuery, found: list[Lock]) -> bytes:
    return f"ok yours for {query.ttl}s\n".encode() if query.short else listing(query, found)


def released(query: UnlockQuery, paths: list[str]) -> bytes:
    not_held = [each for each in query.paths if each not in paths]
    if query.short is None:
        return encode({"released": paths, "not_held": not_held}) + b"\n"
    notice = "".join([f"# you held no lock on exactly {each}\n" for each in not_held])
    return f"ok released {len(paths)}\n{notice}".encode()
