"""The hook itself. It exits with 0 whatever goes wrong, because more would block the agent."""

import json
import os
import select
import sys
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tcchat.cli.client.hooks import state as states
from tcchat.cli.client.hooks.mail import TIMEOUT_SECONDS, WAKE_SECONDS, Mailbox, client_for
from tcchat.cli.client.hooks.state import Busy, State
from tcchat.cli.client.terminal import add_saved_options, explain, notify, write
from tcchat.client import ClientError, Unreachable
from tcchat.client.steps import WAIT_SECONDS, pauses

STOP_EVENTS = ("Stop", "AfterAgent")
CONTEXT_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "BeforeAgent", "AfterTool")

_WAKE_UP = 2
_SILENT_SECONDS = 30
"""The hook rests this long after a timeout, so a hung server does not slow every tool call."""
_MAX_BLOCKS = 8
"""Claude Code ignores a hook that blocks more stops in a row, and its mail would be lost."""


class _Event(NamedTuple):
    name: str
    session: str
    """This names the file that holds the session's state."""
    follows_a_block: bool


def run(args: Namespace) -> int:
    if args.words:
        from tcchat.cli.client.hooks.installing import change

        change(args)
        return 0
    try:
        if args.options and not Path(args.options).exists():
            return 0  # This is a teammate's hook, in a shared settings file.
        if "TCCHAT_TRY" in os.environ:
            return 0  # Under `tcchat work`, mail would end up in the answer to a task.
        add_saved_options(args)
        args.timeout = args.timeout or TIMEOUT_SECONDS
        if (event := _read_event(args)) is None:
            return 0
        return _wake(args, event) if args.wake else _answer(args, event)
    except Busy:
        pass
    except Exception as error:
        notify(f"the hook failed: {error!r}")
    return 0


def _read_event(args: Namespace) -> _Event | None:
    if sys.stdin.isatty():
        notify("this is for an agent's CLI to run: see tcchat hook --help")
        return None
    fields = json.loads(sys.stdin.buffer.read())
    # A subagent must not use up its parent's mail.
    if fields.get("agent_id") or fields["hook_event_name"] not in STOP_EVENTS + CONTEXT_EVENTS:
        return None
    connection = args.url, args.nick, args.token_file, os.environ.get("TCCHAT_URL")
    session = states.name_for(fields.get("session_id"), *connection, args.room, args.trust)
    return _Event(fields["hook_event_name"], session, bool(fields.get("stop_hook_active")))


def _answer(args: Namespace, event: _Event) -> int:
    is_stop = event.name in STOP_EVENTS
    with states.editing(event.session, args.timeout) as state:
        if is_stop and not event.follows_a_block:
            state.blocks = 0
        is_resting = 0 < state.silent_until - time.time() <= _SILENT_SECONDS
        if is_resting or (is_stop and state.blocks >= _MAX_BLOCKS):
            return 0
        try:
            text = Mailbox(client_for(args, args.timeout), args).take_unshown(state)
            state.reported.clear()
        except ClientError as error:
            text = _report(error, state, is_stop)
        if text and is_stop:
            state.blocks += 1
            write(json.dumps({"decision": "block", "reason": text}).encode() + b"\n")
        elif text:
            context = {"hookEventName": event.name, "additionalContext": text}
            write(json.dumps({"hookSpecificOutput": context}).encode() + b"\n")
    return 0


def _report(error: ClientError, state: State, is_stop: bool) -> str:
    """Report a fault once, if it will not pass by itself. A report never holds off a stop."""
    if isinstance(error, Unreachable) and error.timed_out:
        state.silent_until = time.time() + _SILENT_SECONDS
    kind = type(error).__name__
    told = f"{kind} at a stop" if is_stop else kind
    if error.is_passing or not state.reported.isdisjoint((kind, told)):
        return ""
    state.reported.add(told)
    if is_stop:
        notify(explain(error))
        return ""
    return f"tcchat cannot fetch this session's mail. Tell the user: {explain(error)}"


def _wake(args: Namespace, event: _Event) -> int:
    """Wait in the background until there is mail. The other hooks report any fault."""
    ends, backoff = time.monotonic() + WAKE_SECONDS, pauses()
    reader = select.poll()
    reader.register(sys.stderr, select.POLLERR)
    # The CLI starts one at every stop, though the last is still waiting.
    with states.locked(f"{event.session}.wake", 0), client_for(args) as chat:
        while time.monotonic() < ends and not reader.poll(0):
            try:
                mailbox = Mailbox(chat, args)
                with suppress(Busy), states.editing(event.session, args.timeout) as state:
                    if text := mailbox.take_unshown(state):
                        print(text, file=sys.stderr, flush=True)
                        return _WAKE_UP
                mailbox.wait_for_more(WAIT_SECONDS)
            except ClientError as error:
                if not error.is_passing:
                    break
                time.sleep(min(error.retry_after, WAIT_SECONDS) + next(backoff))
    return 0
