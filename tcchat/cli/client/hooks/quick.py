"""The hook after a tool call, when there is nothing to do.

That is nearly always, and importing the client would take most of the time. So the whole hook
leaves a `Probe`, and this sends it. At any doubt the whole hook runs.
"""

from __future__ import annotations

import json
import os
import sys
import time
import zlib
from functools import cache

TYPE_CHECKING = False  # Even `typing` would take a tenth of the time.
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, TypedDict

    from tcchat.connections import Hop

    class Probe(TypedDict, total=False):
        until: float
        """It is good until this time. With no request, there is nothing to ask until then."""
        route: tuple[Hop, Hop | None]
        request: tuple[str, Mapping[str, str], None, float]
        transcript_size: int


SESSIONS_FILE = "sessions"
AFTER_TOOL = ("PostToolUse", "AfterTool")
SUBAGENT_TOOL = "invoke_agent"
LOCK_TOOL = "tcchat_lock", "tcchat__lock"
TAKING_TOOLS = "mcp_tcchat_take_task", "mcp_tcchat_finish_task"

_AFTER_A_SUMMARY = b'"Got it. Thanks for the additional context!"'
"""Gemini records this reply when it compacts. Its hook for that runs whether or not it does."""


@cache
def event() -> dict[str, Any]:
    return dict(json.loads(sys.stdin.buffer.read()))


def state_file(name: str) -> str:
    """This is in `directories.for_state`, which takes longer to import than all that is here."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(state, "tcchat", name)


def probe_file() -> str:
    hook = repr([event().get("session_id"), os.environ.get("TCCHAT_URL"), *sys.argv[1:]]).encode()
    return state_file(f"probe-{zlib.crc32(hook):08x}{zlib.adler32(hook):08x}")


def has_compacted(transcript_size: int) -> bool:
    with open(event()["transcript_path"], "rb") as transcript:
        transcript.seek(transcript_size)
        return _AFTER_A_SUMMARY in transcript.read()


def has_nothing_to_do(arguments: list[str]) -> bool:
    """Say whether `tcchat hook`, with these arguments, can end at once."""
    others = {"install", "uninstall", "mcp", "watch", "--wake", "-h", "--help"}
    try:
        if not others.isdisjoint(arguments) or sys.stdin.isatty():
            return False
        tools = (SUBAGENT_TOOL, *LOCK_TOOL, *TAKING_TOOLS)
        if event()["hook_event_name"] not in AFTER_TOOL:
            return False
        if event().get("tool_name", "").endswith(tools):
            return False
        with open(probe_file(), "rb") as file:
            probe: Probe = json.load(file)
        if "transcript_size" in probe and has_compacted(probe["transcript_size"]):
            return False
        return time.time() < probe["until"] and ("request" not in probe or _finds_no_mail(probe))
    except Exception:
        return False


def _finds_no_mail(probe: Probe) -> bool:
    from tcchat.connections import Connections, Hop

    server, proxy = probe["route"]
    reply = Connections(Hop(*server), proxy and Hop(*proxy)).exchange(*probe["request"])
    page = json.loads(b"".join(reply.pieces))
    return reply.status == 200 and not (page["messages"] or page["has_more"])
