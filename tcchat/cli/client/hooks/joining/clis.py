"""Each CLI's own form of plugin."""

import json
import os
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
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
    _ENABLED = "enabledPlugins", FULL_NAME
    _MARKET = "extraKnownMarketplaces", NAME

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

    def _own_settings(self) -> Settings:
        home = os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
        return Settings(Path(home, "settings.json"))

    def _enabling(self) -> tuple[Settings, Settings]:
        """Claude Code installs what its settings declare, so an editor's copy of it will do."""
        own, local = self._own_settings(), self._settings()
        own.put(*self._MARKET, value={"source": {"source": "directory", "path": str(self.root)}})
        local.put(*self._ENABLED, value=True)
        local.include(*self._ALLOWED, item=self._SERVER)
        return own, local

    def check_first(self) -> None:
        self._enabling()

    def enable(self) -> None:
        for settings in self._enabling():
            settings.save()

    def disable(self, is_last: bool) -> None:
        local = self._settings()
        local.remove(*self._ENABLED)
        if self._SERVER in (allowed := local.get(*self._ALLOWED) or []):
            local.remove(*self._ALLOWED, allowed.index(self._SERVER))
        local.save()
        if is_last:
            (own := self._own_settings()).remove(*self._MARKET)
            own.save()
            with suppress(CommandError):  # It keeps a list of its own, once it has run.
                self.run("plugin", "marketplace", "remove", NAME)

    def faults(self) -> Iterator[str]:
        for settings in self._enabling():
            if settings.has_changed:
                yield f"{settings.path} does not enable the plugin, or allow its tools"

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

    def check_first(self) -> None:
        self.run("plugin", "--help")

    def enable(self) -> None:
        self.run("plugin", "marketplace", "add", str(self.root))
        self.run("plugin", "add", FULL_NAME)

    def disable(self, is_last: bool) -> None:
        if not (is_last and shutil.which(self.cli)):
            return
        if FULL_NAME in self._config().get("plugins", {}):
            self.run("plugin", "remove", FULL_NAME)
        if NAME in self._config().get("marketplaces", {}):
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

    def check_first(self) -> None:
        pass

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
