"""Asking, and waiting for a task's outcome. The server's states decide, never a thread's text."""

import time
from contextlib import suppress

import msgspec

from tcchat.chat.rules.names import SERVER
from tcchat.chat.rules.text import sweep
from tcchat.client import inboxes, log, receiving, writing
from tcchat.client.errors import ClientError, GaveUp, NotFound, TimedOut
from tcchat.client.reading import PAGE, in_link
from tcchat.client.records import Act, Content, Draft, Message, Names, Needs
from tcchat.client.session import Session, addressees, checked, listed
from tcchat.client.steps import WAIT_SECONDS, Steps, deadline, outlast_faults, poll

_LOST = "failed", "cancelled"


class _Thread(msgspec.Struct):
    answers: list[Message]
    states: dict[str, str]
    has_more: bool
    next: str
    comments: list[Message] = []
    message: Message | None = None
    posted: Message | None = None
    notice: str = ""
    unknown: list[str] = []


def ask(
    session: Session,
    room: str,
    to: Names,
    text: Content = "",
    *,
    body: Content | None = None,
    timeout: float | None = 300,
    all: bool = False,
    re: int | None = None,
    priority: int | None = None,
    tries: int | None = None,
    act: Act = "",
    confirm: bool = False,
    delay: float = 0,
    needs: Needs = (),
    trust: Names = (),
    id: str | None = None,
    nonce: int | None = None,
) -> Steps[Message | list[Message]]:
    """Post a task, and return the first answer that is a `done`. Comments are logged.

    With `all`, return a list of every inbox's `done`, in the order of `to`. Raises TimedOut,
    GaveUp once that can no longer happen, or NotFound if the task has gone.
    """
    if not listed(to) and re is None:
        raise ClientError("name the inbox to ask")
    ends, wait = deadline(timeout), WAIT_SECONDS if timeout is None else min(timeout, WAIT_SECONDS)
    draft = Draft(text, body, to, re, priority, tries, act, confirm, delay, needs, trust)
    # What the receipt says must not wait for the answer, so only a routine ask waits as it posts.
    names = set(addressees(to))
    is_routine = re is None and not all and names <= session.known_names
    fields = {"id": id, "wait": wait if is_routine else 0, "format": "json"}
    reply = yield from writing.post(session, room, draft, fields, nonce, ends)
    thread = session.decode(_Thread, reply)
    if thread.posted is None:
        raise session.not_tcchat()
    if thread.notice:
        writing.report(thread.notice)
    session.known_names |= names - {"all", *thread.unknown}
    question = _Question(session, room, thread.posted.seq, all)
    yield from question.take_in(thread)
    try:
        answers = yield from question.wait(ends)
    except NotFound as gone:
        gone.may_have_applied = False  # The server has said that the question is not stored.
        raise
    return answers if all else answers[0]


def answer(session: Session, room: str, seq: int, *, timeout: float | None = 300) -> Steps[Message]:
    """Wait for a task's `done`, as `ask` does, or for the first reply to any other message."""
    question = _Question(session, room, seq, needs_all=False)
    return (yield from question.wait(deadline(timeout)))[0]


class _Question:
    """It gathers what has been said of one message, until that settles it."""

    def __init__(self, session: Session, room: str, seq: int, needs_all: bool) -> None:
        self._session = session
        self._room = room
        self._seq = seq
        self._needs_all = needs_all
        self._after = seq
        self._message: Message | None = None
        self._last: _Thread | None = None
        self._outcomes: dict[str, Message] = {}
        """This has the latest outcome for each inbox, since a retry leads to another."""
        self._states: dict[str, str] = {}
        self._unread: list[Message] = []
        """These may still be in the asker's inbox."""

    def wait(self, ends: float) -> Steps[list[Message]]:
        def look() -> Steps[bool]:
            return poll(self._look, ends - time.monotonic())

        while not self._is_settled:
            is_behind = self._last is None or self._last.has_more
            if time.monotonic() >= ends and not is_behind:
                raise TimedOut(f"no answer came in time. It is still pending: {self._standing}")
            yield from outlast_faults(look, ends, was_reached=self._last is not None)
        return (yield from outlast_faults(self._conclude, ends, was_reached=True))

    def _look(self, wait: float) -> Steps[bool]:
        """Return whether there is news."""
        path, after = f"/r/{checked(self._room)}/m/{self._seq:d}", self._after
        if self._last and not self._last.has_more and (self._needs_all or not self._is_task):
            # An ask's own wait would sit out one inbox's failure, and has no use for a reply.
            yield from self._session.fetch(
                _Thread, path, {"after": after, "limit": 1, "wait": wait}
            )
            wait = 0
        query = {"after": after, "ask": 1, "limit": PAGE, "wait": wait}
        yield from self.take_in((yield from self._session.fetch(_Thread, path, query)))
        return self._after > after or self._is_settled

    def take_in(self, thread: _Thread) -> Steps[None]:
        yield from receiving.complete(self._session, thread.comments, self._room, bodies=False)
        message = thread.posted or thread.message
        self._message = self._message or message
        if message and self._message and message.ts != self._message.ts:
            raise NotFound(404, f"{self._name} is now another message: a restore has undone it")
        self._last = thread
        self._after = int("".join(in_link(thread.next, "after")) or self._after)
        self._states = dict.fromkeys(self._states, "gone") | thread.states
        for outcome in thread.answers:
            outcome.room = self._room
            # One outcome serves all that were lost to a need, but names only the first's inboxes.
            is_own = outcome.re == self._seq
            names = outcome.ended if is_own else self._inboxes_that_are(*_LOST)
            self._outcomes |= dict.fromkeys(names, outcome)
        for each in thread.comments if self._is_task else ():
            log.warning("%s", sweep(f"comment {each.room}:{each.seq} <{each.label}> {each.text}"))
        if not thread.posted:  # The server has cleared what it gave with the receipt.
            self._unread += thread.answers + thread.comments[: None if self._is_task else 1]

    @property
    def _name(self) -> str:
        return f"{self._room}:{self._seq}"

    @property
    def _standing(self) -> str:
        states = ", ".join(f"{state} for {inbox}" for inbox, state in self._states.items())
        return sweep(f"{self._name} is {states or 'no task'}")

    @property
    def _is_task(self) -> bool:
        if self._states or self._message is None:
            return True
        if self._last and self._last.message:
            return False  # A stored task has states, unless it left its inboxes under format 3.
        return self._message.is_task and "all" not in self._message.to

    def _inboxes_that_are(self, *states: str) -> list[str]:
        return [inbox for inbox, state in self._states.items() if state in states]

    @property
    def _is_settled(self) -> bool:
        if not self._is_task:
            return bool(self._unread)
        if self._last is None or self._last.has_more:
            return False
        decisive = self._inboxes_that_are(*(_LOST if self._needs_all else ("done",)))
        ended = self._inboxes_that_are("done", "gone", *_LOST)
        return bool(decisive) or len(ended) == len(self._states)

    def _conclude(self) -> Steps[list[Message]]:
        answers = self._answers() if self._is_task else self._unread
        yield from receiving.complete(self._session, answers, self._room)
        if answers or self._inboxes_that_are(*_LOST):
            yield from self._tidy()
        if answers and answers[0].author == SERVER:  # It replies to a task only to end it.
            raise GaveUp(sweep(answers[0].text))
        if answers:
            return answers
        if lost := self._inboxes_that_are(*_LOST):
            outcomes = filter(None, map(self._outcomes.get, lost))
            reasons = "; ".join(dict.fromkeys(sweep(each.text) for each in outcomes))
            error = GaveUp(f"{self._standing}: {reasons}" if reasons else self._standing)
            error.states = self._states
            raise error
        yield from receiving.get(self._session, self._room, self._seq)  # A 404 gives the reason.
        raise NotFound(404, f"{self._name} has ended, but its outcome is no longer stored")

    def _answers(self) -> list[Message]:
        """Return each `done` once, or none if they are not enough."""
        outcomes = list(map(self._outcomes.get, self._states))
        done = [each for each in outcomes if each and each.outcome == "done"]
        if not self._needs_all:
            return sorted(done, key=lambda each: each.seq)[:1]
        return list({each.seq: each for each in done}.values()) if done == outcomes else []

    def _tidy(self) -> Steps[None]:
        """A question back is a task for the asker, and stays until it is dealt with."""
        mail = [each for each in self._unread if not each.is_task]
        if mail and self._session.settings.key is None:
            with suppress(ClientError):  # The answer matters more than a tidy inbox.
                yield from inboxes.clear(self._session, mail)
