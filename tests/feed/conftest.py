import pytest


@pytest.fixture
def server(serve):
    return serve(feed_listen=0)


@pytest.fixture
def feed(server):
    return server.feed
