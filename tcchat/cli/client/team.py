"""`tcchat me`, `members` and `search`."""

from argparse import Namespace
from itertools import islice

from msgspec.structs import replace

from tcchat.chat.rules.text import sweep
from tcchat.cli.client.reading import as_pending
from tcchat.cli.client.task_lists import as_text
from tcchat.cli.client.terminal import as_json, connect, label, notify, printable, write
from tcchat.client import Client, Hit, Member


def me(args: Namespace) -> None:
    own = connect(Client, args).me(rooms=",".join(args.room), limit=args.limit)
    if args.json:
        write(as_json(replace(own, mail=list(map(printable, own.mail)))))
        return
    sections = {
        "mail": list(map(as_pending, own.mail)),
        "holding": list(map(as_text, own.holding)),
        "sent": list(map(as_text, own.sent)),
        "locks": [f"{sweep(each.project)}: {each}\n".encode() for each in own.locks],
    }
    write(f"# you are {sweep(own.name)}\n".encode())
    for title, entries in sections.items():
        if entries:
            write(f"# {title}\n".encode() + b"".join(entries))
    if own.more:
        notify(
            f"there is more ({', '.join(own.more)}): raise --limit, or use inbox, tasks or locks"
        )
    elif not any(sections.values()):
        notify("no mail, tasks or locks")


def members(args: Namespace) -> None:
    found = connect(Client, args).members()
    write(b"".join(map(as_json if args.json else _member_line, found)))
    if not (found or args.json):
        notify("no members")


def _member_line(member: Member) -> bytes:
    seen = "not seen" if member.seen is None else f"seen {member.seen}s ago"
    facts = ["waiting" if member.waiting else seen]
    facts += [f"{member.pending} pending"] * bool(member.pending)
    facts += [f"{member.held} held"] * bool(member.held)
    status = f": {member.status}" if member.status else ""
    line = f"<{label(member.name, member.verified)}> {', '.join(facts)}{status}"
    return sweep(line).encode() + b"\n"


def search(args: Namespace) -> None:
    # The shell has taken the quotes off a phrase, and left it as one argument.
    words = " ".join(
        f'"{each}"' if " " in each and '"' not in each else each for each in args.words
    )
    hits = connect(Client, args).search(
        words, rooms=args.room, namespaces=args.ns, author=args.author
    )
    shown = 0
    for hit in islice(hits, args.limit):
        write(as_json(hit) if args.json else _hit_line(hit))
        shown += 1
    if shown == args.limit and not args.json:
        notify("there may be more: raise --limit")
    elif not (shown or args.json):
        notify("no hits")


def _hit_line(hit: Hit) -> bytes:
    start = f"[note {hit.namespace}/{hit.key}] {hit.ts}"
    if hit.room:
        start = f"[{hit.room}:{hit.seq}] {hit.ts} <{label(hit.author, hit.verified)}>"
    return sweep(f"{start} {hit.snippet}").encode() + b"\n"
