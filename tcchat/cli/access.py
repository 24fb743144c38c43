"""`tcchat token` and `tcchat access`."""

import sys
import time
from argparse import Namespace

from tcchat.chat.commands import AddToken, FreeName, RevokeToken, RotateToken, SetAccess
from tcchat.chat.rules.addressing import ALL
from tcchat.chat.rules.names import SERVER, check_name
from tcchat.chat.store import access
from tcchat.chat.store.messages import timestamp
from tcchat.chat.store.store import Store
from tcchat.cli.changes import UNTIMED, changing
from tcchat.cli.errors import CommandError
from tcchat.cli.stores import CHAT, check_is_root, opened
from tcchat.runtime import MICROSECONDS
from tcchat.storage.database import Database
from tcchat.tokens import Token, digest_of, new_secret

_PRIVATE = "this server is now private: only callers with a token get in"


def add_token(args: Namespace) -> None:
    if check_name(args.name) == SERVER:
        raise CommandError(f"the name {SERVER} is the server's own: choose another")
    if args.name == ALL:
        raise CommandError(f"the name {ALL} addresses every member: choose another")
    secret, now = new_secret(), _now()
    patterns = dict.fromkeys(each for given in args.scope for each in given)
    scopes = () if "*" in patterns else tuple(patterns)
    expires = args.expires and now + round(args.expires * MICROSECONDS)
    token = Token(args.name, digest_of(secret.encode()), scopes, args.read_only, now, expires)
    # A root is made if need be, so that a new server is never open.
    is_new = not Database.exists(args.root, CHAT)
    args.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with changing(args.root, CHAT) as submit:
        was_private, is_private = submit(AddToken(UNTIMED, token))
    print(secret)
    if is_new:
        _say(f"made the new data directory {args.root}. For another server's, set --root")
    if not is_private:
        _say("strangers can still get in: `tcchat access private` stops that")
    elif not was_private:
        _say(_PRIVATE)


def list_tokens(args: Namespace) -> None:
    check_is_root(args.root)
    with opened(args.root, CHAT) as database, Store(database).read() as snapshot:
        rows = list(map(_row, access.tokens(snapshot)))
    if not rows:
        _say("there are no tokens: `tcchat token add NAME` makes one")
        return
    rows.insert(0, ("NAME", "RIGHTS", "ISSUED", "EXPIRES", "SCOPE"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _row(token: Token) -> tuple[str, ...]:
    expires = "never" if token.expires is None else _to_the_second(token.expires)
    return (
        token.name,
        "read-only" if token.is_read_only else "read-write",
        _to_the_second(token.issued),
        token.ended or ("expired" if token.has_expired(_now()) else expires),
        " ".join(token.scopes) or "*",
    )


def rotate_token(args: Namespace) -> None:
    check_is_root(args.root)
    secret = new_secret()
    with changing(args.root, CHAT) as submit:
        expires = submit(RotateToken(UNTIMED, check_name(args.name), digest_of(secret.encode())))
    print(secret)
    if expires:
        _say(f"the new token expires at {_to_the_second(expires)}")


def revoke_token(args: Namespace) -> None:
    check_is_root(args.root)
    with changing(args.root, CHAT) as submit:
        submit(RevokeToken(UNTIMED, check_name(args.name)))
    print(f"revoked the token of {args.name}")


def free_name(args: Namespace) -> None:
    check_is_root(args.root)
    with changing(args.root, CHAT) as submit:
        submit(FreeName(UNTIMED, check_name(args.name)))
    print(f"freed the name {args.name}: anyone who is let in can use it, and read its inbox")


def set_access(args: Namespace) -> None:
    check_is_root(args.root)
    is_private = args.mode == "private"
    with changing(args.root, CHAT) as submit:
        submit(SetAccess(UNTIMED, is_private))
    print(_PRIVATE if is_private else "this server is now open: anyone who can reach it gets in")


def _now() -> int:
    return time.time_ns() // 1000


def _to_the_second(at: int) -> str:
    return timestamp(at).partition(".")[0] + "Z"


def _say(remark: str) -> None:
    """Print to standard error, since a script may be capturing standard output."""
    print(f"tcchat: {remark}", file=sys.stderr)
