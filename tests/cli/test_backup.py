import resource
from functools import partial

import pytest
from twisted.internet.defer import Deferred

from tests.cli.operating import fails, flip_page_holding, operate, succeeds


async def test_a_backup_under_writes_is_consistent_and_holds_what_was_acknowledged(serve, tmp_path):
    server, copy = serve(), tmp_path / "copy"
    await server.get("/r/lobby/say/ada/first")
    backup = Deferred.fromCoroutine(operate(server, True, "backup", copy))
    while not backup.called:
        await server.get("/r/lobby/say/ada/more?reply=short")
    await backup
    await succeeds("verify", "--root", copy)
    copied = (await serve(copy).get("/r/lobby/export")).body
    assert b"first" in copied
    assert (await server.get("/r/lobby/export")).body.startswith(copied)


async def test_a_copy_is_private_and_holds_no_trace_of_redacted_text(server, tmp_path):
    await server.get("/r/lobby/say/ada/unspeakable")
    await server.get("/r/lobby/say/ada/speakable")
    await operate(server, True, "redact", "lobby", 1)
    await operate(server, False, "backup", copy := tmp_path / "copy")
    data = (copy / "chat/data.mdb").read_bytes()
    assert b"speakable" in data
    assert b"unspeakable" not in data
    assert not any(path.stat().st_mode & 0o077 for path in (copy, *copy.rglob("*")))


async def test_a_copy_holds_no_scraps_beside_long_values_or_in_its_keys(serve, tmp_path):
    server, copy = serve(), tmp_path / "copy"
    for number in range(40):
        await server.post(f"/kv/plans/unspeakable-{number}", {"value": "unspeakable " * 80})
        # LMDB gives this a page of its own, which it takes uncleared from the write before.
        await server.post(f"/kv/plans/unsp{number}", {"value": "speakable " * 210})
        await server.post(f"/kv/plans/z{number}", {"value": "filler " * 100})
    for number in range(40):
        assert (await server.get(f"/kv/plans/unspeakable-{number}/delete")).status == 200
    await operate(server, True, "backup", copy)
    data = (copy / "chat/data.mdb").read_bytes()
    assert (data.count(b"speakable " * 209), data.count(b"unspeakable")) == (40, 0)


def spoil_a_record(data_file, text):
    data_file.write_bytes(data_file.read_bytes().replace(text, b"\xff" * len(text)))


@pytest.mark.parametrize("damage", [spoil_a_record, flip_page_holding])
async def test_a_damaged_store_is_not_backed_up_and_costs_no_good_copy(server, tmp_path, damage):
    await server.get("/r/lobby/say/ada/doomed")
    await server.stop()
    good = tmp_path / "backups" / "2020-01-01T000000.000000Z"
    good.mkdir(parents=True)
    damage(server.root / "chat/data.mdb", b"doomed")
    error = await fails("backup", "--root", server.root, "--keep", 1, good.parent)
    assert f"no backup was made: {server.root}/chat is damaged" in error
    assert list(good.parent.iterdir()) == [good]


async def test_a_failed_backup_leaves_nothing_and_deletes_nothing(server, tmp_path):
    await operate(server, True, "backup", "--keep", 1, backups := tmp_path / "backups")
    before = list(backups.iterdir())
    small_disk = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (10_000, 10_000))
    for dest in (["--keep", 1, backups], [backups / "single"]):
        error = await fails("backup", "--root", server.root, *dest, preexec_fn=small_disk)
        assert "no backup was made" in error
        assert list(backups.iterdir()) == before


async def test_only_the_newest_dated_copies_are_kept(server, tmp_path):
    backups = tmp_path / "backups"
    for name in ("2020-01-01T000000.000000Z", "2021-01-01T000000.000000Z", "mine", ".unfinished"):
        (backups / name / "chat").mkdir(parents=True)
    await operate(server, True, "backup", "--keep", 2, backups)
    older, newest, other = sorted(backups.iterdir())
    assert (older.name[:4], other.name) == ("2021", "mine")
    await succeeds("verify", "--root", newest)


async def test_a_directory_that_holds_anything_is_not_overwritten(server, tmp_path):
    assert "not empty" in await fails("backup", "--root", server.root, server.root)
    (empty := tmp_path / "empty").mkdir()
    await operate(server, True, "backup", empty)
    assert (empty / "chat/data.mdb").exists()


@pytest.mark.parametrize("place", ["chat/copies", "feed"])
async def test_no_backup_goes_where_a_restore_would_delete_it(server, place):
    error = await fails("backup", "--root", server.root, server.root / place)
    assert "a restore would delete it" in error
    assert not (server.root / place).exists()
