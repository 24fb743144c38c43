"""Wording what a person is told."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tcchat.cli.client.terminal import as_mail
from tcchat.client import Message

_MAX_APART = 3
"""More messages than this at once are a burst, and share one notice."""
_MAX_LISTED = 10
_MAX_BYTES, _MAX_LISTED_BYTES = 40_000, 300

Messages = Mapping[str, Message]
"""These are by the keys that a Watcher gives them."""


class Notice(NamedTuple):
    inbox: str
    messages: list[Message]
    is_reminder: bool
    server: str
    """This is the URL for links. It holds no token."""

    @property
    def title(self) -> str:
        count, first = len(self.messages), self.messages[0]
        if count > 1:
            kind = "tasks are still open" if self.is_reminder else "new messages"
            return f"{count} {kind} for {self.inbox}"
        kind = "A task is still open" if self.is_reminder else "A new message"
        return f"{kind} for {self.inbox}, from {first.label}"

    @property
    def link(self) -> str:
        first = self.messages[0]
        place = f"r/{first.room}/{first.seq}/thread" if len(self.messages) == 1 else "inbox"
        return f"{self.server}/humans#{place}"

    def text(self, max_chars: int | None = None) -> str:
        """Return the messages and then the link, which is never cut off."""
        size = _MAX_BYTES if len(self.messages) == 1 else _MAX_LISTED_BYTES
        text = "".join(as_mail(each, size) for each in self.messages[:_MAX_LISTED])
        if len(self.messages) > _MAX_LISTED:
            text += f"and {len(self.messages) - _MAX_LISTED} more\n"
        if max_chars is not None and len(text) + len(self.link) > max_chars:
            text = text[: max(0, max_chars - len(self.link) - 2)] + "…\n"
        return text + self.link


def grouped(messages: Messages) -> Iterator[Messages]:
    """Yield the messages of each notice. A burst lists its tasks first, and then the newest."""
    if len(messages) > _MAX_APART:
        yield dict(sorted(messages.items(), key=lambda e: (e[1].is_task, e[1].ts), reverse=True))
    else:
        yield from ({key: each} for key, each in messages.items())
