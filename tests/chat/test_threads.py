"""Threads, asking, filtering by recipient, and signing an addressed message."""

import hashlib
import random

import pytest

from tcchat.chat.commands import Redact, Say
from tcchat.chat.rules.addressing import Address
from tests.chat.mail import (
    MIB,
    counts,
    labels,
    next_of,
    pending,
    send,
    verified,  # noqa: F401
)
from tests.chat.support import ID, fill, ok, refused, seqs, stored, submit, view
from tests.support.keys import Key

KEY = Key("asker")


def answers(page):
    return [each["seq"] for each in page["answers"]]


async def whole_thread(server, seq, query=""):
    page = await view(server, f"/r/a/m/{seq}?{query}")
    found = answers(page)
    while page["has_more"]:
        page = await server.json(page["next"])
        found += answers(page)
    return found


async def grow(server, parents):
    """A message for each, which answers that seq unless it is None."""
    writes = [
        submit(server, Say, "a", "ada", "m", may_create=True, address=parent and Address(re=parent))
        for parent in parents
    ]
    for write in writes:
        await write


async def test_a_thread_is_a_message_and_all_under_it(server):
    await grow(server, [None, 1, None, 2, 1, 3])
    page = await view(server, "/r/a/m/1")
    assert (page["message"]["seq"], answers(page)) == (1, [2, 4, 5])
    assert page["next"] == "/r/a/m/1?after=5&format=json"
    assert [await whole_thread(server, seq) for seq in (2, 3, 4)] == [[4], [6], []]
    first = await ok(server.get("/r/a/m/1?limit=2"))
    assert labels(first) == ["1", "2", "4"]
    assert labels(await ok(server.get(next_of(first)))) == ["5"]


@pytest.mark.parametrize(
    ("path", "opening"),
    [
        ("a/m/0", "404"),
        ("a/m/2", "404"),
        ("b/m/1", "404"),
        (f"a/m/{'9' * 19}", "404"),
        ("a/m/x", "400 bad seq"),
        ("a/m/-1", "400 bad seq"),
        ("a/m/1?after=x", "400 bad after"),
    ],
)
async def test_a_thread_that_cannot_be_read_says_why(server, path, opening):
    await send(server)
    await refused(server.get(f"/r/{path}"), opening)


@pytest.mark.parametrize(("seed", "reach"), [(1, 1), (2, 2), (3, 4), (4, 20), (5, 200)])
async def test_every_thread_of_a_random_forest_matches_a_naive_walk(server, seed, reach):
    """A short reach makes deep threads, and a long one makes them branch."""
    rng, parents, ancestors = random.Random(seed), [], {}
    for seq in range(1, 151):
        is_root = seq == 1 or rng.random() < 0.02
        parents.append(parent := None if is_root else rng.randint(max(1, seq - reach), seq - 1))
        ancestors[seq] = {parent, *ancestors[parent]} if parent else set()
    await grow(server, parents)
    for seq in ancestors:
        expected = [each for each, above in ancestors.items() if seq in above]
        assert await whole_thread(server, seq, f"limit={rng.choice([7, 200])}") == expected, seq


async def test_threads_leave_nothing_behind_as_the_ring_turns(server):
    await server.restart(max_room_bytes=1000)
    rng = random.Random(1)
    await grow(server, [None, *(rng.randint(max(1, seq - 20), seq) for seq in range(1, 300))])
    assert len(stored(server)["threads"]) <= 3 * len(seqs(await view(server, "/r/a")))
    await fill(server, "a", 30)
    assert stored(server)["threads"] == []


async def test_an_answer_is_found_behind_thousands_in_other_branches(server):
    await grow(server, [None, 1, *[1] * 2500, 2])
    assert await whole_thread(server, 2) == [2503]


@pytest.mark.parametrize(
    ("size", "query", "most"),
    [(600, "max_chars=1500", 1500), (MIB * 3 // 4, "format=json", 2 * MIB)],
)
async def test_a_full_page_of_a_thread_stops_between_answers(server, size, query, most):
    for seq in range(1, 6):
        await ok(server.post(f"/r/a/file/ada/m{seq}" + "?re=1" * (seq > 1), b"x" * size))
    path, found = f"/r/a/m/1?{query}", []
    for _ in range(5):
        response = await ok(server.get(path))
        assert len(response.body) <= most
        found += answers(response.json()) if "json" in query else map(int, labels(response))
        path = next_of(response)
    assert [each for each in found if each > 1] == [2, 3, 4, 5]


async def test_a_wait_on_a_branch_sleeps_through_the_rest_of_its_thread(server):
    await grow(server, [None, 1, 2])
    waiting = view(server, "/r/a/m/2?after=3&wait=8")
    await server.parked(1)
    await grow(server, [1, None])
    assert len(server.components.waiters) == 1
    await send(server, re=3)
    page = await waiting
    assert (answers(page), page["next"]) == ([6], "/r/a/m/2?after=6&wait=8&format=json")


async def test_a_redacted_answer_keeps_its_thread_together(server):
    await grow(server, [None, 1, 2])
    await submit(server, Redact, "a", 2)
    page = await view(server, "/r/a/m/1")
    assert [each["text"] for each in page["answers"]] == ["[redacted]", "m"]


async def test_answers_outlast_the_message_that_left_the_ring(server):
    await server.restart(max_room_bytes=500)
    await fill(server, "a", 20)
    await refused(server.get("/r/a/m/1"), "404")
    await send(server, re=1)
    assert await counts(server) == {}  # nobody knows any more who wrote it
    page = await view(server, "/r/a/m/1")
    assert (page["message"], answers(page)) == (None, [21])


@pytest.mark.parametrize("retry", ["", f"&id={ID}"])
async def test_asking_returns_the_answer_and_clears_it_only_if_it_can_be_had_again(server, retry):
    path = f"/r/a/say/ada/port?to=bob&wait=8{retry}"
    asking = view(server, path)
    await server.parked(1)
    await send(server, nick="eve")
    await send(server, text="8080", nick="bob", re=1)
    page = await asking
    assert (page["posted"]["text"], answers(page)) == ("port", [3])
    assert page["next"] == "/r/a/m/1?after=3&ask=1&wait=8&format=json"
    assert await pending(server, "ada") == ([] if retry else ["a:3"])
    if retry:
        before = stored(server)
        assert await view(server, path) == page
        assert stored(server) == before


async def test_an_unanswered_ask_points_to_its_thread(server):
    asking = server.post("/r/a", {"from": "ada", "text": "port", "to": "bob", "wait": 8})
    await server.parked(1)
    await server.advance(8)
    path = next_of(await ok(asking))
    assert path.startswith("/r/a/m/1?after=1&ask=1&wait=8&reply=short&n=")
    await send(server, text="8080", nick="bob", re=1)
    assert "[2] re 1 <~bob> 8080" in (await ok(server.get(path))).lines


async def test_a_wait_without_an_address_is_refused_since_no_answer_could_end_it(server):
    await refused(server.get("/r/a/say/ada/hi?wait=8"), "400 bad wait: it needs to or re")
    assert "answers" not in await view(server, "/r/a/say/ada/hi?wait=0")


@pytest.mark.parametrize("follows_up", [False, True])
async def test_an_asker_is_woken_though_the_question_has_left_the_ring(server, follows_up):
    await server.restart(max_room_bytes=500)
    await send(server, nick="bob")
    asking = view(server, "/r/a/say/ada/port?to=bob&wait=8" + "&re=1" * follows_up)
    await server.parked(1)
    await fill(server, "a", 20)
    await send(server, nick="bob", re=2)
    assert len(server.components.waiters) == 0
    assert answers(await asking) == [23]


async def test_an_answer_stays_in_its_thread_when_the_question_has_left_the_ring(server):
    await server.restart(max_room_bytes=500)
    await send(server, to="eve")
    await send(server, re=1, to="bob")
    await send(server, re=2, to="eve")
    await fill(server, "a", 20)
    await send(server, nick="bob", re=2)
    assert await whole_thread(server, 1) == [3, 24]


async def test_a_branch_keeps_its_answers_when_its_start_leaves_the_ring(server):
    await server.restart(max_room_bytes=500)
    await grow(server, [None, 1, None, None, 2, 5, None, None])
    assert (await view(server, "/r/a"))["first_retained_seq"] in (3, 4, 5)
    assert await whole_thread(server, 2, "after=2") == [5, 6]
    await fill(server, "a", 20)
    assert stored(server)["threads"] == []


@pytest.mark.parametrize("path", ["/r/a?after=0", "/watch?r=a:0"])
async def test_rooms_and_watch_filter_by_recipient(server, path):
    await send(server, to="bobby")
    waiting = server.get(f"{path}&to=bob&wait=8&reply=short")
    await server.parked(1)
    await send(server, text="to bob")
    await send(server, text="yours", to="eve,bob")
    response = await ok(waiting)
    assert [line for line in response.lines if "<~" in line] == ["[3] to eve,bob <~ada> yours"]
    assert "&to=bob&wait=8" in next_of(response)
    assert seqs(await view(server, "/r/a?to=eve")) == [3]
    await refused(server.get(f"{path}&to=bob,eve"), "400 bad to")


@pytest.mark.parametrize(
    ("fields", "signed"),
    [
        ({"to": ["bob", "eve"]}, "bob,eve||"),
        ({"re": 1}, "|1|"),
        ({"to": "bob", "re": 1, "body": "x"}, f"bob|1|{hashlib.sha256(b'x').hexdigest()}"),
    ],
)
async def test_a_signature_covers_the_address_and_is_kept_as_sig2(server, fields, signed):
    await fill(server, "a", 2)
    message = {"text": "hi"} | fields
    await refused(server.post("/r/a", message | KEY.fields(7, "a|7|hi")), "403")
    message |= KEY.fields(7, f"msg:a|7|{signed}|hi")
    for change in ({"to": "cy"}, {"re": 2}, {"to": None, "re": None}):
        await refused(server.post("/r/a", message | change), "403")
    await ok(server.post("/r/a", message))
    record = (await view(server, "/r/a/m/3"))["message"]
    assert (record["sig2"], "sig" in record) == (message["sig"], False)


async def test_a_signed_asker_has_no_inbox_and_reads_the_thread(server):
    sig = KEY.sign("msg:a|1|bob|||port")
    asking = view(server, f"/r/a/say-signed/{KEY.did}/{sig}/1/port?to=bob&wait=8&id={ID}")
    await server.parked(1)
    await send(server, nick="bob", re=1)
    assert answers(await asking) == [2]
    assert await counts(server) == {}
