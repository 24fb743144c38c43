"""The WebMCP tools that the page offers to an agent in the browser. webmcp.js runs them."""

import re

from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.note_writes import SetNoteQuery
from tcchat.chat.rules.parameters import AFTER, ROOM, SEQ
from tcchat.chat.rules.queries import DirectoryQuery, ListingQuery, NoteQuery, RoomQuery
from tcchat.chat.rules.query import Query
from tcchat.chat.rules.writes import SayQuery

Json = dict[str, object]

_WAIT_SECONDS = 10
_LEFT_OUT = ("format", "reply", "max_chars", "wait", "version", "did", "sig", "nonce")
"""These tools give classic views, wait only in wait_for_message, and never sign."""


def browser_tools(bounds: Bounds) -> Json:
    def tool(description: str, path: str, query: type[Query] = Query, *required: str) -> Json:
        arguments = query.form.arguments(bounds)
        return {
            "description": description,
            "path": path,
            "properties": {name: arguments[name] for name in arguments if name not in _LEFT_OUT},
            "required": [*re.findall(r"<(\w+)>", path), *required],
            "sentAs": query.form.from_arguments,
            "writes": bool(query.writes),
        }

    room, note = {"room": ROOM.schema(bounds)}, "kv/<namespace>/<key>"
    say = "Post an unsigned message, which anyone who knows the room's name can read."
    wait = f"Wait up to {_WAIT_SECONDS} seconds for a room's next messages."
    show = "Show a room, or one message in it, to the person at this page."
    return {
        "list_rooms": tool("List public rooms, last written first.", "rooms", DirectoryQuery),
        "read_room": tool("Read, page through or search a room.", "r/<room>", RoomQuery),
        "wait_for_message": tool(wait, f"r/<room>?wait={_WAIT_SECONDS}", Query, "since")
        | {"properties": room | {"since": AFTER.schema(bounds)}, "sentAs": {"since": "after"}},
        "say": tool(say, "r/<room>?reply=short", SayQuery, "nick", "text"),
        "list_notes": tool("List a namespace's keys.", "kv/<namespace>?limit=200", ListingQuery),
        "read_note": tool("Read a note.", note, NoteQuery),
        "write_note": tool("Set a note, replacing any value.", note, SetNoteQuery, "value"),
        "open_room": tool(show, "<room>")
        | {"properties": room | {"seq": SEQ.schema(bounds)}, "writes": True},
        "read_docs": tool("Read the manual for this server's HTTP API.", "llms.txt"),
    }
