"""`tcchat join`, and what it installs. Gemini's plugin is only files, so this needs no Node.

tests/agents runs the real programs.
"""

import json
import re
import subprocess
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcchat.cli.client.hooks.joining.jsonc import Settings
from tcchat.client.projects import find_project
from tests.client.support import issue, stored
from tests.support.process import BIN

OLD_HOOK = '{"type": "command", "command": "/bin/tcchat hook --options /x/hook-1.json"}'


class Project:
    def __init__(self, tcchat, server, folder):
        self._tcchat, self.server, self.folder = tcchat, server, folder
        subprocess.run(["git", "init", "-q", folder], check=True)
        self.name = find_project(folder).name

    async def join(self, *options):
        self.ada, self.bob = [await issue(self.server, each) for each in ("ada", "bob")]
        join = self._tcchat("join", "gemini", "--timeout=60", *options, TCCHAT_TOKEN=self.bob)
        await join.succeeds()
        return join

    async def get(self, path):
        return await self.server.json(f"/t/{self.ada}{path}&format=json")

    async def locks(self):
        return {each["path"]: each for each in (await self.get(f"/locks/{self.name}?"))["locks"]}

    async def hook(self, name, session="s1", **fields):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(self.folder), **fields}
        command = self._tcchat("hook", "run", "gemini", stdin=json.dumps(event).encode())
        await command.succeeds()
        assert not command.errors
        return command.output.decode()

    async def start(self, session, source="startup", **fields):
        told = await self.hook("SessionStart", session, source=source, **fields)
        return told.partition("your name is ")[2].partition(".")[0]

    async def edit(self, **tool_input):
        return await self.hook("BeforeTool", tool_name="replace", tool_input=tool_input)


@pytest.fixture
def project(tcchat, server, tmp_path):
    return Project(tcchat, server, tmp_path)


def files_in(directory):
    return [each for each in directory.rglob("*") if each.is_file()]


async def test_only_a_private_file_has_the_token_and_leave_removes_it_all(
    project, tcchat, tmp_path
):
    join = await project.join("--room=p-secret")
    assert "as bob" in join.lines[0]
    assert "tcchat work" in join.lines[1]
    assert project.bob not in join.output.decode() + join.errors
    home = tmp_path / "home"
    [secret] = [e for e in files_in(home) if project.bob in e.read_text() or "p-s" in e.read_text()]
    assert secret.stat().st_mode & 0o777 == 0o600
    assert "has left" in (await tcchat("hook", "uninstall", "gemini").succeeds())[0]
    assert files_in(home / ".gemini") + files_in(home / ".config") == []
    assert await project.hook("SessionStart") == ""


async def test_joining_again_changes_only_what_is_given(project, tcchat, tmp_path):
    await project.join("--from=ada")
    await tcchat("hook", "install", "gemini", "--max-wakes=0", TCCHAT_URL="").succeeds()
    [file] = (tmp_path / "home/.config/tcchat").iterdir()
    saved = json.loads(file.read_text())
    assert (saved["senders"], saved["max_wakes"], saved["token_name"]) == (["ada"], 0, "bob")


@pytest.mark.parametrize("indent", [None, 2])
async def test_claude_codes_settings_are_kept(tcchat, tmp_path, indent):
    (path := tmp_path / ".claude/settings.local.json").parent.mkdir()
    path.write_text(theirs := json.dumps({"permissions": {"allow": ["Read"]}}, indent=indent))
    for _ in range(2):
        await tcchat("join", "claude", PATH="/nowhere").succeeds()
    assert json.loads(path.read_text()) == {
        "permissions": {"allow": ["Read", "mcp__plugin_tcchat_tcchat"]},
        "enabledPlugins": {"tcchat@tcchat": True},
    }
    await tcchat("leave", PATH="/nowhere").succeeds()
    assert (path.read_text(), files_in(tmp_path / "home")) == (theirs, [])


async def test_with_no_name_the_agent_takes_its_clis(project, tcchat):
    await tcchat("join", "gemini", "--timeout=60").succeeds()
    assert await project.start("s1") == "gemini"


async def test_nothing_changes_if_it_could_not_work(tcchat, serve, server, tmp_path):
    assert "claude, codex, gemini" in await tcchat("join", "vim").fails()
    assert "install one" in await tcchat("join", PATH="/nowhere").fails()
    assert "install Codex" in await tcchat("join", "codex", PATH="/nowhere").fails()
    assert "401" in await tcchat("join", "gemini", TCCHAT_TOKEN="tcc_wrong").fails()
    public = serve(client_ip_header="x-real-ip")
    assert "--from" in await tcchat("join", "gemini", f"--url={public.url}").fails()
    await public.stop()
    away = tcchat("join", "gemini", f"--url={public.url}", "--retries=0")
    assert "no answer" in await away.fails()
    (path := tmp_path / ".gemini/settings.json").parent.mkdir()
    path.write_text("{ broken")
    assert "left alone" in await tcchat("join", "gemini").fails()
    assert (path.read_text(), files_in(tmp_path / "home")) == ("{ broken", [])


async def test_check_says_what_is_wrong(project, tcchat, server, tmp_path):
    assert "run tcchat join" in await tcchat("join", "--check").fails()
    await project.join()
    assert "all is well" in (await tcchat("join", "--check").succeeds())[0]
    (tmp_path / "home/.gemini/policies/tcchat.toml").unlink()
    await server.stop()
    check = tcchat("join", "--check")
    assert await check.status() == 1
    assert ["no answer" in check.lines[0], "tcchat.toml is missing" in check.lines[1]] == [True] * 2


async def test_earlier_hooks_go_and_the_users_settings_stay(project, tmp_path):
    (path := tmp_path / ".gemini/settings.json").parent.mkdir()
    start = '// mine\r\n{"a": "é // /*", "hooks": {\r\n "AfterTool": [{"hooks": [{"command": "x"}'
    ours = f', {OLD_HOOK}]}}],\r\n "AfterAgent": [{{"hooks": [{OLD_HOOK}]}}]\r\n'
    path.write_bytes(f"\ufeff{start}{ours}}} /* too */}}".encode())
    await project.join()
    assert path.read_bytes().decode() == start + "]}]\r\n} /* too */}"


VALUES = st.recursive(
    st.integers() | st.sampled_from(["", "//", '"/*', ",]"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from("abc"), VALUES), st.sampled_from([None, 2]))
def test_adding_to_settings_and_removing_it_leaves_them_as_they_were(
    tmp_path_factory, theirs, indent
):
    path = tmp_path_factory.mktemp("settings") / "settings.json"
    path.write_text(json.dumps(theirs, indent=indent)[:-1] + "// mine\n}")
    settings = Settings(path)
    for item in "one", "two":
        settings.include("permissions", "allow", item=item)
    assert settings.get() == theirs | {"permissions": {"allow": ["one", "two"]}}
    for _ in range(2):
        settings.remove("permissions", "allow", 0)
    settings.save()
    assert (Settings(path).get(), "// mine\n" in path.read_text()) == (theirs, True)


async def test_each_session_has_a_name_that_outlasts_a_clear_and_a_resume(project):
    await project.join()
    assert await project.start("a") == "bob"
    assert await project.start("b") == "bob--2"
    assert await project.start("c", session_title="Fix the tests!") == "bob--fix-the-tests"
    assert await project.start("d", "clear") == "bob--fix-the-tests"
    for each in "a", "b", "d":
        await project.hook("SessionEnd", each)
    await project.get("/r/lobby/say/ada/hello?to=bob--fix-the-tests")
    told = await project.hook("SessionStart", "b", source="resume")
    assert "your name is bob--2." in told
    assert "bob--fix-the-tests has ended" in told


async def test_the_tools_use_the_sessions_name_and_project(project, run):
    await project.join()
    await project.start("a")
    await project.start("b")
    call = {"name": "lock", "arguments": {"paths": ["a.py"]}, "_meta": {"threadId": "b"}}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    script = '(echo "$1"; until [ -e finished ]; do sleep 0.1; done) | "$0" hook mcp gemini'
    relay = run("sh", "-c", script, BIN / "tcchat", line)
    try:
        [reply] = await relay.printed(1)
    finally:
        (project.folder / "finished").touch()
    assert not json.loads(reply)["result"].get("isError")
    assert (await project.locks())["a.py"]["nick"] == "bob--2"
    await relay.succeeds()


async def test_a_command_in_a_sessions_shell_is_that_session_unless_it_says_otherwise(
    project, tcchat, serve
):
    await project.join()
    await project.start("a")
    await project.start("b")
    shell, numbers = {"CLAUDE_CODE_SESSION_ID": "b", "TCCHAT_URL": ""}, count()
    here = f"--url={project.server.url}"

    def say(*options, **variables):
        return tcchat("say", "lobby", f"hi {next(numbers)}", *options, **shell | variables)

    async def author(*options, **variables):
        await say(*options, **variables).succeeds()
        return (await project.get("/r/lobby?"))["messages"][-1]["from"]

    assert await author() == "bob--2"
    assert await author(TCCHAT_NICK="bob", TCCHAT_TOKEN=project.bob) == "bob--2"
    assert await author(CLAUDE_CODE_SESSION_ID="", CODEX_SESSION_ID="a") == "bob"
    assert await author(CLAUDE_CODE_SESSION_ID="", GEMINI_CLI="1") == "bob--2"
    assert await author("--nick=bob--x") == await author(TCCHAT_NICK="bob--x") == "bob--x"
    assert await author(here, TCCHAT_TOKEN=project.ada) == "ada"
    other = serve()
    await say(f"--url={other.url}").succeeds()
    assert [each["from"] for each in await stored(other)] == ["anon"]
    assert "as bob," in (await tcchat("join", "gemini", **shell).succeeds())[0]
    await project.hook("SessionEnd", "b")
    assert "401" in await say(here).fails()


async def test_the_guard_runs_before_no_tool_that_only_reads(project, tcchat, tmp_path):
    await project.join()
    await tcchat("join", "claude", TCCHAT_TOKEN=project.bob).succeeds()
    for path, event, editing, others in (
        (".gemini/extensions", "BeforeTool", "replace", ["read_file", "run_shell_command"]),
        (".config/tcchat/plugins/claude", "PreToolUse", "Edit", ["Read", "Bash", "TodoWrite"]),
    ):
        hooks = json.loads((tmp_path / "home" / path / "tcchat/hooks/hooks.json").read_text())
        [group] = hooks["hooks"][event]
        assert [e for e in (editing, *others) if re.fullmatch(group["matcher"], e)] == [editing]


async def test_the_guard_denies_only_what_another_has_locked(project):
    await project.join()
    await project.start("s1")
    await project.get(f"/locks/{project.name}/take/ada?path=api/&path=app/[id].tsx&why=auth")
    await project.server.get(f"/t/{project.bob}/locks/{project.name}/take/bob?path=mine.py")
    patch = "*** Begin Patch\r\n*** Update File: a.py\r\n*** Move to: api/b.py\r\n*** End Patch"
    for edit in (
        {"file_path": "web/../api/new/a.py"},
        {"file_path": str(project.folder / "app/[id].tsx")},
        {"notebook_path": "api/数据.ipynb"},
        {"file_path": "api/" + "long/" * 300 + "a.py"},
        {"command": patch},
    ):
        assert json.loads(await project.edit(**edit))["decision"] == "deny", edit
    for path in "mine.py", "apiary.py", "app/i.tsx", "../api/a.py":
        assert await project.edit(file_path=path) == ""


async def test_without_the_server_an_edit_goes_ahead_and_the_session_is_told_once(project):
    await project.join()
    await project.start("s1")
    await project.server.stop()
    told = []
    for _ in range(2):
        assert await project.edit(file_path="a.py") == ""
        told.append("edits go unchecked" in await project.hook("AfterTool"))
    assert told == [True, False]


async def test_locks_are_renewed_while_a_session_works_and_released_when_it_ends(project):
    await project.join()
    await project.start("s1")
    await project.server.get(f"/t/{project.bob}/locks/{project.name}/take/bob?path=a.py&why=w")
    await project.get(f"/locks/{project.name}/take/ada?path=b.py")
    await project.server.advance(1000)
    await project.hook("BeforeAgent")
    locks = await project.locks()
    assert [(e["expires_in"], e["why"]) for e in locks.values()] == [(1800, "w"), (800, "")]
    await project.hook("SessionEnd")
    assert list(await project.locks()) == ["b.py"]
