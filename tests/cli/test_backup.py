import resource
import shutil
from functools import partial

from twisted.internet.defer import Deferred

from tests.cli.operating import fails, operate, succeeds
from tests.support.keys import Key


async def test_the_restore_procedure_brings_back_both_stores(serve, tmp_path):
    server, signed = serve(feed_listen=0), Key(1).say("lobby", 1, "before")
    await server.get(signed)
    await server.get("/kv/plans/a/set/kept")
    await server.feed.post("/messages", {"topic": "t", "message": "findable"})
    export = (await server.get("/r/lobby/export")).body
    await operate(server, True, "backup", copy := tmp_path / "copy")
    await server.get("/r/lobby/say/ada/after")

    await succeeds("verify", "--root", copy)
    await server.stop()
    server.root.rename(tmp_path / "set-aside")
    shutil.copytree(copy, server.root)
    server.start()

    assert (await server.get("/r/lobby/export")).body == export
    assert (await server.get("/kv/plans/a")).lines[-1] == "kept"
    assert (await server.get(signed)).status == 400
    assert (await server.feed.json("/search?q=findable"))["total"] == 1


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
