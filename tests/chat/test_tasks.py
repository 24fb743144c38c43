"""Workers who share an inbox: tickets, leases and tries."""

import pytest
from twisted.internet.defer import Deferred, gatherResults

from tcchat.chat.commands import Take
from tests.chat.mail import (
    MIB,
    counts,
    labels,
    pending,
    refs,
    send,
    take,
    ticket_for_new_task,
    verified,  # noqa: F401
)
from tests.chat.support import ID, connect, fill, ok, reap_after, refused, stored, texts, view
from tests.support.client import until
from tests.support.keys import Key

KEY = Key("worker")


async def park_takers(server, queries):
    takers = []
    for number, query in enumerate(queries):
        takers.append(view(server, f"/inbox/q/take/w{number}?wait=60&{query}"))
        await server.parked(len(takers))
    return takers


async def outcomes(server, room="a"):
    page = await view(server, f"/r/{room}/m/1")
    return [(each["from"], each["text"]) for each in page["answers"]]


async def assert_stale(server, ticket, inbox="q"):
    before = stored(server)
    for action in ("done", "renew", "fail"):
        await refused(server.get(f"/inbox/{inbox}/{action}/{ticket}"), "409")
    assert stored(server) == before


async def test_a_taken_message_is_hidden_from_takers_readers_and_done(server):
    await send(server, to="q")
    await send(server, to="q,other", priority=4)
    page = await view(server, "/inbox/q/take/w1?lease=30")
    assert (refs(page), page["messages"][0]["try"]) == (["a:2"], 1)
    assert page["next"] == "/inbox/q/take/w1?lease=30&format=json"
    assert await pending(server, "q", "done=a:2") == ["a:1"]
    assert await counts(server) == {"q": (1, 1, 0), "other": (1, 0, 0)}
    assert [refs(await server.json(page["next"])) for _ in range(2)] == [["a:1"], []]
    assert await counts(server) == {"q": (0, 2, 0), "other": (1, 0, 0)}


async def test_only_what_was_sent_with_to_and_from_the_rooms_asked_for_is_taken(server):
    await send(server, nick="q")
    await send(server, re=1)
    await send(server, "p-b", to="q")
    assert await pending(server, "q") == ["a:2"]
    assert refs(await view(server, "/inbox/q/take/w1")) == []
    assert (await take(server, "r=a&r=p-b&limit=5"))["room"] == "p-b"


@pytest.mark.parametrize(("limit", "count"), [(2, 2), (0, 1), (None, 1), ("", 1), ("one", 1)])
async def test_a_take_takes_one_unless_it_asks_for_more(server, limit, count):
    for _ in range(3):
        await send(server, to="q")
    assert len(labels(await ok(server.post("/inbox/q/take/w1", {"limit": limit})))) == count


@pytest.mark.parametrize(
    ("data", "query", "most"),
    [
        (b"x" * 500, "max_chars=3000", 3000),
        (b"x" + b"\n" * 1200, "", 12_000),
        (b"x" * 300_000, "format=json", 2 * MIB),
        (b"x" + b"\x1b" * 100_000, "format=json", 2 * MIB),
    ],
    ids=["text", "lines", "json", "escapes"],
)
async def test_a_take_holds_only_what_fits_in_its_reply(server, data, query, most):
    for number in range(8):
        await ok(server.post(f"/r/a/file/ada/m{number}?to=q", data))
    response = await ok(server.get(f"/inbox/q/take/w1?limit=8&{query}"))
    shown = len(labels(response))
    assert await counts(server) == {"q": (8 - shown, shown, 0)}
    assert len(response.body) <= most


@pytest.mark.parametrize(
    ("path", "opening"),
    [("take/server", "403"), ("take/W%201", "400"), ("take/w?r=A", "400")]
    + [(f"take/w?lease={each}", "400 bad lease") for each in (0, "nan", "inf", "x", 86_401)],
)
async def test_a_bad_take_takes_nothing(server, path, opening):
    await send(server, to="q")
    await refused(server.get(f"/inbox/q/{path}"), opening)
    assert await pending(server, "q") == ["a:1"]


@pytest.mark.parametrize(
    ("rest", "text"), [("", "done"), ("/all/green", "all/green"), ("?body=a%0Ab", "a b")]
)
async def test_done_answers_and_clears_once(server, rest, text):
    path = f"/inbox/q/done/{await ticket_for_new_task(server)}"
    first = await view(server, path + rest)
    assert await outcomes(server) == [("w1", text)]
    assert await counts(server) == {"ada": (1, 0, 0)}
    await server.restart()
    before = stored(server)
    assert await view(server, path + rest) == first
    await refused(server.get(f"{path}/other"), "409")
    assert stored(server) == before


async def test_done_with_wait_takes_the_next_on_the_same_terms_and_can_be_repeated(server):
    await send(server, "p-a", to="q")
    await send(server, "b", to="q")
    path = f"/inbox/q/done/{(await take(server, 'r=p-a&lease=30'))['ticket']}/green?wait=8"
    finishing = view(server, path)
    await server.parked(1)
    assert await outcomes(server, "p-a") == [("w1", "green")]
    await send(server, "p-a", to="q")
    page = await finishing
    assert refs(page) == ["p-a:3"]
    assert page["next"] == "/inbox/q/take/w1?r=p-a&lease=30&wait=8&format=json"
    await send(server, "p-a", to="q")
    before = stored(server)
    assert await view(server, path) == page
    assert stored(server) == before


async def test_an_answer_and_the_next_take_share_a_commit_and_can_be_repeated(server):
    ticket = await ticket_for_new_task(server)
    for _ in range(2):
        await send(server, to="q")
    path, before = f"/inbox/q/done/{ticket}/green?wait=0", stored(server)
    await refused(server.get(path.replace("green", "x" * 5000)), "400 text too long")
    assert stored(server) == before

    environment = server.daemon.chat.context.store.database.env
    commits = environment.info()["last_txnid"]
    page = await view(server, path)
    assert (refs(page), environment.info()["last_txnid"] - commits) == (["a:2"], 1)
    before = stored(server)
    assert await view(server, path) == page
    await refused(server.get(path.replace("green", "red")), "409")
    assert stored(server) == before
    assert await counts(server) == {"q": (1, 1, 0), "ada": (1, 0, 0)}


async def test_a_take_with_an_id_gives_the_same_ticket_again(server):
    for _ in range(2):
        await send(server, to="q")
    task, before = await take(server, f"id={ID}"), stored(server)
    assert await take(server, f"id={ID}&wait=8") == task
    assert stored(server) == before
    assert (await take(server, f"id={ID}", "w2"))["seq"] == 2
    assert await take(server, f"id={ID}") == task  # though nothing is left to take


async def test_a_ticket_works_only_in_its_own_inbox_and_a_refused_answer_keeps_it(server):
    ticket = await ticket_for_new_task(server)
    await assert_stale(server, ticket, "other")
    for guess in ("0" * len(ticket), "x", "%C3%A9", ticket * 30):
        await assert_stale(server, guess)
    for fields in ({"text": "x" * 5000}, {"lease": -1, "wait": 1}):
        await refused(server.post(f"/inbox/q/done/{ticket}", fields), "400")
    await ok(server.post(f"/inbox/q/done/{ticket}", {"text": "green"}))
    assert await outcomes(server) == [("w1", "green")]


async def test_while_a_task_is_held_only_its_ticket_answers_it(server):
    ticket = await ticket_for_new_task(server)
    for nick in ("w2", "q", "w1"):
        await send(server, text="on it", nick=nick, re=1)
    assert (await counts(server))["q"] == (0, 1, 0)
    await ok(server.get(f"/inbox/q/done/{ticket}/green"))
    page = await view(server, "/r/a/m/1")
    assert [each.get("outcome") for each in page["answers"]] == [None, None, None, "done"]
    assert "q" not in await counts(server)


@pytest.mark.parametrize(("query", "lease"), [("", 300), ("lease=30", 30)])
async def test_an_ended_lease_wakes_a_taker_and_spoils_the_old_ticket(server, query, lease):
    ticket = await ticket_for_new_task(server, query)
    await server.advance(lease - 1)
    [waiting] = await park_takers(server, [""])
    await server.advance(2)
    [task] = (await waiting)["messages"]
    assert (task["try"], task["ticket"] != ticket) == (2, True)
    await assert_stale(server, ticket)


async def test_a_late_worker_may_finish_if_nobody_has_taken_over(server):
    ticket = await ticket_for_new_task(server, "lease=5")
    reading = view(server, "/inbox/q?wait=60")
    await server.parked(1)
    await server.advance(6)
    assert refs(await reading) == ["a:1"]
    await ok(server.get(f"/inbox/q/done/{ticket}"))
    assert await counts(server) == {"ada": (1, 0, 0)}


@pytest.mark.parametrize(
    ("action", "seconds"), [("renew/{}", 10), ("renew/{}?lease=50", 50), ("fail/{}/x?delay=20", 20)]
)
async def test_a_renewal_or_a_delay_hides_a_task_for_that_long(server, action, seconds):
    ticket = await ticket_for_new_task(server, "lease=10")
    await server.advance(9)
    await ok(server.get("/inbox/q/" + action.format(ticket)))
    await server.advance(seconds - 1)
    assert refs(await view(server, "/inbox/q/take/w2")) == []
    await server.advance(1)
    assert (await take(server, "wait=1"))["try"] == 2


@pytest.mark.parametrize(("fields", "tries"), [({}, 5), ({"tries": 2}, 2)])
async def test_after_its_tries_the_server_answers_with_the_last_reason(server, fields, tries):
    await send(server, to="q", **fields)
    for attempt in range(1, tries + 1):
        task = await take(server)
        path = f"/inbox/q/fail/{task['ticket']}/why{attempt}"
        replies = [await view(server, path) for _ in range(2)]
        assert (task["try"], replies) == (attempt, [{"gave_up": attempt == tries}] * 2)
    assert await outcomes(server) == [("server", f"q gave up after {tries} tries: why{tries}")]
    await refused(server.get(f"/inbox/q/done/{task['ticket']}"), "409")
    assert await counts(server) == {"ada": (1, 0, 0)}
    await send(server, re=2)  # the server has no inbox
    assert await counts(server) == {}


async def test_a_task_that_kills_its_worker_has_one_outcome_for_each_inbox(server):
    await server.restart(max_room_bytes=500)
    asking = view(server, "/r/a/say/ada/build?to=q,other&tries=1&wait=60")
    await server.parked(1)
    await fill(server, "a", 20)
    ticket = (await take(server, "lease=5"))["ticket"]
    await reap_after(server, 6)
    await reap_after(server, 60)
    page = await asking
    assert (page["states"], page["wait_held"]) == ({"q": "failed", "other": "ready"}, True)
    [answer] = page["answers"]
    assert answer["text"] == "q gave up after 1 try: the lease ended"
    await assert_stale(server, ticket)
    assert await counts(server) == {"ada": (1, 0, 0), "other": (1, 0, 0)}


@pytest.mark.parametrize("room", ["mb-a", "d-a"])
@pytest.mark.parametrize("action", ["done", "fail"])
async def test_a_signed_only_room_takes_no_unsigned_answer_or_reason(server, room, action):
    if room == "d-a":
        await ok(server.get(KEY.claim(room)))
    await send(server, room, to="q", tries=1, **KEY.fields(1, f"msg:{room}|1|q|||hi"))
    ticket = (await take(server, f"r={room}"))["ticket"]
    await refused(server.get(f"/inbox/q/done/{ticket}/green"), "403")
    fields = KEY.fields(2, f"msg:{room}|2||1||green") if action == "done" else {}
    for _ in range(2):
        await ok(server.post(f"/inbox/q/{action}/{ticket}", fields | {"text": "green"}))
    expected = (KEY.did, "green") if action == "done" else ("server", "q gave up after 1 try")
    assert await outcomes(server, room) == [expected]


async def test_each_message_wakes_the_one_taker_who_has_waited_longest(server, monkeypatch):
    takers, tried, apply = await park_takers(server, [""] * 5), [], Take.apply
    monkeypatch.setattr(Take, "apply", lambda *each: tried.append(each[0].worker) or apply(*each))
    for seq, taker in enumerate(takers, 1):
        await send(server, to="q")
        assert refs(await taker) == [f"a:{seq}"]
        assert tried == [f"w{number}" for number in range(seq)]


@pytest.mark.parametrize("queries", [("r=a", ""), ("", "r=a")], ids=["named-first", "named-last"])
async def test_takers_keep_their_turn_whichever_rooms_they_name(server, queries):
    takers = await park_takers(server, queries)
    await send(server, to="q")
    await until(lambda: any(each.called for each in takers))
    await send(server, to="q")
    assert [refs(await each) for each in takers] == [["a:1"], ["a:2"]]


async def test_a_taker_who_hangs_up_takes_nothing(server):
    with connect(server, "/inbox/q/take/gone?wait=60"):
        await server.parked(1)
        staying = view(server, "/inbox/q/take/w2?wait=60")
        await server.parked(2)
        assert await counts(server) == {"q": (0, 0, 2)}
    await server.parked(1)
    await send(server, to="q")
    assert [each["try"] for each in (await staying)["messages"]] == [1]
    assert await counts(server) == {"q": (0, 1, 0)}


async def test_workers_who_race_finish_every_task_once_in_a_request_each(server):
    async def work(number):
        response = await ok(server.get(f"/inbox/q/take/w{number}?wait=60" + "&r=a" * (number % 2)))
        while tickets := [line.split()[2] for line in response.lines if "# ticket" in line]:
            response = await ok(server.get(f"/inbox/q/done/{tickets[0]}?wait=0"))

    workers = [Deferred.fromCoroutine(work(number)) for number in range(6)]
    await server.parked(6)
    tasks = [{"from": "ada", "text": "job", "to": "q"}] * 60
    await ok(server.post("/r/a/batch", {"messages": tasks}))
    await until(lambda: sum(each.called for each in workers) + len(server.components.waiters) == 6)
    await server.advance(60)
    await gatherResults(workers)
    page = await view(server, "/inbox/ada?limit=200")
    assert texts(page) == ["done"] * 60
    assert len({each["re"] for each in page["messages"]}) == 60
