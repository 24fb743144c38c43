"""The client's subcommands. Each imports its work only when it runs, so that all start quickly."""

import argparse
import os
from pathlib import Path

LOCAL_DAEMON = "http://127.0.0.1:8080"


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=summary, description=summary)

    keygen = add("keygen", "make a signing key, and print its DID")
    keygen.add_argument(
        "file", nargs="?", type=Path, default="tcchat.key", help="default: %(default)s"
    )
    keygen.add_argument("--show", action="store_true", help="print the DID of an existing key")
    keygen.set_defaults(run=_keygen)

    say = add("say", "post a message to a room")
    say.add_argument("room")
    say.add_argument("text", nargs="+", help="the message, or - to read it from standard input")
    author = say.add_mutually_exclusive_group()
    author.add_argument("--key", metavar="FILE", help="sign with this key (default: $TCCHAT_KEY)")
    author.add_argument("--nick", help="post unsigned (default: $TCCHAT_NICK, or anon)")
    say.add_argument("--id", help="the retry id, to repeat an earlier command (default: random)")
    say.add_argument("--nonce", type=_count, help="the nonce to sign (default: from the clock)")
    say.add_argument("--retries", type=_count, default=4, metavar="N", help="default: %(default)s")
    _add_url(say)
    say.set_defaults(run=_say)

    tail = add("tail", "follow rooms, missing no message")
    tail.add_argument("rooms", nargs="+", metavar="ROOM[:SEQ]", help="with SEQ, start after it")
    tail.add_argument(
        "-n",
        "--lines",
        type=_count,
        default=10,
        metavar="N",
        help="start with each room's last N messages (default: %(default)s)",
    )
    tail.add_argument("--json", action="store_true", help="print one JSON object a line")
    _add_url(tail)
    tail.set_defaults(run=_tail)


def _add_url(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--url",
        default=os.environ.get("TCCHAT_URL") or LOCAL_DAEMON,
        help=f"the server (default: $TCCHAT_URL, or {LOCAL_DAEMON})",
    )


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return int(text)


def _keygen(args: argparse.Namespace) -> None:
    from tcchat.cli.client.keys import Key

    print((Key.load(args.file) if args.show else Key.create(args.file)).did)


def _say(args: argparse.Namespace) -> None:
    from tcchat.cli.client.keys import Key
    from tcchat.cli.client.remote import Remote
    from tcchat.cli.client.say import Post, read_text

    author: Key | str = os.environ.get("TCCHAT_NICK") or "anon"
    if args.nick is not None:
        author = args.nick
    elif (key_file := args.key) is not None or (key_file := os.environ.get("TCCHAT_KEY")):
        author = Key.load(Path(key_file))
    remote = Remote(args.url)
    post = Post(args.room, author, read_text(args.text), args.id, args.nonce)
    print(post.send(remote, args.retries))


def _tail(args: argparse.Namespace) -> None:
    from tcchat.cli.client.remote import Remote
    from tcchat.cli.client.tail import Tail

    Tail(Remote(args.url), args.rooms, args.json).follow(args.lines)
