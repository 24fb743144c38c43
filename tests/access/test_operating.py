"""The operator's commands and settings, and copies of a private server."""

import json
import re
import time
from pathlib import Path

import pytest
from twisted.internet.defer import gatherResults

from tcchat.settings import load
from tcchat.tokens import SECRET_PATTERN
from tests.access.support import Member, free, issue, revoke
from tests.chat.mail import send
from tests.chat.support import ok, refused, texts, view
from tests.cli.operating import fails, succeeds, tcchat


async def test_a_new_server_is_private_from_its_first_request(serve, tmp_path):
    root = tmp_path / "new"
    added = await tcchat("token", "add", "ada", "--root", root)
    assert re.fullmatch(SECRET_PATTERN + "\n", added.out)
    assert "now private" in added.err
    assert "--idle-seconds and --max-room-bytes" in await fails("access", "open", "--root", root)
    server = serve(root, feed_listen=0)
    await refused(server.get("/r/a"), "401")
    assert (await server.feed.get("/topics")).status == 401
    assert (await view(Member(server, added.out.strip()), "/r/a/say/ada/hi"))["posted"]["verified"]


async def test_tokens_are_managed_while_the_daemon_runs(server, ada):
    root = ("--root", server.root)
    server.wall_offset = time.time() - server.clock.seconds()  # the command goes by the real clock
    terms = "--scope", "team-*", "--scope", "ops", "--read-only", "--expires", "30d"
    bob = Member(server, (await succeeds("token", "add", "bob", *terms, *root)).strip())
    me = await bob.json("/whoami")
    assert (me["name"], me["scopes"], me["read_only"]) == ("bob", ["team-*", "ops"], True)

    listed = await succeeds("token", *root, "list")
    assert re.search(rf"bob +read-only +\S+ +{me['expires_at'][:19]}Z +team-\* ops\n", listed)
    assert re.search(r"ada +read-write +\S+ +never +\*\n", listed)
    assert "tcc_" not in listed

    assert await succeeds("token", "revoke", "bob", *root) == "revoked the token of bob\n"
    await refused(bob.get("/whoami"), "401")
    await succeeds("access", "open", *root)
    await ok(server.get("/rooms"))
    added = await tcchat("token", "add", "cy", "--scope", "team-*,ops", *root)
    assert "strangers can still get in" in added.err
    assert (await server.json(f"/t/{added.out.strip()}/whoami"))["scopes"] == ["team-*", "ops"]
    await succeeds("access", "private", *root)
    await refused(server.get("/rooms"), "401")


async def test_rotating_ends_the_old_token_and_keeps_its_terms(server):
    old = await issue(server, "bob", "team-*", read_only=True, seconds=100)
    before = await old.json("/whoami")
    await server.advance(60)
    waiting = old.get("/inbox/bob?wait=60")
    await server.parked(1)
    rotated = await tcchat("token", "rotate", "bob", "--root", server.root)
    assert re.fullmatch(SECRET_PATTERN + "\n", rotated.out)
    assert ((await waiting).status, (await old.get("/whoami")).status) == (401, 401)
    new = Member(server, rotated.out.strip())
    after = await new.json("/whoami")
    assert after | {"expires_at": None} == before | {"expires_at": None}
    assert after["expires_at"][:19] in rotated.err
    await server.advance(99)
    await ok(new.get("/whoami"))
    await server.advance(1)
    await refused(new.get("/whoami"), "401")


async def test_tokens_are_rotated_revoked_and_freed_with_no_daemon(serve, tmp_path):
    root = "--root", tmp_path / "new"
    for name in ("ada", "bob", "cy"):
        await tcchat("token", "add", name, *root)
    secret = (await succeeds("token", "rotate", "ada", *root)).strip()
    for action, name in (("revoke", "bob"), ("revoke", "cy"), ("free", "cy")):
        await succeeds("token", action, name, *root)
    assert "has no token" in await fails("token", "rotate", "bob", *root)
    rows = map(str.split, (await succeeds("token", "list", *root)).splitlines()[1:])
    assert {row[0]: row[3] for row in rows} == {"ada": "never", "bob": "revoked", "cy": "freed"}
    ada = Member(serve(root[1]), secret)
    assert [(await ada.get(f"/inbox/{name}")).status for name in ("bob", "cy")] == [403, 200]


async def test_a_restore_undoes_no_rotation_revocation_or_freeing(server, ada, bob, tmp_path):
    await issue(server, "cy")
    await send(ada, to="bob,cy")
    await succeeds("backup", "--root", server.root, copy := tmp_path / "copy")
    new = Member(server, (await succeeds("token", "rotate", "ada", "--root", server.root)).strip())
    await revoke(server, "bob")
    await revoke(server, "cy")
    await free(server, "cy")
    await server.stop()
    assert "(tokens: 1)" in await succeeds("restore", copy, "--root", server.root)
    server.start()
    assert [(await each.get("/whoami")).status for each in (ada, bob, new)] == [401, 401, 200]
    assert [(await new.get(f"/inbox/{name}")).status for name in ("bob", "cy")] == [403, 200]
    await send(new, nick="cy", to="jobs")
    assert texts(await view(new, "/inbox/jobs?trust=~cy")) == []


async def test_a_name_that_only_the_restored_copy_knows_is_reserved(server, serve, bob, tmp_path):
    await succeeds("backup", "--root", server.root, copy := tmp_path / "copy")
    root = tmp_path / "other"
    secret = (await tcchat("token", "add", "ada", "--root", root)).out.strip()
    await succeeds("restore", copy, "--root", root)
    restored = serve(root)
    await refused(bob.on(restored).get("/whoami"), "401")
    await refused(Member(restored, secret).get("/inbox/bob"), "403 the name bob")


async def test_a_mistake_is_one_line_and_issues_nothing(server, ada):
    for arguments, words in (
        (("add", "ada"), "has a token already"),
        (("add", "server"), "the server's own"),
        (("add", "all"), "addresses every member"),
        (("add", "bob", "--expires", "soon"), "like 90s"),
        (("revoke", "bob"), "has no token"),
        (("rotate", "bob"), "has no token"),
        (("free", "bob"), "is not reserved"),
        (("free", "ada"), "token revoke ada"),
    ):
        assert words in await fails("token", *arguments, "--root", server.root)
    assert list(server.components.members.by_name) == ["ada"]
    await ok(ada.get("/whoami"))


async def test_a_backup_is_as_private_as_its_original(server, serve, ada, bob, tmp_path):
    await send(ada, to="bob")
    gone = await issue(server, "cy")
    await revoke(server, "cy")
    await succeeds("backup", "--root", server.root, copy := tmp_path / "copy")
    assert await succeeds("verify", "--root", copy) == "chat: ok\nfeed: ok\n"
    status = json.loads(await succeeds("status", "--json", "--root", copy))["chat"]
    assert (status["access"], status["tokens"]) == ("private", 2)

    restored = serve(copy, feed_listen=0)
    for stranger in (
        restored.get("/r/a"),
        restored.feed.get("/topics"),
        gone.on(restored).get("/"),
    ):
        assert (await stranger).status == 401
    assert texts(await view(bob.on(restored), "/inbox/bob?trust=ada")) == ["hi"]
    await refused(bob.on(restored).get("/inbox/cy"), "403 the name cy")


@pytest.mark.parametrize(
    ("given", "endpoint"),
    [
        ("8080", "tcp:8080:interface=127.0.0.1"),
        ("0.0.0.0:8080", "tcp:8080:interface=0.0.0.0"),
        ("[::]:8080", r"tcp6:8080:interface=\:\:"),
        ("tcp:8080", "tcp:8080"),
    ],
)
def test_listen_takes_a_host_and_port(given, endpoint):
    assert load({"listen": given}, {}).listen.startswith(endpoint + ":backlog=")


async def test_it_listens_on_the_host_that_is_given(serve):
    server = serve(listen="127.0.0.2:0", feed_listen="127.0.0.3:0")
    assert (server.url[:17], server.feed.url[:17]) == ("http://127.0.0.2:", "http://127.0.0.3:")
    await ok(server.get("/healthz"))


async def test_make_run_exempts_a_local_fleet_and_the_daemon_alone_does_not(serve):
    makefile = (Path(__file__).parents[2] / "Makefile").read_text()
    [exempt] = re.findall(r"^run: export CHAT_RATE_EXEMPT \?= (\S+)$", makefile, re.MULTILINE)
    for settings, expected in (({"rate_exempt": exempt}, {200}), ({}, {200, 429})):
        server = serve(rate_write=5, **settings)
        takes = [server.get(f"/inbox/jobs/take/w{number}") for number in range(8)]
        assert {reply.status for reply in await gatherResults(takes)} == expected
