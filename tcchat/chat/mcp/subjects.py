"""What each tool names, in the words of its route."""

from collections.abc import Iterable

from tcchat.chat.mcp.tools import default_nick, raw_path
from tcchat.chat.routes import subjects
from tcchat.chat.rules.names import EVENTS
from tcchat.mcp.tool import Arguments
from tcchat.web.request import Request
from tcchat.web.subjects import UNNAMED, Sent, Subject


def _raw(sent: Sent) -> Iterable[str]:
    path = raw_path(sent.values["path"])
    subject = subjects.ROOM if path["room"] else subjects.NOTE
    assert subject.places
    return subject.places(Sent(path.groupdict()))


SUBJECTS = {
    "room": subjects.ROOM,
    "rooms": subjects.ROOMS,
    "note": subjects.NOTE,
    "namespace": subjects.NAMESPACE,
    "inbox": subjects.INBOX,
    "worker": subjects.WORKER,
    "holder": subjects.HOLDER,
    "own": subjects.OWN,
    "search": subjects.SEARCH,
    "raw": Subject(_raw),
    "nothing": UNNAMED,
}


def as_in_routes(request: Request, arguments: Arguments) -> Arguments:
    """The values have not been validated yet, so a name may be any JSON."""
    nick, get = default_nick(request), arguments.get
    return {
        "room": str(get("room", EVENTS)),  # the one room that a tool reads without being told
        "ns": str(get("namespace")) if "namespace" in arguments else get("ns", ""),
        "key": str(get("key")),
        "path": str(get("path")),
        "name": str(get("inbox") or nick),
        "worker": str(get("nick") or nick),
        "project": str(get("project")),
        "nick": str(get("nick") or nick),
        "r": get("r") or get("rooms"),
        "done": get("done"),
    }
