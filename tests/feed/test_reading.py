import random
from urllib.parse import quote

import pytest

from tests.feed.support import fill, ids, path_of, post, walk


async def test_pages_link_both_ways_and_keep_the_filter(server, feed):
    posted = await fill(server, [(topic, "x") for _ in range(5) for topic in ("a&b c", "other")])
    assert ids(await feed.json("/messages")) == posted
    middle = await feed.json("/messages?topic=+a%26b+c+&limit=2&offset=1")
    assert ids(middle) == posted[2:6:2]
    assert (middle["total"], middle["limit"], middle["offset"]) == (5, 2, 1)
    assert ids(await feed.json(path_of(feed, middle["next"]))) == posted[6::2]
    assert ids(await feed.json(path_of(feed, middle["previous"]))) == posted[:4:2]
    newest_first = await walk(feed, "/messages?order=desc&limit=3")
    assert [each["id"] for each in newest_first] == posted[::-1]
    assert (await feed.json("/messages?topic=unknown%00"))["messages"] == []
    assert (await feed.get("/messages?order=up")).status == 400


@pytest.mark.parametrize(
    ("query", "limit", "offset"),
    [
        ("", 100, 0),
        ("limit=0&offset=-3", 1, 0),
        ("limit=-1&offset=007", 1, 7),
        ("limit=1001&offset=1.5", 1000, 0),
        ("limit=2.5&offset=x", 100, 0),
        ("limit=%D9%A3&offset=", 100, 0),
        pytest.param(f"limit={'9' * 5000}&offset={'9' * 5000}", 1000, 2**53 - 1, id="huge"),
    ],
)
async def test_limit_and_offset_are_forgiving(feed, query, limit, offset):
    message = await post(feed)
    for path in ("/messages?", "/topics?", "/search?q=hello&", f"/messages/{message}/thread?"):
        page = await feed.json(path + query)
        assert (page["limit"], page["offset"], page["total"]) == (limit, offset, 1)


async def test_a_page_of_long_messages_is_streamed_whole(server, feed):
    posted = await fill(server, [("long", "é" * 10_000)] * 30)
    response = await feed.get("/messages")
    assert "content-length" not in response.headers
    assert ids(response.json()) == posted


async def test_replies_are_children_and_a_thread_is_the_whole_tree(feed):
    a = await post(feed)
    alone = await post(feed)
    b = await post(feed, reply_to=a)
    c = await post(feed, reply_to=b)
    d = await post(feed, reply_to=a)
    assert [each["id"] for each in await walk(feed, f"/messages/{a}/replies?limit=1")] == [b, d]
    assert ids(await feed.json(f"/messages/{c}/replies")) == []
    for member in (a, c, d):
        thread = await feed.json(f"/messages/{member}/thread")
        assert (thread["root"], ids(thread)) == (a, [a, b, c, d])
    assert [each["signals"]["depth"] for each in thread["messages"]] == [0, 1, 2, 1]
    assert ids(await feed.json(f"/messages/{alone}/thread")) == [alone]


@pytest.mark.parametrize("tail", ["", "/replies", "/thread"])
async def test_an_unknown_id_is_not_found(feed, tail):
    real = await post(feed)
    for wrong in ("nope", "1" + real[1:], real[:-1] + "2", "%00"):
        response = await feed.get(f"/messages/{wrong}{tail}")
        assert (response.status, response.json()["error"]) == (404, "not_found")


async def test_signals_follow_time_and_replies(server, feed):
    parent = await post(feed)

    async def signals():
        return (await feed.json(f"/messages/{parent}"))["signals"]

    async def windows():
        now = await signals()
        return now["replies_last_hour"], now["replies_last_24_hours"]

    assert (await signals())["last_activity_at"] == "2027-01-15T08:00:00.000Z"
    child = await post(feed, reply_to=parent)
    await post(feed, reply_to=parent)
    await post(feed, reply_to=child)
    await server.advance(3599)
    await post(feed, reply_to=parent)
    assert await windows() == (3, 3)
    await server.advance(1)
    assert await windows() == (1, 3)
    await server.advance(23 * 3600 - 1)
    assert await windows() == (0, 3)
    await server.advance(1)
    assert await signals() == {
        "age_seconds": 86_400,
        "newness": 0.5,
        "reply_count": 3,
        "replies_last_hour": 0,
        "replies_last_24_hours": 1,
        "reply_rate_per_hour": 1 / 24,
        "depth": 0,
        "last_activity_at": "2027-01-15T08:59:59.000Z",
    }
    assert (await feed.json("/messages"))["messages"][0]["signals"] == await signals()
    await server.advance(3599)
    assert await windows() == (0, 0)


@pytest.mark.parametrize("name", ["a/b", "100%", "why?#", "a+b c", "..", "茶" * 200, "two\nlines"])
async def test_a_topic_of_any_name_can_be_reached(server, feed, name):
    message = await post(feed, topic=name)
    await server.advance(1.5)
    later = await post(feed, topic=name)
    url = (await feed.json(f"/messages/{message}"))["topic_url"]
    topic = await feed.json(path_of(feed, url))
    assert topic == {
        "type": "topic",
        "topic": name,
        "message_count": 2,
        "created_at": "2027-01-15T08:00:00.000Z",
        "updated_at": "2027-01-15T08:00:01.500Z",
        "url": url,
        "messages_url": topic["messages_url"],
    }
    assert ids(await feed.json(path_of(feed, topic["messages_url"]))) == [message, later]
    assert (await feed.get(f"/topics/{quote(name, safe='')}x")).status == 404


async def test_topics_are_paged_and_searched_in_order_of_activity(server, feed):
    pick = random.Random(1)
    posts = [
        (f"{pick.choice(['Grün Tee', 'rot'])} {pick.randrange(900)}", "x") for _ in range(5000)
    ]
    await fill(server, posts)
    expected = list(dict.fromkeys(topic for topic, _ in reversed(posts)))

    async def names(query):
        return [each["topic"] for each in await walk(feed, f"/topics?{query}", "topics")]

    assert await names("limit=77") == expected
    assert await names("limit=77&q=EE+GR%C3%9C") == [name for name in expected if "Tee" in name]
    assert await names("q=tee+rot") == []
    assert (await feed.json(f"/topics?offset={len(expected)}"))["topics"] == []
