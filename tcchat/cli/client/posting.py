"""`tcchat say`, `ask` and `keygen`."""

import math
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tcchat.chat.rules.text import sweep_lines
from tcchat.cli.client.terminal import as_mail, connect, write
from tcchat.cli.errors import CommandError
from tcchat.client import Client, ClientError, Message, Refused
from tcchat.client.sending import MAX_BODY_BYTES
from tcchat.client.session import new_id

_TERMS = "re", "priority", "tries", "act", "confirm", "delay", "needs", "trust", "nonce"
_WITH_EXTENSION = r"[^:\\]+\.[A-Za-z][A-Za-z0-9]{0,9}"


def keygen(args: Namespace) -> None:
    from tcchat.client import Key

    print((Key.load(args.file) if args.show else Key.create(args.file)).did)


def say(args: Namespace) -> None:
    with _posting(args) as (chat, message):
        receipt = chat.say(args.room, to=args.to, **message)
    write(f"ok {receipt.room} seq {receipt.seq} {receipt.ts}\n".encode())


def ask(args: Namespace) -> None:
    with _posting(args) as (chat, message):
        found = chat.ask(args.room, args.to, timeout=args.timeout, all=args.all, **message)
    if args.all:
        write("".join(as_mail(each, math.inf) for each in found).encode())
    else:
        _print_answer(found)


def _print_answer(answer: Message) -> None:
    if answer.body and not sys.stdout.isatty():
        write(answer.data)
    else:
        write("\n".join([*sweep_lines(answer.data.decode(errors="replace")), ""]).encode())


@contextmanager
def _posting(args: Namespace) -> Iterator[tuple[Client, dict[str, Any]]]:
    chat, id = connect(Client, args), args.id or new_id()
    terms = {name: vars(args)[name] for name in _TERMS if name in args} | {"id": id}
    try:
        yield chat, _content(args) | terms
    except ClientError as error:
        # A proxy can fail with a status of its own, such as 520, after the message was stored.
        if not (error.is_passing or (isinstance(error, Refused) and error.may_have_applied)):
            raise
        nonce = f" --nonce={chat.session.last_nonce}" if chat.session.settings.key else ""
        outcome = f"it may have been posted: to repeat it safely, add --id={id}{nonce}"
        raise CommandError(
            f"{error} ({outcome if error.may_have_applied else 'nothing was posted'})"
        ) from None


def _content(args: Namespace) -> dict[str, object]:
    if args.words == ["-"] and args.file is None:
        return {"text": _read("-")}
    if args.words == ["-"] and args.file == "-":
        raise CommandError("standard input can be the text or the file, but not both")
    if not args.words and args.file is None and not args.act:
        raise CommandError("give a TEXT, - for standard input, or --file")
    raw = _read("-") if args.words == ["-"] else os.fsencode(" ".join(args.words))
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        raise CommandError("the text is not UTF-8: convert it first, as with iconv") from None
    if args.file is None:
        return {"text": text}
    if not (body := _read(args.file)):
        raise CommandError(f"{'standard input' if args.file == '-' else args.file} is empty")
    return {"text": text or _name_of(args.file), "body": body}


def _name_of(path: str) -> str:
    """The page names a download after this. It knows a name by its extension, or else by `./`."""
    if path == "-" or path.startswith("/dev/") or not os.path.isfile(path):
        return ""
    name = os.fsencode(os.path.basename(path)).decode(errors="replace")
    return name if re.fullmatch(_WITH_EXTENSION, name) else f"./{name.replace(': ', ' ')}"


def _read(path: str) -> bytes:
    try:
        with open(0 if path == "-" else path, "rb") as file:
            data = file.read(MAX_BODY_BYTES + 1)
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BODY_BYTES:
        raise CommandError(f"no server takes over {MAX_BODY_BYTES} bytes: send it in parts")
    return data
