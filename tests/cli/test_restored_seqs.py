"""A restore gives no seq out twice, and every reader passes over the gap that it leaves."""

import json
import shutil
import time

import pytest
import pytest_twisted
from hypothesis import given
from hypothesis import strategies as st

from tcchat.storage.gaps import between
from tests.cli.operating import OldData, fails, line, operate, succeeds
from tests.formats import recording
from tests.formats.test_formats import RECORDINGS
from tests.support.server import START

STORED = [1, 2, 3, 6, 7, 10, 11]
UNDONE = "undone when the server was restored"


async def say(server, text="hello", room="lobby", query=""):
    return (await server.json(f"/r/{room}/say/ada/{text}?format=json{query}"))["posted"]["seq"]


async def post(server):
    await server.feed.post("/messages", {"topic": "t", "message": "hello"})
    return (await server.feed.json("/corpus/snapshot.json"))["sequence"]


def seqs(page):
    return [each["seq"] for each in page["messages"]]


async def write_with_gaps(server, tmp_path, room="lobby"):
    """Messages are a second apart."""
    for kept, undone in ((3, 2), (2, 2), (2, 0)):
        for _ in range(kept):
            await server.advance(1)
            await say(server, f"kept-at-{server.clock.seconds():.0f}", room)
        if undone:
            await operate(server, True, "backup", copy := tmp_path / f"copy{kept}")
            for number in range(undone):
                await say(server, f"undone{number}", room)
            await operate(server, False, "restore", copy)


@pytest_twisted.async_fixture()
async def gapped(server, tmp_path):
    await write_with_gaps(server, tmp_path)
    return server


@given(st.lists(st.integers(1, 30), unique=True), st.integers(1, 32), st.integers(0, 32), st.data())
def test_the_numbers_between_behave_as_their_list_would(bounds, first, last, data):
    bounds.sort()
    gaps = tuple(zip(bounds[::2], (each - 1 for each in bounds[1::2]), strict=False))
    expected = [n for n in range(first, last + 1) if not any(a <= n <= b for a, b in gaps)]
    part = data.draw(st.slices(len(expected)))
    assert list(between(gaps, first, last)) == expected
    assert list(between(gaps, first, last)[part]) == expected[part]


@pytest.mark.parametrize("limit", [1, 2, 50])
async def test_a_search_passes_over_gaps_and_stays_in_its_room(server, tmp_path, limit):
    await write_with_gaps(server, tmp_path, "plans")
    await say(server, "kept-secret", "p-hidden")  # it is stored just before the other room
    path, hits = f"/search?q=kept&limit={limit}&format=json", []
    while path:
        page = await server.json(path)
        path, hits = page["next"], hits + page["hits"]
    assert [(each["room"], each["seq"]) for each in hits] == [("plans", n) for n in STORED[::-1]]
    assert (await server.json("/search?q=secret&format=json"))["hits"] == []


async def test_every_read_passes_over_gaps(gapped):
    async def read(query):
        return await gapped.json(f"/r/lobby?format=json&limit=3&{query}")

    for cursor in range(13):
        above, below = [n for n in STORED if n > cursor], [n for n in STORED if n < cursor]
        for only in ("", "&q=kept"):
            page = await read(f"after={cursor}{only}")
            assert (seqs(page), page["has_more"], page["dropped"]) == (above[:3], len(above) > 3, 0)
            assert not cursor or seqs(await read(f"before={cursor}{only}")) == below[-3:]
            news = await gapped.json(f"/watch?format=json&limit=3&r=lobby:{cursor}{only}")
            assert [n for each in news["rooms"] for n in seqs(each)] == above[:3]
        page = await read(f"since={cursor}")
        assert (seqs(page), page["skipped"]) == (above[-3:], len(above[:-3]))
        export = await gapped.get(f"/r/lobby/export?after={cursor}")
        assert [json.loads(each)["seq"] for each in export.text.splitlines()] == above
        for view in ("", "&max_chars=4000"):
            text = (await gapped.get(f"/r/lobby?after={cursor}{view}")).text
            assert text.count("kept-at") == len(above)

    assert seqs(await read("")) == [7, 10, 11]
    assert "?after=1&limit=4" in (await gapped.get("/r/lobby?since=1&limit=2")).text
    assert "seq 11" in (await gapped.get("/rooms")).text
    as_of = (await read("after=3"))["messages"][1]["ts"]
    [head] = (await gapped.json(f"/heads?r=lobby&as_of={as_of}"))["named"]
    assert (head["seq_as_of"], head["gaps"]) == (7, [[4, 5], [8, 9]])
    await gapped.restart()  # the reply to a write renders ahead, into an empty cache
    assert seqs(await gapped.json("/r/lobby/say/ada/last?format=json")) == [*STORED, 12]


async def test_what_names_an_undone_seq_is_refused_with_that_reason(gapped):
    for path, status in {
        "/r/lobby/m/4": 404,
        "/r/lobby/m/4?after=4&ask=1&wait=5": 404,
        "/r/lobby/m/9/raw": 404,
        "/r/lobby/say/bob/answer?re=5": 400,
        "/r/lobby/say/bob/task?to=cy&needs=8": 400,
    }.items():
        reply = await gapped.get(path)
        assert (reply.status, UNDONE in reply.text) == (status, True), reply.text
    assert "holds no message 4" in await fails("redact", "--root", gapped.root, "lobby", 4)

    await say(gapped, "answer", query="&re=3")
    assert (await gapped.json("/r/lobby/m/3?format=json"))["answers"][0]["seq"] == 12
    await operate(gapped, True, "redact", "lobby", 6)
    assert (await gapped.get("/r/lobby")).text.count("kept-at") == len(STORED) - 1
    await operate(gapped, True, "drop", "lobby")
    assert await say(gapped) == 13
    await succeeds("verify", "--root", gapped.root)


async def test_a_ring_is_trimmed_across_gaps(serve, tmp_path):
    server = serve(max_room_bytes=900)
    await write_with_gaps(server, tmp_path)
    written, floors = list(STORED), set()
    while max(floors, default=0) < 11:
        written.append(await say(server, f"more-up-to-{len(written):04}"))
        page = await server.json("/r/lobby?format=json&after=0")
        assert seqs(page) == written[page["dropped"] :]
        floors.add(page["first_retained_seq"])
    assert {3, 6, 7, 10} <= floors <= set(written)
    await succeeds("verify", "--root", server.root)


async def test_messages_expire_across_gaps(serve, tmp_path):
    server = serve(ephemeral_ttl_seconds=60, reap_seconds=2)
    await write_with_gaps(server, tmp_path, "e-room")
    await server.advance(53.5)
    for expired in range(len(STORED) + 1):
        page = await server.json("/r/e-room?format=json&after=0")
        assert (seqs(page), page["dropped"]) == (STORED[expired:], expired)
        await server.advance(1)
    assert await say(server, room="e-room") == 12
    await succeeds("verify", "--root", server.root)


async def test_with_the_old_root_seqs_go_on_from_its_heads(server, tmp_path):
    await say(server)
    await operate(server, True, "backup", copy := tmp_path / "copy")
    await server.restart(feed_listen=0)
    for expected in (1, 2, 3):
        assert (await say(server, f"m{expected}", "later"), await post(server)) == (expected,) * 2
        assert "go on from" in await operate(server, False, "restore", copy)
    assert (await say(server, "again"), await say(server, room="new")) == (2, 1)
    assert "later" not in (await server.get("/rooms")).text
    await succeeds("verify", "--root", server.root)


@pytest.mark.parametrize("is_replaced", [False, True], ids=["missing", "made anew"])
async def test_without_the_old_root_each_restore_starts_above_the_last(
    serve, tmp_path, is_replaced
):
    server = serve(feed_listen=0)
    server.wall_offset = time.time() - START - 10
    await say(server)
    await operate(server, True, "backup", copy := tmp_path / "copy")
    given = []
    for options in ([], [], ["--skip", 10**9], None):
        await say(server, "one")
        given.append([await say(server), await say(server, room="later"), await post(server)])
        if options is None:
            break
        await server.stop()
        shutil.rmtree(server.root)
        if is_replaced:
            server.wall_offset += 1
            await say(server.start())
            await server.stop()
        out = await succeeds("restore", "--root", server.root, copy, "--open", *options)
        assert "seqs skip" in out
        server.start()
    for first, second, third, raised in zip(*given, strict=True):
        assert first + 10**6 < second < third < 10**9 < raised
    assert "at most" in await fails("restore", "--root", server.root, copy, "--skip", 10**15)
    await succeeds("verify", "--root", server.root)


async def test_an_import_after_a_restore_keeps_its_seqs(server, tmp_path):
    old = OldData(tmp_path / "old", time.time())
    old.room("theirs", [line(1), line(2)])
    await say(server)
    await operate(server, True, "backup", copy := tmp_path / "copy")
    await operate(server, True, "import", old.path)
    assert await say(server, room="theirs") == 3

    await operate(server, False, "restore", copy)
    await operate(server, True, "import", old.path)
    await say(server, room="theirs")
    assert seqs(await server.json("/r/theirs?format=json")) == [1, 2, 4]
    await succeeds("verify", "--root", server.root)


@pytest.mark.parametrize("formats", RECORDINGS)
async def test_a_backup_of_every_format_restores(serve, tmp_path, formats):
    recorded = json.loads(RECORDINGS[formats].read_text())
    recording.restore(copy := tmp_path / "copy", recorded)
    await succeeds("restore", "--root", root := tmp_path / "root", copy, "--open")
    await succeeds("access", "--root", root, "open")
    server = serve(root, **recording.SETTINGS)
    server.wall_offset = recording.ELAPSED
    before = await server.json("/r/lobby?format=json")
    assert seqs(before)
    seq = await say(server)
    assert seq > 10**6 < await post(server)
    assert seqs(await server.json("/r/lobby?format=json")) == [*seqs(before), seq]
    await succeeds("verify", "--root", root)
