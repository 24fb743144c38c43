"""Readers that were under way when their server was restored from a backup."""

import json
import shutil
import signal
from contextlib import contextmanager

import pytest

from tests.cli.operating import operate, succeeds
from tests.client.support import in_thread
from tests.support.client import until


@pytest.fixture
def server(serve):
    return serve(feed_listen=0)


@pytest.fixture(params=["root kept", "root lost"])
def restore(request, server, tmp_path):
    async def restore():
        port = server.url.rpartition(":")[2]
        await server.stop()
        if request.param == "root lost":
            shutil.rmtree(server.root)
        await succeeds("restore", "--root", server.root, tmp_path / "copy", "--open")
        await server.restart(listen=port)

    return restore


@contextmanager
def frozen(command):
    """It comes back only once the server has new messages."""
    command.process.send_signal(signal.SIGSTOP)
    yield
    command.process.send_signal(signal.SIGCONT)


async def say(server, text, query="", room="lobby", nick="ada"):
    return (await server.json(f"/r/{room}/say/{nick}/{text}?format=json{query}"))["posted"]["seq"]


@pytest.mark.parametrize("room", ["lobby", "later"])
async def test_an_ask_whose_question_was_undone_says_so(server, tmp_path, restore, tcchat, room):
    await say(server, "hello")
    await operate(server, True, "backup", tmp_path / "copy")
    ask = tcchat("ask", room, "bob", "mine", TCCHAT_NICK="ada")
    await server.parked(1)
    await server.advance(60)  # it goes on to wait by the question's seq
    await server.parked(1)

    with frozen(ask):
        await restore()
        other = await say(server, "another", "&to=bob", room, "cy")
        await say(server, "for-cy", f"&re={other}", room, "bob")
    assert "restored from a backup" in await ask.fails()
    assert ask.lines == []


async def test_an_old_next_link_clears_no_new_mail(server, tmp_path, restore, connect):
    await say(server, "hello")
    await operate(server, True, "backup", tmp_path / "copy")
    await say(server, "undone", "&to=bob")
    link = (await server.get("/inbox/bob")).text.rpartition("next: ")[2].split()[0]
    cursor = (await server.json("/inbox/bob?format=json"))["next"].partition("after=")[2]
    bob = connect(server.url, nick="bob")
    seen = await in_thread(bob.inbox)

    await restore()
    await say(server, "unread", "&to=bob")
    assert "done=" in link
    assert "unread" in (await server.get(link)).text
    await in_thread(bob.clear, seen)
    assert [each.text for each in await in_thread(bob.inbox)] == ["unread"]
    assert "unread" in (await server.get(f"/inbox/bob?after={cursor.partition('&')[0]}")).text


async def test_tail_misses_nothing(server, tmp_path, restore, tcchat):
    await say(server, "hello")
    await operate(server, True, "backup", tmp_path / "copy")
    for number in range(5):
        await say(server, f"undone{number}")
    tail = tcchat("tail", "lobby:0")
    await tail.printed(6)

    with frozen(tail):
        await restore()
        for text in (texts := [f"new{number}" for number in range(8)]):
            await say(server, text)
    await until(lambda: tail.lines[-1].endswith("new7"), 20)
    assert [line.split()[-1] for line in tail.lines[6:]] == texts
    assert "dropped" not in tail.errors


async def test_a_feed_cursor_misses_nothing(server, tmp_path, restore):
    async def post(*texts):
        for text in texts:
            await server.feed.post("/messages", {"topic": "t", "message": text})

    async def changes(query):
        page = await server.feed.get(f"/corpus/changes.jsonl?{query}")
        return [json.loads(each)["message"] for each in page.lines]

    await post("kept word")
    await operate(server, True, "backup", tmp_path / "copy")
    await post("undone1", "undone2", "undone3")

    await restore()
    await post(*(texts := [f"word {number}" for number in range(5)]))
    assert await changes("after=4") == await changes("after=4&topic=t") == texts
    assert await changes("after=0") == ["kept word", *texts]
    assert (await server.feed.json("/search?q=word"))["total"] == 6
    corpus = await server.feed.get("/corpus/messages.jsonl?before=3")
    assert corpus.text.count("word") == 1
    await succeeds("verify", "--root", server.root)
