"""The states of a task in one inbox, and every way to go from one to another."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Literal, NamedTuple

Outcome = Literal["done", "failed", "cancelled"]


class State(IntEnum):
    """The numbers are stored. The first three are the states that take up room in an inbox."""

    READY = 0
    HELD = 1
    WAITING = 2
    READ = 3
    DONE = 4
    FAILED = 5
    CANCELLED = 6

    @property
    def word(self) -> str:
        return self.name.lower()


READY, HELD, WAITING, READ, DONE, FAILED, CANCELLED = State

OUTCOMES: dict[State, Outcome] = {DONE: "done", FAILED: "failed", CANCELLED: "cancelled"}
"""A task in one of these states has ended."""

FILTERS = (*(state.word for state in State), "open", "ended")
"""A listing can be limited to these."""


class Transition(NamedTuple):
    sources: tuple[State, ...]
    target: State


# A ticket stays good after its lease, so whatever a ticket does is also possible from READY.
# fmt: off
RELEASE   = Transition((WAITING,),                   READY)      # its delay and needs are over
TAKE      = Transition((READY,),                     HELD)
RENEW     = Transition((HELD, READY),                HELD)
GIVE_BACK = Transition((HELD, READY),                READY)      # by `fail`, or as a lease ends
POSTPONE  = Transition((HELD, READY, WAITING),       WAITING)    # until a delay has passed
CLEAR     = Transition((READY, WAITING),             READ)
FINISH    = Transition((READY, HELD, WAITING, READ), DONE)
FAIL      = Transition((READY, HELD, WAITING, READ), FAILED)
CANCEL    = Transition((READY, HELD, WAITING, READ), CANCELLED)
REOPEN    = Transition((READ, FAILED, CANCELLED),    WAITING)    # by `retry`
# fmt: on


def is_open(state: State, confirm: bool) -> bool:
    """A task that was read can still be answered, but only one with `confirm` has to be."""
    return state < READ or (confirm and state is READ)


def describe(states: Mapping[str, str]) -> str:
    """Put the word for each inbox's state into a sentence, after "it is"."""
    return ", ".join(f"{state} for {inbox}" for inbox, state in states.items())
