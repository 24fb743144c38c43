"""Where callers are told that the feed is."""

import pytest

from tcchat.chat.rules.mirroring import Feeds
from tcchat.settings import load
from tests.access.support import issue

PUBLIC, OTHER, LOCAL = "https://feed.example", "https://other.example", "http://127.0.0.1:8081"
PLACES = ["/config", "/llms.txt", "/interop.md"]
PLACES += [f"/r/lobby{query}" for query in ("", "?reply=short", "?format=json")]


async def test_chat_says_where_the_feed_is_but_not_its_token(serve):
    feed = serve(feed_listen=0)
    secret, url = (await issue(feed, "bridge")).secret, feed.feed.url
    server = serve(bridge_url=f"{url}/t/{secret}", bridge_rooms="lobby", bridge_topic_prefix='é "')
    await server.get("/r/lobby/say/ann/hello")
    for path in PLACES:
        text = (await server.get(path)).text
        assert (url in text, secret in text) == (True, False)

    config, room = await server.json("/config"), await server.json("/r/lobby?format=json")
    assert config["feed"] == {"url": url, "mirror_url": url, "topic_prefix": 'é "'}
    assert (room["feed_url"], room["feed_topic"]) == (url, 'é "lobby')
    assert f": {url}/messages?topic=%C3%A9%20%22lobby\n" in (await server.get("/r/lobby")).text
    assert url not in (await server.get("/r/other?format=json")).text


async def test_a_private_server_tells_only_its_members(serve):
    url = serve(feed_listen=0).feed.url
    server = serve(bridge_url=url, bridge_rooms="lobby")
    secret = (await issue(server, "ann")).secret
    for path in PLACES:
        assert url not in (await server.get(path)).text
        assert url in (await server.get(f"/t/{secret}{path}")).text


@pytest.mark.parametrize("is_own", [True, False])
async def test_a_members_token_goes_into_links_to_this_servers_feed_alone(serve, is_own):
    url = serve(feed_listen=0).feed.url
    own = {"feed_listen": 0, "feed_public_url": url} if is_own else {}
    server = serve(bridge_url=url, bridge_rooms="lobby", **own)
    prefix = f"/t/{(await issue(server, 'ann')).secret}"
    await server.get(f"{prefix}/r/lobby/say/ann/hello")
    base = url + prefix * is_own
    assert f": {base}/llms.txt\n" in (await server.get(f"{prefix}/llms.txt")).text
    for path in ("/r/lobby", "/r/lobby?reply=short", "/watch?r=lobby:0", "/r/lobby/say/ann/hi"):
        assert f": {base}/messages?topic=lobby\n" in (await server.get(prefix + path)).text


@pytest.mark.parametrize(
    ("settings", "url", "mirror_url"),
    [
        ({}, None, None),
        ({"feed_listen": "8081"}, LOCAL, None),
        ({"feed_listen": "[::1]:8081"}, "http://[::1]:8081", None),
        ({"feed_listen": "0.0.0.0:8081"}, None, None),
        ({"feed_listen": "8081", "public_url": OTHER}, None, None),
        ({"feed_listen": "8081", "feed_public_url": PUBLIC, "bridge_url": LOCAL}, PUBLIC, PUBLIC),
        ({"feed_listen": "8081", "feed_public_url": PUBLIC, "bridge_url": OTHER}, PUBLIC, OTHER),
        ({"feed_listen": "9000", "feed_public_url": PUBLIC, "bridge_url": LOCAL}, PUBLIC, LOCAL),
        ({"feed_public_url": PUBLIC, "bridge_url": "http://my_feed:8081"}, PUBLIC, PUBLIC),
        ({"bridge_url": f"{OTHER}/a/t/one/t/one/"}, f"{OTHER}/a", f"{OTHER}/a"),
        ({"bridge_url": "http://t/feed"}, "http://t/feed", "http://t/feed"),
    ],
)
def test_the_address_follows_the_settings(settings, url, mirror_url):
    rooms = {"bridge_rooms": "lobby"} if "bridge_url" in settings else {}
    assert Feeds.of(load(settings | rooms, {}))[:2] == (url, mirror_url)
