"""Task states in the shell: `tasks`, `cancel`, `retry`, and what `say`, `ask` and `work` add."""

import json
from pathlib import Path

import pytest

from tests.client.support import add_tasks, issue, stored
from tests.support.client import until


async def test_an_approval(tcchat, server):
    ask = tcchat("ask", "lobby", "bob", "deploy?", "--confirm", "--nick=ada")
    await server.parked(1)
    assert await tcchat("inbox", "--nick=bob").succeeds() == [
        "[lobby:1] to bob confirm <~ada> deploy?",
        "# to answer: tcchat say lobby --re 1 --act done (or fail)",
    ]
    comment = tcchat("say", "lobby", "looking", "--re=1", "--nick=bob")
    assert len(await comment.succeeds()) == 1
    assert "a comment, which ends nothing" in comment.errors
    await until(lambda: "comment lobby:2 <~bob> looking" in ask.errors)
    await tcchat("say", "lobby", "--re=1", "--act=fail", "--nick=bob").succeeds()
    assert "lobby:1 is failed for bob" in await ask.fails()
    assert ask.output == b""


@pytest.mark.parametrize(
    "arguments",
    [
        ("ask", "lobby", "bob", "deploy?", "--trust="),
        ("say", "lobby", "deploy", "--to=jobs", "--needs= "),
        ("cancel", "lobby", "1", "--to=,"),
        ("work", "jobs", "--from=", "--", "cat"),
    ],
)
async def test_an_empty_restriction_is_refused(tcchat, server, arguments):
    await add_tasks(server, 1)
    command = tcchat(*arguments)
    assert await command.status() == 2
    assert "is empty" in command.errors
    assert len(await stored(server)) == 1


async def test_all_prints_the_answer_of_each_trusted_name(tcchat, server):
    tokens = {name: await issue(server, name) for name in ("ada", "x", "y")}
    ask = tcchat("ask", "lobby", "x,y", "go?", "--all", "--trust=x,y", TCCHAT_TOKEN=tokens["ada"])
    await server.parked(1)
    for name in ("ada", "y", "x"):
        await server.get(f"/t/{tokens[name]}/r/lobby/say/{name}/yes?re=1")
    assert await ask.succeeds() == ["[lobby:4] re 1 done <x> yes", "[lobby:3] re 1 done <y> yes"]


async def test_a_plan_is_listed_cancelled_retried_and_finished(tcchat, server):
    await add_tasks(server, 2)
    await tcchat("say", "lobby", "join", "--to=last", "--needs=2", "--needs=1").succeeds()
    await tcchat("cancel", "lobby", "2", "not", "now").succeeds()
    assert (await tcchat("tasks", "lobby", "--to=jobs").succeeds()) == [
        "[lobby:1] to jobs is ready <~ada> task 0",
        "# to answer: tcchat say lobby --re 1 --act done (or fail)",
        "[lobby:2] to jobs is cancelled <~ada> task 1",
        "[lobby:4] re 2 cancelled <~anon> not now",
    ]
    hidden = tcchat("tasks", "--to=last", "--state=done", "--wait")
    assert (await hidden.fails(), hidden.output) == ("tcchat: not all are done: 1 failed", b"")
    assert "can be retried" in await tcchat("retry", "lobby", "1").fails()
    await tcchat("retry", "lobby", "2").succeeds()
    script = "echo $TCCHAT_NEEDED_ANSWERS $TCCHAT_NEEDED_FILES; cat $TCCHAT_NEEDED_FILES"
    tcchat("work", "last", "--", "sh", "-c", script)
    await server.get("/r/lobby/say/jobs/one?re=1&act=done")
    await server.get("/r/lobby/say/jobs/two?re=2&act=done&body=2%0A2%0A")
    rows = [json.loads(each) for each in await tcchat("tasks", "--wait", "--json").succeeds()]
    assert [each["state"] for each in rows] == ["done"] * 3
    variables, contents = rows[2]["answer"]["content"].split("\n", 1)
    seqs, *files = variables.split()
    assert (seqs, contents) == ("8,7", "2\n2\none\n")
    assert [Path(each).exists() for each in files] == [False, False]


async def test_a_delayed_task_is_not_done(tcchat):
    await tcchat("say", "lobby", "later", "--to=bob", "--delay=60").succeeds()
    listing = tcchat("tasks", "--wait=0")
    assert await listing.fails() == "tcchat: not all are done: 1 waiting"
    assert listing.lines == ["[lobby:1] to bob is waiting <~anon> later"]
