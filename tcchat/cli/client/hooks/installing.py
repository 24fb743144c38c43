"""`tcchat hook install` and `uninstall`.

A project's settings may be shared, so they get only the command. Its options, which hold the token
and the names of unlisted rooms, go in a private file of the user's.
"""

import json
import math
import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

from tcchat.cli.client.hooks import state
from tcchat.cli.client.hooks.mail import TIMEOUT_SECONDS, WAKE_SECONDS, Mailbox, client_for, program
from tcchat.cli.client.terminal import SAVED_TRUST, notify
from tcchat.cli.errors import CommandError
from tcchat.client import ClientError, directories

Json = dict[str, Any]

_MARK = " hook --options "
_WAITS = 6
"""The CLI lets a hook run for this many of the hook's own timeouts."""


class _Cli(NamedTuple):
    file: str
    events: tuple[str, ...]
    add_server: str
    timeout_units_per_second: int = 1
    wakes_after: tuple[str, ...] = ()
    advice: str = ""


_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")
_CLIS = {
    "claude": _Cli(
        ".claude/settings.local.json",
        _EVENTS,
        "claude mcp add --transport http tcchat {}",
        wakes_after=("SessionStart", "Stop"),
    ),
    "codex": _Cli(
        ".codex/hooks.json",
        _EVENTS,
        "codex mcp add tcchat --url {}",
        advice="Codex runs them once you have trusted them in /hooks. ",
    ),
    "gemini": _Cli(
        ".gemini/settings.json",
        ("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent"),
        # Its default is the project's file, which may be shared.
        "gemini mcp add --transport http --scope user tcchat {}",
        timeout_units_per_second=1000,
    ),
}
_ALL_EVENTS = {event for cli in _CLIS.values() for event in cli.events}


def change(args: Namespace) -> None:
    action, *names = args.words
    if action not in ("install", "uninstall") or len(names) != 1 or names[0] not in _CLIS:
        raise CommandError(f"use hook install or hook uninstall, with one of: {', '.join(_CLIS)}")
    cli = _CLIS[names[0]]
    path = Path(cli.file).resolve()
    try:
        options = directories.for_config() / f"hook-{state.name_for(str(path))}.json"
        settings = _read(path)
        if action == "install":
            _install(args, cli, path, settings, options)
        else:
            _uninstall(path, settings, options)
    except OSError as error:
        raise CommandError(f"{error.filename}: {error.strerror}") from None


def _install(args: Namespace, cli: _Cli, path: Path, settings: Json, options: Path) -> None:
    chat = client_for(args)
    try:
        Mailbox(chat, args).take_unshown(state.State())  # Any fault of the hook's shows now.
    except ClientError as error:
        if not error.is_passing:
            raise
        notify(f"the options could not be tried: {error}")
    connection = chat.session.settings
    if not (connection.nick or connection.token):
        notify("with no --nick or token, the hooks read the inbox anon, which others share")
    saved = {
        "url": connection.whole_url,
        "nick": connection.nick,
        "key": args.key and str(Path(args.key).absolute()),
        "timeout": args.timeout,
        "room": args.room,
        SAVED_TRUST: args.trust,
    }
    _write(options, saved, 0o600)
    command = f"{shlex.quote(program())}{_MARK}{shlex.quote(str(options))}"
    seconds = 1 + math.ceil(_WAITS * (args.timeout or TIMEOUT_SECONDS))
    timeout = seconds * cli.timeout_units_per_second
    _remove_ours(settings)
    for event in cli.events:
        handlers = [{"type": "command", "command": command, "timeout": timeout}]
        if event in cli.wakes_after:
            waking = {
                "command": f"{command} --wake",
                "timeout": WAKE_SECONDS + 400,
                "async": True,  # Otherwise `claude -p` would wait for it to end.
                "asyncRewake": True,
            }
            handlers.append(handlers[0] | waking)
        settings.setdefault("hooks", {}).setdefault(event, []).append({"hooks": handlers})
    _write(path, settings, 0o644)
    print(f"Added the hooks to {cli.file}. {cli.advice}So that the agent can answer, run:")
    nick = f"?nick={connection.nick}" if connection.nick else ""
    print(cli.add_server.format(shlex.quote(f"{connection.whole_url}/mcp{nick}")))


def _uninstall(path: Path, settings: Json, options: Path) -> None:
    options.unlink(missing_ok=True)
    if not _remove_ours(settings):
        print(f"{path} holds no hooks of tcchat's.")
        return
    if settings:
        _write(path, settings, 0o644)
    else:
        path.unlink()
    print(f"Removed the hooks from {path}.")


def _remove_ours(settings: Json) -> bool:
    """Remove tcchat's hooks, and whatever that leaves empty. Return whether there were any."""
    hooks, found = settings.get("hooks", {}), False
    for event in _ALL_EVENTS & hooks.keys():
        for group in filter(_holds_ours, list(hooks[event])):
            found, group["hooks"] = True, [each for each in group["hooks"] if not _is_ours(each)]
            if not group["hooks"]:
                hooks[event].remove(group)
            if not hooks[event]:
                del hooks[event]
    if found and not hooks:
        del settings["hooks"]
    return found


def _holds_ours(group: Any) -> bool:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return isinstance(handlers, list) and any(map(_is_ours, handlers))


def _is_ours(handler: object) -> bool:
    command = str(handler.get("command")) if isinstance(handler, dict) else ""
    return _MARK in command and "tcchat" in command


def _read(path: Path) -> Json:
    try:
        settings = json.loads(path.read_bytes().strip() or b"{}")
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise CommandError(f"{path} is not JSON, so it was left alone: {error}") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not (
        isinstance(hooks, dict)
        and all(isinstance(hooks.get(each, []), list) for each in _ALL_EVENTS)
    ):
        raise CommandError(f"{path} must be an object whose hooks are lists, so it was left alone")
    return dict(settings)


def _write(path: Path, value: Json, mode: int) -> None:
    """Write a file whole or not at all. A file that is already there keeps its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.new")
    temporary.unlink(missing_ok=True)
    temporary.touch(path.stat().st_mode & 0o777 if path.exists() else mode)
    temporary.write_bytes(
        json.dumps(value, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
    )
    temporary.replace(path)
