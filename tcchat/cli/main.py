"""The entry point. A subcommand imports what it needs when it runs, so that start-up is quick."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from tcchat import __version__
from tcchat.cli.client import commands as client
from tcchat.cli.errors import CommandError


class _Parser(argparse.ArgumentParser):
    misuse_status = 2

    def error(self, message: str) -> NoReturn:
        self.exit(self.misuse_status, f"tcchat: {message}. See {self.prog} --help\n")


class _HookParser(_Parser):
    misuse_status = 0
    """An agent's CLI takes 2 for "do not stop", and would never stop."""


def _parser(arguments: list[str]) -> argparse.ArgumentParser:
    is_hook = arguments[:1] == ["hook"] and {"install", "uninstall"}.isdisjoint(arguments)
    parser: argparse.ArgumentParser = (_HookParser if is_hook else _Parser)(prog="tcchat")
    parser.add_argument("--version", action="version", version=f"tcchat {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    subparsers.add_parser("serve", help="run the server, as twistd -n tcchat does")
    only = arguments[0] if arguments and arguments[0] in client.COMMANDS else None
    client.register(subparsers, only)
    if only is None:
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


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments[:1] == ["serve"]:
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
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status
