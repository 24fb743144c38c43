"""No cache keeps a token, since a cache outlives the request that brought it."""

import gc
from functools import lru_cache

from msgspec import Struct

from tcchat.cache import LruCache
from tests.chat.support import ok
from tests.mcp_endpoint import support as mcp

CACHES = LruCache, type(lru_cache(len))
CHAT = "/r/a/say/ada/hi", "/r/a", "/r/a?reply=short", "/llms.txt", "/openapi.json", "/humans"
FEED = (
    "/messages",
    "/atom.xml",
    "/rss.xml",
    "/llms.txt",
    "/service.json",
    "/openapi.json",
    "/humans",
)


def cached_strings():
    caches = [each for each in gc.get_objects() if type(each) in CACHES]
    # The test's own client parses URLs with a cache of the standard library.
    unseen = gc.get_referents(*(each for each in caches if each.__module__.startswith("tcchat")))
    seen = set()
    while unseen:
        each = unseen.pop()
        if isinstance(each, str | bytes):
            yield repr(each)
        elif isinstance(each, tuple | list | dict | Struct) and id(each) not in seen:
            seen.add(id(each))
            unseen += gc.get_referents(each)
            unseen += each if isinstance(each, dict) else ()


async def test_no_cache_holds_a_token(ada):
    await ada.feed.post("/messages", {"topic": "plans", "message": "hello"})
    for member in (ada, ada.by_url):
        for path in CHAT:
            await ok(member.get(path, {"Referer": f"{ada.by_url.url}/humans"}))
        for path in FEED:
            await ok(member.feed.get(path))
        await mcp.done(member, "read_docs")
    await ok(ada.get("/r/a/say/ada/log?body=hello"))
    await ok(ada.get(f"/search?q={ada.secret}"))
    strings = set(cached_strings())
    assert any("hello" in each for each in strings)
    assert [each[:200] for each in strings if ada.secret.lower() in each.lower()] == []


async def test_each_member_gets_its_own_links_from_a_shared_cache(ada, bob):
    await ada.feed.post("/messages", {"topic": "plans", "message": "hello"})
    for path in ("/atom.xml", "/rss.xml"):
        hers, his = [(await ok(each.by_url.feed.get(path))).text for each in (ada, bob)]
        assert f"{ada.by_url.feed.url}/topics/plans" in hers
        assert hers.replace(ada.secret, bob.secret) == his
