"""A team's share of the mixed load: mail, tasks and files."""

import json
import random
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import repeat

from bench import seed
from bench.client import Connection
from bench.steady import Loop, drive, next_link
from bench.target import Target
from bench.tasks import TICKET
from bench.traffic import file, get, numbered, say, source_code
from bench.wrk import UNIQUE
from tcchat.chat.rules.bodies import Body

_MEMBERS = [f"member-{number}" for number in range(50)]
_ROOMS = [f"team-{number}" for number in range(10)]
_WORKERS = 32
_MAIL_PER_SECOND, _TASKS_PER_SECOND = 150, 60
_DIFF, _ARCHIVE = source_code(60_000).encode(), random.Random(1).randbytes(2**20)
_KEPT = {"diffs": (_DIFF, 100), "archives": (_ARCHIVE, 8)}
"""Rooms of bodies to read. Nothing is posted there, so their rings drop none."""


def contents() -> Iterator[object]:
    for room, (data, count) in _KEPT.items():
        yield from repeat(seed.file(room, Body.of(data)), count)


def schedule(seconds: int) -> list[bytes]:
    chance = random.Random(2)

    def mail() -> bytes:
        return say(chance.choice(_ROOMS), query=f"?to={chance.choice(_MEMBERS)}&reply=short")

    def upload(data: bytes) -> bytes:
        return file(f"/r/{chance.choice(_ROOMS)}/file/agent/{UNIQUE}?reply=short", data)

    def download(room: str) -> bytes:
        return get(f"/r/{room}/m/{chance.randint(1, _KEPT[room][1])}/raw")

    each_second = {
        mail: _MAIL_PER_SECOND,
        lambda: say("work", query="?to=jobs&reply=short"): _TASKS_PER_SECOND,
        lambda: upload(_DIFF): 27,
        lambda: download("diffs"): 60,
        lambda: upload(_ARCHIVE): 1,
        lambda: download("archives"): 2,
    }
    makers = [make for make, count in each_second.items() for _ in range(count * seconds)]
    chance.shuffle(makers)
    return [numbered(make()) for make in makers]


def _clear(connection: Connection) -> bytes:
    return get(next_link(connection))


def _answer(connection: Connection) -> bytes:
    if ticket := TICKET.search(connection.body):
        return get(f"/inbox/jobs/done/{ticket[1].decode()}/green?wait=10")
    return get(next_link(connection))


def park(stack: ExitStack, port: int) -> dict[Connection, Loop]:
    """Each member waits on its inbox, as does the agent who gets the answers."""
    starts = [(f"/inbox/{name}?wait=10", _clear) for name in (*_MEMBERS, "agent")]
    starts += [(f"/inbox/jobs/take/w{number}?wait=10", _answer) for number in range(_WORKERS)]
    loops: dict[Connection, Loop] = {}
    for path, loop in starts:
        connection = stack.enter_context(Connection(port))
        connection.send(get(path))
        loops[connection] = loop
    return loops


def left_undone(port: int, loops: dict[Connection, Loop], seconds: int) -> dict[str, int]:
    """By what the server holds, once the team has had one more second."""
    drive(port, repeat(get("/healthz")), 10, 1, loops)
    server = Target(port)
    log = map(json.loads, server.fetch(get("/r/work/export")).splitlines())
    answered = {each["re"] for each in log if each["text"] == "green"}
    inboxes = server.json("/inboxes?limit=200&format=json")["inboxes"]
    return {
        "Tasks without an answer": _TASKS_PER_SECOND * seconds - len(answered),
        "Messages left in inboxes": sum(each["pending"] + each["held"] for each in inboxes),
    }
