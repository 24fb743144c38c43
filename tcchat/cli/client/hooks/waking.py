"""Starting a turn in an idle session when mail asks for one."""

import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress

from tcchat.cli.client.hooks import files, wording
from tcchat.cli.client.hooks.mail import Mailbox
from tcchat.cli.client.hooks.sessions import Session
from tcchat.cli.client.hooks.state import State
from tcchat.client import ClientError
from tcchat.client.steps import WAIT_SECONDS, pauses

_WAIT_SECONDS = 10
"""The session is looked up again this often, as is the mail of those that have ended."""
_PAUSED_SECONDS = 0.5
_REPLY_SECONDS = 15


def watch(
    args: Namespace,
    current: Callable[[], Session | None],
    wake: Callable[[Session, str], None],
    with_text: bool = False,
) -> None:
    """Wake the session that `current` gives, until that is none. The hooks report any fault."""
    backoff = pauses()
    while (session := current()) and session.is_live and not session.is_worker:
        if files.read(session.key, State).wakes >= args.max_wakes:
            time.sleep(_PAUSED_SECONDS)
            continue
        try:
            with session.client(args, _REPLY_SECONDS) as chat, suppress(files.Busy):
                mailbox = Mailbox(chat, args, session)
                with files.editing(session.key, State, args.timeout) as state:
                    if text := _reason_to_wake(mailbox, state, args.max_wakes, with_text):
                        wake(session, text)
                if not text:
                    mailbox.wait_for_more(_WAIT_SECONDS)
            backoff = pauses()
        except ClientError as error:
            rest = min(error.retry_after, WAIT_SECONDS) if error.is_passing else WAIT_SECONDS
            time.sleep(rest + next(backoff))


def _reason_to_wake(mailbox: Mailbox, state: State, max_wakes: int, with_text: bool) -> str:
    text = mailbox.news(state, with_text, must_matter=True)
    if state.is_owed_a_turn and not text:
        text = "tcchat mail was waiting when this session began. Call tcchat's tool read_inbox."
    if not text:
        return ""
    state.is_owed_a_turn = False
    state.wakes += not state.is_in_turn
    return f"{text}\n{wording.paused(state.wakes)}" if state.wakes >= max_wakes else text
