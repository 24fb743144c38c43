"""`tcchat redact`, `drop`, `block`, `unblock`, `pin` and `unpin`."""

from argparse import Namespace
from contextlib import AbstractContextManager
from ipaddress import IPv6Network, ip_network
from pathlib import Path

from tcchat.chat.commands import DropNote, DropRoom, Redact, SetMark
from tcchat.chat.commands.moderation import DROP_STEPS
from tcchat.chat.rules.identity import public_key
from tcchat.chat.rules.names import check_name
from tcchat.chat.store.layout import Mark
from tcchat.cli.changes import UNTIMED, Submit, changing
from tcchat.cli.errors import CommandError
from tcchat.cli.progress import progress_bar
from tcchat.cli.status import disk_bound
from tcchat.cli.stores import CHAT, FEED, check_is_root, schemas_in
from tcchat.feed import commands as feed
from tcchat.refusal import excerpt
from tcchat.storage import disk
from tcchat.storage.database import Schema

_MAPPED_PREFIX_BITS = 96
_BYTES_PER_DROP = 512 * 1024
"""The free space that it can take to remove a message from many inboxes."""


def redact(args: Namespace) -> None:
    if args.feed is not None and args.room is None:
        if not (args.feed.isascii() and args.feed.isalnum()):
            raise CommandError(f"{excerpt(args.feed)} is not the id of a feed message")
        with _changing(args.root, FEED) as submit:
            submit(feed.Redact(UNTIMED.wall, args.feed))
        print(f"redacted feed message {args.feed}")
    elif args.feed is None and args.seq is not None:
        with _changing(args.root, CHAT) as submit:
            submit(Redact(UNTIMED, check_name(args.room), args.seq))
        print(f"redacted message {args.seq} of room {args.room}")
    else:
        raise CommandError("name one message: ROOM SEQ, or --feed ID")


def drop(args: Namespace) -> None:
    name, slash, key = args.target.partition("/")
    if not name:
        raise CommandError("name a room as ROOM, or a note as NAMESPACE/KEY")
    with _changing(args.root, CHAT) as submit:
        if slash:
            submit(DropNote(UNTIMED, check_name(name), check_name(key)))
        else:
            _drop_room(submit, args.root, check_name(name))
    print(f"dropped {'note' if slash else 'room'} {args.target}")


def _drop_room(submit: Submit, root: Path, name: str) -> None:
    spare = disk.spare_bytes(root / CHAT.name, disk_bound(root))
    command = DropRoom(UNTIMED, name, min(DROP_STEPS, 1 + spare // _BYTES_PER_DROP))
    left = submit(command)
    with progress_bar("dropping", " messages", left) as bar:
        while left:
            before, left = left, submit(command)
            bar.update(max(0, before - left))


def block(args: Namespace) -> None:
    who = args.who.strip()
    if who.startswith("did:"):
        public_key(who)
        _set_mark(args.root, Mark.BLOCKED_KEY, who, args.marked)
    else:
        _set_mark(args.root, Mark.BLOCKED_NETWORK, _network(who), args.marked)


def _network(text: str) -> str:
    """Spell a network as the daemon sees callers: IPv4 unwrapped, and IPv6 by the /64."""
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        raise CommandError(
            f"{excerpt(text)} is not a whole did:key, an address or a network like 192.0.2.0/24"
        ) from None
    if isinstance(network, IPv6Network):
        if mapped := network.network_address.ipv4_mapped:
            return f"{mapped}/{network.prefixlen - _MAPPED_PREFIX_BITS}"
        if "/" not in text:
            network = network.supernet(new_prefix=64)
    return str(network)


def pin(args: Namespace) -> None:
    if args.room is None:
        _set_mark(args.root, Mark.PINNED_NAMESPACE, check_name(args.namespace), args.marked)
    else:
        _set_mark(args.root, Mark.PINNED_ROOM, check_name(args.room), args.marked)


def _set_mark(root: Path, kind: Mark, subject: str, marked: bool) -> None:
    state, noun = kind.split("-")
    with _changing(root, CHAT) as submit:
        before = submit(SetMark(UNTIMED, kind, subject, b"" if marked else None))
    if not marked and before is None:
        raise CommandError(f"{noun} {subject} is not {state}: `tcchat status` lists what is")
    print(f"{'' if marked else 'un'}{state} {noun} {subject}")


def _changing(root: Path, schema: Schema) -> AbstractContextManager[Submit]:
    check_is_root(root)
    if schema not in schemas_in(root):
        raise CommandError(f"{root} holds no {schema.name}")
    return changing(root, schema)
