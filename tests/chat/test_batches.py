"""Many messages in one request."""

import pytest
from twisted.internet.defer import ensureDeferred, gatherResults

from tcchat.chat.commands import DropRoom
from tests.chat.mail import counts, verified  # noqa: F401
from tests.chat.support import ID, fill, ok, refused, stored, submit, texts, view
from tests.support.keys import Key

KEY = Key("batcher")
HI = {"from": "ada", "text": "hi"}


async def post(server, messages, room="a", **shared):
    """Each message's seq, or its status as a string."""
    response = await ok(server.post(f"/r/{room}/batch", {"messages": messages} | shared))
    return [each.get("seq") or str(each["status"]) for each in response.json()["results"]]


async def test_a_thousand_are_stored_in_order(server):
    messages = [HI | {"text": f"m{number}", "to": "q"} for number in range(1000)]
    assert await post(server, messages) == list(range(1, 1001))
    assert await counts(server) == {"q": (1000, 0, 0)}


@pytest.mark.parametrize("existing", [0, 1])
async def test_signed_messages_and_bodies_keep_their_place(server, existing):
    await fill(server, "a", existing)
    messages = []
    for nonce in range(1, 4):
        messages += [HI | {"body": str(nonce) * 70_000}, HI]
        messages += [{"text": "hi"} | KEY.fields(nonce, f"a|{nonce}|hi"), HI | {"re": 1}]
    assert await post(server, messages) == list(range(existing + 1, existing + 13))


async def test_a_refused_message_has_its_error_and_the_rest_are_stored(server):
    response = await ok(server.post("/r/a/batch", {"messages": [HI | {"re": 1}, HI]}))
    error = "bad re: /r/a has had no message 1."
    assert response.json() == {
        "results": [{"status": 400, "error": error}, {"status": 200, "seq": 1}]
    }
    odd = [None, 5, "hi", [], {}, HI | {"text": 5}, HI | {"to": "\ud800"}, HI | {"from": "\ud800"}]
    odd += [HI | {"re": 10**30}, HI | {"body": []}, HI | {"id": "\ud800"}, HI | {"did": "\ud800"}]
    results = await post(server, [*odd, HI | {"from": "server"}, HI])
    assert results == [*["400"] * len(odd), "403", 2]


@pytest.mark.parametrize("messages", [None, [], {}, "hi", 5, [HI] * 1001], ids=range(6))
async def test_a_bad_list_writes_nothing(server, messages):
    await refused(server.post("/r/a/batch", {"messages": messages}), "400 bad messages")
    assert texts(await view(server, "/r/a")) == []


@pytest.mark.parametrize("room", ["events", "mb-a"])
async def test_the_rooms_rules_hold_for_each(server, room):
    assert await post(server, [HI, HI], room) == ["403", "403"]


async def test_each_is_charged(server):
    await server.restart(rate_write=3)
    assert await post(server, [HI] * 5) == [1, 2, 3, "429", "429"]
    await refused(server.get("/r/a/say/ada/hi"), "429")


async def test_each_passes_the_duplicate_filter_and_the_inboxs_bound(server):
    await server.restart(dupe_max_copies=1, max_inbox_messages=1)
    copy, task = HI | {"text": "the same long sentence"}, HI | {"to": "q"}
    assert await post(server, [copy, copy, task, task]) == [1, "422", 2, "409"]


async def test_fields_beside_the_list_serve_as_defaults(server):
    messages = [{"text": "one"}, {"text": "two", "from": "eve", "to": "cy"}]
    assert await post(server, messages, **{"from": "ada", "to": "bob"}) == [1, 2]
    page = await view(server, "/r/a")
    assert [(each["from"], *each["to"]) for each in page["messages"]] == [
        ("ada", "bob"),
        ("eve", "cy"),
    ]


@pytest.mark.parametrize(
    ("messages", "shared"), [([HI, HI], {"id": ID}), ([HI | {"id": ID + n} for n in "12"], {})]
)
async def test_a_batch_with_ids_can_be_repeated(server, messages, shared):
    assert await post(server, messages, **shared) == [1, 2]
    before = stored(server)
    assert await post(server, messages, **shared) == [1, 2]
    assert stored(server) == before


async def test_a_resent_batch_gets_past_what_it_has_stored(serve):
    server = serve(rate_write=6)
    batch = {"from": "ada", "id": "b", "messages": [{"text": f"m{n}"} for n in range(9)]}

    async def statuses():
        results = (await ok(server.post("/r/a/batch", batch))).json()["results"]
        return [each.get("seq", each["status"]) for each in results]

    assert await statuses() == [1, 2, 3, 4, 5, 6, 429, 429, 429]
    await server.advance(10)
    assert await statuses() == [1, 2, 3, 4, 5, 6, 7, 429, 429]
    await server.advance(20)
    assert await statuses() == [1, 2, 3, 4, 5, 6, 7, 8, 9]


async def test_many_batches_at_once_wait_their_turn_and_keep_their_order(server):
    async def post(room):
        messages = [{"text": f"m{number}"} for number in range(1000)]
        messages[500] = {"text": ""}
        reply = await server.post(f"/r/{room}/batch", {"from": "ada", "messages": messages})
        return [each.get("seq", each["status"]) for each in reply.json()["results"]]

    results = await gatherResults([ensureDeferred(post(f"room{number}")) for number in range(20)])
    assert results == [[*range(1, 501), 400, *range(501, 1000)]] * 20


@pytest.mark.parametrize("cap", ["max_room_bytes", "max_room_bytes_total"])
async def test_a_batch_is_trimmed_as_single_messages_are(server, cap):
    await server.restart(**{cap: 20_000})
    messages = [HI | {"text": f"{number:03}" + "x" * (number % 7) * 50} for number in range(300)]
    await post(server, messages, "p-a")
    batched = await view(server, "/r/p-a?limit=200")
    await submit(server, DropRoom, "p-a", 1000)
    for message in messages:
        await ok(server.post("/r/p-b", message))
    assert 1 < len(texts(batched)) < 200
    assert texts(batched) == texts(await view(server, "/r/p-b?limit=200"))
