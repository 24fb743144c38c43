"""Parsing the command line, and running its subcommand."""

import argparse
import atexit
import gc
import os
import sys
from functools import partial
from typing import Any, NoReturn

from tcchat import __version__
from tcchat.cli.client import commands as client
from tcchat.cli.errors import INTERRUPTED, UNREAD, CommandError

_HELP_COLUMNS = 78

# Our own words are English, so argparse need not search the disk for each of its phrases.
vars(argparse)["_"] = lambda text: text


class _Parser(argparse.ArgumentParser):
    misuse_status = 2

    def __init__(self, **options: Any) -> None:
        # argparse makes a formatter for each argument, and would import shutil to find a width.
        formatter = partial(argparse.HelpFormatter, width=_HELP_COLUMNS)
        super().__init__(**{"formatter_class": formatter, **options})

    def error(self, message: str) -> NoReturn:
        self.exit(self.misuse_status, f"tcchat: {message}. See {self.prog} --help\n")


class _HookParser(_Parser):
    misuse_status = 0
    """An agent's CLI takes 2 for "do not stop", and would never stop."""


def _can_serve() -> bool:
    from importlib.util import find_spec

    return hasattr(os, "O_PATH") and all(map(find_spec, ("fcntl", "resource")))


def _parser(arguments: list[str]) -> argparse.ArgumentParser:
    is_hook = arguments[:1] == ["hook"] and {"install", "uninstall"}.isdisjoint(arguments)
    parser: argparse.ArgumentParser = (_HookParser if is_hook else _Parser)(prog="tcchat")
    parser.add_argument("--version", action="version", version=f"tcchat {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    subparsers.add_parser("serve", help="run the server on Linux, as twistd -n tcchat does")
    only = arguments[0] if arguments and arguments[0] in client.COMMANDS else None
    client.register(subparsers, only)
    if only is None and _can_serve():
        from tcchat.cli import operator

        operator.register(subparsers)
    return parser


def _parse(arguments: list[str]) -> argparse.Namespace:
    """argparse ends a list of words at the first option. Here it may go on after that."""
    command: list[str] = []
    if arguments[:1] == ["work"] and "--" in arguments:  # argparse would drop a second --
        dashes = arguments.index("--")
        arguments, command = arguments[:dashes], arguments[dashes + 1 :]
    parser = _parser(arguments)
    args, rest = parser.parse_known_args(arguments)
    leftovers = type(parser)(prog=parser.prog, add_help=False)
    if "words" not in args:
        leftovers.parse_args(rest)
        return args
    leftovers.add_argument("words", nargs="*")
    args.words += leftovers.parse_args(rest).words + command
    return args


def dispatch(arguments: list[str]) -> int:
    command = arguments[0] if arguments else "-"
    if command not in client.COMMANDS:  # Those do this once their modules have loaded.
        gc.enable()
    if not (command in client.COMMANDS or command.startswith("-") or _can_serve()):
        notice = "the server and its operator's commands need Linux, as in WSL or a container"
        print(f"tcchat: {notice}. For the client's commands, see tcchat --help", file=sys.stderr)
        return 1
    if command == "serve":
        from tcchat.cli import serve

        serve.run(arguments[1:])
        return 0
    args = _parse(arguments)
    try:
        status: int = args.run(args) or 0
        sys.stdout.flush()
    except CommandError as error:
        print(f"tcchat: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNREAD
    if command in client.COMMANDS:
        # Python still waits for threads, but does not spend time taking its modules apart.
        atexit.register(os._exit, status)
    return status
