import gzip
import random

import pytest
from twisted.internet.defer import Deferred, gatherResults

from tests.feed.support import fill, next_link, path_of, post, records, redact

MESSAGES, CHANGES = "/corpus/messages.jsonl", "/corpus/changes.jsonl"


def corpus_headers(response):
    named = response.headers.items()
    return {name.removeprefix("x-corpus-"): value for name, value in named if "corpus" in name}


async def test_an_empty_corpus(feed):
    snapshot = await feed.json("/corpus/snapshot.json")
    assert snapshot["sequence"] == 0
    assert snapshot["resources"] == {
        "topics": {"url": f"{feed.url}/topics", "count": 0},
        "messages": {"url": f"{feed.url}{MESSAGES}?before=0", "count": 0},
    }
    changes = await feed.get(CHANGES)
    assert changes.body == b""
    assert corpus_headers(changes) == {
        "after": "0",
        "next": "0",
        "earliest": "1",
        "has-more": "false",
    }
    await post(feed)
    assert records(await feed.get(f"{MESSAGES}?before=0")) == []


async def test_pages_keep_their_topic_and_boundary(server, feed):
    posted = await fill(server, [("a", "x"), ("b", "x")] * 2)
    await redact(server, posted[1])
    posted += await fill(server, [("a", "x"), ("b", "x")] * 2)

    first = await feed.get(f"{MESSAGES}?topic=a&before=6&limit=2")
    assert corpus_headers(first) == {"limit": "2", "offset": "0", "has-more": "true"}
    last = await feed.get(next_link(feed, first))
    assert corpus_headers(last) == {"limit": "2", "offset": "2", "has-more": "false"}
    assert next_link(feed, last) is None
    assert [each["id"] for each in records(first) + records(last)] == posted[:5:2]
    for before, count in [(4, 4), (5, 4), (6, 5), (99, 8)]:
        assert len(records(await feed.get(f"{MESSAGES}?before={before}"))) == count


async def test_the_whole_corpus_streams_plain_or_gzipped(server, feed):
    posted = await fill(server, [("t", f"line\n{n}") for n in range(2500)])
    plain = await feed.get(MESSAGES)
    assert "content-length" not in plain.headers
    assert [each["id"] for each in records(plain)] == posted
    assert (
        gzip.decompress((await feed.get(MESSAGES, {"Accept-Encoding": "gzip"})).body) == plain.body
    )


async def test_changes_are_filtered_under_global_sequences(server, feed):
    posted = await fill(server, [("a", "x"), ("b", "x")] * 2)
    reply = await post(feed, "answer", "b", posted[1])
    first = await feed.get(f"{CHANGES}?topic=b&after=1&limit=2")
    assert [each["sequence"] for each in records(first)] == [2, 4]
    assert corpus_headers(first) == {"after": "1", "next": "4", "earliest": "1", "has-more": "true"}
    assert records(await feed.get(next_link(feed, first))) == [
        {
            "sequence": 5,
            "type": "message.created",
            "resource_id": reply,
            "topic": "b",
            "message": "answer",
            "reply_to": posted[1],
            "created_at": "2027-01-15T08:00:00.000Z",
        }
    ]
    assert corpus_headers(await feed.get(f"{CHANGES}?after=99"))["next"] == "99"


@pytest.mark.parametrize("value", ["", "x", "-1", "1.5", "9" * 19, "%D9%A3"])
async def test_a_malformed_cursor_is_refused(feed, value):
    for path, name in ((CHANGES, "after"), (MESSAGES, "before")):
        response = await feed.get(f"{path}?{name}={value}")
        assert response.status == 400
        assert response.json()["message"].startswith(name)


async def test_a_wait_ends_with_a_change_to_its_topic_or_with_its_time(server, feed):
    anything = feed.get(f"{CHANGES}?wait=5")
    tea = feed.get(f"{CHANGES}?wait=5&topic=tea")
    ahead = feed.get(f"{CHANGES}?wait=1e9&after=2")
    await server.parked(3)
    await post(feed)
    assert [each["sequence"] for each in records(await anything)] == [1]
    await post(feed, topic="tea")
    assert [each["sequence"] for each in records(await tea)] == [2]
    await server.parked(1)
    await server.advance(server.settings.max_wait)
    assert records(await ahead) == []
    assert (await feed.get(f"{CHANGES}?wait=nan")).status == 400


async def test_a_wait_past_the_cap_is_refused_only_if_it_would_park(serve):
    feed = serve(feed_listen=0, max_waiters_per_ip=0).feed
    refused = await feed.get(f"{CHANGES}?wait=5")
    assert (refused.status, refused.headers["retry-after"]) == (429, "1")
    await post(feed)
    assert len(records(await feed.get(f"{CHANGES}?wait=5"))) == 1


async def mirror(feed, is_finished):
    """A client of the synchronisation protocol, step by step."""
    snapshot = await feed.json("/corpus/snapshot.json")
    copy, path = {}, path_of(feed, snapshot["resources"]["messages"]["url"]) + "&limit=7"
    while path:
        response = await feed.get(path)
        for each in records(response):
            copy[each["id"]] = each["topic"], each["message"], each["reply_to"]
        path = next_link(feed, response)
    assert len(copy) == snapshot["resources"]["messages"]["count"]

    cursor = snapshot["sequence"]
    while True:
        was_finished = is_finished()
        response = await feed.get(f"{CHANGES}?after={cursor}&limit=5")
        assert cursor >= int(response.headers["x-corpus-earliest"]) - 1
        for each in records(response):
            assert (each["resource_id"] in copy) == (each["type"] == "message.redacted")
            assert each["reply_to"] is None or each["reply_to"] in copy
            copy[each["resource_id"]] = each["topic"], each["message"], each["reply_to"]
        cursor = int(response.headers["x-corpus-next"])
        if was_finished and response.headers["x-corpus-has-more"] == "false":
            return snapshot["sequence"], copy


async def test_a_mirror_made_during_writes_ends_exact(server, feed):
    finished, halfway = [], Deferred()

    async def write(topic):
        pick, mine = random.Random(topic), []
        for count in range(60):
            mine.append(await post(feed, f"{topic} {count}", topic, pick.choice([None, *mine])))
            if count % 10 == 9:
                await redact(server, pick.choice(mine))
            if count == 20 and not halfway.called:
                halfway.callback(None)
        finished.append(topic)

    writing = gatherResults([Deferred.fromCoroutine(write(topic)) for topic in "abcd"])
    await halfway
    began_at, copy = await mirror(feed, lambda: len(finished) == 4)
    await writing
    corpus = records(await feed.get(MESSAGES))
    assert 0 < began_at < len(corpus) == 240
    assert copy == {
        each["id"]: (each["topic"], each["message"], each["reply_to"]) for each in corpus
    }
