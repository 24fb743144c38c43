"""The client's subcommands and their arguments. Each one's module is imported when it runs."""

import argparse
import gc
import math
from functools import partial
from pkgutil import resolve_name

from tcchat.cli.client import team_commands
from tcchat.cli.client.arguments import (
    Commands,
    Parser,
    add_json,
    add_list,
    add_rooms,
    add_trust,
    count,
    seconds,
)
from tcchat.cli.errors import CommandError

AGENT_CLIS = ("claude", "codex", "gemini")


def register(subparsers: "argparse._SubParsersAction[Parser]", only: str | None = None) -> None:
    """A command that is about to run names itself as `only`, since each parser takes time."""
    for name in [only] if only else COMMANDS:
        function, add_arguments, summary = COMMANDS[name]
        parser = subparsers.add_parser(name, help=summary, description=summary)
        parser.set_defaults(run=partial(_run, f"tcchat.cli.client.{function}"))
        if name != "keygen":
            _add_connection(parser)
        add_arguments(parser)


def _add_say(parser: Parser) -> None:
    parser.add_argument("room", metavar="ROOM")
    _add_message(parser)
    add_list(parser, "--to", "NAME", "deliver it to these inboxes")


def _add_ask(parser: Parser) -> None:
    parser.add_argument("room", metavar="ROOM")
    parser.add_argument("to", metavar="TO", help="an inbox, or several separated by commas")
    _add_message(parser)
    parser.add_argument(
        "--timeout", "--wait", type=seconds, default=300, metavar="SECONDS", help="default: 300"
    )
    parser.add_argument("--all", action="store_true", help="wait for a done from every inbox")


def _add_act(act: str, parser: Parser) -> None:
    parser.set_defaults(act=act, file=None)
    parser.add_argument("room", metavar="ROOM")
    parser.add_argument("re", type=count, metavar="SEQ")
    parser.add_argument("words", nargs="*", metavar="TEXT", help="the reason")
    add_list(parser, "--to", "NAME", "only in these inboxes")
    _add_repeating(parser)


def _add_get(parser: Parser) -> None:
    parser.add_argument("room", metavar="ROOM")
    parser.add_argument("seq", type=count, metavar="SEQ")


def _add_tail(parser: Parser) -> None:
    parser.add_argument("words", nargs="+", metavar="ROOM[:SEQ]", help="with SEQ, start after it")
    parser.add_argument(
        "-n",
        "--lines",
        type=count,
        default=10,
        metavar="N",
        help="start with each room's last N messages (default: 10)",
    )
    add_json(parser)


def _add_inbox(parser: Parser) -> None:
    parser.add_argument(
        "--wait",
        nargs="?",
        type=seconds,
        default=0,
        const=None,
        metavar="SECONDS",
        help="until there is something, or for this long",
    )
    parser.add_argument("--done", action="store_true", help="clear what was printed")
    add_rooms(parser)
    add_json(parser)


def _add_keygen(parser: Parser) -> None:
    parser.add_argument("file", nargs="?", default="tcchat.key", help="default: %(default)s")
    parser.add_argument("--show", action="store_true", help="print the DID of an existing key")


def _add_connection(parser: Parser) -> None:
    add = parser.add_argument_group("the server, and who you are").add_argument
    add("--url", help="it may end in /t/<token> (default: $TCCHAT_URL, or http://127.0.0.1:8080)")
    add("--token-file", metavar="FILE", help="default: $TCCHAT_TOKEN, or $TCCHAT_TOKEN_FILE")
    add("--nick", help="your name and inbox (default: $TCCHAT_NICK, your token's name, or anon)")
    add("--key", metavar="FILE", help="sign with this key (default, without --nick: $TCCHAT_KEY)")
    add("--options", metavar="FILE", help="take these from a file that hook install wrote")
    add("--retries", type=count, default=4, metavar="N", help="default: %(default)s")


def _add_message(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="TEXT", help="or - for standard input, which is sent exactly")
    add("--file", metavar="FILE", help="send it as the body; - for standard input")
    add("--priority", type=count, metavar="N", help="1 to 5; 5 comes first (default: 3)")
    add("--tries", type=count, metavar="N", help="how often it may be taken (default: 5)")
    add("--re", type=count, metavar="SEQ", help="the message that it answers")
    add(
        "--act",
        choices=("fyi", "done", "fail", "cancel", "retry"),
        default="",
        help="fyi asks for nothing. The others act on the task that --re names",
    )
    add("--confirm", action="store_true", help="only a worker, or --act done or fail, ends it")
    add("--delay", type=seconds, default=0, metavar="SECONDS", help="until the task is ready")
    add_list(parser, "--needs", "SEQ", "tasks of this room that must be done first")
    add_list(parser, "--trust", "WHO", "only these tokens' names or DIDs can take or answer it")
    _add_repeating(parser)


def _add_repeating(parser: Parser) -> None:
    add = parser.add_argument
    add("--id", help="the retry id, to repeat an earlier command (default: random)")
    add("--nonce", type=count, help="the nonce to sign (default: from the clock)")


def _add_tasks(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="ROOM", help="default: every listed room")
    add_list(parser, "--room", "ROOM", "the same as ROOM")
    add("--to", metavar="NAME", help="only this inbox's")
    add("--from", dest="author", metavar="WHO", help="only this sender's")
    add("--worker", metavar="NAME", help="only those that this worker holds")
    states = "waiting, ready, held, read, done, failed or cancelled; or open or ended"
    add_list(parser, "--state", "STATE", states)
    add("--limit", type=count, metavar="N", help="only the oldest N (default: all)")
    add(
        "--wait",
        nargs="?",
        type=seconds,
        const=math.inf,
        metavar="SECONDS",
        help="until none is open, or for this long. Then exit with 1 unless all are done",
    )
    add_json(parser)


def _add_work(parser: Parser) -> None:
    parser.usage = "%(prog)s INBOX [options] -- COMMAND [ARGUMENT ...]"
    parser.epilog = (
        "COMMAND gets the task's exact text on standard input, and TCCHAT_ROOM, TCCHAT_SEQ, "
        "TCCHAT_FROM, TCCHAT_TEXT and more as variables. TCCHAT_NEEDED_FILES names a file for "
        "each answer that the task needed. If it fails, the task is given back."
    )
    add = parser.add_argument
    add("inbox", metavar="INBOX")
    add("words", nargs="*", metavar="COMMAND")
    add("--jobs", type=count, default=1, metavar="N", help="tasks at once (default: 1)")
    add(
        "--lease",
        type=seconds,
        default=60,
        metavar="SECONDS",
        help="how long a task stays taken if this worker dies (default: 60)",
    )
    add(
        "--delay",
        type=seconds,
        metavar="SECONDS",
        help="before a failed task is taken again (default: 1, doubling with each try)",
    )
    add(
        "--max-time",
        type=seconds,
        metavar="SECONDS",
        help="stop a command that runs for longer, and fail that try (default: no limit)",
    )
    add_rooms(parser)
    add_trust(parser)


def _add_hook(parser: Parser) -> None:
    parser.usage = f"%(prog)s [(install | uninstall) ({' | '.join(AGENT_CLIS)})] [options]"
    parser.epilog = "With no action it is the hook itself, and reads an event on standard input."
    add = parser.add_argument
    add(
        "words",
        nargs="*",
        metavar="ACTION",
        help="change the hooks of the project in this directory",
    )
    add(
        "--wake",
        action="store_true",
        help="wait for mail, then print it on standard error and exit with 2",
    )
    add("--timeout", type=count, metavar="SECONDS", help="for each reply (default: 1.5)")
    add_rooms(parser)
    add_trust(parser)


COMMANDS: Commands = {
    "say": ("posting:say", _add_say, "post a message to a room"),
    "ask": ("posting:ask", _add_ask, "post a question or a task, and print its answer"),
    "tasks": ("task_lists:tasks", _add_tasks, "list tasks with their states and answers"),
    "cancel": ("posting:say", partial(_add_act, "cancel"), "withdraw a task"),
    "retry": ("posting:say", partial(_add_act, "retry"), "open a task again"),
    "get": ("reading:get", _add_get, "print a message's exact bytes"),
    "tail": ("reading:tail", _add_tail, "follow rooms, missing no message"),
    "inbox": ("reading:inbox", _add_inbox, "print what is pending for you"),
    "work": ("working:run", _add_work, "run a command for each task, and post its output"),
    "hook": ("hooks.command:run", _add_hook, "put new mail into a coding agent's session"),
    **team_commands.COMMANDS,
    "keygen": ("posting:keygen", _add_keygen, "make a signing key, and print its DID"),
}


def _run(function: str, args: argparse.Namespace) -> int | None:
    # Searching the imported modules for garbage would take a fifth of a hook's time.
    gc.disable()
    from tcchat.cli.client.terminal import explain, show_notices
    from tcchat.client import ClientError

    command = resolve_name(function)
    gc.freeze()
    gc.enable()
    show_notices()
    try:
        status: int | None = command(args)
    except ClientError as error:
        raise CommandError(explain(error)) from None
    return status
