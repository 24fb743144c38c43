"""Each CLI's own form of plugin."""

import json
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path

from tcchat.cli.client.hooks import codex, quick
from tcchat.cli.client.hooks.events import END, START
from tcchat.cli.client.hooks.joining.jsonc import Settings
from tcchat.cli.client.hooks.joining.plugin import FULL_NAME, MANIFEST, NAME, Json, Plugin
from tcchat.cli.client.hooks.wording import skill
from tcchat.cli.errors import CommandError

_EVENTS = START, END, "UserPromptSubmit", "PostToolUse", "Stop"
_MARKETPLACE = {
    "name": NAME,
    "owner": {"name": NAME},
    "plugins": [{"name": NAME, "source": f"./{NAME}"}],
}
_VARIABLES = (
    *("XDG_CONFIG_HOME", "XDG_STATE_HOME", "CODEX_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
)
"""Codex gives an MCP server only the variables that it asks for."""


class Claude(Plugin):
    cli, title = "claude", "Claude Code"
    advice = "It asks you to trust this folder when you first start it here."
    old_settings = ".claude/settings.local.json"

    _SERVER = f"mcp__plugin_{NAME}_{NAME}"
    _ALLOWED = "permissions", "allow"

    def contents(self) -> dict[Path, object]:
        monitor = {"name": NAME, "description": "tcchat mail", "command": self.command("watch")}
        edits = "Write|Edit|MultiEdit|NotebookEdit"
        return {
            self.root / ".claude-plugin/marketplace.json": _MARKETPLACE,
            self.root / NAME / ".claude-plugin/plugin.json": MANIFEST,
            self.root / NAME / ".mcp.json": self.server(),
            self.root / NAME / "hooks/hooks.json": self.hooks(*_EVENTS, PreToolUse=edits),
            self.root / NAME / "monitors/monitors.json": [monitor],
            self.root / NAME / "skills" / NAME / "SKILL.md": skill(),
        }

    def _settings(self) -> Settings:
        """Claude Code reads the main worktree's local settings in every worktree."""
        return Settings(self.folder / self.old_settings)

    def _is_allowed(self) -> bool:
        return self._SERVER in (self._settings().get(*self._ALLOWED) or [])

    def enable(self) -> None:
        self.run("plugin", "install", NAME, "--marketplace", str(self.root), "--scope", "local")
        if not self._settings().get("enabledPlugins", FULL_NAME):
            self.run("plugin", "enable", FULL_NAME, "--scope", "local")
        if not self._is_allowed():
            (settings := self._settings()).append(*self._ALLOWED, item=self._SERVER)
            settings.save()

    def disable(self, is_last: bool) -> None:
        if self._settings().get("enabledPlugins", FULL_NAME) is not None:
            self.run("plugin", "uninstall", FULL_NAME, "--scope", "local")
        if is_last and f'"{NAME}"' in self.run("plugin", "marketplace", "list", "--json"):
            self.run("plugin", "marketplace", "remove", NAME)
        settings = self._settings()
        if self._is_allowed():
            settings.remove(*self._ALLOWED, settings.get(*self._ALLOWED).index(self._SERVER))
        if settings.get("enabledPlugins") == {}:
            settings.remove("enabledPlugins")
        settings.save()

    def faults(self) -> Iterator[str]:
        listed = json.loads(self.run("plugin", "list", "--json"))
        if not any(each["id"] == FULL_NAME and each["enabled"] for each in listed):
            yield "the plugin is not enabled here"
        if not self._is_allowed():
            yield f"the tools are not allowed in {self._settings().path}"

    def other_server(self) -> tuple[str, list[str]]:
        own = Settings(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))
        url = own.get("projects", self.folder.as_posix(), "mcpServers", NAME, "url")
        return url or "", ["mcp", "remove", "--scope", "local", NAME]


class Codex(Plugin):
    cli, title = "codex", "Codex"
    advice = "It asks you to trust this folder, and then tcchat's hooks, when you next start it."
    old_settings = ".codex/hooks.json"

    def contents(self) -> dict[Path, object]:
        server = self.server(default_tools_approval_mode="approve", env_vars=_VARIABLES)
        skills = self.root / NAME / "skills" / NAME
        return {
            self.root / ".claude-plugin/marketplace.json": _MARKETPLACE,
            self.root / NAME / ".codex-plugin/plugin.json": MANIFEST,
            self.root / NAME / ".mcp.json": server,
            self.root / NAME / "hooks/hooks.json": self.hooks(*_EVENTS, PreToolUse="apply_patch"),
            skills / "SKILL.md": skill(),
            # Codex would list it in every project, so the hook gives its text where it applies.
            skills / "agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n",
        }

    def _config(self) -> Json:
        path = codex.home() / "config.toml"
        try:
            return tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        except ValueError as error:
            raise CommandError(f"{path} is not TOML, so it was left alone: {error}") from None

    def enable(self) -> None:
        self.run("plugin", "marketplace", "add", str(self.root))
        self.run("plugin", "add", FULL_NAME)

    def disable(self, is_last: bool) -> None:
        if is_last and FULL_NAME in self._config().get("plugins", {}):
            self.run("plugin", "remove", FULL_NAME)
        if is_last and NAME in self._config().get("marketplaces", {}):
            self.run("plugin", "marketplace", "remove", NAME)

    def faults(self) -> Iterator[str]:
        listed = json.loads(self.run("plugin", "list", "--json"))["installed"]
        if not any(each["pluginId"] == FULL_NAME and each["enabled"] for each in listed):
            yield "the plugin is not enabled"

    def other_server(self) -> tuple[str, list[str]]:
        entry = self._config().get("mcp_servers", {}).get(NAME, {})
        return entry.get("url", ""), ["mcp", "remove", NAME]


class Gemini(Plugin):
    """Gemini loads whatever is in its directories, so none of its settings has to change."""

    cli, title = "gemini", "Gemini CLI"
    advice = (
        "It asks you to trust this folder when you first start it here. It has no safe way to be "
        "woken, so it sees mail only during a turn. To have it answer by itself, run: "
        "tcchat work INBOX -- gemini"
    )
    old_settings = ".gemini/settings.json"

    _POLICY = f'[[rule]]\nmcpName = "{NAME}"\ntoolName = "*"\ndecision = "allow"\npriority = 100\n'

    @property
    def _home(self) -> Path:
        return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")

    @property
    def root(self) -> Path:
        return self._home / "extensions" / NAME

    def contents(self) -> dict[Path, object]:
        events = START, END, "BeforeAgent", "AfterTool", "AfterAgent"
        tools = f"^(write_file|replace|{quick.SUBAGENT_TOOL})$"
        return {
            self.root / "gemini-extension.json": MANIFEST | self.server(),
            self.root / "hooks/hooks.json": self.hooks(*events, BeforeTool=tools),
            # An extension may not allow its own tools.
            self._home / "policies" / f"{NAME}.toml": self._POLICY,
        }

    def enable(self) -> None:
        if any(self.faults()):
            self.run("extensions", "enable", NAME, "--scope", "workspace")

    def disable(self, is_last: bool) -> None:
        pass

    def faults(self) -> Iterator[str]:
        choices = Settings(self.root.parent / "extension-enablement.json")
        here, is_enabled = f"{self.folder.as_posix()}/", True
        for rule in choices.get(NAME, "overrides") or []:
            if here.startswith(rule.strip("!*")):
                is_enabled = not rule.startswith("!")
        if not is_enabled:
            yield "the extension is disabled here"

    def other_server(self) -> tuple[str, list[str]]:
        entry = Settings(self._home / "settings.json").get("mcpServers", NAME) or {}
        url = entry.get("url") or entry.get("httpUrl") or ""
        return url, ["mcp", "remove", "--scope", "user", NAME]


PLUGINS: dict[str, type[Plugin]] = {"claude": Claude, "codex": Codex, "gemini": Gemini}
