"""`tcchat hook`. It exits with 0 whatever goes wrong, because more would block the agent.

The plugins that `join` installs run it with an action and their CLI's name: `run` at each event,
`mcp` as their MCP server, and `watch` as Claude Code's monitor or beside Codex's daemon.
"""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

from tcchat.cli.client.arguments import AGENT_CLIS
from tcchat.cli.client.hooks import events, files, options, owners, quick, sessions, waking
from tcchat.cli.client.hooks.events import BEFORE_TOOL, END, PROMPT, START, STOP
from tcchat.cli.client.hooks.mail import RESCAN_SECONDS
from tcchat.cli.client.hooks.quick import AFTER_TOOL
from tcchat.cli.client.hooks.sessions import Session
from tcchat.cli.client.hooks.state import State
from tcchat.cli.client.terminal import notify, write

_WAKE_UP = 2
_PROJECT_VARIABLES = {"claude": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}
_LOOK_SECONDS = 0.1


def run(args: Namespace) -> int:
    action, *names = args.words or ["run"]
    if action in ("install", "uninstall"):
        from tcchat.cli.client.hooks.joining.command import join, leave

        args.words = names
        return (join if action == "install" else leave)(args)
    cli = names[0] if names else ""
    try:
        if action == "run" and sys.stdin.isatty():
            notify("this is for an agent's CLI to run: see tcchat hook --help")
        elif action == "run":
            return _at_event(args, cli)
        elif (action, cli) == ("watch", "codex"):
            _watch_codex(args)
        elif action in ("mcp", "watch") and cli in AGENT_CLIS:
            (_relay if action == "mcp" else _monitor)(args, cli)
        else:
            notify("this is for an agent's CLI to run: see tcchat join --help")
    except files.Busy:
        pass
    except Exception as error:
        notify(f"the hook failed: {error!r}")
    return 0


def _joined(args: Namespace, cli: str, directory: Path) -> Namespace | None:
    file = options.find(cli, directory)
    return options.completed(args, file) if file else None


def _at_event(args: Namespace, cli: str) -> int:
    event = quick.event()
    name, session_id = event["hook_event_name"], str(event.get("session_id"))
    if name not in (START, END, *PROMPT, *BEFORE_TOOL, *AFTER_TOOL, *STOP):
        return 0
    # The event has the shell's directory, which the agent may have left the project in.
    directory = Path(os.environ.get(_PROJECT_VARIABLES.get(cli, "")) or event.get("cwd", "."))
    joined = _joined(args, cli, directory) if cli else None
    if joined:
        args, session = joined, _session_at(joined, name, session_id, directory)
        if name == START:
            _start_watcher(cli, directory)
    elif cli or (args.options and not Path(args.options).exists()):
        # This is another project, or a teammate's hook in a shared settings file.
        events.leave_probe({"until": time.time() + RESCAN_SECONDS})
        return 0
    else:
        args = options.completed(args)
        session = sessions.fixed(args, session_id, directory)
    if session is None:
        return 0
    if name == END:
        if event.get("reason") not in ("clear", "resume") and session.ids[-1:] == [session_id]:
            events.finish(args, session)
        Path(quick.probe_file()).unlink(missing_ok=True)
        return 0
    if args.wake:
        return _wake_once(args, session)
    # An edit must not get past the guard just because another hook is slow.
    with files.editing(session.key, State, args.timeout * 4) as state:
        hook = events.Hook(args, session, state, cli)
        if reply := hook.answer():
            write(json.dumps(reply).encode() + b"\n")
        if state.notice or not (name in BEFORE_TOOL or event.get("agent_id")) or state.subagents:
            events.leave_probe(hook.probe)
    return 0


def _session_at(args: Namespace, name: str, session_id: str, directory: Path) -> Session | None:
    """Only a start or a prompt brings a session back, since Codex runs on after the user quits."""
    known = sessions.with_id(session_id)
    if name == END or (known and name not in (START, *PROMPT)):
        return known
    source, title = quick.event().get("source", ""), quick.event().get("session_title") or ""
    return sessions.start(args, session_id, directory, source, title) or known


def _relay(args: Namespace, cli: str) -> None:
    import asyncio

    from tcchat.cli.client.hooks.relay import Relay

    if joined := _joined(args, cli, Path.cwd()):
        _start_watcher(cli, Path.cwd())
    asyncio.run(Relay(cli, joined).serve())


def _start_watcher(cli: str, directory: Path) -> None:
    """Codex has no monitors, and starts a resumed thread's MCP server only to call a tool."""
    if cli == "codex" and owners.is_under_codex_daemon():
        command, nowhere = [os.path.abspath(sys.argv[0]), "hook", "watch", cli], subprocess.DEVNULL
        subprocess.Popen(
            command,
            cwd=directory,
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
            start_new_session=True,
        )


def _watch_codex(args: Namespace) -> None:
    from tcchat.cli.client.hooks.codex import watch_threads

    if file := options.find("codex", Path.cwd()):
        watch_threads(Namespace(**vars(args) | {"options": file}))


def _monitor(args: Namespace, cli: str) -> None:
    """Claude Code starts a turn with whatever this prints."""
    joined, owner = _joined(args, cli, Path.cwd()), owners.Owner.of(owners.cli_process())
    while joined and joined.max_wakes and owner.is_alive:
        # The hook at the start names the session and briefs it, and may not have finished yet.
        if (session := sessions.of_this_cli()) and files.read(session.key, State) != State():
            waking.watch(joined, sessions.of_this_cli, lambda _, text: write(f"{text}\n".encode()))
        time.sleep(_LOOK_SECONDS if session is None else 1)


def _wake_once(args: Namespace, session: Session) -> int:
    """Wait for mail, for a CLI that starts a turn when a background hook exits with 2."""
    owner, texts = owners.Owner.of(owners.cli_process()), list[str]()

    def current() -> Session | None:
        return session if owner.is_alive and not texts else None

    # The CLI starts one at every stop, though the last is still waiting.
    with files.locked(f"{session.key}.wake", 0):
        waking.watch(args, current, lambda _, text: texts.append(text))
    print(*texts, file=sys.stderr, end="\n" * len(texts), flush=True)
    return _WAKE_UP if texts else 0
