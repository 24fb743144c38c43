import gc
import inspect
from contextlib import AsyncExitStack

import pytest
import pytest_twisted
from hypothesis import HealthCheck, settings
from twisted.logger import formatEvent, globalLogPublisher

from tests.support.process import Process
from tests.support.server import Server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(name, obj):
    """Run every `async def` test on the reactor."""
    if name.startswith("test") and inspect.iscoroutinefunction(obj):
        pytest_twisted.ensureDeferred(obj)


@pytest.fixture(autouse=True)
def logged_failures():
    """Fail a test that logs a traceback or drops a failed Deferred, unless it clears this list."""
    failures = []

    def observe(event):
        if event.get("log_failure"):
            failures.append(f"{formatEvent(event)}\n{event['log_failure'].getTraceback()}")

    globalLogPublisher.addObserver(observe)
    yield failures
    gc.collect(1)
    globalLogPublisher.removeObserver(observe)
    assert not failures, "\n".join(failures)


@pytest.fixture
def log_lines():
    lines = []

    def observe(event):
        lines.append(formatEvent(event))

    globalLogPublisher.addObserver(observe)
    yield lines
    globalLogPublisher.removeObserver(observe)


@pytest_twisted.async_yield_fixture()
async def serve(tmp_path, logged_failures):
    """Start an in-process daemon with the given settings, and rate limits lifted unless given."""
    servers = []

    def start(root=None, **settings):
        servers.append(Server(root or tmp_path / f"root{len(servers)}", **settings))
        stops.push_async_callback(servers[-1].stop)
        return servers[-1].start()

    # All are stopped even if one fails to: a daemon left running would keep pytest from exiting.
    async with AsyncExitStack() as stops:
        yield start


@pytest.fixture
def server(serve):
    return serve()


@pytest_twisted.async_yield_fixture()
async def spawn(tmp_path):
    """Like `serve`, but awaited, and in a process of its own on the real clock."""
    processes = []

    def start(root=None, **settings):
        processes.append(Process(root or tmp_path / f"spawned{len(processes)}", **settings))
        return processes[-1].start()

    yield start
    for process in processes:
        await process.kill()
