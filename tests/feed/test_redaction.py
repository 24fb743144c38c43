import shutil

import pytest

from tcchat.refusal import NotFound
from tests.feed.support import ids, post, records, redact, search

KEY = {"Idempotency-Key": "0123456789abcdef"}
SECRET = {"topic": "general", "message": "a secret"}


async def test_the_text_leaves_every_representation(server, feed):
    message = (await feed.post("/messages", SECRET, KEY)).json()["id"]
    reply = await post(feed, reply_to=message)
    url = f"/messages/{message}"
    reads = [(url, {"Accept": kind}) for kind in ("*/*", "text/markdown", "application/ld+json")]
    reads += [
        (path, {})
        for path in (
            *("/messages", f"{url}/thread", "/search?q=general", "/atom.xml", "/rss.xml"),
            *("/corpus/messages.jsonl?before=1", "/corpus/changes.jsonl"),
        )
    ]
    before = [await feed.get(*read) for read in reads]
    assert all("secret" in response.text for response in before)

    await redact(server, message)
    for (path, headers), old in zip(reads, before, strict=True):
        response = await feed.get(
            path, {**headers, "If-None-Match": old.headers.get("etag", '"x"')}
        )
        assert response.status == 200
        assert "secret" not in response.text
    assert (await feed.post("/messages", SECRET, KEY)).json()["message"] == ""
    assert (await feed.json(url))["redacted"] is True
    assert ids(await feed.json(f"{url}/thread")) == [message, reply]


async def test_a_redaction_is_one_change_and_wakes_waiters(server, feed):
    message = await post(feed)
    await server.advance(2)
    waiting = feed.get("/corpus/changes.jsonl?after=1&topic=general&wait=5")
    await server.parked(1)
    await redact(server, message)
    [change] = records(await waiting)
    assert (change["type"], change["resource_id"]) == ("message.redacted", message)
    assert change["created_at"] == "2027-01-15T08:00:02.000Z"

    await redact(server, message)
    with pytest.raises(NotFound):
        await redact(server, "nope")
    assert (await feed.json("/corpus/snapshot.json"))["sequence"] == 2


async def test_search_forgets_even_if_the_index_missed_it_or_is_rebuilt(server):
    message, kept = await post(server.feed, "secret"), await post(server.feed, "secret")
    assert await search(server.feed, "secret") == [message, kept]
    await redact(server, message)
    await server.restart()
    assert await search(server.feed, "secret") == [kept]

    await server.stop()
    shutil.rmtree(server.root / "feed" / "search")
    assert await search(server.start().feed, "secret") == [kept]
