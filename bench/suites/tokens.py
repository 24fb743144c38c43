"""What an agent pays to read each reply, in GPT-2's tokens: the classic form, and the short one."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from bench import servers
from bench.client import Connection, fetch
from bench.report import Run, at_most, figure, row, table
from bench.traffic import get, post, tool

_MODEL = "openai-community/gpt2"
_NICKS = ("ada", "bob", "reviewer", "build-3")
_ROOMS = [
    "backend",
    "release-2",
    "infra",
    "design-review",
    "ops",
    "lobby",
    "billing",
    "mobile",
    "qa",
    "data-platform",
]
_MAIL = 12
_TEXTS = [
    f"{text} (task {number})"
    for number in range(101, 106)
    for text in (
        "I have pushed the fix for the parser, please take a look",
        "The tests pass on my side, merging after lunch",
        "Which port does the staging server listen on?",
        "Build finished, results are in the usual note",
    )
]


@dataclass(frozen=True)
class Agent:
    """Each call returns the text that a model would be shown."""

    port: int
    tokenizer: Any
    nick: str = ""

    def count(self, text: str) -> int:
        return len(self.tokenizer.encode(text).ids)

    def get(self, path: str) -> str:
        return fetch(self.port, get(path)).decode()

    def call(self, name: str, **arguments: object) -> str:
        request = tool(name, **arguments)
        if self.nick:
            request = request.replace(b"/mcp", f"/mcp?nick={self.nick}".encode(), 1)
        result = self._result(request)
        if result["isError"]:
            raise RuntimeError(f"{name} failed: {result['content']}")
        return "".join(block["text"] for block in result["content"])

    def tools(self, path: str) -> str:
        listing = self._result(post(path, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
        return json.dumps(listing["tools"], separators=(",", ":"), ensure_ascii=False)

    def instructions(self) -> str:
        greeting = self._result(post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "initialize"}))
        return str(greeting["instructions"])

    def fill(self, room: str) -> None:
        """Make it an ordinary room."""
        for number, text in enumerate(_TEXTS):
            self.call("say", room=room, nick=_NICKS[number % len(_NICKS)], text=text)

    def _result(self, request: bytes) -> Any:
        return json.loads(fetch(self.port, request))["result"]


def _say(agent: Agent, short: bool) -> float:
    reply = "short" if short else "full"
    return agent.count(agent.call("say", room="chatter", nick="ada", text="LGTM", reply=reply))


def _empty_poll(agent: Agent, short: bool) -> float:
    """With a wait, as agents poll, since `next:` has to carry it."""
    return agent.count(agent.get(f"/r/review?after={len(_TEXTS)}&wait=1" + "&reply=short" * short))


def _framing(agent: Agent, short: bool) -> float:
    """All but the texts themselves, the first and last lines included."""
    page = agent.get("/r/review?after=0" + "&reply=short" * short)
    return (agent.count(page) - sum(agent.count(f" {text}") for text in _TEXTS)) / len(_TEXTS)


def _tool_list(agent: Agent, short: bool) -> float:
    return agent.count(agent.tools("/mcp" if short else "/mcp?tools=all") + agent.instructions())


_ROWS: dict[str, tuple[Callable[[Agent, bool], float], int]] = {
    "`say` over MCP, in an ordinary room": (_say, 6),
    "An empty poll": (_empty_poll, 40),
    f"Framing for each of {len(_TEXTS)} messages read": (_framing, 14),
    "The instructions and `tools/list`: every tool, and the core": (_tool_list, 1500),
}
"""How to count each in either form, and the target for the short one."""


def _teamwork(agent: Agent) -> None:
    """An agent that has restarted finds its messages, and one that asks gets its answer."""
    mine = range(0, 200, 17)
    for number in range(200):
        text, to = _TEXTS[number // 10], "bob" if number in mine else "eve"
        agent.call("say", room=f"team-{number % 10}", nick="ada", text=text, to=to)
    found = agent.get("/inbox/bob?wait=8")
    if found.count("\n[") != len(mine):
        raise RuntimeError(f"the inbox shows other messages:\n{found}")
    row(f"Find {len(mine)} messages among 200, in one call", "", *at_most(agent.count(found), 500))
    with Connection(agent.port) as asker:
        asker.send(get("/r/questions/say/ada/which%20port%3F?to=ops&wait=300"))
        agent.get("/inbox/ops?wait=8")
        agent.get("/r/questions/say/ops/staging%20listens%20on%208080?re=1")
        answer = asker.reply().decode()
    row("Ask and get the answer, in one call", "", *at_most(agent.count(answer), 100))


def _inbox(agent: Agent, rooms: int, chance: float) -> None:
    """Each message has this chance of being the reader's. Rooms and senders are drawn at random."""
    draw, texts = random.Random(rooms), _TEXTS[:_MAIL]
    reader, names = f"reader-{rooms}-{chance:.0%}"[:-1], draw.sample(_ROOMS, rooms)
    for text in texts:
        room, nick = draw.choice(names), draw.choice(_NICKS)
        while draw.random() > chance:
            agent.call("say", room=room, nick=nick, text="ok")
        agent.call("say", room=room, nick=nick, text=f"{text}.", to=reader)
    pages = agent.get(f"/inbox/{reader}"), replace(agent, nick=reader).call("read_inbox")
    if not all(text in page for text in texts for page in pages):
        raise RuntimeError(f"the inbox lacks a message:\n{pages}")
    own = sum(agent.count(f" {text}.") for text in texts)
    by_get, by_tool = ((agent.count(page) - own) / _MAIL for page in pages)
    spread = f"{rooms} room{'s' * (rooms > 1)}, {'in a row' if chance == 1 else 'among others'}"
    row(
        f"Framing for each of {_MAIL} in an inbox, from {spread}",
        figure(by_get),
        *at_most(by_tool, 10),
    )


def _work(agent: Agent) -> None:
    """Each row is what a route gives, and then its tool for the same or a like request."""
    worker = replace(agent, nick="bob")

    def compare(name: str, path: str, tool: str, **arguments: object) -> None:
        by_get, by_tool = agent.get(path), worker.call(tool, **arguments)
        row(name, figure(agent.count(by_get)), figure(agent.count(by_tool)), "")

    plan = [{"text": f"{text}!"} for text in _TEXTS[:_MAIL]]
    agent.call("say_batch", room="plan", nick="ada", to="jobs", messages=plan)
    compare("Take a task", "/inbox/jobs/take/bob", "take_task", inbox="jobs")
    answer = "/r/plan/say/jobs/fixed?re=3&reply=short"
    compare("Answer one", answer, "say", room="plan", nick="jobs", text="fixed", re=4)
    compare(f"List {_MAIL} tasks", "/tasks?r=plan", "list_tasks", r=["plan"])
    compare("Search, for 5 hits", "/search?q=port&limit=5", "search", q="port", limit=5)
    compare("Take a lock", "/locks/shop/take/bob?path=a", "lock", project="shop", paths=["b"])


def _feed_hit(feed: Agent) -> None:
    feed.call("post", topic="staging", message="The staging server listens on 8080")
    classic, short = feed.get("/search?q=staging"), feed.call("search", q="staging")
    if "listens on 8080" not in classic or "listens on 8080" not in short:
        raise RuntimeError(f"the search found nothing:\n{classic}\n{short}")
    name = "One hit on a six-word message in the feed: JSON, and MCP"
    row(name, figure(feed.count(classic)), *at_most(feed.count(short), 60))


def measure(run: Run) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json")).compile()
    with servers.tcchat(run.directory / "tokens", feed=True) as server:
        agent = Agent(server.port, tokenizer)
        agent.fill("review")
        agent.fill("chatter")
        table("Tokens", "Classic", "Short", "Target")
        for name, (count, target) in _ROWS.items():
            row(name, figure(count(agent, False)), *at_most(count(agent, True), target))
        _teamwork(agent)
        _feed_hit(Agent(server.feed_port, tokenizer))
    with servers.tcchat(run.directory / "tools", dupe_filter_seconds=0) as server:
        agent = Agent(server.port, tokenizer)
        table("Tokens", "By GET", "Over MCP", "Target")
        for rooms, chance in ((1, 1), (1, 0.2), (3, 0.2), (10, 0.2)):
            _inbox(agent, rooms, chance)
        _work(agent)
