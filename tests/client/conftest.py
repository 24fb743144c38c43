import os
import time

import pytest
import pytest_twisted
from twisted.internet import reactor

from tcchat.client import Client
from tests.client.support import Blocking, Command, LossyProxy
from tests.support.process import BIN


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch, tmp_path):
    for name in [each for each in os.environ if each.startswith(("TCCHAT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def same_date(server):
    """A signed take carries the client's time, which the server compares with its own."""
    server.wall_offset = time.time() - server.clock.seconds()


@pytest.fixture
def run(tmp_path, server):
    """Start a program, aimed at `server` unless it is told otherwise."""
    started = []

    def start(*arguments, stdin=b"", piped=False, **variables):
        variables = os.environ | {"TCCHAT_URL": server.url} | variables
        started.append(Command(tmp_path / f"run{len(started)}", arguments, stdin, piped, variables))
        return started[-1]

    yield start
    for command in started:
        command.process.kill()
        command.process.wait()


@pytest.fixture
def tcchat(run):
    return lambda *arguments, **more: run(BIN / "tcchat", *arguments, **more)


@pytest.fixture(params=[Client, Blocking], ids=["blocking", "async"])
def connect(request):
    """Makes each kind of client in turn. Call its methods with `in_thread`."""
    clients = []

    def make(*arguments, **keywords):
        clients.append(request.param(*arguments, **keywords))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest_twisted.async_yield_fixture()
async def lossy(server):
    proxy = LossyProxy(server.url)
    port = reactor.listenTCP(0, proxy, interface="127.0.0.1")
    proxy.url = f"http://127.0.0.1:{port.getHost().port}"
    yield proxy
    await port.stopListening()
