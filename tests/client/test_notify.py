"""`tcchat notify`, with a real command and with Apprise aimed at a receiver on loopback."""

import json
import signal
from contextlib import nullcontext
from functools import partial

import pytest
import pytest_twisted
from twisted.internet import reactor
from twisted.internet.task import LoopingCall
from twisted.web.resource import Resource
from twisted.web.server import Site

from tcchat.cli.client.notifying import telling
from tcchat.cli.client.notifying.notices import Notice
from tcchat.client import Failed, Message
from tests.client.support import issue, stored
from tests.support.client import until


class Receiver(Resource):
    isLeaf = True
    status = 200

    def __init__(self):
        super().__init__()
        self.notices = []

    def render_POST(self, request):
        if self.status == 200:
            self.notices.append(json.loads(request.content.read()))
        request.setResponseCode(self.status)
        return b""

    async def titles(self, count):
        await until(lambda: len(self.notices) >= count)
        return [each["title"] for each in self.notices]


@pytest_twisted.async_yield_fixture()
async def receiver():
    resource = Receiver()
    port = reactor.listenTCP(0, Site(resource, timeout=None), interface="127.0.0.1")
    resource.address = f"127.0.0.1:{port.getHost().port}"
    resource.option = f"--to=json://{resource.address}/secret-path"
    yield resource
    await port.stopListening()


@pytest.fixture
def server(serve):
    """Its clock runs, since a burst ends only when a wait has run out."""
    server = serve()
    (ticking := LoopingCall(lambda: server.clock.advance(0.05))).start(0.05)
    yield server
    ticking.stop()


async def tell(server, author, more=""):
    assert (await server.get(f"/r/lobby/say/{author}/deploy?to=bob{more}")).status == 200


def title(author):
    return f"A new message for bob, from ~{author}"


async def test_a_command_gets_the_text_and_a_link_and_nothing_is_answered(tcchat, server):
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    script = 'cat; echo "$TCCHAT_FROM $TCCHAT_VERIFIED $TCCHAT_ROOM $TCCHAT_SEQ $TCCHAT_COUNT"'
    notify = tcchat("notify", f"--url={server.url}/t/{bob}", "--", "sh", "-c", script)
    await server.parked(1)
    await server.get(f"/t/{ada}/r/p-ops/say/ada/$(go)?to=bob&confirm=1&body=a%0A%1B[2Jb")
    assert await notify.printed(6) == [
        "A new message for bob, from ada",
        "[p-ops:1] to bob confirm <ada> $(go)",
        "| a",
        "|  [2Jb",
        f"{server.url}/humans#r/p-ops/1/thread",
        "ada 1 p-ops 1 1",
    ]
    await server.parked(1)
    tasks = await server.json(f"/t/{bob}/tasks?r=p-ops&format=json")
    assert [(each["state"], each["try"]) for each in tasks["tasks"]] == [("ready", 0)]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
async def test_it_tells_once_across_restarts(tcchat, server, receiver, stop):
    start = partial(tcchat, "notify", "--nick=bob", receiver.option)
    await tell(server, "ada")
    first = start()
    await receiver.titles(1)
    await server.parked(1)
    assert "another notify is already telling" in await start().fails()
    first.process.send_signal(stop)
    await first.status()
    await tell(server, "cy")
    start()
    await receiver.titles(2)
    await server.restart(listen=server.url.rpartition(":")[2])
    await tell(server, "di")
    assert await receiver.titles(3) == [title("ada"), title("cy"), title("di")]
    assert len(await stored(server)) == 3


async def test_a_stop_waits_for_the_delivery_to_be_recorded(tcchat, server, tmp_path):
    script = "echo $TCCHAT_SEQ; until [ -e go ]; do sleep 0.02; done"
    start = partial(tcchat, "notify", "--nick=bob", "--", "sh", "-c", script)
    await tell(server, "ada")
    await (first := start()).printed(1)
    first.process.terminate()
    (tmp_path / "go").touch()
    await first.succeeds()
    await tell(server, "cy")
    assert await start().printed(1) == ["2"]


async def test_a_failed_delivery_is_retried_and_holds_up_no_other(tcchat, server, receiver):
    receiver.status = 500
    notify = tcchat("notify", "--nick=bob", receiver.option, "--", "head", "-n1")
    await tell(server, "ada")
    await until(lambda: notify.errors.count("delivery to JSON failed, retrying") >= 2)
    receiver.status = 200
    await until(lambda: "delivery to JSON works again" in notify.errors)
    assert await receiver.titles(1) == notify.lines == [title("ada")]
    assert "500" in notify.errors
    assert "secret-path" not in notify.errors


async def test_a_failing_command_is_run_again(tcchat, server):
    await tell(server, "ada")
    notify = tcchat("notify", "--nick=bob", "--", "sh", "-c", "mkdir tried && exit 3; head -n1")
    assert await notify.printed(1) == [title("ada")]
    assert "exit status 3" in notify.errors


async def test_a_burst_is_one_notice_with_its_task_first(tcchat, server, receiver):
    ntfy = f"--to=ntfy://{receiver.address}/topic"
    tcchat("notify", "--nick=bob", ntfy, "--link=https://chat.example.org/team")
    await server.parked(1)
    await tell(server, "ada")
    notices = [{"text": f"{each} {'数据' * 60}", "to": "bob", "act": "fyi"} for each in range(249)]
    assert (await server.post("/r/lobby/batch", {"from": "ci", "messages": notices})).status == 200
    assert await receiver.titles(1) == ["250 new messages for bob"]
    text = receiver.notices[0]["message"]
    assert text.startswith("[lobby:1] to bob <~ada> deploy\n")
    assert text.endswith("and 240 more\nhttps://chat.example.org/team/humans#inbox")


async def test_a_message_cannot_ping_a_whole_channel(tcchat, server, receiver):
    await server.get("/r/lobby/say/ada/@everyone%20@here%20a@all.example?to=bob")
    tcchat("notify", "--nick=bob", receiver.option)
    await receiver.titles(1)
    assert "@\u2060everyone @\u2060here a@all.example" in receiver.notices[0]["message"]


async def test_a_delayed_task_is_told_when_it_is_ready(tcchat, server, receiver):
    await tell(server, "ada", "&delay=20")
    await tell(server, "cy")
    tcchat("notify", "--nick=bob", receiver.option)
    await receiver.titles(1)
    await server.parked(1)
    await server.advance(21)
    assert await receiver.titles(2) == [title("cy"), title("ada")]


async def test_a_task_that_is_retried_is_told_again(tcchat, server, receiver):
    async def decline_and_retry():
        await server.get("/r/lobby/say/bob/no?re=1&act=fail")
        assert (await server.get("/r/lobby/say/ada/now?re=1&act=retry")).status == 200

    async def stop_after(count):
        await receiver.titles(count)
        notify.process.terminate()
        await notify.succeeds()

    start = partial(tcchat, "notify", "--nick=bob", receiver.option)
    await tell(server, "ada", "&confirm=1")
    notify = start()
    await receiver.titles(1)
    await server.parked(1)
    await decline_and_retry()
    await stop_after(2)
    await decline_and_retry()
    notify = start()
    await stop_after(3)
    await tell(server, "cy")
    start()
    assert await receiver.titles(4) == [title("ada")] * 3 + [title("cy")]


async def test_only_the_named_senders_are_told_of(tcchat, server, receiver):
    await tell(server, "eve")
    await tell(server, "ada")
    tcchat("notify", "--nick=bob", "--from=ada", receiver.option)
    assert await receiver.titles(1) == [title("ada")]


async def test_an_approval_that_was_read_is_still_reminded_of(tcchat, server, receiver):
    await tell(server, "ada", "&confirm=1")
    tcchat("notify", "--nick=bob", "--remind=2s", receiver.option)
    await receiver.titles(1)
    await server.get("/inbox/bob?done=lobby:1")
    titles = await receiver.titles(3)
    assert titles[:3] == [title("ada"), *["A task is still open for bob, from ~ada"] * 2]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--nick=bob"], "give --to URL"),
        (["--", "cat"], "name the inbox with --nick"),
        (["--nick=bob", "--", "no-such-program"], "there is no such program"),
        (["--nick=bob", "--to=nope://secret"], "--to takes an Apprise URL"),
    ],
)
async def test_a_mistake_is_named(tcchat, arguments, error):
    notify = tcchat("notify", *arguments)
    assert error in await notify.fails()
    assert "secret" not in notify.errors


async def test_apprise_is_needed_only_for_to(tcchat, server, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['apprise'] = None")
    start = partial(tcchat, "notify", "--nick=bob", PYTHONPATH=str(tmp_path))
    assert "tcchat[notify]" in await start("--to=json://127.0.0.1:1").fails()
    await tell(server, "ada")
    assert await start("--", "head", "-n1").printed(1) == [title("ada")]


class Desk:
    """This is a destination, and the clock of whatever tells it."""

    name, now, is_down = "desk", 0.0, False

    def __init__(self, file):
        self._file, self.told = file, []

    def time(self):
        return self.now

    def deliver(self, notice):
        if self.is_down:
            raise Failed("down")
        self.told.append((self.now, notice.messages[0].seq))

    def teller(self):
        word = partial(Notice, "bob", server="")
        return telling.Teller(self, self._file, word, 60, nullcontext)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(telling, "time", desk := Desk(tmp_path / "told.json"))
    return desk


def mail(*seqs, text="go"):
    found = [Message(room="a", seq=e, ts="", author="ada", text=text, to=("bob",)) for e in seqs]
    return {each.identity: each for each in found}


def test_reminders_are_bounded_across_restarts_and_end_with_the_task(desk):
    for desk.now in range(0, 600, 30):
        desk.teller().review(mail(1, 2), mail(1, 2) if desk.now < 100 else mail(1))
    assert desk.told == [(0, 1), (0, 2), (60, 1), (60, 2), (120, 1), (180, 1)]


def test_retries_slow_down_and_stop_for_mail_that_was_dealt_with(desk):
    teller, desk.is_down = desk.teller(), True
    for _ in range(20):
        teller.review(mail(1, 2), {})
        pause, desk.now = teller.due - desk.now, teller.due
    assert 200 < pause < 400
    desk.is_down = False
    teller.review(mail(2), {})
    assert [seq for _, seq in desk.told] == [2]


def test_a_short_service_still_gets_the_link():
    notice = Notice("bob", [*mail(1, text="x" * 999).values()], False, "https://chat.example.org")
    assert len(notice.text(160)) == 160
    assert notice.text(160).endswith("x…\nhttps://chat.example.org/humans#r/a/1/thread")
