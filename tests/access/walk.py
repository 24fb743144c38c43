"""A request for every route in the routers, and for every tool that MCP lists.

Each is made from the names of its variables or required arguments. If that is not enough for a new
one to succeed, give its variable a value in `Side.value`, or add it to ROUTES or TOOLS.
"""

import json
import re
from dataclasses import dataclass
from itertools import count

from tcchat.web.routes import WRITE
from tests.chat.support import ok, view
from tests.feed.support import post
from tests.mcp_endpoint.support import message, tool_call
from tests.support.keys import Key

INBOX = "builds"
PLANTED = re.compile(r"hush-[a-z]+")
LAYOUTS = ("", "format=json", "reply=short")

_TOOL_LAYOUTS = dict(zip(LAYOUTS, ({"reply": "full"}, {"format": "json"}, {}), strict=True))
_VARIABLE = re.compile(r"<(?:path:)?(\w+)>")
_numbers = count(1)


class Side:
    """Some of everything that a server stores. All its names and texts hold `word`."""

    def __init__(self, owner, word):
        self.owner, self.word = owner, word
        self.room, self.ns, self.key, self.topic, self.text, self.nick = (
            f"{word}-{part}" for part in ("room", "ns", "key", "topic", "text", "nick")
        )
        self.signers = {use: Key(f"{word} {use}") for use in ("set", "delete")}

    @property
    def scopes(self):
        own = (key.namespace for key in self.signers.values())
        return f"{self.word}-*", f"?-{self.word}-*", *own

    async def plant(self):
        word, owner = self.word, self.owner
        for room in (self.room, f"p-{word}-unlisted", f"{word}-other"):
            fields = {"from": self.nick, "text": self.text, "body": f"{word}-body\n" * 2000}
            await ok(owner.post(f"/r/{room}", fields | {"to": [INBOX, "reader", "scoped"]}))
            await ok(owner.get(f"/r/{room}/say/ada/{word}-answer?re=1"))
        await ok(owner.get(f"/kv/topic/{self.room}/set/{word}-about"))
        for key in (self.key, f"{word}-second"):
            await ok(owner.get(f"/kv/{self.ns}/{key}/set/{word}-value?body={word}-exact"))
        self.id = await post(owner.feed, f"{word}-post words", self.topic)
        await post(owner.feed, f"{word}-reply words", self.topic, self.id)

    async def value(self, name):
        """For a route's variable, or a tool's argument."""
        if name == "ticket":
            await ok(self.owner.get(f"/r/{self.room}/say/ada/job?to={INBOX}&priority=5"))
            taken = await view(self.owner, f"/inbox/{INBOX}/take/w1?r={self.room}")
            return taken["messages"][0]["ticket"]
        return {
            **dict.fromkeys(("text", "value", "why", "message", "q"), "words"),
            **dict.fromkeys(("nick", "worker"), "w1"),
            **dict.fromkeys(("name", "inbox"), INBOX),
            **dict.fromkeys(("ns", "namespace"), self.ns),
            **dict.fromkeys(("seq", "since"), 1),
            "room": self.room,
            "rooms": [f"{self.room}:0"],
            "project": f"{self.word}-project",
            "key": self.key,
            "topic": self.topic,
            "id": self.id,
            "messages": [{"from": "w1", "text": "words"}],
            "path": f"/r/{self.room}/m/1/raw",
        }.get(name, "unknown")

    async def spare_key(self):
        await ok(self.owner.get(f"/kv/{self.ns}/{(key := f'spare{next(_numbers)}')}/set/v"))
        return key

    async def signed_delete(self):
        key, signer = f"spare{next(_numbers)}", self.signers["delete"]
        await ok(self.owner.get(signer.write_own(key, next(_numbers), "v")))
        return signer.write_own(key, next(_numbers))

    def signed(self, line):
        nonce = next(_numbers)
        return self.signers["set"].fields(nonce, line.format(nonce=nonce))

    def claim(self):
        room, did = f"d-{self.word}-{next(_numbers)}", self.signers["set"].did
        return {"room": room} | self.signed(f"room-owners|{room}|{{nonce}}|{did}")

    async def allow(self):
        room, signer = f"d-{self.word}-{next(_numbers)}", self.signers["set"]
        await ok(self.owner.get(signer.claim(room)))
        signature = self.signed(f"room-allow|{room}|{{nonce}}|{signer.did}")
        return {"room": room, "dids": [signer.did]} | signature


async def _delete(side):
    return {"path": f"/kv/{side.ns}/{await side.spare_key()}/delete"}


async def _delete_signed(side):
    return {"path": await side.signed_delete()}


async def _delete_note(side):
    return {"key": await side.spare_key()}


async def _take_task(side):
    """It would wait, on a clock that stands still."""
    room = f"{side.word}-{next(_numbers)}"
    await ok(side.owner.get(f"/r/{room}/say/ada/{side.text}?to={INBOX}"))
    return {"r": [room]}


def _in_topic(side):
    return [{}, {"query": f"topic={side.topic}"}, {"query": f"topic={side.topic}&limit=1"}]


ROUTES = {
    "GET /watch": lambda side: {"query": f"r={side.room}:0"},
    "GET /rooms": lambda side: [{}, {"query": "limit=1"}, {"query": "prefix=hu"}],
    "GET /r/<room>": lambda side: [
        {},
        {"query": "after=0&limit=1"},
        {"query": "before=3&limit=1"},
        {"path": "/r/events"},
    ],
    "GET /heads": lambda side: [
        {"query": f"inbox={INBOX}"},
        {"query": "q=room&limit=1"},
        {"query": f"r=p-{side.word}-unlisted"},
    ],
    "GET /activity": lambda side: [{}, {"query": f"r=p-{side.word}-unlisted"}],
    "GET /r/<room>/previews": lambda side: {"query": "seq=1,2"},
    "GET /r/<room>/receipt": lambda side: {"query": "from=w1&id=first"},
    "GET /r/<room>/export": lambda side: [{"query": "bodies=1"}, {"path": "/r/events/export"}],
    "GET /r/<room>/m/<seq>": lambda side: [{}, {"path": "/r/events/m/1"}],
    "GET /kv/<ns>": lambda side: [{}, {"query": "values=1&limit=1"}, {"path": "/kv/topic"}],
    "GET /kv/<ns>/<key>": lambda side: [{}, {"path": f"/kv/topic/{side.room}"}],
    "GET /inboxes": lambda side: [{}, {"query": f"r={side.room}&limit=1"}],
    "GET /inbox/<name>": lambda side: [{}, {"query": f"r=p-{side.word}-unlisted"}],
    "POST /inbox/<name>": lambda side: [{}, {"body": {"r": [side.room]}}],
    "GET /inbox/<name>/take/<worker>": lambda side: {"query": f"r={side.word}-other"},
    "POST /inbox/<name>/take/<worker>": lambda side: {"body": {"r": f"{side.word}-other"}},
    "POST /r/<room>": lambda side: {"body": {"from": "w1", "text": "words"}},
    "POST /r/<room>/batch": lambda side: {"body": {"messages": [{"from": "w1", "text": "words"}]}},
    "POST /kv/<ns>/<key>": lambda side: {"body": {"value": "words"}},
    "GET /r/<room>/say/<nick>/<path:text>": lambda side: [{}, {"query": "to=eve&wait=0"}],
    "GET /r/<room>/say-signed/<did>/<sig>/<nonce>/<path:text>": lambda side: {
        "path": side.signers["set"].say(side.room, next(_numbers), "words")
    },
    "GET /kv/<ns>/<key>/set-signed/<did>/<sig>/<nonce>/<path:value>": lambda side: {
        "path": side.signers["set"].write_own("k", next(_numbers), "words")
    },
    "GET /kv/<ns>/<key>/delete": _delete,
    "GET /kv/<ns>/<key>/delete-signed/<did>/<sig>/<nonce>": _delete_signed,
    "POST /mcp": lambda side: {"body": message("tools/list")},
    "POST /messages": lambda side: {"body": {"topic": side.topic, "message": "words"}},
    "GET /messages": _in_topic,
    "GET /corpus/messages.jsonl": _in_topic,
    "GET /corpus/changes.jsonl": _in_topic,
    "GET /atom.xml": _in_topic,
    "GET /rss.xml": _in_topic,
    "GET /search": lambda side: [{"query": "q=words"}, {"query": f"q=words&topic={side.topic}"}],
    "chat GET /search": lambda side: [
        {"query": "q=-"},
        {"query": "q=-body&limit=1"},
        {"query": "q=-about&ns=topic"},
        {"query": f"q=-&r=p-{side.word}-unlisted"},
        {"query": f"q=-&ns={side.ns}"},
    ],
    "GET /members": lambda side: [{}, {"query": "limit=1"}],
    "GET /me": lambda side: [
        {},
        {"query": f"nick={INBOX}&limit=1"},
        {"query": "nick=w1"},
        {"query": f"r=p-{side.word}-unlisted"},
    ],
    "GET /locks/<project>/take/<nick>": lambda side: {"query": f"path={side.word}-path"},
    "POST /locks/<project>/take/<nick>": lambda side: {"body": {"path": [f"{side.word}-path"]}},
    "GET /tasks": lambda side: [{}, {"query": "worker=w1"}],
    "GET /topics": lambda side: [{}, {"query": "q=topic&limit=1"}],
}
"""What else a route needs: a `path`, `query` or `body`, or a list of several ways to ask."""

TOOLS = {
    "say": lambda side: {"text": "words"},
    "say_signed": lambda side: {"text": "words"} | side.signed(f"{side.room}|{{nonce}}|words"),
    "read_room": lambda side: [{}, {"thread": 1}, {"room": "events"}],
    "wait_for_message": lambda side: {"since": 0},
    "read_inbox": lambda side: [
        {"inbox": INBOX},
        {"inbox": INBOX, "r": [side.room]},
        {"inbox": "*"},
    ],
    "take_task": _take_task,
    "read_raw": lambda side: [{}, {"path": f"/kv/{side.ns}/{side.key}/raw"}],
    "write_note": lambda side: {"value": "words"},
    "delete_note": _delete_note,
    "search": lambda side: [{}, {"topic": side.topic}],
    "chat search": lambda side: [
        {"q": "-"},
        {"q": "-", "r": [side.room]},
        {"q": "-", "ns": [side.ns]},
        {"q": "-", "namespace": side.ns},
    ],
    "whoami": lambda side: [{}, {"nick": INBOX}, {"r": [side.room]}],
    "lock": lambda side: {"paths": [f"{side.word}-{next(_numbers)}"]},
    "claim_room": Side.claim,
    "set_room_allow": Side.allow,
}
"""The arguments that a tool needs besides its required ones, or a list of several sets."""


@dataclass
class Ask:
    label: str
    service: str
    method: str
    path: str
    body: bytes | None
    is_public: bool
    writes: bool

    @property
    def sent(self):
        return f"{self.path} {(self.body or b'').decode()}"

    async def by(self, member):
        reply = await getattr(member, self.service).request(self.method, self.path, self.body)
        status, text = reply.status, reply.body.decode(errors="replace")
        if self.label.startswith("tool") and status == 200:
            result = reply.json()["result"]
            status = int(result["content"][0]["text"][:3]) if result["isError"] else 200
        return Answer(self, status, text, reply.headers)


@dataclass
class Answer:
    ask: Ask
    status: int
    """For a tool's error, the status that its text starts with."""
    text: str
    headers: dict

    @property
    def whole(self):
        return "\n".join([*self.headers.values(), self.text])

    @property
    def leaked(self):
        """The planted words that it shows, other than those that were sent."""
        return set(PLANTED.findall(self.whole)) - set(PLANTED.findall(self.ask.sent))

    def __repr__(self):
        return f"{self.ask.label}: {self.ask.sent[:200]} got {self.status} {self.text[:300]}"


def routes(server):
    """Of every listener that asks who is calling."""
    for service in ("chat", "feed"):
        for route in server.components.listeners[service].site.application._match.__self__.routes:
            yield service, route


async def _ways(table, service, name, side):
    """Where both services have the name, an entry that starts with a service is for that one."""
    name = f"{service} {name}" if f"{service} {name}" in table else name
    found = table[name](side) if name in table else {}
    found = await found if hasattr(found, "__await__") else found
    return found if isinstance(found, list) else [found]


async def asks(side, layout=""):
    """Each is good for one use by a member, in the order given."""
    found = []
    for service, route in routes(side.owner.server):
        label, is_public = f"{route.method} {route.pattern}", route.subject.is_public
        if is_public and layout:
            continue
        for way in await _ways(ROUTES, service, label, side):
            path = way.get("path") or await _filled(route, side)
            query = "&".join(filter(None, (way.get("query"), layout * (service == "chat"))))
            body = json.dumps(way.get("body", {})).encode() if route.method == "POST" else None
            target = path + (query and f"?{query}")
            kind = is_public, route.cost is WRITE
            found.append(Ask(label, service, route.method, target, body, *kind))
    for service in ("chat", "feed"):
        listing = await ok(
            getattr(side.owner, service).post("/mcp?tools=all", message("tools/list"))
        )
        for tool in listing.json()["result"]["tools"]:
            name, schema = tool["name"], tool["inputSchema"]
            for way in await _ways(TOOLS, service, name, side):
                arguments = {each: await side.value(each) for each in schema["required"]}
                call = tool_call(name, **arguments | _TOOL_LAYOUTS[layout] | way)
                writes = not tool["annotations"]["readOnlyHint"] and name != "read_inbox"
                body = json.dumps(call).encode()
                found.append(Ask(f"tool {name}", service, "POST", "/mcp", body, False, writes))
    return found


async def _filled(route, side):
    values = {name: await side.value(name) for name in route.variables}
    return _VARIABLE.sub(lambda found: str(values[found[1]]), route.pattern)
