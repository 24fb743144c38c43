"""Watching an inbox, without clearing anything."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from tcchat.client import Client, Message, NotFound, TaskRow, inboxes, reading, task_lists
from tcchat.client.session import FOR_EVER, listed
from tcchat.client.steps import Steps, outlast_faults, poll

_QUIET_SECONDS, _MAX_BURST_SECONDS = 1, 10
"""A burst is over once nothing has come for the first of these, or it has lasted the second."""
_MAX_CHECKED = 50
"""Checking a task for a retry takes a request. A retry puts it at the end of the inbox."""


class Watcher:
    """It gives messages by keys. A task that its sender has retried gets a new one."""

    def __init__(self, chat: Client, rooms: str, senders: str) -> None:
        self._chat = chat
        self._rooms = listed(rooms)
        identity = chat.run(chat.session.identify(FOR_EVER))
        self._trust = inboxes.trust_for(identity, senders) if senders else []
        self._cursor = inboxes.START
        self._last_retries: dict[str, int] = {}

    def pending(self) -> dict[str, Message]:
        """Read it all, since a cursor can pass a task that comes back."""
        self._cursor = inboxes.START
        return self._by_key(self._chat.run(self._read(0)))

    def news(self, seconds: float) -> dict[str, Message]:
        """Wait for a message, and then for the end of its burst."""
        found = self._chat.run(poll(self._read, seconds))
        ends = time.monotonic() + _MAX_BURST_SECONDS
        while found and time.monotonic() < ends:
            if not (more := self._chat.run(self._read(_QUIET_SECONDS))):
                break
            found += more
        for task in [each for each in found if each.is_task][-_MAX_CHECKED:]:
            self._check_for_retry(task)
        return self._by_key(found)

    def open_tasks(self) -> dict[str, Message]:
        """An approval that has been read is open, though the inbox no longer shows it."""

        def look() -> Steps[list[TaskRow]]:
            session, name = self._chat.session, self._chat.name()
            return (yield from task_lists.tasks(session, self._rooms, to=name, state="open"))

        rows = self._chat.run(outlast_faults(look, FOR_EVER, was_reached=True))
        return self._by_key(map(_as_message, rows))

    def _by_key(self, messages: Iterable[Message]) -> dict[str, Message]:
        return {f"{e.identity}:{self._last_retries.get(e.identity, 0)}": e for e in messages}

    def _check_for_retry(self, task: Message) -> None:
        look = partial(reading.thread, self._chat.session, task.room, task.seq, bodies=False)
        with suppress(NotFound):
            for each in self._chat.run(outlast_faults(look, FOR_EVER, was_reached=True)):
                if each.act == "retry" and each.re == task.seq:
                    self._last_retries[task.identity] = each.seq

    def _read(self, wait: float) -> Steps[list[Message]]:
        found: list[Message] = []
        while True:
            query = {"r": self._rooms, "trust": self._trust, "wait": wait}
            page = yield from inboxes.page(
                self._chat.session, None, query, self._cursor, bodies=False, retries=FOR_EVER
            )
            self._cursor, wait = page.cursor, 0
            found += [each for each in page.messages if inboxes.is_trusted(each, self._trust)]
            if not page.has_more:
                return found


def _as_message(row: TaskRow) -> Message:
    return Message(
        room=row.room,
        seq=row.seq,
        ts=row.ts,
        author=row.author,
        verified=row.verified or row.author.startswith("did:"),
        text=row.text,
        to=(row.to,),
        confirm=row.confirm,
    )
