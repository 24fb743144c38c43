"""`tcchat lock`, `unlock` and `locks`."""

from argparse import Namespace
from collections.abc import Iterable

from tcchat.cli.client.terminal import as_json, connect, notify, write
from tcchat.cli.errors import CommandError
from tcchat.client import Client, Lock, Locked, Project, find_project
from tcchat.client.locks import exact, spellings


def _connect(args: Namespace) -> tuple[Client, Project]:
    return connect(Client, args), find_project(name=args.project)


def lock(args: Namespace) -> None:
    chat, project = _connect(args)
    try:
        taken = chat.take_locks(project, args.words, why=args.why, ttl=args.ttl, wait=args.wait)
    except Locked as refusal:
        wait = "Wait longer" if args.wait else "Add --wait to wait your turn"
        advice = wait + _how_to_ask(project, refusal.locks)
        raise CommandError(f"{refusal.reason}. {advice}") from None
    write("".join(f"{each}\n" for each in taken).encode())


def unlock(args: Namespace) -> None:
    chat, project = _connect(args)
    released = set(chat.unlock(project, args.words or None))
    for path in sorted(exact(project, args.words)):
        if released.isdisjoint(spellings(project, path)):
            notify(f"you held no lock on exactly {path}: see tcchat locks")
    write(f"ok released {len(released)}\n".encode())


def locks(args: Namespace) -> None:
    chat, project = _connect(args)
    found = chat.locks(project, args.words or None)
    write(b"".join(as_json(each) if args.json else f"{each}\n".encode() for each in found))
    if args.words and (others := [each for each in found if each.nick != chat.name()]):
        raise CommandError(f"someone else holds a lock there. Wait{_how_to_ask(project, others)}")
    if not (found or args.words or args.json):
        notify(f"no locks in {project.name}")


def _how_to_ask(project: Project, others: Iterable[Lock]) -> str:
    holders = ",".join(sorted({each.nick for each in others}))
    return holders and f", or write to them: tcchat say {project.name} TEXT --to {holders}"
