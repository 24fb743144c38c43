"""A team's calls: tasks, one's own things, members, search and locks."""

from collections.abc import Iterator
from itertools import count

from msgspec.structs import replace

from bench import seed
from bench.grid.sizes import SIZES, Size
from bench.target import Target
from bench.traffic import escape, get, post, tool
from bench.ways import Ways, by_get, each_once, every, layouts
from bench.wrk import UNIQUE
from tcchat.chat.commands import Attend
from tcchat.chat.commands.locks import TakeLocks
from tcchat.chat.rules.addressing import Address
from tcchat.chat.store.sightings import Use, Visit

_OWN = 3
_LOCKS = {"few": 5, "many": 2000}
_MEMBERS = 200
_RENEWED = 20
_RELEASED = 200

_numbers = count()


def contents() -> Iterator[object]:
    for size in SIZES:
        yield from _plan(size)
        yield from _own(size)
    for project, total in _LOCKS.items():
        for number in range(total):
            yield _lock(project, f"{project}-{number // 5}", f"src/module{number}/**")
    yield Attend(seed.moment(), [Visit(f"member-{n}", Use.ACTED, "hall") for n in range(_MEMBERS)])


def _plan(size: Size) -> Iterator[object]:
    """Every other task has been answered."""
    room = f"plan-{size.name}"
    yield from seed.mail(room, "builder", size.page, size.text)
    for number, each in enumerate(seed.messages(room, size.page // 2, size.text)):
        yield replace(each, author="builder", address=Address(re=2 * number + 1))


def _own(size: Size) -> Iterator[object]:
    """A member has a few items of each kind."""
    name, queue = f"own-{size.name}", f"queue-{size.name}"
    yield from seed.mail(name, name, _OWN, size.text)
    yield from (replace(each, author=name) for each in seed.mail(name, queue, _OWN, size.text))
    yield replace(seed.held(queue), worker=name, limit=_OWN)
    yield from (_lock(name, name, f"docs/page{number}.md") for number in range(_OWN))


def _lock(project: str, nick: str, path: str) -> TakeLocks:
    return TakeLocks(seed.moment(), project, nick, "", (path,), "a refactoring", 86_400)


def _read(path: str, by_tool: bytes | None, expected: bytes) -> Ways:
    return every(layouts(path, short=False) | ({"MCP": [by_tool]} if by_tool else {}), expected)


def _sized(size: Size) -> dict[str, Ways]:
    room, name, word = f"plan-{size.name}", f"own-{size.name}", "0000000000"
    query, limits = size.query(limit=size.page)
    return {
        f"List {size.page} tasks, half of them answered": _read(
            f"/tasks?r={room}&{query}", tool("list_tasks", r=[room], **limits), size.sign
        ),
        f"`/me` with {_OWN} of each kind; over MCP with 50 members": _read(
            f"/me?nick={name}", tool("whoami", nick=name), size.sign
        ),
        f"Search a room, for {size.page} hits": _read(
            f"/search?q={word}&r={room}&{query}",
            tool("search", q=word, r=[room], **limits),
            word.encode(),
        ),
    }


def _lock_writes(project: str) -> dict[str, Ways]:
    paths = [f"lib/part{number}/**" for number in range(_RENEWED)]
    take = f"/locks/{project}/take/agent"
    takes = {
        "GET": [get(f"{take}?path={each}") for each in paths],
        "JSON": [get(f"{take}?path={each}&format=json") for each in paths],
        "MCP": [tool("lock", project=project, nick="agent", paths=[each]) for each in paths],
        "POST": [post(take, {"path": [each]}) for each in paths],
    }

    def holders(target: Target) -> list[str]:
        nicks = [f"brief-{next(_numbers)}" for _ in range(_RELEASED)]
        target.fetch_all(get(f"/locks/{project}/take/{each}?path=tmp/{each}") for each in nicks)
        return nicks

    releases = {
        **by_get(lambda nick: f"/locks/{project}/release/{nick}"),
        "MCP": lambda nick: tool("lock", action="release", project=project, nick=nick),
        "POST": lambda nick: post(f"/locks/{project}/release/{nick}", {}),
    }
    return {
        "Take or renew a lock": every(takes, b""),
        "Release all of one's locks": each_once(holders, releases, b"released"),
    }


def _lock_reads(project: str) -> dict[str, Ways]:
    listing = {"action": "list", "project": project, "max_chars": 40_000}
    return {
        "List the locks": _read(
            f"/locks/{project}?max_chars=40000", tool("lock", **listing), b"module0"
        ),
        "Check one path": _read(
            f"/locks/{project}?path=src/module0/a.py",
            tool("lock", **listing, paths=["src/module0/a.py"]),
            b"module0",
        ),
        "`/me` with 5 locks": _read(f"/me?nick={project}-0", None, b"module0"),
    }


def _status() -> Ways:
    value = f"{UNIQUE} reviewing"
    forms = {
        **layouts(f"/kv/status/agent/set/{escape(value)}", short=False),
        "MCP": [tool("write_note", namespace="status", key="agent", value=value)],
        "POST": [post("/kv/status/agent", {"value": value})],
    }
    return every(forms, b"")


def operations() -> dict[str, Ways]:
    rows = {f"{name}, {size.name}": ways for size in SIZES for name, ways in _sized(size).items()}
    for limit in (5, _MEMBERS):
        by_tool = tool("whoami", after="m", limit=limit)
        rows[f"List {limit} members"] = _read(
            f"/members?after=m&limit={limit}", by_tool, b"member-0"
        )
    # Reads first, before the writes change what there is to read.
    for some in (_lock_reads, _lock_writes):
        for project, total in _LOCKS.items():
            rows |= {f"{name}, among {total:,}": ways for name, ways in some(project).items()}
    return rows | {"Set one's status": _status()}
