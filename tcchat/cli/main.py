"""The entry point. A subcommand imports what it needs when it runs, so that start-up is quick."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from tcchat import __version__
from tcchat.cli import operator
from tcchat.cli.client import commands as client
from tcchat.cli.errors import CommandError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"tcchat: {message}. See {self.prog} --help\n")


def _parser() -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = _Parser(
        prog="tcchat", epilog="The daemon itself is started with: twistd -n tcchat"
    )
    parser.add_argument("--version", action="version", version=f"tcchat {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    client.register(subparsers)
    operator.register(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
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
