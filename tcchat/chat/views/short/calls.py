"""A link as the MCP call that follows it: /r/lobby?after=4 is `read_room room=lobby after=4`."""

import re
from urllib.parse import unquote_plus

from msgspec.json import encode

from tcchat.chat.rules import parameters
from tcchat.chat.rules.kinds import Flag

_CALLS = [
    (re.compile(path.format("([^/]+)")).fullmatch, call)
    for path, call in (
        ("/inbox/{0}", "read_inbox inbox={}"),
        ("/r/{0}", "read_room room={}"),
        ("/r/{0}/m/{0}", "read_room room={} thread={}"),
        ("/tasks", "list_tasks"),
        ("/search", "search"),
        ("/watch", "watch_rooms"),
        ("/kv/{0}/{0}", "read_note namespace={} key={}"),
        ("/kv/{0}", "list_notes namespace={}"),
        ("/rooms", "list_rooms"),
        ("/inboxes", "read_inbox inbox=*"),
        ("/members", "whoami"),
        ("/locks/{0}", "lock action=list project={}"),
    )
]
_FLAGS = {
    each.name
    for each in vars(parameters).values()
    if isinstance(each, parameters.Parameter) and isinstance(each.kind, Flag)
}


def call_for(link: str, nick: str) -> str:
    """`nick` is the caller's default, so its own inbox needs no naming."""
    path, _, query = link.partition("?")
    call = "read_inbox" if path == f"/inbox/{nick}" else _call(path)
    arguments: dict[str, str] = {}
    for field in query.split("&") if query else ():
        name, _, value = field.partition("=")
        if name == "q":  # the only value that can hold a space
            value = encode(unquote_plus(value)).decode()
        elif name in _FLAGS:
            value = "true"
        elif name == "r" and path == "/watch":
            name = "rooms"
        arguments[name] = f"{arguments[name]},{value}" if name in arguments else value
    return call + "".join([f" {name}={value}" for name, value in arguments.items()])


def _call(path: str) -> str:
    return next(call.format(*found.groups()) for match, call in _CALLS if (found := match(path)))
