"""SIGKILL of either side, between a post's commit and its reply."""

import pytest

from tests.bridge.proxy import answer, relay
from tests.bridge.support import mirrored
from tests.support.client import Client, until

TEXTS = [f"message {number}" for number in range(20)]


@pytest.mark.parametrize("strips_key", [False, True], ids=["keyed", "plain"])
@pytest.mark.parametrize("victim", ["chat", "feed"])
async def test_each_message_arrives_once_across_a_kill(spawn, proxy_to, victim, strips_key):
    feed = await spawn(feed_listen=0)
    proxy = proxy_to(feed.feed.url, strips_key=strips_key)
    chat = await spawn(bridge_url=proxy.url, bridge_rooms="lobby")
    doomed = chat if victim == "chat" else feed
    replied = []

    async def kill_after_the_commit(exchange):
        await exchange.forward()
        doomed.process.kill()
        await until(lambda: doomed.process.poll() is not None)
        exchange.drop()

    async def relay_and_note(exchange):
        await relay(exchange)
        replied.append(exchange.body["message"])

    # Held back at first, so that the kill falls in the middle of one long turn.
    proxy.outage = answer(503)
    for text in TEXTS:
        assert (await chat.chat.post("/r/lobby", {"from": "ann", "text": text})).status == 200
    proxy.script += [*[relay] * 7, kill_after_the_commit, *[relay_and_note] * 40]
    proxy.outage = None
    await until(lambda: doomed.process.poll() is not None, 60)

    await doomed.kill()
    await doomed.start()
    await proxy.upstream.close()
    proxy.upstream = Client(feed.feed.url)
    await until(lambda: any(TEXTS[-1] in text for text in replied), 60)

    assert [each["text"] for each in await mirrored(feed.feed)] == TEXTS
    assert "Traceback" not in chat.log
    assert "lobby" not in chat.log
