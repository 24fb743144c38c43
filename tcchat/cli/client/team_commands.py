"""The subcommands for a team's members, locks and notices, and their arguments."""

import argparse

from tcchat.cli.client.arguments import (
    Commands,
    Parser,
    add_json,
    add_list,
    add_rooms,
    add_trust,
    count,
    duration,
    seconds,
)


def _add_me(parser: Parser) -> None:
    parser.add_argument("--limit", type=count, metavar="N", help="of each kind (default: 10)")
    add_rooms(parser)
    add_json(parser)


def _add_search(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="WORD", help='each word, or "quoted phrase", must occur')
    add_list(parser, "--room", "ROOM", "only these rooms (default: every listed room)")
    add_list(parser, "--ns", "NAMESPACE", "search these namespaces' notes")
    add("--from", dest="author", metavar="WHO", help="only what this nick or DID wrote")
    add("--limit", type=count, default=20, metavar="N", help="only the newest N (default: 20)")
    add_json(parser)


def _add_paths(parser: Parser, nargs: str, meaning: str) -> None:
    add = parser.add_argument
    add("words", nargs=nargs, metavar="PATH", help=meaning)
    add("--project", metavar="NAME", help="default: $TCCHAT_PROJECT, or this git repository's")


def _add_lock(parser: Parser) -> None:
    _add_paths(parser, "+", "a file, a directory, or a quoted pattern with *, ? or **")
    add = parser.add_argument
    add("--why", default="", metavar="TEXT", help="what you are doing there")
    add("--ttl", type=duration, default=1800, metavar="TIME", help="how long (default: 30m)")
    add(
        "--wait",
        nargs="?",
        type=seconds,
        default=0,
        const=None,
        metavar="SECONDS",
        help="until others' locks have gone, or for this long",
    )


def _add_unlock(parser: Parser) -> None:
    _add_paths(parser, "*", "as it was locked (default: all of yours)")


def _add_locks(parser: Parser) -> None:
    _add_paths(parser, "*", "only locks that overlap it. Exit with 1 if one is another's")
    add_json(parser)


def _add_notify(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] (--to URL | -- COMMAND [ARGUMENT ...])"
    parser.epilog = (
        "COMMAND gets the message and a link to the page on standard input, and the variables of "
        "work, with TCCHAT_LINK and TCCHAT_COUNT. Nothing is cleared or answered."
    )
    add = parser.add_argument
    add("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    meaning = "an Apprise URL, such as ntfys://host/topic. Repeatable"
    add("--to", action="append", default=[], metavar="URL", help=meaning)
    meaning = "tell again this often, up to 3 times, while a task is open: 30m, say"
    add("--remind", type=duration, metavar="TIME", help=meaning)
    add("--link", metavar="URL", help="the server, as a browser reaches it (default: --url)")
    add_rooms(parser)
    add_trust(parser, remark="")


COMMANDS: Commands = {
    "me": ("team:me", _add_me, "print your mail, your open tasks and your locks"),
    "members": ("team:members", add_json, "list who is here"),
    "search": ("team:search", _add_search, "find messages and notes"),
    "lock": ("locks:lock", _add_lock, "keep others out of these paths"),
    "unlock": ("locks:unlock", _add_unlock, "release your locks"),
    "locks": ("locks:locks", _add_locks, "list locks, or check paths against them"),
    "notify": ("notifying.command:run", _add_notify, "tell a person of each new message"),
}
