"""A command in a session's shell has that session's server, token and name.

It reads the file of sessions itself, since importing `sessions` would slow the command by half.
"""

import json
import os
from argparse import Namespace
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from tcchat.cli.client.hooks.quick import SESSIONS_FILE, state_file
from tcchat.cli.client.terminal import connect
from tcchat.client import Client
from tcchat.client.settings import Settings


def act_as_session(args: Namespace, ids: Collection[str | None], is_gemini: bool) -> None:
    """A command may ask for another name. If for another server, token or key, nothing changes."""
    if args.options:
        return
    with suppress(OSError, ValueError, KeyError):  # The project may never have joined, or has left.
        if session := _innermost(ids, is_gemini):
            joined = Settings.of(_read(session["options"])["url"], None, "", None)
            given = connect(Client, args).session.settings
            is_elsewhere = (args.url or os.environ.get("TCCHAT_URL")) and given.url != joined.url
            is_anothers = given.key or given.token not in (None, joined.token)
            if not (is_elsewhere or is_anothers):
                args.url = joined.whole_url
                if not args.nick and given.nick in (None, session["member"]):
                    args.nick = session["name"]


def _innermost(ids: Collection[str | None], is_gemini: bool) -> Any:
    """One CLI may have started another, and the later session is then the one that is meant."""
    sessions = [e for e in _read(state_file(SESSIONS_FILE))["all"] if not e["has_ended"]]
    ancestors = []
    if is_gemini and sessions:  # It does not tell its shell the session's id.
        import psutil

        from tcchat.cli.client.hooks.owners import Owner

        with suppress(psutil.Error):
            ancestors = [(e.pid, e.started) for e in map(Owner.of, psutil.Process().parents())]
    for each in reversed(sessions):
        owner = each["owner"]["pid"], each["owner"]["started"]
        if owner in ancestors or any(one in ids for one in each["ids"]):
            return each
    return None


def _read(path: str) -> Any:
    with open(path, "rb") as file:
        return json.load(file)
