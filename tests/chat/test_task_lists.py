"""/tasks, and how long results are kept."""

from collections import Counter

import pytest

from tcchat.chat.commands import DropRoom
from tcchat.chat.operations import task_lists
from tests.access.support import issue
from tests.chat.mail import (
    pending,
    rows,
    send,
    take,
    verified,  # noqa: F401
)
from tests.chat.support import fill, ok, refused, submit, view


async def fan_out(server, count, room="a", **shared):
    body = {"from": "ada", "to": "q", "messages": [{"text": f"t{n}"} for n in range(count)]}
    await ok(server.post(f"/r/{room}/batch", body | shared))


async def all_pages(server, query):
    path, found, counts = f"/tasks?format=json&{query}", [], []
    while path:
        page = await server.json(path)
        path, found = page["next"], found + page["tasks"]
        counts.append(page.get("counts"))
    assert counts == counts[:1] * len(counts)
    return found, counts[0]


async def one_in_each_state(server):
    await send(server, to="q")
    await take(server)
    await send(server, to="q", delay=60)
    await send(server, to="ready,read,done,failed,cancelled")
    await send(server, "b", nick="bob", to="read", confirm=True)
    await pending(server, "read", "done=a:3,b:1")
    await send(server, text="fine", body="the\nresult", nick="done", re=3)
    await send(server, nick="failed", re=3, act="fail")
    await send(server, re=3, act="cancel", to="cancelled")


async def test_a_row_has_its_state_worker_and_answer(server):
    await one_in_each_state(server)
    found, counts = await all_pages(server, "r=a&limit=2")
    assert counts == Counter(each["state"] for each in found)
    assert len(counts) == 7
    held, answered = found[0], found[4]
    assert held.items() >= {"room": "a", "seq": 1, "to": "q", "from": "ada", "text": "hi"}.items()
    assert (held["state"], held["try"], held["worker"], held["answer"]) == ("held", 1, "w1", None)
    assert (answered["answer"]["content"], answered["answer"]["for"]) == ("the\nresult", ["done"])


@pytest.mark.parametrize("slice", [2, 1000])
@pytest.mark.parametrize(
    ("query", "inboxes", "counted"),
    [
        ("", "q q ready read done failed cancelled read", 8),
        ("state=open", "q q ready read", 8),
        ("state=ended", "done failed cancelled", 8),
        ("state=held,failed&r=a&r=b", "q failed", 8),
        ("state=read&r=a", "read", 7),
        ("to=read", "read read", 2),
        ("to=read&r=b", "read", 1),
        ("from=bob", "read", 1),
        ("from=~ada&to=read", "read", 1),
        ("to=nobody", "", 0),
    ],
)
async def test_filters_choose_rows_and_all_but_state_narrow_the_counts(
    server, monkeypatch, slice, query, inboxes, counted
):
    monkeypatch.setattr(task_lists, "_SLICE", slice)
    await one_in_each_state(server)
    found, counts = await all_pages(server, query + "&limit=3")
    assert [each["to"] for each in found] == inboxes.split()
    assert sum(counts.values()) == counted


async def test_counts_are_left_out_where_they_would_need_a_long_scan(server, monkeypatch):
    monkeypatch.setattr(task_lists, "_SLICE", 5)
    await fan_out(server, 6)
    assert (await all_pages(server, "from=ada&r=a"))[1] is None
    assert (await all_pages(server, "r=a"))[1] == {"ready": 6}
    await refused(server.get("/tasks?state=running"), "400 bad state")
    await refused(server.get("/tasks?room=a"), "400")


async def test_unlisted_rooms_and_inboxes_show_only_to_who_names_or_owns_them(server):
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    await send(ada, "p-room", to="bob")
    await send(ada, to="p-inbox,bob")
    for member, query, expected in [
        (bob, "", ["bob"]),
        (bob, "r=a", ["bob"]),
        (bob, "from=ada", ["bob"]),
        (ada, "to=bob", ["bob"]),
        (bob, "to=p-inbox&from=ada", ["p-inbox"]),
        (ada, "to=bob&r=p-room", ["bob"]),
        (bob, "to=bob", ["bob", "bob"]),
        (ada, "from=ada", ["bob", "p-inbox", "bob"]),
    ]:
        found, counts = await all_pages(member, query)
        assert ([each["to"] for each in found], counts) == (expected, {"ready": len(expected)})


async def test_a_scope_limits_rows_and_counts(server):
    ada, scoped = await issue(server, "ada"), await issue(server, "ci", "team-*", "x")
    for room in ("team-a", "other", "team-b", "xy"):
        await send(ada, room, to="q")
    for query in ("", "to=q", "from=ada"):
        found, counts = await all_pages(scoped, query)
        assert ([each["room"] for each in found], counts) == (["team-a", "team-b"], {"ready": 2})
    await refused(scoped.get("/tasks?r=other"), "403")


async def test_one_call_gathers_a_fan_out(server):
    await fan_out(server, 300)
    await send(server, "b", to="q", priority=1)
    gathering = view(server, "/tasks?r=a&wait=60")
    await server.parked(1)
    taken = [await take(server) for _ in range(300)]
    await send(server, re=7, act="cancel")
    for task in taken[:6] + taken[7:-1]:
        await ok(server.get(f"/inbox/q/done/{task['ticket']}/r{task['seq']}"))
    await send(server, re=7, act="retry")
    await ok(server.get(f"/inbox/q/done/{taken[-1]['ticket']}/r300"))
    await server.parked(1)
    await ok(server.get(f"/inbox/q/done/{(await take(server))['ticket']}/r7"))
    page = await gathering
    assert (page["counts"], page["still_open"], page["next"]) == ({"done": 300}, False, None)
    assert [each["answer"]["text"] for each in page["tasks"]] == [f"r{n + 1}" for n in range(300)]


async def test_a_wait_that_runs_out_says_so_and_can_be_taken_up_again(server):
    await send(server, to="q")
    gathering = view(server, "/tasks?r=a&wait=5")
    await server.parked(1)
    await server.advance(5)
    page = await gathering
    assert (page["still_open"], page["wait_held"]) == (True, True)
    gathering = view(server, page["next"])
    await server.parked(1)
    await submit(server, DropRoom, "a")
    assert await gathering == {"counts": {}, "tasks": [], "still_open": False, "next": None}


async def test_a_short_listing_pages_within_its_size(server):
    await fan_out(server, 60)
    path, seen = "/tasks?r=a&max_chars=1500", 0
    while path:
        response = await ok(server.get(path))
        assert len(response.text) <= 1500
        seen += sum(line.startswith("[") for line in response.lines)
        path = response.lines[-1].removeprefix("next: ") if "# more" in response.text else None
    assert seen == 60


async def test_answers_that_nobody_clears_make_way_for_new_tasks_and_other_rooms(server):
    await server.restart(max_room_bytes=3000, max_room_bytes_total=12_000, max_inbox_messages=3)
    await fill(server, "history", 30)
    kept = await view(server, "/r/history?after=0")
    for _ in range(150):
        await send(server, "cron", to="q")
        await ok(server.get(f"/inbox/q/done/{(await take(server))['ticket']}"))
    assert await view(server, "/r/history?after=0") == kept
    left = await pending(server, "ada", "limit=200")
    assert 3 < len(left) < 30
    assert left == [f"cron:{seq}" for seq in range(302 - 2 * len(left), 301, 2)]
    await send(server, "cron", nick="bob", to="ada")
    assert (await rows(server, "r=cron&state=done"))[-1] == (299, "q", "done")
