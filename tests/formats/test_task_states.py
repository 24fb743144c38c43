"""Tasks gain their states, in a store that the last release of format 3 really wrote."""

import resource
import shutil
import time
from functools import partial
from types import SimpleNamespace

import pytest
import pytest_twisted

from tests.chat.support import DAY, fill, ok, reap_after, refused, seqs, view
from tests.cli.operating import succeeds
from tests.faults.support import eventually
from tests.formats.old_work import DELAY, LEASE, ROWS, check_work_goes_on, leave_work, rows, shown
from tests.support.process import Process
from tests.support.releases import FORMAT_3, checked_out

SETTINGS = {"max_room_bytes": 2000}


@pytest_twisted.async_fixture(scope="module")
async def written(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-3")
    old = Process(directory / "root", checked_out(FORMAT_3, directory), **SETTINGS)
    try:
        await old.start()
        work = await leave_work(old.chat)
        await ok(old.chat.get("/r/p-ring/say/ada/outlives?to=slow"))
        await ok(old.chat.get(f"/r/p-ring/say/ada/{'x' * 1950}"))
        return SimpleNamespace(
            root=old.root, work=work, at=time.time(), shown=await shown(old.chat)
        )
    finally:
        await old.stop()


@pytest.fixture
def root(written, tmp_path):
    return shutil.copytree(written.root, tmp_path / "old")


@pytest.fixture
def start(serve, root, written, monkeypatch):
    def start_after(downtime):
        monkeypatch.setattr("tests.support.server.START", written.at + downtime)
        return serve(root, **SETTINGS)

    return start_after


async def test_pending_work_keeps_its_place_and_ticket_and_gains_a_state(start, written):
    server = start(0)
    await succeeds("verify", "--root", server.root)
    assert await shown(server) == written.shown
    await check_work_goes_on(server, written.work)
    await fill(server, "jobs", 40)
    await succeeds("verify", "--root", server.root)


async def test_a_task_that_had_outlived_its_ring_is_listed_and_answered(start):
    server = start(0)
    assert seqs(await view(server, "/r/p-ring")) == [2]
    assert (await view(server, "/tasks?r=p-ring"))["counts"] == {"ready": 1}
    assert (await view(server, "/r/p-ring/say/slow/ok?re=1"))["posted"]["outcome"] == "done"
    await succeeds("verify", "--root", server.root)


async def test_a_lease_and_a_delay_keep_the_time_that_they_had_left(start):
    server = start(0)

    async def states_after(seconds):
        await reap_after(server, seconds)
        return [row[2] for row in (await rows(server))[:2]]

    assert await states_after(LEASE - 60) == ["held", "waiting"]
    assert await states_after(61) == ["ready", "waiting"]
    assert await states_after(DELAY - LEASE) == ["ready", "ready"]


async def test_the_time_that_an_upgrade_takes_ends_a_delay_but_no_lease(start):
    server = start(DAY)
    await reap_after(server, 1)
    assert await rows(server) == [ROWS[0], (2, "builds", "ready", 1, None), *ROWS[2:]]


async def test_reading_tools_take_it_as_it_is(root, tmp_path):
    before = (root / "chat/data.mdb").read_bytes()
    await succeeds("backup", "--root", root, tmp_path / "copy")
    await succeeds("status", "--root", root)
    assert "jobs" in await succeeds("ls", "rooms", "--root", root)
    for each in (root, tmp_path / "copy"):
        assert "chat: ok\n" in await succeeds("verify", "--root", each)
    assert (root / "chat/data.mdb").read_bytes() == before


async def test_on_a_full_disk_it_gives_no_wrong_answer(spawn, root, written):
    most = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (8192, most))
    daemon = await spawn(root, popen={"preexec_fn": limit}, **SETTINGS)
    chat = daemon.chat
    assert await shown(chat) == written.shown
    for seq, state in ((1, "held"), (2, "waiting"), (5, "ready")):
        assert (await view(chat, f"/r/jobs/m/{seq}"))["states"] == {"builds": state}
    for path in ("/tasks", "/tasks?r=jobs&wait=5", "/inbox/builds?trust=~cy"):
        await refused(chat.get(path), "503")
    assert (await chat.get("/inbox/builds/take/w2")).status in (503, 507)
    assert "Traceback" not in daemon.log

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (most, most))
    await eventually(lambda: is_written(chat))
    await check_work_goes_on(chat, written.work)
    await succeeds("verify", "--root", root)


async def is_written(chat):
    return (await chat.get("/kv/disk/has/set/room")).status == 200
