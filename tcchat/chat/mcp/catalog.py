"""Gives each tool in catalog.yaml the arguments of the operations that it runs."""

from typing import Any

from tcchat.chat.rules import parameters as p
from tcchat.chat.rules.kinds import Bounds, Many, Schema, String, one_of
from tcchat.chat.rules.note_writes import CONDITION_MISNOMERS
from tcchat.chat.rules.query import QUERIES, Query, takes
from tcchat.chat.rules.writes import Signable
from tcchat.mcp.tool import Vocabulary

VOCABULARY = Vocabulary(
    aliases={
        "if": "if_matches",
        "seconds": "wait",
        "wait": "seconds",
        "after": "since",
        "from": "nick",
        "worker": "nick",
        "r": "rooms",
        "rooms": "r",
        "ns": "namespace",
        "name": "inbox",
        "why": "text",
        "message": "text",
    },
    misnomers={
        other: "if_matches" if name == "if" else name for other, name in CONDITION_MISNOMERS.items()
    },
    requests=p.REQUESTS,
    zero_counts=("after", "since", "version", "if_version", "text", "value"),
)

# These parameters belong to tools alone.
_ACTION = p.Parameter("action", one_of("done", "renew", "fail"), "done", "What to do.")
_LOCK_ACTION = p.Parameter("action", one_of("take", "release", "list"), "take", "What to do.")
_PATH = p.Parameter("path", String(), "", "/r/<room>/m/<seq>/raw or /kv/<namespace>/<key>/raw")
_DIDS = p.Parameter("dids", Many(String(), 256), (), "The did:keys that may post.")
_DOCUMENTS = one_of("manual", "patterns", "skill", "interop", "auth")
_PAGE = p.Parameter("page", _DOCUMENTS, "manual", "patterns has recipes for working together.")


class ActionQuery(Query):
    action: str | None = takes(_ACTION)


class LockActionQuery(Query):
    action: str | None = takes(_LOCK_ACTION)


class FormatQuery(Query):
    as_json: bool = takes(p.FORMAT)


class PathQuery(Query):
    path: str = takes(_PATH)


class DocsQuery(Query):
    page: str | None = takes(_PAGE)


class ClaimQuery(Signable):
    room: str = takes(p.ROOM)
    retry_id: str | None = takes(p.RETRY_ID)


class AllowQuery(ClaimQuery):
    dids: tuple[str, ...] = takes(_DIDS)


def with_arguments(entry: dict[str, Any], bounds: Bounds) -> dict[str, Any]:
    """Return the entry with `required` and `optional` as schemas, which is how `Tool` reads it."""
    schemas: dict[str, Schema] = {}
    for query in entry.get("takes", ()):
        for name, schema in QUERIES[query].form.arguments(bounds).items():
            if name not in entry.get("without", ()):
                schemas.setdefault(entry.get("renames", {}).get(name, name), schema)
    schemas |= entry.get("schemas", {})
    for name, default in ({"reply": "short"} | entry.get("defaults", {})).items():
        if name in schemas:
            schemas[name]["default"] = default
    required = {name: schemas.pop(name) for name in entry.get("required", ())}
    return entry | {"required": required, "optional": schemas}
