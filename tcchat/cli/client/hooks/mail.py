"""Finding the mail that a session has not been told of."""

import time
from argparse import Namespace
from contextlib import suppress
from typing import NamedTuple

from tcchat.chat.rules.text import sweep
from tcchat.cli.client.hooks import sessions, wording
from tcchat.cli.client.hooks.sessions import Session
from tcchat.cli.client.hooks.state import State
from tcchat.client import Client, Forbidden, Message, inboxes
from tcchat.client.session import Fields, listed
from tcchat.client.steps import Steps, poll

RESCAN_SECONDS = 300
"""The inbox is read from its start this often, since a cursor can pass a task that comes back."""

_MAX_PAGES = 5
"""The rest of a backlog is skipped, so that it slows no hook and hides no new mail."""
_MAX_REMEMBERED = 2000
_MAX_ENDED_NAMES = 8
_MAX_LEFT_BEHIND = 5


class _Found(NamedTuple):
    messages: dict[str, Message]
    has_more: bool


class Mailbox:
    def __init__(self, chat: Client, args: Namespace, session: Session) -> None:
        self._chat = chat
        self._session = session
        self._trust = inboxes.trust_for(chat.whoami(), ",".join(args.trust))
        self.query = {"r": listed(",".join(args.room)), "trust": self._trust}
        self._end = inboxes.START

    def _page(self, after: str, name: str | None = None, **more: object) -> inboxes.InboxPage:
        query: Fields = {**self.query, **more}
        return self._chat.run(inboxes.page(self._chat.session, name, query, after, False))

    def _trusted(self, messages: list[Message]) -> dict[str, Message]:
        """A key includes the time, since a server that was wiped gives out the same seqs again."""
        trusted = [each for each in messages if inboxes.is_trusted(each, self._trust)]
        return {f"{each.room}:{each.seq}:{each.ts}": each for each in trusted}

    def _look(self, state: State) -> _Found:
        found: dict[str, Message] = {}
        pages = [self._page(state.cursor)]
        while pages[-1].has_more and len(pages) < _MAX_PAGES:
            pages.append(self._page(pages[-1].cursor))
        for page in pages:
            found |= self._trusted(page.messages)
        state.cursor = pages[-1].end or pages[-1].cursor
        if not 0 <= time.time() - state.scanned < RESCAN_SECONDS:
            first = self._page(inboxes.START)
            pending = self._trusted(first.messages)
            found |= {key: each for key, each in pending.items() if key not in state.shown}
            state.scanned, state.shown = time.time(), set(pending)
            state.cursor = state.cursor if first.has_more else first.cursor
        if len(state.shown) < _MAX_REMEMBERED:
            state.shown = state.shown | found.keys()
        self._end = state.cursor
        return _Found(found, pages[-1].has_more)

    def news(self, state: State, with_text: bool, must_matter: bool = False) -> str:
        """Word what is new. With `must_matter`, quiet mail alone is left for a later call."""
        before = state.cursor, state.scanned, state.shown
        found, has_more = self._look(state)
        if must_matter and found and not has_more and all(e.quiet for e in found.values()):
            state.cursor, state.scanned, state.shown = before
            found = {}
        title = f"tcchat has new mail for {self._chat.name()}:"
        text = wording.mail(title, [*found.values()], has_more, with_text) if found else ""
        return "\n".join(filter(None, [text, *self._left_behind(state)]))

    def _left_behind(self, state: State) -> list[str]:
        texts, pending = [], set[str]()
        for name in sessions.ended_names(self._session)[:_MAX_ENDED_NAMES]:
            with suppress(Forbidden):  # The name may have a token of its own by now.
                found = self._trusted(self._page(inboxes.START, name).messages)
                keys = {f"{name}:{key}": each for key, each in found.items() if not each.quiet}
                pending |= keys.keys()
                if new := [each for key, each in keys.items() if key not in state.left_behind]:
                    texts.append(wording.left_behind(name, new[-_MAX_LEFT_BEHIND:]))
        state.left_behind = pending
        return texts

    def briefing(self, state: State, with_text: bool) -> tuple[str, bool]:
        """Word all that a session needs after losing its context, and say if any of it is new."""
        chat, name = self._chat, self._chat.name()
        new, has_more = self._look(state)
        own = chat.me(rooms=self.query["r"])
        parts = [f"On tcchat, where your team's agents and people talk, your name is {name}."]
        if pending := self._trusted(own.mail) | new:
            has_more |= "mail" in own.more and len(new) <= len(own.mail)
            title = "This mail is unanswered:"
            parts.append(wording.mail(title, [*pending.values()], has_more, with_text))
        lists = {
            "You hold": [f"[{e.room}:{e.seq}] of {e.to}, ticket {e.ticket}" for e in own.holding],
            "You await": [f"[{e.room}:{e.seq}] from {e.to} ({e.state})" for e in own.sent],
            "You have locked": [sweep(each.path) for each in own.locks],
        }
        parts += [f"{title}: {'; '.join(items)}." for title, items in lists.items() if items]
        parts += ["The tool whoami has the rest."] * bool(own.more.keys() - {"mail"})
        left = self._left_behind(state)
        return "\n".join(parts + left), bool(left) or not all(e.quiet for e in new.values())

    def wait_for_more(self, seconds: float) -> None:
        def look(wait: float) -> Steps[list[Message]]:
            terms = {**self.query, "wait": wait, "limit": 1}
            page = yield from inboxes.page(self._chat.session, None, terms, self._end, False)
            return page.messages

        self._chat.run(poll(look, seconds))
