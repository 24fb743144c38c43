"""What one destination has been told, and what it is owed."""

import math
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from tcchat.cli.client.notifying.destinations import Destination
from tcchat.cli.client.notifying.notices import Messages, Notice, grouped
from tcchat.cli.client.terminal import notify
from tcchat.cli.errors import CommandError
from tcchat.client import Failed, Message
from tcchat.client.steps import pauses

_MAX_REMINDERS = 3
_MAX_PAUSE_SECONDS = 300


class _Told(msgspec.Struct, array_like=True):
    at: float
    reminders_left: int


class Teller:
    def __init__(
        self,
        destination: Destination,
        file: Path,
        word: Callable[[list[Message], bool], Notice],
        remind: float | None,
        uninterrupted: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._destination = destination
        self._file = file
        self._word = word
        self._remind = remind or math.inf
        self._uninterrupted = uninterrupted
        self._told = self._load()
        self._retry_at: float | None = None
        self._pauses = pauses(_MAX_PAUSE_SECONDS)

    @property
    def due(self) -> float:
        """Return the Unix time of its next retry or reminder."""
        return self._retry_at or min(map(self._reminder_due, self._told.values()), default=math.inf)

    def _reminder_due(self, told: _Told) -> float:
        return told.at + self._remind if told.reminders_left else math.inf

    def hear(self, news: Messages) -> None:
        """While a retry is awaited, the news waits with it."""
        if self._retry_at is None:
            self._tell(self._untold(news), {})

    def review(self, pending: Messages, open_tasks: Messages) -> None:
        """Forget what has been dealt with, and tell all that is owed."""
        self._told = {
            key: told if key in open_tasks else _Told(told.at, 0)
            for key, told in self._told.items()
            if key in pending or key in open_tasks
        }
        self._save()
        now = time.time()
        if self._retry_at is None or self._retry_at <= now:
            due = [key for key, told in self._told.items() if self._reminder_due(told) <= now]
            overdue = {key: pending.get(key) or open_tasks[key] for key in due}
            self._tell(self._untold(pending), overdue)

    def _untold(self, messages: Messages) -> Messages:
        return {key: each for key, each in messages.items() if key not in self._told}

    def _tell(self, new: Messages, overdue: Messages) -> None:
        notices = [(each, False) for each in grouped(new)]
        notices += [(each, True) for each in grouped(overdue)]
        name, reason = self._destination.name, None
        for messages, is_reminder in notices:  # One that always fails must not hold up the rest.
            try:
                with self._uninterrupted():
                    self._destination.deliver(self._word([*messages.values()], is_reminder))
                    self._record(messages)
            except Failed as failure:
                reason = str(failure)
        if reason is not None:
            pause = next(self._pauses)
            self._retry_at = time.time() + pause
            notify(f"delivery to {name} failed, retrying in {math.ceil(pause)}s: {reason}")
        elif self._retry_at is not None:
            self._retry_at, self._pauses = None, pauses(_MAX_PAUSE_SECONDS)
            notify(f"delivery to {name} works again" if notices else "nothing is left to retry")

    def _record(self, messages: Messages) -> None:
        now = time.time()
        for key, each in messages.items():
            last = self._told.get(key)
            left = last.reminders_left - 1 if last else _MAX_REMINDERS * each.is_task
            self._told[key] = _Told(now, left)
        self._save()

    def _load(self) -> dict[str, _Told]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=dict[str, _Told])
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.DecodeError) as error:
            raise CommandError(f"cannot read {self._file}: {error}. Delete it to go on") from None

    def _save(self) -> None:
        """The file is replaced whole, so that a crash cannot leave half of it."""
        draft = self._file.with_suffix(".new")
        try:
            with draft.open("wb") as file:
                file.write(msgspec.json.encode(self._told))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._file)
        except OSError as error:
            raise CommandError(f"cannot write {draft}: {error.strerror}") from None
