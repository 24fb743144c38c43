"""A user's machine: an empty home, a repository, the three CLIs, a daemon and a model."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.agents.model import Call, Model
from tests.support.process import BIN

PROGRAMS = Path(__file__).parents[2] / ".ci/agents/node_modules/.bin"
HEADLESS = {
    "claude": ["claude", "-p"],
    "codex": ["codex", "exec", "--dangerously-bypass-hook-trust", "-s", "workspace-write", "-"],
    "gemini": ["gemini"],
}
"""Nobody is there to trust Codex's hooks, as a user does in the tests that have a terminal."""

_KEY = "made-up-key-0123456789abcdef"
_PREFIXES = {
    "claude": "mcp__plugin_tcchat_tcchat__",
    "codex": "mcp__tcchat__",
    "gemini": "mcp_tcchat_",
}
_CODEX_CONFIG = """\
# The user's own comment.
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"

[projects."{project}"]
trust_level = "trusted"
"""
_GEMINI_SETTINGS = """\
// The user's own comment.
{"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"},
 "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
 "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}}
"""


def tool(cli, name, **arguments):
    return Call(_PREFIXES[cli] + name, arguments)


def until(condition, seconds=90):
    ends = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < ends, "it did not happen in time"
        time.sleep(0.05)
    return result


class Machine:
    def __init__(self, root):
        self.root, self.home, self.model = root, root / "home", Model()
        self.terminals = []
        (root / "tmp").mkdir()
        self.variables = {
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{PROGRAMS}:{Path(shutil.which('node')).parent}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": _KEY,
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MOCK_KEY": _KEY,
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": _KEY,
        }
        self.project, self.worktree, self.other = root / "app", root / "branch", root / "other"
        self._configure()
        for each in self.project, self.other:
            self.run("git", "init", "-q", each, cwd=root)
        author = "-c", "user.name=test", "-c", "user.email=test@example.org"
        self.run("git", *author, "commit", "--allow-empty", "-qm", "Start")
        self.run("git", "worktree", "add", "-q", self.worktree)
        self.url = self._serve()

    def _configure(self):
        folders = [str(each) for each in (self.project, self.worktree, self.other)]
        claude = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [_KEY[-20:]]},
            "projects": {each: {"hasTrustDialogAccepted": True} for each in folders},
        }
        files = {
            ".claude.json": json.dumps(claude),
            ".claude/settings.json": json.dumps({"permissions": {"defaultMode": "default"}}),
            ".codex/config.toml": _CODEX_CONFIG.format(url=self.model.url, project=self.project),
            ".gemini/settings.json": _GEMINI_SETTINGS,
            ".gemini/trustedFolders.json": json.dumps(dict.fromkeys(folders, "TRUST_FOLDER")),
        }
        for name, text in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)

    def _serve(self):
        log = self.start(BIN / "tcchat", "serve", "--listen=0", f"--root={self.root}/data")
        return until(lambda: re.search(r"chat is listening on (\S+)\n", log.read_text()))[1]

    def start(self, *command):
        """Start a program in the background, and return the file that has its output."""
        log = self.root / f"log{time.monotonic_ns()}"
        with log.open("w") as output:
            subprocess.Popen(
                command, cwd=self.project, env=self.variables, stdout=output, stderr=output
            )
        return log

    def run(self, *command, cwd=None, stdin="", status=0, **variables):
        done = subprocess.run(
            command,
            cwd=cwd or self.project,
            env=self.variables | variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def token(self, name):
        printed = self.run(BIN / "tcchat", "token", "add", name, f"--root={self.root}/data")
        return re.search(r"tcc_[\w-]+", printed)[0]

    def prompt(self, cli, *script, cwd=None, options=()):
        """Run a CLI without a terminal, and return each request that reached the model."""
        start = len(self.model.requests[cli])
        self.model.scripts[cli] += script
        self.run(*HEADLESS[cli], *options, cwd=cwd, stdin="go")
        return self.model.requests[cli][start:]

    def terminal(self, *command, cwd=None):
        self.terminals.append(Terminal(self, command, cwd or self.project))
        return self.terminals[-1]

    def close(self):
        """Everything that was started here has this home, even a daemon that a CLI left behind."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.home) and process.pid != os.getpid():
                    process.kill()
        self.model.shutdown()


class Terminal:
    def __init__(self, machine, command, cwd):
        socket = machine.root / f"tmux{len(machine.terminals)}"
        self._tmux = lambda *words: machine.run("tmux", "-S", socket, *words)
        line = f"{shlex.join(map(str, command))}; echo It has quit.; sleep 600"
        self._tmux("new-session", "-d", "-x", "150", "-y", "60", "-c", cwd, line)

    @property
    def screen(self):
        return self._tmux("capture-pane", "-p")

    def shows(self, text):
        until(lambda: text in self.screen)

    def press(self, key):
        self._tmux("send-keys", key)

    def type(self, text):
        self._tmux("send-keys", "-l", text)
        self.shows(text)

    def enter(self, text):
        self.type(text)
        time.sleep(0.5)  # An Enter that follows at once is taken for part of a paste.
        self.press("Enter")
