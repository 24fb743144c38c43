from contextlib import closing

import pytest
import pytest_twisted
from msgspec import msgpack

from tcchat.chat.commands import Redact, Say, WriteNote
from tcchat.chat.store.formats import SCHEMA
from tcchat.chat.store.layout import message_key
from tcchat.chat.store.records import Time
from tcchat.chat.store.store import Store
from tcchat.chat.store.verify import verify
from tcchat.feed import commands as feed
from tcchat.feed.store.layout import SCHEMA as FEED
from tcchat.feed.store.store import FeedStore
from tcchat.storage.database import Database
from tests.cli.operating import succeeds, tcchat
from tests.support.keys import Key


@pytest_twisted.async_fixture()
async def root(serve):
    """A stopped daemon's, with something in every table and queue."""
    server = serve(feed_listen=0, max_room_bytes=700)
    ada, bob = Key(1), Key(2)
    for path in (
        ada.say("lobby", 1, "trimmed"),
        *(bob.say("lobby", nonce, f"text {nonce}") for nonce in ("1", "02", str(10**19 - 1))),
        "/r/p-hidden/say/ada/hi?id=once",
        "/r/e-brief/say/ada/hi",
        "/r/jobs/say/ada/one?to=builds&body=exact",
        "/r/jobs/say/ada/two?to=builds,bob&re=1",
        "/r/plan/say/ada/first?to=builds",
        "/r/plan/say/ada/second?to=builds&needs=1",
        "/r/plan/say/ada/mail?to=bob&act=fyi",
        "/inbox/builds/take/w1",
        "/kv/plans/a/set/1?body=exact",
        "/kv/plans/p-b/set/1?ttl=60",
        ada.claim("d-ours"),
        ada.write_own("a", 1, "mine"),
    ):
        assert (await server.get(path)).status == 200
    await server.feed.post("/messages", {"topic": "t", "message": "hello"})
    await server.stop()
    return server.root


def faults_after(root, damage):
    with closing(Database(root, SCHEMA)) as database:
        store = Store(database)
        assert not list(verify(store, int))
        with database.env.begin(write=True) as txn:
            damage(txn, database.tables | {"meta": database.meta})
        return "\n".join(verify(store, int))


def test_the_loss_of_any_one_entry_is_found(root):
    with closing(Database(root, SCHEMA)) as database:
        store = Store(database)
        for name in set(SCHEMA.tables) - {"marks", "rooms"}:
            table = database.tables[name]
            with database.read() as txn:
                entries = list(txn.cursor(table))
            assert entries, name
            for key, value in entries:
                with database.env.begin(write=True) as txn:
                    txn.delete(key, db=table)
                assert list(verify(store, int)), (name, key)
                with database.env.begin(write=True) as txn:
                    txn.put(key, value, db=table)
        assert not list(verify(store, int))


@pytest.mark.parametrize("table", sorted(set(SCHEMA.tables) - {"marks"}))
def test_a_stray_entry_is_found(root, table):
    assert faults_after(root, lambda txn, tables: txn.put(b"\xffstray", b"?", db=tables[table]))


def test_a_forged_text_of_the_same_length_is_found(root):
    def forge(txn, tables):
        key, table = message_key("lobby", 3), tables["messages"]
        txn.put(key, txn.get(key, db=table).replace(b"text 02", b"text 03"), db=table)

    assert faults_after(root, forge) == "room lobby: message 3 has a signature that does not verify"


@pytest.mark.parametrize(("field", "name"), [(5, "room_bytes"), (8, "notes"), (9, "note_bytes")])
def test_a_wrong_total_is_found(root, field, name):
    def miscount(txn, tables):
        totals = msgpack.decode(txn.get(b"totals", db=tables["meta"]))
        totals[field] += 1
        txn.put(b"totals", msgpack.encode(totals), db=tables["meta"])

    assert f"the total {name} is" in faults_after(root, miscount)


async def test_the_command_checks_the_feed_too(root):
    assert "feed: ok" in await succeeds("verify", "--root", root)
    with closing(Database(root, FEED)) as database, database.env.begin(write=True) as txn:
        txn.drop(database.tables["recency"], delete=False)
    run = await tcchat("verify", "--root", root)
    assert run.status == 1
    assert "chat: ok" in run.out
    assert "recency" in run.out


async def test_an_overwritten_page_is_reported_and_not_crashed_on(root):
    path = root / "chat/data.mdb"
    with closing(Database(root, SCHEMA)) as database:
        size = database.env.stat()["psize"]
    data = path.read_bytes()
    pages = [data[start : start + size] for start in range(0, len(data), size)]
    path.write_bytes(b"".join(b"\xa5" * size if b"text 02" in page else page for page in pages))
    run = await tcchat("verify", "--root", root)
    assert run.status == 1
    assert "is damaged" in run.err


@pytest.mark.parametrize("sizes", [(8000, 2500), (20_000, 900), (9000, 8000)])
async def test_a_value_shortened_in_its_own_transaction_is_not_damage(root, sizes):
    with closing(Database(root, SCHEMA)) as database, database.write() as txn:
        for size in sizes:
            txn.put(b"bridge\0scratch", b"x" * size, db=database.tables["marks"])
    assert await succeeds("verify", "--root", root) == "chat: ok\nfeed: ok\n"


async def test_a_backup_keeps_nothing_of_text_that_was_replaced_in_its_own_commit(root, tmp_path):
    secret, now = "x" * 3000 + "forget-me", Time()
    with closing(Database(root, SCHEMA)) as database, database.write() as txn:
        batch = Store(database).begin(txn)
        for value in (secret, "short"):
            WriteNote(now, "plans", "long", value).apply(batch)
        Redact(now, "lobby", Say(now, "lobby", "ada", secret).apply(batch).number).apply(batch)
        batch.finish()
    with closing(Database(root, FEED)) as database, database.write() as txn:
        batch = FeedStore(database).begin(txn)
        feed.Redact(0, feed.Post(0, "t", secret, 2**30).apply(batch).id).apply(batch)
        batch.finish()
    await succeeds("backup", "--root", root, tmp_path / "copy")
    files = list((tmp_path / "copy").glob("*/data.mdb"))
    assert [b"forget-me" in each.read_bytes() for each in files] == [False, False]
