"""A data directory as one release wrote it, with the replies that it gave.

When a format changes, record the new one beside the others:

    python -m tests.formats.recording tests/formats/chat-5-feed-3.json
"""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from twisted.internet.task import react

from tcchat.chat.commands import Redact, SetMark
from tcchat.chat.store.layout import Mark
from tcchat.cli.stores import CHAT, FEED
from tcchat.storage.database import Database
from tests.access.support import Member, issue, revoke, set_access
from tests.chat.support import DAY, ID, fill, ok, reap_after, submit, tables
from tests.feed.support import post, redact
from tests.support.keys import Key, lookalikes
from tests.support.server import Server

ADA, BOB = lookalikes()
ELAPSED = 2 * DAY
"""From a server's start until the recording."""
SETTINGS = {
    "feed_listen": 0,
    "feed_public_url": "https://feed.example",
    "max_room_bytes": 2000,
    "stillborn_seconds": DAY,
    "idle_seconds": 7 * DAY,
}
DEE, SCOPED, REVOKED = (f"tcc_Recorded{name:0<16}" for name in ("Dee", "Scoped", "Revoked"))
"""The secrets of tokens."""

_ROOMS = ("lobby", "ring", "reaped", "p-hidden", "e-brief", "d-ours", "events")
_CHAT_READS = (
    *(f"/r/{room}{view}" for room in _ROOMS for view in ("", "/export", "?format=json")),
    "/rooms?format=json",
    "/rooms?prefix=r",
    "/inbox/bob?r=p-hidden&format=json",
    "/inboxes?r=p-hidden&format=json",
    "/r/p-hidden/m/1?format=json",
    "/kv/plans/exact/raw",
    "/kv/plans?values=1&format=json",
    "/kv/plans/p-lease?format=json",
    "/kv/room-owners/d-ours",
    f"/kv/{ADA.namespace}/mine",
    "/r/p-team/export",
    "/tasks?r=p-team&format=json",
    "/locks/app?format=json",
    f"/t/{DEE}/whoami",
    f"/t/{SCOPED}/whoami",
    f"/t/{SCOPED}/inbox/eve?trust=dee&format=json",
)
_FEED_READS = ("/messages", "/topics", "/corpus/changes.jsonl", "/search?q=second")


async def _write_history(server):
    await ok(server.get("/r/reaped/say/ada/only"))
    await reap_after(server, ELAPSED)
    for path in (
        ADA.say("ring", 5, "trimmed"),
        ADA.say("lobby", 1, "你好"),
        BOB.say("lobby", "02", 'a "lookalike"'),
        f"/r/lobby/say/cy/once?id={ID}",
        "/r/lobby/say/cy/secret",
        "/r/p-hidden/say/ada/hi",
        "/r/e-brief/say/ada/hi",
        "/kv/plans/a/set/1",
        "/kv/plans/p-lease/set/2?ttl=60",
        "/r/p-hidden/say/ada/outlives?to=bob,builds&body=a%0Ab",
        "/r/p-hidden/say/cy/answer?re=1",
        "/inbox/builds/take/w1?r=p-hidden",
        "/kv/plans/exact/set/?body=a%0Ab",
        ADA.claim("d-ours"),
        ADA.say("d-ours", 1, "ours"),
        ADA.write_own("mine", 1, "é"),
    ):
        await ok(server.get(path))
    await fill(server, "ring", 40)
    await fill(server, "p-hidden", 40)
    await submit(server, Redact, "lobby", 4)
    await submit(server, SetMark, Mark.BLOCKED_KEY, Key("blocked").did, b"")
    first = await post(server.feed, "first")
    await post(server.feed, "second", reply_to=first)
    await redact(server, await post(server.feed, "third", "other"))
    await _write_as_members(server)


async def _write_as_members(server):
    await issue(server, "dee", secret=DEE)
    await issue(server, "eve", "p-team*", read_only=True, seconds=400 * DAY, secret=SCOPED)
    await issue(server, "fay", secret=REVOKED)
    await revoke(server, "fay")
    for path in (
        "/r/p-team/say/dee/verified?to=eve,builds",
        "/r/p-team/say/w2/unverified?to=eve",
        "/inbox/builds/take/dee?r=p-team&trust=dee",
        "/r/p-team/say/dee/approve?to=gus&confirm=1&trust=dee",
        "/r/p-team/say/dee/then?to=steps&needs=3&delay=60",
        "/r/p-team/say/dee/never?to=steps",
        "/r/p-team/say/dee/withdrawn?re=5&act=cancel",
        "/r/p-team/say/gus/looking?re=3",
        "/locks/app/take/dee?path=src/&why=refactor",
    ):
        await ok(Member(server, DEE).get(path))
    await set_access(server, "open")


async def replies(server, asked=None):
    asked = asked or {"chat": _CHAT_READS, "feed": _FEED_READS}
    return {
        name: {path: (await ok(getattr(server, name).get(path))).text for path in paths}
        for name, paths in asked.items()
    }


def _dump(root, schema):
    with closing(Database(root, schema)) as database, database.read() as txn:
        return {
            name: {key.hex(): value.hex() for key, value in entries}
            for name, entries in tables(txn, database).items()
        }


def restore(root, recording):
    """Entries, not files: LMDB's files depend on the machine's page size."""
    root.mkdir()
    for schema in (CHAT, FEED):
        with closing(Database(root, schema)) as database, database.env.begin(write=True) as txn:
            named = database.tables | {"meta": database.meta}
            for name, entries in recording["stores"][schema.name].items():
                for key, value in entries.items():
                    txn.put(bytes.fromhex(key), bytes.fromhex(value), db=named[name])
            for name in named.keys() - recording["stores"][schema.name].keys():
                txn.drop(named[name])  # that format had no such table


async def _record(_reactor, destination):
    with tempfile.TemporaryDirectory() as directory:
        server = Server(Path(directory), **SETTINGS).start()
        await _write_history(server)
        recording = {"replies": await replies(server)}
        await server.stop()
        recording["stores"] = {schema.name: _dump(server.root, schema) for schema in (CHAT, FEED)}
    Path(destination).write_text(json.dumps(recording, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    react(_record, sys.argv[1:])
