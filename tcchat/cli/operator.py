"""The operator's subcommands and their arguments. Each one's module is imported when it runs."""

import argparse
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeAlias

from tcchat.cli.errors import CommandError
from tcchat.refusal import Refusal
from tcchat.settings import SETTINGS, SettingError, Settings
from tcchat.settings.parsers import MAX_SECONDS, whole
from tcchat.storage.root import StoreError

_Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
_Add = Callable[[str, str, str], argparse.ArgumentParser]

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_MAX_PATTERN_CHARS = 200


def register(subparsers: _Subparsers) -> None:
    add = partial(_add, subparsers)
    _add_access(subparsers)
    _add_inspection(add)
    _add_copying(add)
    _add_moderation(add)


def _add(
    subparsers: _Subparsers, name: str, function: str, summary: str, root: str = ""
) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=partial(_run, f"tcchat.cli.{function}"))
    _add_root(parser, root or _default_root())
    return parser


def _add_root(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--root",
        type=lambda text: Path(text.strip() or _default_root()),
        default=default,
        metavar="DIR",
        help="the data directory (default: CHAT_ROOT, else ./tcchat-data)",
    )


def _default_root() -> str:
    return os.environ.get("CHAT_ROOT", "").strip() or str(Settings().root)


def _add_access(subparsers: _Subparsers) -> None:
    summary = "issue, list, replace and revoke members' tokens"
    token = subparsers.add_parser("token", help=summary, description=summary)
    _add_root(token, _default_root())
    actions = token.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(name: str, function: str, summary: str) -> argparse.ArgumentParser:
        # With no default of its own, --root may come before the action or after it.
        return _add(actions, name, f"access:{function}", summary, argparse.SUPPRESS)

    issue = add("add", "add_token", "print a new token, once. The first makes the server private")
    issue.add_argument("name", metavar="NAME", help="the member's nick and inbox")
    issue.add_argument(
        "--scope",
        action="append",
        default=[],
        type=_patterns,
        metavar="PATTERN",
        help="only rooms, namespaces and feed topics with such names, like 'team-*'; repeatable",
    )
    issue.add_argument("--read-only", action="store_true", help="it may only clear its own inbox")
    issue.add_argument("--expires", type=_duration, metavar="TIME", help="like 90s, 12h or 30d")
    add("list", "list_tokens", "show who has a token, and for what")
    for action in (
        add("rotate", "rotate_token", "replace a token, keeping its rights, scope and lifetime"),
        add("revoke", "revoke_token", "end a token and its waits; the name stays reserved"),
        add("free", "free_name", "let anyone use a revoked or expired name, and read its inbox"),
    ):
        action.add_argument("name", metavar="NAME")

    access = _add(subparsers, "access", "access:set_access", "keep strangers out, or let them in")
    access.add_argument("mode", choices=("private", "open"))


def _add_inspection(add: _Add) -> None:
    status = add("status", "status:run", "show use against the caps, activity, blocks and pins")
    status.add_argument("--json", action="store_true", help="print JSON")

    top = add("top", "top:run", "show the busiest callers, tokens and rooms of the last minutes")
    ls = add("ls", "ls:run", "list rooms, namespaces and inboxes by size, unlisted ones too")
    ls.add_argument(
        "kind", nargs="?", choices=("rooms", "namespaces", "inboxes"), help="only these"
    )
    for listing in (top, ls):
        listing.add_argument(
            "--limit",
            type=_positive,
            default=10,
            metavar="N",
            help="rows of each kind (default: 10)",
        )
        listing.add_argument("--json", action="store_true", help="print JSON")

    add("verify", "verify:run", "check indexes, totals and signatures against the records")

    check = add("check-config", "check_config:run", "check the daemon's settings and its stores")
    check.epilog = "Every option --some-name is also read from CHAT_SOME_NAME. The option wins."
    for setting in SETTINGS:
        flag, meaning = f"--{setting.flag}", setting.meaning.replace("%", "%%")
        if setting.is_switch:
            check.add_argument(flag, action="store_const", const="1", help=meaning)
        elif setting.name != "root":
            check.add_argument(flag, metavar="VALUE", help=meaning)


def _add_copying(add: _Add) -> None:
    backup = add("backup", "backup:run", "write a verified, compacted copy that is itself a root")
    backup.add_argument("dest", type=Path, metavar="DEST", help="a new or empty directory")
    backup.add_argument(
        "--keep",
        type=_positive,
        metavar="N",
        help="write a dated copy inside DEST, then delete all but the newest N",
    )

    restore = add("restore", "restore:run", "put a backup in the place of a stopped daemon's data")
    restore.add_argument("copy", type=Path, metavar="COPY", help="the backup, which is only read")
    restore.add_argument(
        "--open",
        action="store_true",
        help="accept a copy that is open to all, though the root cannot tell who was let in",
    )
    restore.epilog = "The root keeps its access and tokens. Its old data is set aside inside it."

    load = add("import", "importing.command:run", "add a technocore-chat data directory")
    load.add_argument("source", type=Path, metavar="SOURCE", help="it holds rooms/ and notes/")
    load.epilog = "SOURCE is only read. After an interruption, run the same command again."

    leave = add("leave-cluster", "leave_cluster:run", "make a stopped node's root a single node's")
    leave.epilog = (
        "It cannot rejoin. It can run alone, or seed a new cluster: start it with a new "
        "--cluster-name, then start the other nodes from its backup."
    )
    for command in (restore, leave):
        command.add_argument(
            "--skip",
            type=_seqs_to_skip,
            default=1_000_000,
            metavar="N",
            help="where the last seqs given out are unknown, skip this many (default 1000000), "
            "and 100000 more for each second of the data's age",
        )


def _add_moderation(add: _Add) -> None:
    redact = add("redact", "moderation:redact", "remove a message's text and signature")
    redact.usage = "%(prog)s [--root DIR] (ROOM SEQ | --feed ID)"
    redact.add_argument("room", nargs="?", metavar="ROOM")
    redact.add_argument("seq", nargs="?", type=_positive, metavar="SEQ")
    redact.add_argument("--feed", metavar="ID", help="a feed message instead")

    drop = add("drop", "moderation:drop", "delete a room's messages, or a note")
    drop.add_argument("target", metavar="TARGET", help="ROOM, or NAMESPACE/KEY for a note")

    for name, summary in (
        ("block", "refuse a key's writes, or every request from a network"),
        ("unblock", "lift a block"),
    ):
        block = add(name, "moderation:block", summary)
        block.add_argument("who", metavar="WHO", help="a did:key, an address or a network")
        block.set_defaults(marked=name == "block")

    for name, summary in (
        ("pin", "keep a room or namespace however long it is idle"),
        ("unpin", "let a room or namespace be reaped again"),
    ):
        pin = add(name, "moderation:pin", summary)
        target = pin.add_mutually_exclusive_group(required=True)
        target.add_argument("room", nargs="?", metavar="ROOM")
        target.add_argument("--namespace", metavar="NAMESPACE", help="its notes instead")
        pin.set_defaults(marked=name == "pin")


def _seqs_to_skip(text: str) -> int:
    """The bound keeps seqs within what JavaScript can hold."""
    if (number := _positive(text)) > 10**12:
        raise argparse.ArgumentTypeError(f"must be at most {10**12}")
    return number


def _positive(text: str) -> int:
    try:
        return whole(1, 2**63 - 1)(text)
    except ValueError:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more") from None


def _duration(text: str) -> float:
    number, scale = (text[:-1], _UNITS[text[-1]]) if text[-1:] in _UNITS else (text, 1)
    with suppress(ValueError):
        if 0 < (seconds := float(number) * scale) <= MAX_SECONDS:
            return max(seconds, 0.001)
    raise argparse.ArgumentTypeError("must be a time like 90s, 15m, 12h or 30d, up to 30 years")


def _patterns(text: str) -> list[str]:
    patterns = [each.strip() for each in text.split(",")]
    if not (text.isprintable() and all(0 < len(each) <= _MAX_PATTERN_CHARS for each in patterns)):
        raise argparse.ArgumentTypeError("must be a name, in which * matches any characters")
    return patterns


def _run(function: str, args: argparse.Namespace) -> int | None:
    run: Callable[[argparse.Namespace], int | None] = resolve_name(function)
    try:
        return run(args)
    except (Refusal, SettingError, StoreError) as error:
        # A refusal's further lines are advice for callers over HTTP.
        raise CommandError(str(error).partition("\n")[0]) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"{error.filename or args.root}: {error.strerror}") from None
