"""Members, one's own work, search and unknown names, from Python and the shell."""

import json
import logging

import pytest

from tcchat import client
from tcchat.client import Key
from tests.client.support import add_tasks, in_thread, issue, stored
from tests.support.client import until


async def test_me_has_mail_tasks_and_locks(connect, server):
    ada = connect(server.url, token=await issue(server, "ada"))
    bob = connect(server.url, token=await issue(server, "bob"))
    await in_thread(bob.say_many, "lobby", ["one", "two"], to="ada")
    await in_thread(bob.say, "lobby", "build", to="jobs")
    await in_thread(ada.say, "lobby", "review", to="bob")
    task = await in_thread(ada.take, "jobs")
    await in_thread(ada.take_locks, "app", "src/", why="auth")
    own = await in_thread(ada.me, limit=1)
    assert (own.name, [each.text for each in own.mail], [*own.more]) == ("ada", ["one"], ["mail"])
    assert [(each.text, each.ticket) for each in own.holding] == [("build", task.ticket)]
    assert [(each.text, each.to) for each in own.sent] == [("review", "bob")]
    assert [(each.project, each.path, each.why) for each in own.locks] == [
        ("app", "src/**", "auth")
    ]
    assert [each.text for each in await in_thread(bob.tasks, worker="ada")] == ["build"]
    assert await in_thread(bob.tasks, worker="bob") == []


async def test_members_and_search_read_every_page(connect, server):
    names = [f"n{number:03}" for number in range(210)]
    messages = [{"from": each, "text": f"POL-358 by {each}"} for each in names]
    await server.post("/r/lobby/batch", {"messages": messages})
    await server.get("/kv/plans/api/set/pol-358%20is%20done")
    chat = connect(server.url)
    assert [each.name for each in await in_thread(chat.members)] == names

    def found(*arguments, **keywords):
        return in_thread(lambda: list(chat.search(*arguments, **keywords)))

    assert [each.author for each in await found("pol-358")] == names[::-1]
    assert [each.seq for each in await found("POL", author="n007")] == [8]
    [note] = await found('"is done"', namespaces="plans")
    assert (note.namespace, note.key, note.room) == ("plans", "api", "")


async def test_a_receipt_names_unknown_addressees(connect, server, caplog):
    await server.get("/inbox/bob")
    ada = connect(server.url, nick="ada")
    assert (await in_thread(ada.say, "lobby", "hi", to="bob")).unknown == ()
    assert not caplog.messages
    assert (await in_thread(ada.say, "lobby", "hi", to="bob,bobb,zed")).unknown == ("bobb", "zed")
    assert "bobb: did you mean bob?" in caplog.text
    await in_thread(ada.say_many, "lobby", ["a", "b"], to="yan")
    assert caplog.text.count("the name yan") == 1


async def test_an_ask_warns_of_an_unknown_name_before_it_waits(connect, server, caplog):
    await server.get("/inbox/bob")
    ada = connect(server.url, nick="ada")
    for seq in (1, 3):  # It warns again, since bobb never posts.
        caplog.clear()
        asked = in_thread(ada.ask, "lobby", "bobb", "port?")
        await server.parked(1)
        [warning] = [each for each in caplog.records if each.levelno == logging.WARNING]
        assert "bobb: did you mean bob?" in warning.message
        await server.get(f"/r/lobby/say/ada/sorry?re={seq}&act=cancel")
        with pytest.raises(client.GaveUp):
            await asked


async def test_names_are_signed_as_they_are_stored(connect, server):
    chat = connect(server.url, key=Key())
    await in_thread(chat.say, "lobby", "hi", to="@Bob")
    await server.get("/inbox/bob")
    await in_thread(chat.say, "lobby", "frozen", to="All")
    messages = await in_thread(chat.inbox, "bob")
    assert [(each.to, each.signed, each.is_task) for each in messages] == [
        (("bob",), True, True),
        (("all",), True, False),
    ]
    await server.get("/r/lobby/say/bob/until%20when?re=2")
    assert (await in_thread(chat.answer, "lobby", 2)).text == "until when"


async def test_all_is_told_by_say_and_asked_by_ask(connect, server):
    ada, bob, cy = [
        connect(server.url, token=await issue(server, each)) for each in ("ada", "bob", "cy")
    ]
    await in_thread(ada.say, "lobby", "main is frozen", to="all")
    asked = in_thread(ada.ask, "lobby", "all", "ready?", all=True)
    await server.parked(1)
    assert [each.is_task for each in await in_thread(bob.inbox)] == [False, True]
    await in_thread(cy.say, "lobby", "cy is", re=2)
    await in_thread(bob.say, "lobby", "bob is", re=2)
    assert [each.text for each in await asked] == ["bob is", "cy is"]


async def test_trusting_a_token_covers_its_sessions_and_no_lookalike(connect, server, tcchat):
    tokens = {each: await issue(server, each) for each in ("ada", "bob", "ada--own")}
    for token, nick in ("ada--own", "ada--own"), ("ada", "free"), ("ada", "ada--2"):
        await in_thread(
            connect(server.url, token=tokens[token], nick=nick).say, "lobby", nick, to="bob"
        )
    bob = connect(server.url, token=tokens["bob"])
    assert [each.text for each in await in_thread(bob.inbox, trust="ada")] == ["ada--2"]
    tcchat("work", "bob", "--from=ada", "--", "cat", TCCHAT_TOKEN=tokens["bob"])
    assert (await in_thread(bob.answer, "lobby", 3)).text == "ada--2"
    assert [each.seq for each in await in_thread(bob.tasks, state="open")] == [1, 2]


async def test_me_in_the_shell(tcchat, server):
    await add_tasks(server, 2)
    await server.get("/inbox/jobs/take/ada")
    await server.get("/r/lobby/say/bob/hello?to=ada")
    await server.get("/locks/app/take/ada?path=README.md&why=typos")
    me = tcchat("me", "--nick=ada", "--limit=1")
    assert await me.succeeds() == [
        "# you are ada",
        "# mail",
        "[lobby:3] to ada <~bob> hello",
        "# holding",
        "[lobby:1] to jobs is held by ada try 1 <~ada> task 0",
        "# sent",
        "[lobby:1] to jobs is held by ada try 1 <~ada> task 0",
        "# locks",
        "app: <~ada> holds README.md for 1800s: typos",
    ]
    assert "there is more (sent)" in me.errors
    [record] = await tcchat("me", "--nick=ada", "--json").succeeds()
    assert [each["seq"] for each in json.loads(record)["sent"]] == [1, 2]
    assert len(await tcchat("tasks", "--worker=ada", "--json").succeeds()) == 1


async def test_members_and_search_in_the_shell(tcchat, server):
    await server.get("/r/lobby/say/ada/use%20port%2080?to=bob")
    await server.get("/r/lobby/say/bob/80%20is%20the%20port?body=%1B[2Jport%2080")
    await server.get("/r/lobby/say/bob/80%20is%20a%20port")
    await server.get("/kv/status/ada/set/at%20lunch")
    assert await tcchat("members").succeeds() == [
        "<~ada> seen 0s ago: at lunch",
        "<~bob> seen 0s ago, 1 pending",
    ]
    phrase = tcchat("search", "port 80")
    assert [each.split()[0] for each in await phrase.succeeds()] == ["[lobby:2]", "[lobby:1]"]
    assert b"\x1b" not in phrase.output
    words = tcchat("search", "port", "80", "--limit=1")
    assert [each.split()[0] for each in await words.succeeds()] == ["[lobby:3]"]
    assert "raise --limit" in words.errors


async def test_the_shells_ask_warns_at_once_and_goes_on_waiting(tcchat, server):
    ask = tcchat("ask", "lobby", "later", "port?")
    await until(lambda: "no one has used the name later" in ask.errors)
    await server.get("/r/lobby/say/later/80?re=1")
    assert await ask.succeeds() == ["80"]


@pytest.mark.parametrize(
    ("name", "caption", "text"),
    [("fix.diff", [], "fix.diff"), ("Makefile", [], "./Makefile"), ("a.log", ["see"], "see")],
)
async def test_a_files_name_is_its_text(tcchat, server, tmp_path, name, caption, text):
    (tmp_path / name).write_text("one\ntwo\n")
    await tcchat("say", "lobby", *caption, "--file", tmp_path / name).succeeds()
    assert [each["text"] for each in await stored(server)] == [text]
    assert await tcchat("get", "lobby", "1").succeeds() == ["one", "two"]
