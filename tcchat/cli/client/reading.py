"""`tcchat get`, `tail` and `inbox`."""

import math
import os
import select
import signal
import sys
from argparse import Namespace
from threading import Thread

from tcchat.chat.rules.queries import watched_rooms
from tcchat.chat.rules.text import sweep
from tcchat.cli.client.terminal import (
    addressed,
    as_json,
    as_mail,
    connect,
    how_to_answer,
    printable,
    write,
)
from tcchat.client import Client, Message
from tcchat.client.session import by_the_rules


def get(args: Namespace) -> None:
    write(connect(Client, args).get(args.room, args.seq))


def tail(args: Namespace) -> None:
    with by_the_rules():
        rooms = watched_rooms(args.words)
    chat = connect(Client, args)
    Thread(target=_exit_once_unread, daemon=True).start()
    for message in chat.follow(rooms, backlog=args.lines, bodies=False):
        write(_as_json(message) if args.json else _as_line(message))


def _exit_once_unread() -> None:
    """In a quiet room, no write would show that the output's reader has gone."""
    output = select.poll()
    output.register(sys.stdout, select.POLLERR)
    output.poll()
    os._exit(128 + signal.SIGPIPE)


def inbox(args: Namespace) -> None:
    chat = connect(Client, args)
    messages = chat.inbox(rooms=",".join(args.room), wait=args.wait, bodies=False)
    for message in messages:
        write(_as_json(message) if args.json else as_pending(message))
    if args.done and messages:
        chat.clear(messages)


def as_pending(message: Message) -> bytes:
    text = as_mail(message, math.inf)
    if message.needed_answers:
        text += f"# the answers that it needs: {','.join(map(str, message.needed_answers))}\n"
    return (text + how_to_answer(message.room, message.seq) * message.confirm).encode()


def _as_line(message: Message) -> bytes:
    start = f"{message.room} [{message.seq}] {message.ts} {addressed(message)}"
    return sweep(f"{start} {message.text}").encode() + b"\n"


def _as_json(message: Message) -> bytes:
    return as_json(printable(message))
