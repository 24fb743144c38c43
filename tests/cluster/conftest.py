import pytest
import pytest_twisted

from tests.cluster.support import nats_servers, start_together


@pytest_twisted.async_yield_fixture()
async def start_nats(tmp_path):
    started = []

    async def start(how_many):
        started.extend(nats_servers(tmp_path, how_many))
        await start_together(started)
        return started

    yield start
    for server in started:
        server.kill()


@pytest_twisted.async_fixture()
async def broker(start_nats):
    """One NATS server, for what needs no election."""
    [server] = await start_nats(1)
    return server


@pytest.fixture
def options(broker):
    return {"cluster_url": broker.url, "cluster_replicas": 1}
