"""A team's reads: tasks, one's own things, members, search and locks."""

from collections.abc import Iterator

from msgspec.structs import replace

from bench import seed
from bench.grid.sizes import SIZES, Size
from bench.traffic import tool
from bench.ways import Ways, every, layouts
from tcchat.chat.commands import Attend
from tcchat.chat.commands.locks import TakeLocks
from tcchat.chat.rules.addressing import Address
from tcchat.chat.store.sightings import Use, Visit

_OWN = 3
_LOCKS = {"few": 5, "many": 500}
_MEMBERS = 200


def contents() -> Iterator[object]:
    for size in SIZES:
        yield from _plan(size)
        yield from _own(size)
    for project, total in _LOCKS.items():
        for number in range(total):
            yield _lock(project, f"agent-{number // 5}", f"src/module{number}/**")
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


def operations() -> dict[str, Ways]:
    rows = {f"{name}, {size.name}": ways for size in SIZES for name, ways in _sized(size).items()}
    for limit in (5, _MEMBERS):
        by_tool = tool("whoami", after="m", limit=limit)
        rows[f"List {limit} members"] = _read(
            f"/members?after=m&limit={limit}", by_tool, b"member-0"
        )
    for project, total in _LOCKS.items():
        by_tool = tool("lock", action="list", project=project, max_chars=40_000)
        rows[f"List {total} locks"] = _read(
            f"/locks/{project}?max_chars=40000", by_tool, b"module0"
        )
    return rows
