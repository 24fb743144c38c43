"""Telling the user what is going on. A server's words are swept, or they could drive a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tcchat.chat.rules.text import sweep
from tcchat.cli.errors import CommandError
from tcchat.refusal import Refusal


def notify(notice: str) -> None:
    print(f"tcchat: {sweep(notice)}", file=sys.stderr, flush=True)


@contextmanager
def checking_input() -> Iterator[None]:
    """Apply the server's own rules before anything is sent."""
    try:
        yield
    except Refusal as refusal:
        raise CommandError(refusal.message) from None
