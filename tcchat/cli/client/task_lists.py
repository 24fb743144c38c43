"""`tcchat tasks`."""

import math
from argparse import Namespace
from functools import partial

import msgspec

from tcchat.chat.rules.text import sweep
from tcchat.cli.client.terminal import (
    as_json,
    as_mail,
    connect,
    how_to_answer,
    label,
    notify,
    printable,
    write,
)
from tcchat.cli.errors import CommandError
from tcchat.client import Client, TaskRow

_ANSWERABLE = "ready", "read"
_NOT_DONE = "waiting", "held", "failed", "cancelled", *_ANSWERABLE


def tasks(args: Namespace) -> None:
    rooms, chat = ",".join(args.words + args.room), connect(Client, args)
    select = partial(
        chat.tasks, rooms, to=args.to, author=args.author, worker=args.worker, bodies=False
    )
    found = select(state=args.state, wait=args.wait or 0, limit=args.limit)
    for row in found:
        write(_as_json(row) if args.json else as_text(row))
    counts = ", ".join(f"{count} {state}" for state, count in (found.counts or {}).items())
    # The rows may leave some out, and a filter may leave out the counts.
    if args.wait is not None and (
        set(found.counts) - {"done"} if found.counts else select(state=_NOT_DONE, limit=1)
    ):
        raise CommandError(sweep(f"not all are done: {counts}".removesuffix(": ")))
    if not args.json and (counts or not found):
        notify(f"in all: {counts}" if counts else "no tasks")


def as_text(row: TaskRow) -> bytes:
    standing = row.state
    if row.state == "held":
        standing += f" by {row.worker} try {row.attempt}"
        standing += f" ticket {row.ticket}" if row.ticket else ""
    elif row.state == "waiting" and row.needs:
        standing += f" for {','.join(map(str, row.needs))}"
    author = label(row.author, row.verified)
    text = sweep(f"[{row.room}:{row.seq}] to {row.to} is {standing} <{author}> {row.text}") + "\n"
    if row.answer:
        text += as_mail(row.answer, math.inf)
    elif row.reason:
        text += f"# its last try failed: {sweep(row.reason)}\n"
    if row.confirm and row.state in _ANSWERABLE:
        text += how_to_answer(row.room, row.seq)
    return text.encode()


def _as_json(row: TaskRow) -> bytes:
    record = msgspec.structs.replace(row, answer=row.answer and printable(row.answer))
    return as_json(record)
