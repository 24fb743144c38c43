"""`notifications/cancelled` ends its own client's call, and nobody else's."""

import asyncio
from threading import Event

import pytest
from mcp import Client
from twisted.internet.threads import deferToThread

from tests.access.support import issue
from tests.chat.mail import counts, send
from tests.mcp_endpoint.support import cancellation, open_session, tool_call

TAKE = tool_call("take_task", inbox="jobs", worker="w1", wait=60)


async def test_a_cancelled_take_gets_no_response_and_takes_nothing(server):
    session = await open_session(server)
    taking = server.post("/mcp", TAKE, session)
    await server.parked(1)
    assert (await server.post("/mcp", cancellation(), session)).status == 202
    response = await taking
    assert (response.headers["content-type"], response.body) == ("text/event-stream", b"")
    await send(server, to="jobs")
    assert await counts(server) == {"jobs": (1, 0, 0)}


async def test_a_cancellation_that_overtakes_its_call_still_counts(server):
    await send(server, to="jobs")
    session = await open_session(server)
    await server.post("/mcp", cancellation(), session)
    assert (await server.post("/mcp", TAKE, session)).body == b""
    assert await counts(server) == {"jobs": (1, 0, 0)}


@pytest.mark.parametrize("has_session", [True, False])
async def test_no_other_client_can_cancel_a_call(server, has_session):
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    own = await open_session(ada) if has_session else {}
    taking = ada.post("/mcp", TAKE, own)
    await server.parked(1)
    for caller, id, session in (
        (ada, 1, await open_session(ada)),
        (ada, 1, {}),
        (bob, 1, own),
        *((ada, other, own) for other in (2, "1", True, None, [1])),
    ):
        assert (await caller.post("/mcp", cancellation(id), session)).status == 202
    await send(ada, text="build it", to="jobs")
    assert "build it" in (await taking).text


async def test_only_a_cancellation_that_matches_no_call_is_charged(serve):
    server = serve(rate_read=2)
    session = await open_session(server)
    taking = server.post("/mcp", TAKE, session)
    await server.parked(1)
    replies = [await server.post("/mcp", cancellation(id), session) for id in (7, 8, 9, 1)]
    assert [each.status for each in replies] == [202, 202, 429, 202]
    assert (await taking).body == b""


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_of_two_sdk_clients_with_one_token_only_the_cancelled_one_stops(server, mode):
    """Both number their requests alike, and the one that is cancelled is first in line."""
    ada = await issue(server, "ada")
    cancel, leave = Event(), Event()

    async def take(is_cancelled):
        async with Client(f"{ada.by_url.url}/mcp", mode=mode) as client:
            taking = asyncio.create_task(client.call_tool("take_task", TAKE["params"]["arguments"]))
            if not is_cancelled:
                return (await taking).content[0].text
            await asyncio.to_thread(cancel.wait, 30)
            taking.cancel()
            await asyncio.to_thread(leave.wait, 30)
            return (await client.call_tool("read_room", {"room": "a"})).content[0].text

    def start(is_cancelled):
        return deferToThread(asyncio.run, asyncio.wait_for(take(is_cancelled), 60))

    try:
        cancelled = start(True)
        await server.parked(1)
        other = start(False)
        await server.parked(2)
        cancel.set()
        await server.parked(1)
        await send(ada, text="first", to="jobs")
        assert "first" in await other
        await send(ada, text="second", to="jobs")
        assert await counts(ada) == {"jobs": (1, 1, 0)}
    finally:
        cancel.set()
        leave.set()
    assert "second" in await cancelled
