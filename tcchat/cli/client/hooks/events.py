"""What the hook does at each of a session's events."""

import json
import os
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tcchat.cli.client.hooks import files, locks, quick, sessions, wording
from tcchat.cli.client.hooks.mail import RESCAN_SECONDS, Mailbox
from tcchat.cli.client.hooks.quick import AFTER_TOOL
from tcchat.cli.client.hooks.sessions import Session
from tcchat.cli.client.hooks.state import State
from tcchat.cli.client.terminal import explain, notify
from tcchat.client import ClientError, Unreachable
from tcchat.client.blocking import route, target_of
from tcchat.client.steps import Request

if TYPE_CHECKING:
    from tcchat.cli.client.hooks.quick import Probe

Reply = dict[str, Any]

START, END = "SessionStart", "SessionEnd"
PROMPT = ("UserPromptSubmit", "BeforeAgent")
BEFORE_TOOL = ("PreToolUse", "BeforeTool")
STOP = ("Stop", "AfterAgent")

_GEMINIS_EVENTS = ("BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent")
_SILENT_SECONDS = 30
"""The hook rests this long after a timeout, so a hung server does not slow every tool call."""
_MAX_BLOCKS = 8
"""Claude Code ignores a hook that blocks more stops in a row, and its mail would be lost."""
_NOT_A_PERSON = "<task-notification>"
"""Claude Code begins a prompt with this when a background task, such as ours, has woken it."""


def finish(args: Namespace, session: Session) -> None:
    """Free a session's name and its locks. If the server is away, the locks lapse."""
    if sessions.end(session):
        with suppress(ClientError):
            locks.release(session.client(args), session.project)


def finish_the_dead(args: Namespace) -> None:
    """A CLI that is killed runs no hook for its end, and Codex runs it a minute late."""
    for session in sessions.newest_first():
        if session.options == str(args.options) and not (session.has_ended or session.is_live):
            finish(args, session)


class Hook:
    def __init__(self, args: Namespace, session: Session, state: State, cli: str) -> None:
        self._args, self._session, self._state, self._cli = args, session, state, cli
        self._event = quick.event()
        self._name: str = self._event["hook_event_name"]
        self._is_gemini = cli == "gemini" or self._name in _GEMINIS_EVENTS
        self._chat = session.client(args)
        self.probe: Probe = {"until": 0}

    def answer(self) -> Reply:
        state = self._state
        self._follow()
        if self._name in BEFORE_TOOL:
            return {} if self._event.get("tool_name") == quick.SUBAGENT_TOOL else self._guard()
        text = ""
        if self._is_resting:
            self.probe = {"until": state.silent_until}
        else:
            try:
                text = self._mail()
                state.reported -= {each for each in state.reported if each != "paused"}
            except ClientError as error:
                text = self._report(error)
        if self._name in STOP:
            return self._stop(text)
        if not self._is_subagent:
            text, state.notice = "\n".join(filter(None, [state.notice, text])), ""
        context = {"hookEventName": self._name, "additionalContext": text}
        return {"hookSpecificOutput": context} if text else {}

    @property
    def _is_resting(self) -> bool:
        return 0 < self._state.silent_until - time.time() <= _SILENT_SECONDS

    @property
    def _is_subagent(self) -> bool:
        return bool(self._event.get("agent_id") or self._state.subagents)

    def _follow(self) -> None:
        """Keep track of what the session is doing."""
        state, event, name = self._state, self._event, self._name
        if event.get("tool_name") == quick.SUBAGENT_TOOL:
            state.subagents = max(0, state.subagents + (1 if name in BEFORE_TOOL else -1))
        elif name in (START, *PROMPT, *STOP):
            state.subagents = 0  # Esc ends a subagent with no event.
        if name in AFTER_TOOL and state.unconfirmed:
            result = json.dumps(event.get("tool_response"))
            state.unconfirmed = {each for each in state.unconfirmed if each not in result}
        if name in PROMPT and not event.get("agent_id"):
            state.is_in_turn, state.is_owed_a_turn = True, False
            if not event.get("prompt", "").startswith(_NOT_A_PERSON):
                state.wakes = 0
                state.reported.discard("paused")
        if name in STOP and not event.get("stop_hook_active"):
            state.blocks = 0

    def _mail(self) -> str:
        state, session, chat = self._state, self._session, self._chat
        if session.project:
            locks.renew(chat, session.project)
        if session.is_worker or self._is_subagent:
            # Only the hook that ends one of Gemini's subagents can say that it is over.
            if not self._event.get("agent_id"):
                self.probe = {"until": time.time() + RESCAN_SECONDS}
            return f"On tcchat your name is {chat.name()}." if self._name == START else ""
        mailbox = Mailbox(chat, self._args, session)
        if self._name in STOP:
            may_block = state.blocks < _MAX_BLOCKS and session.is_live
            text = mailbox.news(state, self._is_gemini, must_matter=True) if may_block else ""
        elif self._has_compacted() or self._name == START:
            text, is_new = mailbox.briefing(state, self._is_gemini)
            state.is_owed_a_turn |= is_new and not state.is_in_turn
            if self._cli == "codex":  # It lists no skill of ours.
                text += f"\n{wording.guidance()[1]}"
        else:
            text = mailbox.news(state, self._is_gemini)
        self.probe = self._probe(mailbox)
        return text

    def _has_compacted(self) -> bool:
        with suppress(OSError, KeyError, TypeError):
            if self._is_gemini:
                size = os.path.getsize(self._event["transcript_path"])
                has_compacted = quick.has_compacted(self._state.transcript_size)
                self._state.transcript_size = size
                return has_compacted
        return False

    def _probe(self, mailbox: Mailbox) -> "Probe":
        """Write out the request that the next hook would begin with."""
        session, state = self._chat.session, self._state
        query = {**mailbox.query, "after": state.cursor, "limit": 1, "format": "json"}
        request = next(session.send(f"/inbox/{self._chat.name()}", query))
        assert isinstance(request, Request)
        probe: Probe = {
            "until": state.scanned + RESCAN_SECONDS,
            "route": route(session.settings),
            "request": (target_of(request.url), request.headers, None, request.timeout),
        }
        if self._is_gemini and os.path.exists(self._event.get("transcript_path") or ""):
            probe["transcript_size"] = state.transcript_size
        return probe

    def _stop(self, text: str) -> Reply:
        state = self._state
        if text:
            state.blocks += 1
            return {"decision": "block", "reason": text}
        state.is_in_turn = state.is_owed_a_turn = False
        if 0 < self._args.max_wakes <= state.wakes and "paused" not in state.reported:
            state.reported.add("paused")
            return {"systemMessage": wording.paused(state.wakes)}
        return {}

    def _guard(self) -> Reply:
        if not self._session.project:
            return {}
        edit, directory = self._event.get("tool_input") or {}, Path(self._event.get("cwd", "."))
        try:
            if self._is_resting:
                raise Unreachable("the server did not answer just now", was_sent=False)
            reason = locks.objection(self._chat, self._session.project, edit, directory)
        except ClientError as error:
            if self._is_first(error, "guard"):
                cause = explain(error)
                self._state.notice = f"tcchat cannot check locks, so edits go unchecked: {cause}"
            return {}
        if not reason:
            return {}
        if self._is_gemini:
            return {"decision": "deny", "reason": reason}
        denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": self._name, **denial}}

    def _is_first(self, error: ClientError, kind: str) -> bool:
        if isinstance(error, Unreachable) and error.timed_out:
            self._state.silent_until = time.time() + _SILENT_SECONDS
        is_first = kind not in self._state.reported
        self._state.reported.add(kind)
        return is_first

    def _report(self, error: ClientError) -> str:
        """Report a fault once, if it will not pass by itself. A report never holds off a stop."""
        is_stop = self._name in STOP
        is_first = self._is_first(error, type(error).__name__ + " at a stop" * is_stop)
        if error.is_passing or not is_first:
            name = self._session.name
            return f"On tcchat your name is {name}." if name and self._name == START else ""
        if is_stop:
            notify(explain(error))
            return ""
        return f"tcchat cannot fetch this session's mail. Tell the user: {explain(error)}"


def leave_probe(probe: "Probe") -> None:
    files.replace(Path(quick.probe_file()), json.dumps(probe).encode())
