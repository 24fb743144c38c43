"""Making a client from the options, and printing messages so they cannot drive a terminal."""

import json
import logging
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import TypeVar

import msgspec

from tcchat.chat.rules.text import as_text, sweep, sweep_lines
from tcchat.cli.errors import CommandError
from tcchat.client import ClientError, Message, Unauthorized, Untrusted
from tcchat.client.base import BaseClient
from tcchat.client.settings import read_token
from tcchat.client.steps import log

C = TypeVar("C", bound=BaseClient)

SAVED_TRUST = "senders"
"""A file of options holds `--from` under this key."""


def connect(kind: type[C], args: Namespace, timeout: float = 15) -> C:
    add_saved_options(args)
    token = None if args.token_file is None else read_token(args.token_file)
    return kind(
        args.url, token=token, nick=args.nick, key=args.key, retries=args.retries, timeout=timeout
    )


def add_saved_options(args: Namespace) -> None:
    """Add the options in the file of `--options`. What the command line gives wins."""
    if args.options is None:
        return
    try:
        saved = dict(json.loads(Path(args.options).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise CommandError(f"cannot read {args.options}: run tcchat hook install again") from None
    saved["trust"] = saved.pop(SAVED_TRUST, [])
    vars(args).update({name: each for name, each in saved.items() if not vars(args).get(name)})


def check_program(name: str) -> None:
    from shutil import which  # Few commands need this.

    if which(name) is None:
        raise CommandError(f"cannot run {name}: there is no such program. No shell is used")


def explain(error: ClientError) -> str:
    if isinstance(error, Untrusted):
        return f"{error}, each with --from"
    if isinstance(error, Unauthorized):
        return f"{error} Here, use TCCHAT_TOKEN, --token-file or --url."
    return str(error)


def notify(notice: str) -> None:
    print(f"tcchat: {sweep(notice)}", file=sys.stderr, flush=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notify(record.getMessage())


def show_notices() -> None:
    log.addHandler(_Notices())
    log.setLevel(logging.INFO)


def write(data: bytes) -> None:
    """Write with no buffer, so that a reader has each message at once and a failure shows here."""
    unwritten = memoryview(data)
    try:
        while unwritten:
            unwritten = unwritten[os.write(sys.stdout.fileno(), unwritten) :]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"cannot write the output: {error.strerror}") from None


def as_json(record: msgspec.Struct) -> bytes:
    return msgspec.json.encode(record) + b"\n"


def label(author: str, verified: bool) -> str:
    """This is for a record that has no signature to check, so the server's word is taken."""
    return author if verified or author.startswith("did:") else f"~{author}"


def addressed(message: Message) -> str:
    """`to`, `re` and what the message does come before the author, where no text can imitate them.

    A key is shown whole, since another can be made to share its short form.
    """
    to = f"to {','.join(message.to)} " if message.to else ""
    re = f"re {message.re} " if message.re else ""
    effect = message.outcome or message.act or ("comment" if message.comment else "")
    marks = "".join(f"{each} " for each in (effect, "confirm" * message.confirm) if each)
    return f"{to}{re}{marks}<{message.label}>"


def how_to_answer(room: str, seq: int) -> str:
    """This is for an open task with `confirm`, which a plain answer would not end."""
    return f"# to answer: tcchat say {sweep(room)} --re {seq} --act done (or fail)\n"


def printable(message: Message) -> Message:
    """Return the record to print as JSON, which has a text body as `content`."""
    text = None if message.loaded is None else as_text(message.loaded)
    return msgspec.structs.replace(message, loaded=None, loaded_text=text)


def as_mail(message: Message, max_bytes: float) -> str:
    """A body's lines get a prefix, so that none can pass for another message."""
    start = sweep(f"[{message.room}:{message.seq}] {addressed(message)}")
    whole = f"{start} {sweep(message.text)}\n"
    if message.body is None and len(whole.encode()) <= max_bytes:
        return whole
    if message.loaded and len(message.loaded) <= max_bytes and (text := as_text(message.loaded)):
        lines = "".join([f"| {line}\n" for line in sweep_lines(text)])
        shown = f"{start}\n{lines}" if sweep(text).startswith(message.text) else whole + lines
        if len(shown.encode()) <= max_bytes:
            return shown
    cut = whole[:-1].encode()[: int(min(max_bytes // 2, len(whole) * 4))].decode(errors="ignore")
    size = message.body.bytes if message.body else len(message.data)
    return f"{cut}\n# all {size} bytes: tcchat get {sweep(message.room)} {message.seq}\n"
