"""Arguments and types that several of the client's subcommands share."""

import argparse
import math
from collections.abc import Callable
from contextlib import suppress

Parser = argparse.ArgumentParser
Commands = dict[str, tuple[str, Callable[[Parser], None], str]]
"""Each command has the function that runs it, one that adds its arguments, and a summary."""

AGENT_CLIS = ("claude", "codex", "gemini")

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def add_list(
    parser: Parser, option: str, metavar: str, meaning: str, dest: str | None = None
) -> None:
    """Items come separated by commas, or by repeating the option."""
    parser.add_argument(
        option, dest=dest, action="extend", type=_items, default=[], metavar=metavar, help=meaning
    )


def _items(text: str) -> list[str]:
    """An unset shell variable must not lift a restriction such as --trust."""
    if not text.replace(",", "").strip():
        raise argparse.ArgumentTypeError("is empty: give it a value, or leave it out")
    return text.split(",")


def add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def add_rooms(parser: Parser) -> None:
    meaning = "only this room's messages; an unlisted room must be named. Repeatable"
    add_list(parser, "--room", "ROOM", meaning)


def add_trust(parser: Parser, remark: str = ", and required if strangers can write") -> None:
    add_list(parser, "--from", "WHO", f"only this sender's messages. Repeatable{remark}", "trust")


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return int(text)


def seconds(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not number >= 0:
        raise argparse.ArgumentTypeError("must be a number of seconds, 0 or more")
    return number


def duration(text: str) -> float:
    """It is a number of seconds, or a number and then s, m, h or d."""
    unit = _UNITS.get(text[-1:])
    with suppress(ValueError):
        if 0 < (number := float(text[:-1]) * unit if unit else float(text)) < math.inf:
            return number
    raise argparse.ArgumentTypeError("must be a length of time, such as 90s, 30m or 2h")
