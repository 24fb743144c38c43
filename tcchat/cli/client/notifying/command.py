"""The command itself: its destinations, its loop, and how it stops."""

import fcntl
import hashlib
import signal
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn

from tcchat.cli.client.notifying.destinations import Destination, Program, Service
from tcchat.cli.client.notifying.notices import Notice
from tcchat.cli.client.notifying.telling import Teller
from tcchat.cli.client.notifying.watching import Watcher
from tcchat.cli.client.terminal import check_program, connect, notify
from tcchat.cli.errors import CommandError
from tcchat.client import Client, directories
from tcchat.client.session import ANONYMOUS
from tcchat.client.settings import Settings

_REVIEW_SECONDS = 300


class _Stopper:
    """A stop waits for a delivery to be recorded, or a restart would tell of it again."""

    def __init__(self) -> None:
        self._is_delivering = False
        self._status: int | None = None
        for number in (signal.SIGTERM, signal.SIGINT):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._stop)

    def _stop(self, number: int, _: object) -> None:
        is_second = self._status is not None
        self._status = 128 + number if number == signal.SIGINT else 0
        if is_second or not self._is_delivering:
            raise SystemExit(self._status)

    @contextmanager
    def held_off(self) -> Iterator[None]:
        self._is_delivering = True
        try:
            yield
        finally:
            self._is_delivering = False
            if self._status is not None:
                raise SystemExit(self._status)


def run(args: Namespace) -> NoReturn:
    destinations, chat, stopper = _destinations(args), connect(Client, args), _Stopper()
    server = chat.session.settings.url
    linked = Settings.of(args.link, None, None, None).url if args.link else server
    watcher = Watcher(chat, ",".join(args.room), ",".join(args.trust))
    if (inbox := chat.name()) == ANONYMOUS:
        raise CommandError("name the inbox with --nick, or give its token")
    word = partial(Notice, inbox, server=linked)
    with ExitStack() as stack:
        tellers = []
        for each in destinations:
            file = stack.enter_context(_own_file(each, server, inbox, args.room, args.trust))
            tellers.append(Teller(each, file, word, args.remind, stopper.held_off))
        notify(f"telling {', '.join(each.name for each in destinations)} of mail for {inbox}")
        _tell_for_ever(watcher, tellers)


def _tell_for_ever(watcher: Watcher, tellers: list[Teller]) -> NoReturn:
    def listen(seconds: float) -> None:
        news = watcher.news(seconds)
        for teller in tellers:
            teller.hear(news)

    while True:
        listen(0)  # Only news is checked for retries.
        pending, open_tasks = watcher.pending(), watcher.open_tasks()
        for teller in tellers:
            teller.review(pending, open_tasks)
        review_at = time.time() + _REVIEW_SECONDS
        while (left := min(review_at, *(each.due for each in tellers)) - time.time()) > 0:
            listen(min(left, _REVIEW_SECONDS))


def _destinations(args: Namespace) -> list[Destination]:
    found: list[Destination] = [Service(each) for each in dict.fromkeys(args.to)]
    if command := args.command[args.command[:1] == ["--"] :]:
        check_program(command[0])
        found.append(Program(command))
    if not found:
        raise CommandError("say how to tell you: give --to URL, or -- and then a command")
    return found


@contextmanager
def _own_file(destination: Destination, *source: object) -> Iterator[Path]:
    """Two programs with one destination would tell everything twice, so the second is refused."""
    name = hashlib.sha256(repr((destination.identity, source)).encode()).hexdigest()[:24]
    with ExitStack() as stack:
        try:
            (directory := directories.for_state() / "notify").mkdir(mode=0o700, exist_ok=True)
            lock = stack.enter_context((directory / f"{name}.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CommandError(f"another notify is already telling {destination.name}") from None
        except OSError as error:
            raise CommandError(
                f"cannot record what was told: {error}. Set XDG_STATE_HOME"
            ) from None
        yield directory / f"{name}.json"
