import shutil
import time
from contextlib import closing

import pytest

from tcchat.chat.commands import AddToken, RevokeToken
from tcchat.chat.store.formats import SCHEMA
from tcchat.chat.store.records import FOREVER
from tcchat.chat.store.store import Store
from tcchat.cluster.position import Position, write_position
from tcchat.storage.database import Database
from tcchat.tokens import Token, digest_of
from tests.cli.operating import fails, flip_page_holding, operate, succeeds
from tests.support.client import until
from tests.support.keys import Key


async def version(server, path):
    return (await server.json(f"{path}?format=json"))["version"]


async def generation(server, room):
    return (await server.json(f"/r/{room}?format=json"))["generation"]


async def test_both_stores_come_back_and_no_number_is_given_out_again(serve, tmp_path):
    server, signed = serve(feed_listen=0), Key(1).say("lobby", 1, "before")
    await server.get(signed)
    await server.get("/kv/plans/a/set/kept")
    await server.feed.post("/messages", {"topic": "t", "message": "findable"})
    export = (await server.get("/r/lobby/export")).body
    await operate(server, True, "backup", copy := tmp_path / "copy")
    untouched = (copy / "chat/data.mdb").read_bytes()
    await server.feed.post("/messages", {"topic": "t", "message": "findable, but later"})
    assert "stop its daemon" in await fails("restore", "--root", server.root, copy)

    versions, generations = [], {"lobby": [], "later": []}
    for is_lost in (False, True, None):
        await server.get("/r/lobby/say/ada/after")
        await server.get("/r/later/say/ada/after")
        versions.append(await version(server, "/kv/locks/a/set/mine"))
        versions.append(await version(server, "/kv/locks/a/set/still"))
        for room, seen in generations.items():
            seen.append(await generation(server, room))
        await server.stop()
        if is_lost is None:
            break
        if is_lost:
            [aside] = server.root.glob("before-*")
            old = serve(aside)
            assert "after" in (await old.get("/r/later")).text
            await old.stop()
            shutil.rmtree(server.root)
            # With the root lost, only the clock knows how far generations can have got.
            await until(lambda: time.time() > generations["later"][-1])
        await succeeds("restore", "--root", server.root, copy, *["--open"] * is_lost)
        server.start()
        assert (await server.get("/r/lobby/export")).body == export
        assert (await server.get("/kv/plans/a")).lines[-1] == "kept"
        assert (await server.get(signed)).status == 400
        assert (await server.feed.json("/search?q=findable"))["total"] == 1

    for numbers in (versions, *generations.values()):
        assert numbers == sorted(set(numbers))
    assert versions[-1] < 2**53, "JavaScript could not hold it"
    assert (copy / "chat/data.mdb").read_bytes() == untouched
    await succeeds("verify", "--root", server.root)


async def statuses(server, *secrets):
    headers = [{"Authorization": f"Bearer {each}"} if each else {} for each in secrets]
    return [(await server.get("/r/lobby", each)).status for each in headers]


async def test_access_and_tokens_stay_as_they_were(server, tmp_path):
    context = server.daemon.chat.context
    await server.get("/r/lobby/say/ada/hello")
    await operate(server, True, "backup", was_open := tmp_path / "open")
    await context.log.submit(AddToken(context.clock.now(), Token("ada", digest_of(b"tcc_A"))))
    await operate(server, True, "backup", was_private := tmp_path / "private")
    await context.log.submit(RevokeToken(context.clock.now(), "ada"))
    await context.log.submit(AddToken(context.clock.now(), Token("bob", digest_of(b"tcc_B"))))

    for copy in (was_private, was_open):
        assert "private (tokens: 1)" in await operate(server, False, "restore", copy)
        assert await statuses(server, "", "tcc_A", "tcc_B") == [401, 401, 200]
    assert server.daemon.chat.context.limits.idle == FOREVER

    await server.stop()
    flip_page_holding(server.root / "chat/data.mdb", b"private")
    assert "--open" in await fails("restore", "--root", server.root, was_open)

    # The empty root that a daemon makes in place of a lost one says nothing of who may come in.
    shutil.rmtree(server.root)
    await server.start().stop()
    assert "--open" in await fails("restore", "--root", server.root, was_open)
    assert "revoke again" in await succeeds("restore", "--root", server.root, was_private)
    assert await statuses(server.start(), "", "tcc_A") == [401, 200]


async def test_a_bad_copy_changes_nothing(server, tmp_path):
    await server.get("/r/lobby/say/ada/doomed")
    await server.stop()
    copy = shutil.copytree(server.root, tmp_path / "copy")
    data = (copy / "chat/data.mdb").read_bytes()
    (copy / "chat/data.mdb").write_bytes(data.replace(b'"seq":1', b'"seq":7'))
    before = sorted(server.root.rglob("*"))
    assert "is damaged" in await fails("restore", "--root", server.root, copy)
    assert "is not a backup" in await fails("restore", "--root", server.root, tmp_path)
    assert sorted(server.root.rglob("*")) == before
    assert (server.root / "chat/data.mdb").read_bytes() == data


async def test_a_clusters_copy_is_not_changed_or_it_would_differ_from_the_other_nodes(
    server, tmp_path
):
    await server.get("/r/lobby/say/ada/hello")
    await server.stop()
    with closing(Database(server.root, SCHEMA)) as database, database.write() as txn:
        write_position(database, txn, Position("history"))
    node = tmp_path / "node"
    assert "cluster" in await succeeds("restore", "--root", node, server.root, "--open")
    with closing(Database(node, SCHEMA)) as database, Store(database).read() as snapshot:
        assert (snapshot.room("lobby").generation, snapshot.read_totals().last_version) == (1, 0)


def place_in_log(root, seq):
    with closing(Database(root, SCHEMA)) as database, database.write() as txn:
        write_position(database, txn, Position("history", seq))


@pytest.mark.parametrize("restores", [["open"], ["private"], ["private", "open"]], ids="+".join)
async def test_a_restored_node_that_leaves_its_cluster_keeps_every_promise(
    server, tmp_path, restores
):
    context = server.daemon.chat.context
    await server.get("/r/lobby/say/ada/hello")
    await operate(server, True, "backup", tmp_path / "open")
    await context.log.submit(AddToken(context.clock.now(), Token("ada", digest_of(b"tcc_A"))))
    await operate(server, True, "backup", tmp_path / "private")
    await context.log.submit(RevokeToken(context.clock.now(), "ada"))
    await context.log.submit(AddToken(context.clock.now(), Token("bob", digest_of(b"tcc_B"))))
    fence = await version(server, "/t/tcc_B/kv/locks/a/set/mine")
    for room in ("lobby", "later"):
        await server.get(f"/t/tcc_B/r/{room}/say/bob/undone")
    await server.stop()
    for seq, root in enumerate([tmp_path / "open", tmp_path / "private", server.root], 1):
        place_in_log(root, seq)

    for copy in restores:
        await succeeds("restore", "--root", server.root, tmp_path / copy)
    assert "private (tokens: 1)" in await succeeds("leave-cluster", "--root", server.root)

    assert await statuses(server.start(), "", "tcc_A", "tcc_B") == [401, 401, 200]
    assert await version(server, "/t/tcc_B/kv/locks/a/set/again") > fence
    for room in ("lobby", "later"):
        assert (await server.json(f"/t/tcc_B/r/{room}/say/bob/new?format=json"))["last_seq"] > 2
    await succeeds("verify", "--root", server.root)


@pytest.mark.parametrize("is_newer_at_once", [True, False], ids=["newer copy", "caught up"])
async def test_a_node_keeps_its_own_tokens_once_it_is_past_the_old_root(
    server, tmp_path, is_newer_at_once
):
    context = server.daemon.chat.context
    await context.log.submit(AddToken(context.clock.now(), Token("ada", digest_of(b"tcc_A"))))
    await operate(server, True, "backup", node := tmp_path / "node")
    await context.log.submit(RevokeToken(context.clock.now(), "ada"))
    await server.stop()
    place_in_log(node, 5)
    place_in_log(server.root, 6 if is_newer_at_once else 4)
    await succeeds("restore", "--root", node, server.root)
    place_in_log(node, 6)
    assert "private (tokens: 0)" in await succeeds("leave-cluster", "--root", node)
