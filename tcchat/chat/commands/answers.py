"""What a message with `re` does to the task that it names, and who may do that."""

from typing import NamedTuple

from tcchat.chat.commands import outcomes
from tcchat.chat.commands.holds import Held
from tcchat.chat.rules import states
from tcchat.chat.rules.addressing import Act, Sender
from tcchat.chat.rules.states import HELD, REOPEN, Transition
from tcchat.chat.store import access
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import message_key
from tcchat.chat.store.pending import Pending
from tcchat.chat.store.snapshot import Snapshot
from tcchat.refusal import Conflict, Forbidden


class Ruling(NamedTuple):
    how: Transition
    inboxes: list[str]


class Judge:
    """It only decides, and changes nothing."""

    __slots__ = ("_batch", "_room", "_sender", "_seq", "_task")

    def __init__(self, batch: Batch, room: str, seq: int, task: Pending, sender: Sender) -> None:
        self._batch = batch
        self._room = room
        self._seq = seq
        self._task = task
        self._sender = sender

    def rule(self, act: Act, picked: tuple[str, ...], held: Held | None) -> Ruling | None:
        """Return None for a comment. An `act` that cannot be done is refused."""
        if held:
            if self._task.trust and not self._is_trusted():
                raise self._forbidden(self._who_answers())
            return Ruling(states.FINISH, [held.ticket.inbox])
        match act:
            case "" if not self._task.confirm:
                inboxes = [] if self._task.unmet else self._answerable(self._speaks_for())
                return Ruling(states.FINISH, inboxes) if inboxes else None
            case "done" | "fail":
                return self._answer(states.FINISH if act == "done" else states.FAIL)
            case "cancel":
                return self._cancel(picked)
            case "retry":
                return self._retry(picked)
        return None

    def _is_trusted(self) -> bool:
        return any(name in self._task.trust for name in self._sender.proofs)

    def _speaks_for(self) -> list[str]:
        return speaks_for(self._batch, self._task, self._sender)

    def _answerable(self, inboxes: list[str]) -> list[str]:
        """While a lease runs, only the ticket answers."""
        deliveries, uptime = self._task.deliveries, self._batch.uptime
        return [
            inbox
            for inbox in inboxes
            if (each := deliveries[inbox]).state in states.FINISH.sources
            and not (each.state is HELD and each.until > uptime)
        ]

    def _answer(self, how: Transition) -> Ruling:
        task = self._task
        if not (own := self._speaks_for()):
            raise self._forbidden(self._who_answers())
        if not (inboxes := self._answerable(own)):
            is_held = any(task.deliveries[inbox].state is HELD for inbox in own)
            raise self._conflict("only its ticket can answer it" if is_held else "it has ended")
        if task.unmet and how is states.FINISH:
            raise self._conflict(f"it needs {', '.join(map(str, task.unmet))} to be done first")
        return Ruling(how, inboxes)

    def _cancel(self, picked: tuple[str, ...]) -> Ruling:
        task, sender = self._task, self._sender
        if not (sender.token or outcomes.may_retry(task, sender.proofs)):
            raise self._forbidden(f"cancelling it takes a token, or the proof of {task.asker}")
        if not (inboxes := self._among(picked, task.open_inboxes)):
            raise self._conflict("only an open task can be cancelled")
        return Ruling(states.CANCEL, inboxes)

    def _retry(self, picked: tuple[str, ...]) -> Ruling:
        task = self._task
        if not outcomes.may_retry(task, self._sender.proofs):
            raise self._forbidden(f"only its sender {task.asker} can retry it, with the same proof")
        ended = [name for name, each in task.deliveries.items() if each.state in REOPEN.sources]
        if not (inboxes := self._among(picked, ended)):
            raise self._conflict("only a failed, cancelled or read task can be retried")
        if outcomes.is_redacted(self._batch, message_key(self._room, self._seq), task):
            raise self._conflict("it was redacted, so send it anew")
        if need := outcomes.blocking_need(self._batch, self._room, task):
            if self._batch.inboxes.task(message_key(self._room, need)) is None:
                raise self._conflict(f"it needs {need}, which is no longer stored, so send it anew")
            raise self._conflict(f"it needs {need}, which did not get done: retry that instead")
        return Ruling(REOPEN, inboxes)

    def _among(self, picked: tuple[str, ...], inboxes: list[str]) -> list[str]:
        for name in picked:
            if name not in self._task.deliveries:
                raise self._conflict(f"it was not sent to {name}")
        return [each for each in inboxes if not picked or each in picked]

    def _who_answers(self) -> str:
        if trust := self._task.trust:
            return f"only the token or key of {' or '.join(trust)} can answer it"
        return f"only {' or '.join(self._task.deliveries)} can answer it"

    def _forbidden(self, reason: str) -> Forbidden:
        return Forbidden(self._refusal(reason))

    def _conflict(self, reason: str) -> Conflict:
        return Conflict(self._refusal(reason))

    def _refusal(self, reason: str) -> str:
        standing = states.describe(self._task.states)
        return f"task {self._seq} is {standing}: {reason}. Nothing was written."


def speaks_for(snapshot: Snapshot, task: Pending, sender: Sender) -> list[str]:
    """Return the inboxes that a sender may answer a task for, without a ticket."""
    own = [inbox for inbox in task.deliveries if inbox == sender.name]
    if sender.is_key and sender.token:
        own += [each for each in task.deliveries if access.owner(snapshot, each) == sender.token]
    if not task.trust:
        return own
    if not any(name in task.trust for name in sender.proofs):
        return []
    # Where several trusted names were each asked, each answers for itself.
    asked = {
        inbox: inbox if inbox in task.trust else access.owner(snapshot, inbox)
        for inbox in task.deliveries
    }
    own += [inbox for inbox, name in asked.items() if name in sender.proofs]
    return [
        each for each, name in asked.items() if not own or each in own or name not in task.trust
    ]
