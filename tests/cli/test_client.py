"""`tcchat keygen`, `say` and `tail`, each as its own process."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest
import pytest_twisted
from twisted.internet import defer, reactor
from twisted.internet.protocol import Factory, Protocol

from tests.support.client import until
from tests.support.keys import Key
from tests.support.process import BIN


class Command:
    def __init__(self, directory, arguments, stdin, piped, variables):
        directory.mkdir()
        self._out, self._err = directory / "out", directory / "err"
        (directory / "in").write_bytes(stdin)
        with (directory / "in").open() as source, self._out.open("w") as out:
            self.process = subprocess.Popen(
                [BIN / "tcchat", *arguments],
                stdin=source,
                stdout=subprocess.PIPE if piped else out,
                stderr=(err := self._err.open("w")),
                cwd=directory.parent,
                env=variables,
                # A shell has its background jobs ignore Ctrl-C, and they pass that on.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        err.close()

    @property
    def lines(self):
        return self._out.read_text().split("\n")[:-1]

    @property
    def errors(self):
        return self._err.read_text()

    async def status(self):
        await until(lambda: self.process.poll() is not None, 60)
        return self.process.returncode

    async def succeeds(self):
        assert await self.status() == 0, self.errors
        return self.lines

    async def fails(self):
        assert await self.status() == 1
        assert "Traceback" not in self.errors
        return self.errors.splitlines()[-1]

    async def printed(self, count):
        await until(lambda: len(self.lines) >= count, 60)
        return self.lines


@pytest.fixture
def tcchat(tmp_path, server):
    """Start a command, aimed at `server` unless it is given --url."""
    started = []
    inherited = {name: each for name, each in os.environ.items() if "TCCHAT_" not in name}

    def start(*arguments, stdin=b"", piped=False, **variables):
        variables = inherited | {"TCCHAT_URL": server.url} | variables
        started.append(Command(tmp_path / f"run{len(started)}", arguments, stdin, piped, variables))
        return started[-1]

    yield start
    for command in started:
        command.process.kill()
        command.process.wait()


class Relay(Protocol):
    """Hands each whole request to `answer`, and closes after the bytes that it returns."""

    request = b""

    def dataReceived(self, data):
        self.request += data
        if self.request.endswith(b"\r\n\r\n" if self.request.startswith(b"GET") else b"}"):
            body = self.request.partition(b"\r\n\r\n")[2]
            defer.ensureDeferred(self.factory.answer(body)).addCallback(self._reply)

    def _reply(self, reply):
        self.transport.write(reply)
        self.transport.loseConnection()


@pytest_twisted.async_yield_fixture()
async def relay():
    """Stand in for a network or a server that misbehaves."""
    ports = []

    def start(answer):
        factory = Factory.forProtocol(Relay)
        factory.answer = answer
        ports.append(reactor.listenTCP(0, factory, interface="127.0.0.1"))
        return f"--url=http://127.0.0.1:{ports[-1].getHost().port}"

    yield start
    for port in ports:
        await port.stopListening()


def http(status, body=b"", headers=b""):
    return b"HTTP/1.1 %d X\r\n%bContent-Length: %d\r\n\r\n%b" % (status, headers, len(body), body)


async def stored(server, room="lobby"):
    return (await server.json(f"/r/{room}?format=json&limit=200"))["messages"]


async def say_many(server, count, room="lobby", padding=""):
    for number in range(count):
        await server.post(f"/r/{room}", {"from": "ada", "text": f"m{number}{padding}"})


def test_say_does_not_load_twisted():
    script = "import sys, tcchat.cli.client.commands, tcchat.cli.client.say; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "twisted" not in loaded


async def test_keygen_makes_a_private_file_and_never_overwrites(tcchat, tmp_path):
    [did] = await tcchat("keygen").succeeds()
    path = tmp_path / "tcchat.key"
    assert path.stat().st_mode & 0o777 == 0o600
    assert "never overwritten" in await tcchat("keygen").fails()
    assert await tcchat("keygen", "--show").succeeds() == [did]

    (tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    assert "never overwritten" in await tcchat("keygen", "link").fails()

    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    path.chmod(0o644)
    shown = tcchat("keygen", "--show")
    assert await shown.succeeds() == [did]
    assert "chmod 600" in shown.errors


async def test_say_posts_under_a_nick(tcchat, server):
    [receipt] = await tcchat("say", "lobby", "50%", "a/b?", "--nick=ada").succeeds()
    assert receipt.startswith("ok lobby seq 1 ")
    await tcchat("say", "lobby", "-", stdin="\ufeff世界\r\n".encode(), TCCHAT_NICK="bob").succeeds()
    said = [(each["from"], each["text"]) for each in await stored(server)]
    assert said == [("ada", "50% a/b?"), ("bob", "世界")]


async def test_say_signs_the_swept_text_above_the_keys_last_nonce(tcchat, server):
    [did] = await tcchat("keygen").succeeds()
    far_ahead = ("say", "mb-ada", "--key=tcchat.key", f"--nonce={10**18}")
    await tcchat(*far_ahead, "first").succeeds()
    assert "not greater" in await tcchat(*far_ahead, "again").fails()
    await tcchat("say", "mb-ada", " two\nlines\u200b", TCCHAT_KEY="tcchat.key").succeeds()
    [_, last] = await stored(server, "mb-ada")
    assert (last["from"], last["text"], last["nonce"]) == (did, "two lines", 10**18 + 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["say", "../x", "hi"], "bad name '../x'"),
        (["say", "lobby", "\n"], "empty text"),
        (["say", "lobby", b"caf\xe9"], "not UTF-8"),
        (["say", "mb-ada", "hi"], "403 /r/mb-ada is a mailbox"),
        (["say", "lobby", "hi", "--key="], "cannot read the key"),
        (["say", "lobby", "hi", "--key=/dev/null"], "is not a key"),
        (["say", "lobby", "hi", "--url=localhost"], "--url must be an http"),
        (["tail", "lobby:x"], "must be a whole number"),
        (["keygen", "absent/key"], "cannot write absent/key"),
    ],
)
async def test_bad_input_fails_in_one_line(tcchat, server, arguments, cause):
    command = tcchat(*arguments)
    assert cause in await command.fails()
    assert command.errors.count("\n") == 1
    assert not await stored(server)


async def test_say_stores_once_though_replies_are_lost(tcchat, server, relay):
    attempts = []

    async def lose_reply(body):
        attempts.append(await server.post("/r/lobby", body))
        return b""

    await tcchat("keygen").succeeds()
    arguments = "say", "lobby", "once", "--key=tcchat.key"
    advice = await tcchat(*arguments, relay(lose_reply), "--retries=1").fails()
    repeat = re.search(r"may have been posted: .* add (.*)\)", advice)[1].split()
    assert await tcchat(*arguments, *repeat).succeeds() == attempts[0].lines
    assert (len(attempts), len(await stored(server))) == (2, 1)


async def test_say_waits_as_long_as_it_is_told(tcchat, server, relay):
    times = []

    async def limit_once(body):
        times.append(time.monotonic())
        if len(times) == 1:
            return http(429, b"429 slow down", b"Retry-After: 1\r\n")
        return http(200, (await server.post("/r/lobby", body)).body)

    await tcchat("say", "lobby", "hi", relay(limit_once)).succeeds()
    assert times[1] - times[0] >= 1


async def test_say_gives_up_when_the_wait_is_long(tcchat, serve):
    server = serve(rate_rooms_per_day=1)
    await say_many(server, 1)
    error = await tcchat("say", "another", "hi", f"--url={server.url}").fails()
    assert re.match(r"tcchat: 429 .*\(nothing was posted\)", error)


@pytest.mark.parametrize("arguments", [("say", "lobby", "hi"), ("tail", "lobby")])
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (http(200, b"<html>"), "tcchat server"),
        (http(301, headers=b"Location: /moved\r\n"), "redirects to /moved"),
        (http(403, b"no\x1b[2J\nway"), "403 no [2J way"),
    ],
)
async def test_another_kind_of_server_is_never_a_success(tcchat, relay, arguments, reply, cause):
    async def answer(body):
        return reply

    assert cause in await tcchat(*arguments, relay(answer)).fails()


async def test_tail_shows_a_backlog_then_news_until_interrupted(tcchat, server):
    await say_many(server, 3)
    tail = tcchat("tail", "-n2", "lobby", "new")
    await server.parked(1)
    key = Key("ada")
    await server.get(key.say("new", 1, "signed"))
    assert [re.sub(r" 20\S+", "", line) for line in await tail.printed(3)] == [
        "lobby [2] <~ada> m1",
        "lobby [3] <~ada> m2",
        f"new [1] <{key.did}> signed",
    ]
    tail.process.send_signal(signal.SIGINT)
    assert (await tail.status(), tail.errors) == (130, "")


async def test_tail_misses_nothing_across_a_restart(tcchat, server):
    tail = tcchat("tail", "lobby:0", "--json")
    await server.parked(1)
    await say_many(server, 5)
    port = server.url.rpartition(":")[2]
    await server.stop()
    await until(lambda: "retrying" in tail.errors)
    await server.restart(listen=port)
    await say_many(server, 205)
    records = [json.loads(line) for line in await tail.printed(210)]
    assert [each["seq"] for each in records] == list(range(1, 211))
    assert records[-1] == {"room": "lobby"} | (await stored(server))[-1]
    assert tail.errors.endswith("following again\n")


async def test_tail_says_what_it_can_no_longer_show(tcchat, serve):
    server = serve(max_room_bytes=20_000)
    await say_many(server, 12, padding="x" * 4000)
    first = (await stored(server))[0]["seq"]
    behind, fresh, ahead = (
        tcchat("tail", room, f"--url={server.url}") for room in ("lobby:2", "lobby", "lobby:99")
    )
    await server.parked(3)
    await say_many(server, 1)
    assert f"{first - 3} messages were dropped" in behind.errors
    assert behind.lines[0].startswith(f"lobby [{first}] ")
    assert fresh.errors == ""
    assert "lobby ends at seq 12, not 99" in ahead.errors
    assert (await ahead.printed(1))[0].startswith("lobby [13] ")


@pytest.mark.parametrize("messages", [0, 1])
async def test_tail_ends_quietly_when_its_reader_goes(tcchat, server, messages):
    tail = tcchat("tail", "lobby", piped=True)
    await server.parked(1)
    tail.process.stdout.close()
    await (say_many(server, messages) if messages else server.advance(10))
    assert (await tail.status(), tail.errors) == (141, "")
