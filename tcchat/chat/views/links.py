"""The links that replies give for going on."""

from collections.abc import Mapping

from tcchat.chat.rules.inbox_queries import InboxesQuery, InboxQuery, TakeQuery, ThreadQuery
from tcchat.chat.rules.parameters import DEFAULT_LIMIT
from tcchat.chat.rules.queries import DirectoryQuery, ListingQuery, RoomQuery, WatchQuery
from tcchat.chat.rules.query import Query
from tcchat.chat.rules.references import Reference

PREFIX = "\0"
"""This marks each link in a view, so that one view serves all. The sweep keeps it out of texts."""

_MARK = PREFIX.encode()


def with_prefix(view: bytes, prefix: str) -> bytes:
    """Under a token's URL, links keep that token."""
    return view.replace(_MARK, prefix.encode())


def onward(url: str, query: Query, **moved: object) -> str:
    """Add the parameters that the query keeps, and the fields in `moved`, unless at a default."""
    for field, parameter in query.form.all_parameters if moved else query.form.kept:
        if field in moved:
            value = moved[field]
        elif parameter.kept:
            value = getattr(query, field)
        else:
            continue
        if value != parameter.default:
            url += ("&" if "?" in url else "?") + parameter.kind.write(parameter.name, value)
    return url


def room(query: RoomQuery, cursor: str, seq: int) -> str:
    if cursor == "before":
        return onward(f"/r/{query.room}", query, before=seq, wait=0)
    url = f"/r/{query.room}?{cursor}={seq}"
    if cursor == "since" and query.filter is None and query.before is None:
        return url  # as technocore-chat prints it
    return onward(url, query)


def join_cursors(cursors: Mapping[str, int], separator: str) -> str:
    return separator.join([f"{name}:{seq}" for name, seq in cursors.items()])


def watch(query: WatchQuery, cursors: Mapping[str, int]) -> str:
    return onward("/watch?r=" + join_cursors(cursors, "&r="), query)


def directory(query: DirectoryQuery, below: tuple[int, str] | None) -> str:
    return onward("/rooms", query, below=below)


def listing(query: ListingQuery, after: str, version: int | None = None) -> str:
    """Only a link that has a version can wait."""
    limit = None if query.short and query.limit == DEFAULT_LIMIT else query.limit
    wait = 0 if version is None else query.wait
    path = f"/kv/{query.namespace}"
    return onward(path, query, after=after, limit=limit, version=version, wait=wait)


def raw_message(name: str, seq: object) -> str:
    return f"/r/{name}/m/{seq}/raw"


def inbox(query: InboxQuery, shown: list[Reference], after: list[int], is_queue: bool) -> str:
    """The link clears what was shown, unless the reader is paging or the inbox is a queue."""
    path = f"/inbox/{query.inbox}"
    if query.after is None and not is_queue:
        return onward(path, query, done=tuple(shown))
    return onward(path, query, after=after)


def take(query: TakeQuery) -> str:
    return onward(f"/inbox/{query.inbox}/take/{query.worker}", query)


def inboxes(query: InboxesQuery, after: str) -> str:
    return onward("/inboxes", query, after=after)


def thread(query: ThreadQuery, after: int) -> str:
    return onward(f"/r/{query.room}/m/{query.seq}?after={after}", query)
