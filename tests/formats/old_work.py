"""Work that a release of format 3 leaves unfinished, and what must hold once it is upgraded."""

from typing import NamedTuple

from tests.chat.support import ID, ok, refused, seqs, view

LEASE, DELAY = 600, 1800
ROWS = [
    (1, "builds", "held", 1, "w1"),
    (2, "builds", "waiting", 1, None),
    (5, "builds", "ready", 1, None),
    (6, "builds", "ready", 0, None),
    (6, "bob", "ready", 0, None),
    (7, "builds", "ready", 0, None),
    (8, "builds", "ready", 0, None),
]
"""Each has a seq, an inbox, a state, a try and a worker. Task 3 had ended, with the answer 4."""

_SEND = f"/r/jobs/say/ada/shared?to=builds,bob&tries=2&body=a%0Ab&id={ID}"
_TAKE = f"/inbox/builds/take/w1?r=jobs&trust=~ada&lease={LEASE}&id={ID}"


class Work(NamedTuple):
    """These are tickets."""

    held: str
    finished: str


async def take(chat, path="/inbox/builds/take/w2"):
    return (await view(chat, path))["messages"][0]


async def leave_work(chat):
    assert (await chat.get("/tasks")).status == 404, "this is not the release"
    for text in ("held", "delayed", "finished"):
        await ok(chat.get(f"/r/jobs/say/ada/{text}?to=builds"))
    held, delayed, finished = await take(chat, _TAKE), await take(chat), await take(chat)
    await ok(chat.get(f"/inbox/builds/fail/{delayed['ticket']}?delay={DELAY}"))
    await ok(chat.get(f"/inbox/builds/done/{finished['ticket']}/built"))
    await ok(chat.get("/r/jobs/say/ada/returned?to=builds"))
    await ok(chat.get(f"/inbox/builds/fail/{(await take(chat))['ticket']}?why=broke"))
    await ok(chat.get(_SEND))
    await ok(chat.get("/r/jobs/say/cy/urgent?to=builds&priority=5"))
    await ok(chat.get("/r/jobs/say/cy/last?to=builds"))
    return Work(held["ticket"], finished["ticket"])


async def shown(chat):
    """Return what no upgrade may change."""
    inboxes = {name: await view(chat, f"/inbox/{name}") for name in ("builds", "bob", "ada")}
    assert [seqs(each) for each in inboxes.values()] == [[7, 5, 6, 8], [6], [4]]
    counts = (await view(chat, "/inboxes"))["inboxes"]
    return [each["messages"] for each in inboxes.values()], counts


async def rows(chat):
    fields = ("seq", "to", "state", "try", "worker")
    return [tuple(map(row.get, fields)) for row in (await view(chat, "/tasks"))["tasks"]]


async def check_work_goes_on(chat, work):
    assert await rows(chat) == ROWS
    assert (await view(chat, "/tasks"))["counts"] == {"ready": 5, "held": 1, "waiting": 1}
    assert seqs(await view(chat, "/inbox/builds?trust=~cy")) == [7, 8]

    # Each of these repeats a request from before the upgrade, and so writes nothing.
    assert (await view(chat, _SEND))["posted"]["seq"] == 6
    assert (await take(chat, _TAKE))["ticket"] == work.held
    assert (await view(chat, f"/inbox/builds/done/{work.finished}/built"))["posted"]["seq"] == 4
    await refused(chat.get(_SEND.replace("tries=2", "tries=3")), "409")
    assert await rows(chat) == ROWS

    await ok(chat.get("/r/jobs/say/ada/after?to=deploys&needs=1"))
    await ok(chat.get(f"/inbox/builds/renew/{work.held}"))
    answer = (await view(chat, f"/inbox/builds/done/{work.held}/built"))["posted"]
    assert (answer["outcome"], answer["for"]) == ("done", ["builds"])
    assert (await take(chat, "/inbox/deploys/take/w2"))["needed_answers"] == [answer["seq"]]
    taken = (await view(chat, "/inbox/builds/take/w2?limit=10"))["messages"]
    assert [(each["seq"], each["try"]) for each in taken] == [(7, 1), (5, 2), (6, 1), (8, 1)]
    assert taken[2]["content"] == "a\nb"
    assert seqs(await view(chat, "/inbox/ada?done=jobs:4")) == [answer["seq"]]
