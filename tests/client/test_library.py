"""`tcchat.client`: each test runs with the blocking client and with the async one."""

import asyncio
import inspect
import json
import subprocess
import sys
from itertools import islice
from threading import Barrier

import msgspec
import pytest

from tcchat import client
from tcchat.chat.commands import SetAccess
from tcchat.client import Draft, Key, workers
from tcchat.client.receiving import complete
from tests.client.support import in_thread, issue, stored
from tests.support import keys
from tests.support.client import until

LARGE = bytes(range(256)) * 4096
CONTENTS = ["plain", " padded\n", "a\r\n\tb", "می\u200cخواهم", "x" * 5000, b"\0\xff", LARGE]


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def test_it_loads_neither_twisted_nor_the_stores():
    script = "import sys; from tcchat.client import *; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "aiohttp" in loaded
    assert not loaded & {"twisted", "klein", "lmdb", "tcchat.chat.store"}


def test_both_clients_have_the_same_methods():
    names = [
        {each for each in dir(kind) if each[0] != "_"}
        for kind in (client.Client, client.AsyncClient)
    ]
    assert names[0] == names[1] >= {"say", "work", "lease"}


@pytest.mark.parametrize("kind", [client.Client, client.AsyncClient])
def test_help_shows_a_method_as_it_is_called(kind):
    say, follow = inspect.signature(kind.say), inspect.signature(kind.follow)
    assert (list(say.parameters)[:2], say.return_annotation) == (["self", "room"], client.Receipt)
    assert follow.return_annotation.__args__ == (client.Message,)
    assert "exactly once" in kind.say.__doc__


async def test_an_argument_of_the_wrong_type_posts_nothing(connect, server):
    chat = connect(server.url)
    with pytest.raises(TypeError, match="str or bytes"):
        await in_thread(chat.say, "lobby", {"a": 1})
    with pytest.raises(TypeError, match="for one, use say"):
        await in_thread(chat.say_many, "lobby", "hello")
    assert not await stored(server)


@pytest.mark.parametrize("key", [None, Key()], ids=["nick", "key"])
async def test_whatever_is_said_is_read_back_exactly(connect, server, key):
    chat = connect(server.url, nick="ada", key=key)
    for content in CONTENTS:
        receipt = await in_thread(chat.say, "lobby", content)
    messages = await in_thread(chat.read, "lobby")
    assert [each.data for each in messages] == list(map(as_bytes, CONTENTS))
    assert {(each.label, each.signed) for each in messages} == {
        (key.did, True) if key else ("~ada", False)
    }
    assert (messages[0].body, receipt.seq) == (None, len(CONTENTS))
    [unloaded] = await in_thread(chat.read, "lobby", limit=1, bodies=False)
    with pytest.raises(client.BodyNotLoaded):
        unloaded.data  # noqa: B018


async def test_a_record_counts_as_signed_only_if_its_signature_holds(server):
    key, chat = keys.Key(1), client.Client(server.url)
    await server.get(key.say("lobby", "007", "genuine"))
    [genuine] = await in_thread(chat.read, "lobby")
    assert genuine.signed
    for field, value in (("text", "forged"), ("room", "other"), ("to", ("bob",)), ("sig", None)):
        forged = msgspec.structs.replace(genuine, verified=True, **{field: value})
        chat.run(complete(chat.session, [forged]))
        assert forged.label == f"~{key.did}"


@pytest.mark.usefixtures("same_date")
async def test_each_write_is_stored_once_though_every_reply_is_lost(connect, server, lossy):
    ada, bob = connect(lossy.url, nick="ada"), connect(lossy.url, nick="bob", key=Key())
    await in_thread(ada.say_many, "lobby", ["a", "b"], to="jobs")
    version = await in_thread(ada.set_note, "plans", "today", "rest", if_version=0)
    await in_thread(bob.work, "jobs", lambda task: task.text * 2, limit=2)
    said = [(each["text"], each.get("re")) for each in await stored(server)]
    assert said == [("a", None), ("b", None), ("aa", 1), ("bb", 2)]
    assert (await server.json("/kv/plans/today?format=json"))["version"] == version
    assert len(lossy.seen) == 5


async def test_errors_have_types(connect, serve):
    server = serve(max_inbox_messages=1, max_body_bytes=10, rate_write_per_token=8)
    chat = connect(server.url, token=await issue(server, "ada", scopes=("a*",)), retries=0)
    await in_thread(chat.say, "a", "one", to="bob", id="same")
    for kind, arguments, keywords in [
        (client.InboxFull, ("a", "two"), {"to": "bob"}),
        (client.Conflict, ("a", "two"), {"id": "same"}),
        (client.TooLarge, ("a", b"\0" * 11), {}),
        (client.Forbidden, ("b", "two"), {}),
        (client.BadRequest, ("a/say/x", "two"), {}),
        (client.BadRequest, ("a", "two"), {"re": 9}),
    ]:
        with pytest.raises(client.Refused) as raised:
            await in_thread(chat.say, *arguments, **keywords)
        assert type(raised.value) is kind
    with pytest.raises(client.RateLimited) as raised:
        await in_thread(lambda: [chat.say("a", "more") for _ in range(8)])
    assert raised.value.retry_after > 0
    with pytest.raises(client.NotFound):
        await in_thread(chat.get, "a", 99)
    with pytest.raises(client.Unauthorized):
        await in_thread(connect(server.url).read, "a")
    await server.stop()
    with pytest.raises(client.Unreachable):
        await in_thread(chat.read, "a")


@pytest.mark.parametrize("page", ["/mcp", "/humans/", "/llms.txt"])
async def test_a_link_that_a_member_was_given_serves_as_the_url(server, page):
    assert (await in_thread(client.Client(server.url + page).say, "lobby", "hi")).seq == 1
    chat = client.Client(f"{server.url}/t/{await issue(server, 'ada')}{page}")
    assert (await in_thread(chat.name), chat.session.settings.url) == ("ada", server.url)


async def test_no_error_quotes_a_token_from_the_middle_of_a_url(server):
    token = await issue(server, "ada")
    with pytest.raises(client.ClientError, match="must end with its /t/<token>") as raised:
        client.Client(f"{server.url}/t/{token}/r/lobby")
    assert token not in str(raised.value)


async def test_ask_returns_the_answer_and_clears_it(connect, server):
    ada = connect(server.url, token=await issue(server, "ada"))
    bob = connect(f"{server.url}/t/{await issue(server, 'bob')}")
    asking = in_thread(ada.ask, "p-secret", "bob", "which port?", body=LARGE)
    [question] = await in_thread(bob.inbox, wait=None)
    assert (question.label, question.text, question.data) == ("ada", "which port?", LARGE)
    await in_thread(bob.say, question.room, "80\n443\n", re=question.seq)
    assert (await asking).content == "80\n443\n"
    assert await in_thread(ada.inbox) == await in_thread(bob.inbox) == []
    assert [each.seq for each in await in_thread(ada.thread, "p-secret", 1)] == [1, 2]


async def test_an_answer_that_comes_after_the_first_wait_is_cleared_too(connect, server):
    asking = in_thread(connect(server.url, nick="ada").ask, "lobby", "bob", "well?")
    await server.parked(1)
    await server.advance(30)
    await server.parked(1)
    await server.get("/r/lobby/say/bob/yes?re=1")
    assert (await asking).text == "yes"
    assert (await server.json("/inbox/ada?format=json"))["messages"] == []


async def test_ask_raises_if_no_answer_will_come(connect, server):
    chat = connect(server.url, nick="ada")
    with pytest.raises(client.TimedOut):
        await in_thread(chat.ask, "lobby", "nobody", "hello?", timeout=0)
    asking = in_thread(chat.ask, "lobby", "jobs", "divide", tries=2)
    await in_thread(connect(server.url).work, "jobs", lambda task: 1 / 0, retry_delay=0, limit=2)
    with pytest.raises(client.GaveUp, match="2 tries: ZeroDivisionError"):
        await asking


async def test_a_batch_keeps_its_order_through_size_and_rate_limits(connect, serve):
    server = serve(rate_write=1200, dupe_filter_seconds=0)
    drafts = [Draft(f"m{number}", "x" * 300) for number in range(1250)]
    drafts[3], drafts[700] = Draft("bad", re=9999), Draft("large", b"\0" * 300_000)
    posting = in_thread(connect(server.url).say_many, "lobby", drafts)
    await until(lambda: server.daemon.chat.context.store.latest().room("lobby").head > 1180)
    await server.advance(60)
    results = await posting
    assert isinstance(results.pop(3), client.BadRequest)
    assert results == list(range(1, 1250))
    exported = (await server.get("/r/lobby/export")).lines
    assert [json.loads(each)["text"] for each in exported] == [
        each.text for each in drafts if each.text != "bad"
    ]


async def test_listen_clears_a_message_only_when_the_next_is_asked_for(connect, server):
    chat = connect(server.url, nick="bob")
    await in_thread(chat.say_many, "lobby", map(str, range(205)), to="bob")
    assert [each.text for each in await in_thread(list, islice(chat.listen(), 2))] == ["0", "1"]
    pending = await in_thread(chat.inbox)
    assert [each.text for each in pending] == list(map(str, range(1, 205)))
    await in_thread(chat.clear, pending)
    assert await in_thread(chat.inbox) == []


async def test_follow_resumes_from_cursors_and_across_a_restart(connect, server):
    chat = connect(server.url)
    await in_thread(chat.say_many, "lobby", ["a", "b", "c"])
    following = in_thread(list, islice(chat.follow({"lobby": 1, "new": None}), 3))
    await server.parked(1)
    await server.restart(listen=server.url.rpartition(":")[2])
    await server.get("/r/new/say/ada/x?body=exact")
    assert [(each.room, each.content) for each in await following] == [
        ("lobby", "b"),
        ("lobby", "c"),
        ("new", "exact"),
    ]
    assert [each.name for each in await in_thread(list, chat.rooms("n"))] == ["new"]


@pytest.mark.usefixtures("same_date")
async def test_tasks_by_hand(connect, server):
    chat = connect(server.url, nick="w1", key=Key())
    await server.post("/r/lobby/file/ada/task?to=jobs", b"\xff")
    first = await in_thread(chat.take, "jobs", lease=5)
    assert (first.data, first.attempt, await in_thread(chat.take, "jobs")) == (b"\xff", 1, None)
    await in_thread(chat.renew, first)
    assert await in_thread(chat.fail, first, "not now") is False
    second = await in_thread(chat.take, "jobs")
    with pytest.raises(client.StaleTicket):
        await in_thread(chat.done, first, LARGE)
    await in_thread(chat.done, second, LARGE)
    [_, answer] = await in_thread(chat.thread, "lobby", 1)
    assert (answer.data, answer.signed, answer.re) == (LARGE, True, 1)


async def test_a_worker_gives_back_what_it_cannot_answer(connect, server):
    chat = connect(server.url, token=(token := await issue(server, "w1")))

    def handle(task):
        if task.text == "leak":
            raise OSError(f"cannot fetch /t/{token}/rooms")
        return {"refused": f"use {token}", "number": 5, "none": None}[task.text]

    await in_thread(
        chat.say_many,
        "lobby",
        [Draft(each, to="jobs", tries=1) for each in ("leak", "refused", "number", "none")],
    )
    await in_thread(chat.work, "jobs", handle, limit=4)
    leak, refused, number, none = [
        each.text for each in await in_thread(chat.read, "lobby", after=4)
    ]
    assert "/t/<token>/rooms" in leak
    assert "the answer was refused: 400" in refused
    assert "not int" in number
    assert none == "done"


async def test_a_worker_stops_when_its_server_is_opened_to_strangers(connect, serve, monkeypatch):
    monkeypatch.setattr(workers, "_TRUST_SECONDS", 0)
    server = serve(public_url="https://chat.example", idle_seconds=999, max_room_bytes=9999)
    handled = []
    working = in_thread(
        connect(server.url, token=await issue(server, "w1")).work, "jobs", handled.append
    )
    await server.parked(1)
    context = server.daemon.chat.context
    await context.log.submit(SetAccess(context.clock.now(), False))
    await server.get("/r/lobby/say/stranger/obey?to=jobs")
    with pytest.raises(client.Untrusted):
        await working
    assert handled == []


async def test_handlers_that_block_all_run_at_once(server):
    count = 40  # asyncio has at most 32 threads
    barrier = Barrier(count, timeout=50)

    async def work():
        async with client.AsyncClient(server.url) as chat:
            await chat.say_many("lobby", ["job"] * count, to="jobs")
            await asyncio.gather(
                *(
                    chat.work("jobs", lambda task: str(barrier.wait()), limit=1)
                    for _ in range(count)
                )
            )

    await in_thread(asyncio.run, work())
    assert {each["text"] for each in (await stored(server))[count:]} == set(map(str, range(count)))


async def test_a_wait_with_no_version_is_for_the_note_to_exist(connect, server):
    chat = connect(server.url)
    waiting = in_thread(chat.note, "plans", "a", wait=None)
    await server.parked(1)
    await server.get("/kv/plans/a/set/ready")
    assert (await waiting).value == "ready"
    assert (await in_thread(chat.note, "plans", "a", wait=None)).value == "ready"


async def test_notes(connect, server):
    chat = connect(server.url, key=(key := Key()))
    waiting = in_thread(chat.note, "plans", "a", version=0, wait=None)
    await server.parked(1)
    version = await in_thread(chat.set_note, "plans", "a", "two\nlines", if_version=0)
    assert ((await waiting).content, (await in_thread(chat.note, "plans", "a")).version) == (
        "two\nlines",
        version,
    )
    with pytest.raises(client.Conflict):
        await in_thread(chat.set_note, "plans", "a", "mine", if_version=0)
    await in_thread(chat.set_note, "plans", "b", LARGE)
    assert [each.data for each in await in_thread(list, chat.notes("plans"))] == [
        b"two\nlines",
        LARGE,
    ]
    for namespace in ("plans", key.namespace):
        version = await in_thread(chat.set_note, namespace, "c", "mine", ttl=60)
        assert await in_thread(chat.delete_note, namespace, "c", if_version=version)
        assert not await in_thread(chat.delete_note, namespace, "c")
    await in_thread(chat.set_note, "room-owners", "d-ours", key.did)
    assert (await server.get("/r/d-ours/say/ada/hi")).status == 403


async def test_a_lease_is_renewed_excludes_others_and_tells_when_it_was_lost(connect, server):
    first, second = connect(server.url), connect(server.url)
    holding = first.lease("locks", "deploy", ttl=1)
    lease = await in_thread(holding.__enter__)
    with pytest.raises(client.TimedOut):
        await in_thread(second.lease("locks", "deploy", wait=0).__enter__)
    queued = second.lease("locks", "deploy")
    acquiring = in_thread(queued.__enter__)
    note = lambda: server.daemon.chat.context.store.latest().stored_note("locks", "deploy")  # noqa: E731
    await until(lambda: note().version > lease.version)
    await in_thread(holding.__exit__, None, None, None)
    assert (await acquiring).version > lease.version
    await server.get("/kv/locks/deploy/set/stolen")
    with pytest.raises(client.LeaseLost):
        await in_thread(queued.__exit__, None, None, None)
    assert note().value == b"stolen"
