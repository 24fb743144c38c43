"""Locks on paths, from Python and the shell."""

import asyncio
import re
import shlex
from pathlib import Path

import pytest

from tcchat import client
from tcchat.chat.rules.paths import MAX_PATH_BYTES, MAX_PATHS
from tests.client.support import in_thread, issue
from tests.client.test_projects import git, repository
from tests.support.client import until
from tests.support.process import BIN

MANY = [f"src/{number:03}.py" for number in range(2 * MAX_PATHS + 1)]


async def held(server, project="app"):
    found = (await server.json(f"/locks/{project}?format=json"))["locks"]
    return {each["path"]: each["nick"] for each in found}


async def test_a_block_excludes_others_and_hands_over(connect, server):
    ada, bob = (connect(server.url, nick=each) for each in ("ada", "bob"))
    first = ada.lock("app", ["src/", Path("README.md")], why="auth")
    hold = await in_thread(first.__enter__)
    with pytest.raises(client.Locked, match=r"ada> holds src/.*: auth") as refusal:
        await in_thread(bob.lock("app", ["docs/", "src/a.py"], wait=0).__enter__)
    assert [each.path for each in refusal.value.locks] == ["src/**"]
    second = bob.lock("app", "src/a.py")
    waiting = in_thread(second.__enter__)
    await server.parked(1)
    assert hold.is_held
    await in_thread(first.__exit__, None, None, None)
    assert (await waiting).is_held
    assert (hold.is_held, await held(server)) == (False, {"src/a.py": "bob"})
    await in_thread(second.__exit__, None, None, None)


async def test_a_block_outlives_its_ttl_and_releases_when_it_raises(connect, server):
    block = connect(server.url, nick="ada").lock("app", "a", ttl=1)
    hold = await in_thread(block.__enter__)
    for _ in range(3):
        await server.advance(0.6)
        advanced = client.steps.deadline(1)
        await until(lambda: hold.ends > advanced)  # noqa: B023
    assert await held(server) == {"a": "ada"}
    error = ValueError()
    assert not await in_thread(block.__exit__, ValueError, error, None)
    assert await held(server) == {}


async def test_a_lock_that_lapsed_is_not_quietly_taken_again(connect, server):
    block = connect(server.url, nick="ada").lock("app", "a", ttl=3)
    hold = await in_thread(block.__enter__)
    await server.advance(4)
    await until(lambda: hold.ends == 0)
    assert await held(server) == {}
    await server.get("/locks/app/take/bob?path=a")
    with pytest.raises(client.LeaseLost):
        await in_thread(block.__exit__, None, None, None)
    assert await held(server) == {"a": "bob"}


async def test_a_block_leaves_earlier_locks_as_they_were(connect, server):
    ada = connect(server.url, nick="ada")
    [earlier] = await in_thread(ada.take_locks, "app", "./a", why="all day", ttl=9000)

    def edit():
        with ada.lock("app", ["a", "b"]):
            return [each.path for each in ada.locks("app")]

    assert await in_thread(edit) == ["a", "b"]
    assert await in_thread(ada.locks, "app") == [earlier]


async def test_a_block_survives_lost_replies(connect, server, lossy):
    def edit():
        with connect(lossy.url, nick="ada").lock("app", "a") as hold:
            return hold.is_held

    assert await in_thread(edit)
    assert await held(server) == {}


async def test_a_cancelled_block_releases(server):
    async def edit():
        async with client.AsyncClient(server.url, nick="ada") as chat, chat.lock("app", "a"):
            assert len(await chat.locks("app")) == 1
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        await in_thread(asyncio.run, edit())
    assert await held(server) == {}


async def test_more_paths_than_a_request_holds_are_still_all_or_none(connect, server):
    ada = connect(server.url, nick="ada")
    await server.get(f"/locks/app/take/ada?path={MANY[0]}")
    await server.get(f"/locks/app/take/bob?path={MANY[-1]}")
    before = await held(server)
    with pytest.raises(client.Locked):
        await in_thread(ada.take_locks, "app", MANY)
    assert await held(server) == before
    assert len(await in_thread(ada.locks, "app", MANY)) == 2
    taking = in_thread(ada.take_locks, "app", MANY, wait=None)
    await server.get("/locks/app/release/bob")
    assert len(await taking) == len(MANY)
    assert await in_thread(ada.unlock, "app", []) == []
    assert sorted(await in_thread(ada.unlock, "app", MANY)) == MANY


async def test_a_path_too_long_to_lock_is_still_checked(connect, server):
    await server.get("/locks/app/take/bob?path=src/")
    chat, tail = connect(server.url), "é/" * MAX_PATH_BYTES + "a"
    assert len(await in_thread(chat.locks, "app", f"src/{tail}")) == 1
    assert await in_thread(chat.locks, "app", f"docs/{tail}") == []


@pytest.fixture
def within(run):
    """Runs a line of shell in a directory, as a nick."""

    def start(directory, line, nick):
        script = f'PATH={BIN}:$PATH; cd "$0" && {line}'
        return run("sh", "-c", script, directory, TCCHAT_NICK=nick)

    return start


async def test_paths_are_from_where_the_command_runs(within, tmp_path):
    app = repository(tmp_path / "app")
    git(app, "worktree", "add", other := tmp_path / "other")
    assert await within(app / "src", "tcchat lock . ../README.md --why auth", "ada").succeeds() == [
        "<~ada> holds src/** for 1800s: auth",
        "<~ada> holds README.md for 1800s: auth",
    ]
    refusal = await within(other, "tcchat lock docs/ 'src/*.py'", "bob").fails()
    assert "<~ada> holds src/** for 1800s: auth" in refusal
    assert re.search(r"tcchat say git-\w+ TEXT --to ada", refusal)
    assert "--to ada" in await within(other, "tcchat locks a README.md", "bob").fails()
    assert await within(other, "tcchat locks docs/README.md", "bob").succeeds() == []
    assert len(await within(other, "tcchat locks", "bob").succeeds()) == 2
    assert len(await within(other, "tcchat locks README.md", "ada").succeeds()) == 1
    assert "outside the project" in await within(app, "tcchat lock ../a", "ada").fails()
    unlock = within(app / "src", "tcchat unlock ../README.md a.py", "ada")
    assert await unlock.succeeds() == ["ok released 1"]
    assert "no lock on exactly src/a.py" in unlock.errors


async def test_a_named_project_needs_no_repository(tcchat, server):
    ada, bob = [{"TCCHAT_TOKEN": await issue(server, each)} for each in ("ada", "bob")]
    assert "--project" in await tcchat("lock", "a", **ada).fails()
    lock = tcchat("lock", "a", "--project=app", "--ttl=2m", **ada)
    assert await lock.succeeds() == ["<ada> holds a for 120s"]
    waiting = tcchat("lock", "a", "--wait", TCCHAT_PROJECT="app", **bob)
    await server.parked(1)
    assert "403" in await tcchat("unlock", "--project=app", "--nick=ada", **bob).fails()
    await tcchat("unlock", "--project=app", **ada).succeeds()
    assert await waiting.succeeds() == ["<bob> holds a for 1800s"]


@pytest.mark.parametrize("name", ["a b.txt", "数据.txt", "-n", "app/[id]/page.tsx"])
async def test_the_documented_pre_commit_check(within, tmp_path, name):
    manual = (Path(__file__).parents[2] / "docs/locks.md").read_text()
    app = repository(tmp_path / "app")
    (hook := app / ".git/hooks/pre-commit").write_text(re.search("#!/bin/sh[^`]+", manual)[0])
    hook.chmod(0o755)
    (app / name).parent.mkdir(parents=True, exist_ok=True)
    (app / name).write_text("text\n")
    commit = (
        "git add -A && git -c user.name=a -c user.email=a@example.com commit --allow-empty -m a"
    )
    await within(app, f"tcchat lock -- {shlex.quote(name)}", "ada").succeeds()
    assert "someone else holds" in await within(app, commit, "bob").fails()
    await within(app, commit, "ada").succeeds()
    await within(app, commit, "bob").succeeds()  # Nothing is staged.
    (app / name).rename(app / "moved")
    assert "someone else holds" in await within(app, commit, "bob").fails()


@pytest.mark.parametrize(("before", "between"), [("true", "mkdir new"), ("mkdir new", "rmdir new")])
async def test_unlock_frees_a_directory_that_has_come_or_gone(within, tmp_path, before, between):
    app = repository(tmp_path / "app")
    await within(app, f"{before} && tcchat lock new other && {between}", "ada").succeeds()
    unlock = within(app, "tcchat unlock new", "ada")
    assert (await unlock.succeeds(), unlock.errors) == (["ok released 1"], "")
    [left] = await within(app, "tcchat locks", "ada").succeeds()
    assert "holds other" in left
