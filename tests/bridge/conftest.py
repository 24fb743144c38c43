import pytest
import pytest_twisted

from tests.bridge.proxy import Proxy
from tests.bridge.support import Rig


@pytest_twisted.async_yield_fixture()
async def proxy_to():
    proxies = []

    def start(url, **options):
        proxies.append(Proxy(url, **options))
        return proxies[-1]

    yield start
    for proxy in proxies:
        await proxy.close()


@pytest.fixture
def bridge(proxy_to, serve):
    """Start a feed, a proxy, and a chat server with these settings that mirrors through it."""

    def start(strips_key=False, **settings):
        feed = serve(feed_listen=0).feed
        proxy = proxy_to(feed.url, strips_key=strips_key)
        chat = serve(**{"bridge_url": proxy.url, "bridge_rooms": "lobby,team-*", **settings})
        return Rig(chat, feed, proxy)

    return start


@pytest.fixture
def rig(bridge):
    return bridge()


@pytest.fixture(params=["keyed", "plain"])
def either_rig(request, bridge):
    return bridge(strips_key=request.param == "plain")
