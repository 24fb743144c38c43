"""JSON-RPC batches, which a server of revision 2025-03-26 must accept."""

import pytest

from tcchat.chat.commands import RevokeToken
from tests.access.support import issue
from tests.chat.support import fill, submit, texts, view
from tests.mcp_endpoint.support import cancellation, message, tool_call


def numbered(*messages):
    return [each | {"id": id} for id, each in enumerate(messages)]


def say(text, room="a"):
    return tool_call("say", room=room, nick="ada", text=text)


def outcomes(response):
    """The code of each error, and the text of each result."""
    return [
        each["error"]["code"] if "error" in each else each["result"]["content"][0]["text"]
        for each in response.json()
    ]


@pytest.mark.parametrize("headers", [{}, {"MCP-Protocol-Version": "2025-03-26"}])
async def test_messages_run_in_order_and_fail_alone(server, headers):
    read = tool_call("read_room", room="a")
    batch = numbered(say("one"), message("initialize"), message("nonsense"), say("two"), read)
    response = await server.post("/mcp", [*batch, cancellation(), 7], headers)
    assert [each["id"] for each in response.json()] == [0, 1, 2, 3, 4, None]
    _, initialize, unknown, _, room, junk = outcomes(response)
    assert (initialize, unknown, junk) == (-32600, -32601, -32600)
    assert room.index("one") < room.index("two")


async def test_a_batch_of_notifications_has_no_body(server):
    response = await server.post("/mcp", [cancellation(), cancellation(2)])
    assert (response.status, response.body) == (202, b"")


async def test_later_revisions_have_no_batches(server):
    response = await server.post("/mcp", [say("hi")], {"MCP-Protocol-Version": "2025-06-18"})
    assert (response.status, "one message a request" in response.text) == (400, True)
    assert texts(await view(server, "/r/a")) == []


async def test_nothing_in_a_batch_waits(server):
    batch = numbered(tool_call("take_task", inbox="jobs", worker="w1", wait=60), say("hi"))
    assert len((await server.post("/mcp", batch)).json()) == 2


async def test_each_call_is_charged(serve):
    server = serve(rate_write=2)
    response = await server.post("/mcp", numbered(say("one"), say("two"), say("three")))
    assert outcomes(response)[2].startswith("429")
    assert texts(await view(server, "/r/a")) == ["one", "two"]


async def test_each_call_is_checked_against_the_token(server):
    ada = await issue(server, "ada", "a")
    inside, outside = outcomes(await ada.post("/mcp", numbered(say("hi"), say("hi", "b"))))
    assert (inside[:3] != "403", outside[:3]) == (True, "403")


async def test_a_revocation_stops_the_rest(server):
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    log = server.daemon.chat.context.log
    apply = log.submit

    def after_revoking(command):
        log.submit = apply
        submit(server, RevokeToken, "ada")
        return apply(command)

    log.submit = after_revoking
    assert (await ada.post("/mcp", numbered(say("one"), say("two")))).status == 401
    assert texts(await view(bob, "/r/a")) == ["one"]


async def test_calls_past_the_bound_on_the_reply_are_not_run(server):
    await fill(server, "big", 50, "{} " + "x" * 4000)
    reads = [tool_call("read_room", room="big", format="json")] * 8
    response = await server.post("/mcp", numbered(*reads, say("late")))
    assert outcomes(response)[-1] == -32600
    assert len(response.body) < 1.5 * 2**20
    assert texts(await view(server, "/r/a")) == []
