"""The contract between a store's commands and whatever applies them.

Every change is a command: a small value that carries its own time and ids, applied by a
deterministic function of the stored state. The same commands in the same order give the same store,
however they are cut into batches.

A command decides first and writes last. Raising a Refusal undoes nothing, so it must come before
any write that the refusal should prevent. Any other exception is a bug, and undoes the command.
"""

from collections.abc import Callable, Collection, Hashable
from typing import Protocol, TypeVar

from twisted.internet.defer import Deferred

from tcchat.storage.database import Txn


class Batch(Protocol):
    """A store's state inside one write transaction."""

    txn: Txn

    def finish(self) -> Collection[Hashable]:
        """Write what was held back, such as totals, and name what changed for those who wait."""


B_contra = TypeVar("B_contra", contravariant=True)
B_co = TypeVar("B_co", covariant=True)
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

Subscriber = Callable[[Collection[Hashable]], object]


class Command(Protocol[B_contra, R_co]):
    def apply(self, batch: B_contra, /) -> R_co: ...


class Log(Protocol[B_co]):
    """Where commands go: the local writer, or a cluster's stream in front of it."""

    @property
    def failure_reason(self) -> str | None:
        """Return why writes are failing now, if they are."""

    def submit(self, command: Command[B_co, R]) -> Deferred[R]:
        """Fire with the command's result, or its Refusal, once it is committed here."""

    def subscribe(self, subscriber: Subscriber) -> None:
        """Call `subscriber` after each commit, with what changed."""

    def catch_up(self) -> Deferred[None] | None:
        """Fire once this store holds every acknowledged write. Return None if it always does."""
