"""Every released format still opens, whole, and takes writes."""

import json
import re
import resource
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from tcchat.cli.stores import CHAT, FEED
from tcchat.storage.database import Database
from tests.chat.support import DAY, ID, ok, reap_after, refused, seqs, stored, stored_messages, view
from tests.cli.operating import succeeds
from tests.formats.recording import ADA, DEE, ELAPSED, REVOKED, SCOPED, SETTINGS, replies, restore
from tests.support.keys import Key

RECORDINGS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.json"))}
LISTING_VERSION = re.compile(r',\n "version": \d+(?=,\n "notes")')
NO_STATES = '"states":{},'


@pytest.fixture(params=RECORDINGS)
def recording(request):
    return json.loads(RECORDINGS[request.param].read_text())


@pytest.fixture
def root(tmp_path, recording):
    restore(tmp_path / "old", recording)
    return tmp_path / "old"


@pytest.fixture
def server(serve, root):
    server = serve(root, **SETTINGS)
    server.wall_offset = ELAPSED
    return server


def format_of(root, schema):
    with closing(Database(root, schema, readonly=True)) as database, database.read() as txn:
        return int(txn.get(b"format", db=database.meta))


def test_the_current_formats_are_recorded():
    assert f"chat-{CHAT.version}-feed-{FEED.version}" in RECORDINGS


async def check_replies(server, recording):
    """They are the same, but that a listing has since gained its version, and a thread states."""
    given = await replies(server, recording["replies"])
    for path, recorded in recording["replies"]["chat"].items():
        if not LISTING_VERSION.search(recorded):
            given["chat"][path] = LISTING_VERSION.sub("", given["chat"][path])
        if NO_STATES not in recorded:
            given["chat"][path] = given["chat"][path].replace(NO_STATES, "")
    assert given == recording["replies"]


async def test_it_gives_the_replies_that_its_release_gave(server, recording):
    await check_replies(server, recording)


@pytest.mark.parametrize("recording", ["chat-3-feed-2", "chat-4-feed-3"], indirect=True)
async def test_its_tokens_keep_their_rights(server):
    await refused(server.get(f"/t/{REVOKED}/r/lobby"), "401")
    await refused(server.get(f"/t/{SCOPED}/r/lobby"), "403")
    await refused(server.get(f"/t/{SCOPED}/r/p-team/say/eve/hi"), "403 your token is read-only")
    await refused(server.get("/r/lobby/say/dee/hi"), "403")
    assert (await view(server, f"/t/{DEE}/r/lobby/say/dee/hi"))["posted"]["verified"]
    assert seqs(await view(server, f"/t/{SCOPED}/inbox/eve?trust=dee")) == [1]
    assert seqs(await view(server, f"/t/{SCOPED}/inbox/eve")) == [1, 2]


async def test_reading_tools_take_it_as_it_is(root, tmp_path):
    before = (root / "chat/data.mdb").read_bytes()
    await succeeds("backup", "--root", root, tmp_path / "copy")
    await succeeds("status", "--root", root)
    for each in (root, tmp_path / "copy"):
        assert await succeeds("verify", "--root", each) == "chat: ok\nfeed: ok\n"
    assert (root / "chat/data.mdb").read_bytes() == before


async def test_a_daemon_marks_it_so_that_an_older_one_refuses_it(server):
    await server.stop()
    assert [format_of(server.root, each) for each in (CHAT, FEED)] == [CHAT.version, FEED.version]


async def test_it_is_served_from_a_full_disk(spawn, root, recording):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (8192, 8192))
    daemon = await spawn(root, popen={"preexec_fn": limit})
    export = "/r/ring/export"
    assert (await ok(daemon.chat.get(export))).text == recording["replies"]["chat"][export]
    assert (await view(daemon.chat, "/inbox/nobody"))["messages"] == []


async def test_writes_go_on_from_it(server):
    await ok(server.get(f"/r/lobby/say/cy/once?id={ID}"))
    assert seqs(await view(server, "/r/lobby/say/cy/more")) == [1, 2, 3, 4, 5]
    assert seqs(await view(server, "/r/reaped/say/cy/again")) == [2]
    assert seqs(await view(server, "/r/ring/say/cy/more"))[-1] == 42
    await refused(server.get(ADA.say("ring", 5, "trimmed")), "400 nonce 5 is not greater")
    await refused(server.get(Key("blocked").say("lobby", 1, "hi")), "403")
    await ok(server.get("/r/lobby/say/cy/task?to=new&re=1&body=a%0Ab"))
    assert (await view(server, "/inbox/new/take/w"))["messages"][0]["content"] == "a\nb"
    await refused(server.get("/r/d-ours/say/cy/hi"), "403 /r/d-ours is owned")
    with server.daemon.chat.context.store.read() as snapshot:
        names = ["d-ours", "e-brief", "events", "lobby", "p-hidden", "reaped", "ring"]
        assert [each for each in snapshot.room_names() if each != "p-team"] == names
        assert list(snapshot.room_names("e", after="e-brief")) == ["events"]
    await succeeds("verify", "--root", server.root)


@pytest.mark.parametrize("days", [-365, 30], ids=["stuck in next year", "long stopped"])
async def test_it_loses_nothing_to_its_old_times_and_follows_the_clock(serve, root, days):
    server = serve(root, **SETTINGS)
    server.wall_offset = days * DAY
    await server.restart()
    await reap_after(server, 7 * DAY - 1)
    assert seqs(await view(server, "/r/lobby")) == [1, 2, 3, 4]
    await ok(server.get("/kv/room-owners/d-ours"))
    today = time.strftime("%F", time.gmtime(server.components.runtime.wall()))
    assert (await view(server, "/kv/n/k/set/v?ttl=1"))["ts"].startswith(today)
    posted = await server.feed.post("/messages", {"topic": "t", "message": "m"})
    assert posted.json()["created_at"].startswith(today)
    await reap_after(server, 1)
    await refused(server.get("/kv/n/k"), "404")
    await refused(server.get("/kv/room-owners/d-ours"), "404")
    await refused(server.get(ADA.claim("d-ours")), "403 nonce 1 was already used")
    await succeeds("verify", "--root", server.root)


async def test_a_migration_goes_in_steps(serve, root, recording, monkeypatch):
    monkeypatch.setattr("tcchat.chat.store.formats._ROOMS_PER_STEP", 2)
    server = serve(root, **SETTINGS)
    server.wall_offset = ELAPSED
    await check_replies(server, recording)
    assert stored(server)["rooms"] == []


async def test_everything_in_it_expires(server):
    await reap_after(server, 8 * DAY)
    assert [room["room"] for room in (await view(server, "/rooms"))["rooms"]] == ["events"]
    assert stored_messages(server).keys() == {"events"}
    await succeeds("verify", "--root", server.root)
