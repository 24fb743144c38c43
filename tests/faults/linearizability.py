"""Whether one note's history has a serial order that respects real time.

The search walks the history once, keeping every state that the note could be in, and orders an
operation only when its reply forces that (Lowe's just-in-time linearization). It relies on each
value being written by one request only, and on deletes being conditional.
"""

from typing import NamedTuple

from tests.faults.history import NoteRead, Outcome


class State(NamedTuple):
    value: str | None = None
    version: int = 0
    """The highest that is known so far."""
    ordered: frozenset = frozenset()
    """Operations that have taken effect and are still to be answered."""


def first_impossible(events):
    """The earliest reply that no order explains, or None."""
    operations, lost_deletes = _with_deadlines(events)
    moments = [(each.start, False, index) for index, (each, _) in enumerate(operations)]
    moments += [(deadline, True, index) for index, (_, deadline) in enumerate(operations)]
    states, pending = {State()}, {}
    for time, is_end, index in sorted(moments):
        if not is_end:
            pending[index] = operations[index][0]
            continue
        states = set(_ordering(index, states, pending, lost_deletes, time))
        answered = pending.pop(index)
        if not states:
            return answered
    return None


def _with_deadlines(events):
    """Each operation with the time by which it took effect, and when each lost delete was sent.

    A lost write that someone saw took effect before that. One that nobody saw explains nothing,
    since every read and conflict reports the value that it met.
    """
    first_seen = {}
    for event in sorted(events, key=lambda event: event.end):
        first_seen.setdefault(
            event.value if isinstance(event, NoteRead) else event.found, event.end
        )
    operations, lost_deletes = [], {}
    for event in events:
        if isinstance(event, NoteRead):
            if event.fresh:
                operations.append((event, event.end))
        elif event.outcome is Outcome.DONE or event.conflicted:
            operations.append((event, event.end))
        elif event.outcome is Outcome.UNKNOWN and event.text is None:
            sent = lost_deletes.get(event.expected, event.start)
            lost_deletes[event.expected] = min(sent, event.start)
        elif event.outcome is Outcome.UNKNOWN and event.text in first_seen:
            # A replica that lags saw it committed too.
            operations.append((event, max(first_seen[event.text], event.start)))
    return operations, lost_deletes


def _ordering(wanted, states, pending, lost_deletes, now):
    """The states reached by ordering any pending operations, up to the wanted one."""
    stack, seen = list(states), set(states)
    while stack:
        state = stack.pop()
        if wanted in state.ordered:
            yield state._replace(ordered=state.ordered - {wanted})
            continue
        following = {
            State(*after, state.ordered | {index})
            for index, operation in pending.items()
            if index not in state.ordered and (after := _step(state, operation))
        }
        if lost_deletes.get(state.value, now) < now:
            following.add(state._replace(value=None))
        stack += following - seen
        seen |= following


def _step(state, operation):
    """The value and version after the operation, or None if it cannot come next."""
    value, version = state.value, state.version
    if isinstance(operation, NoteRead):
        is_current = operation.value == value and (operation.version or version) >= version
        return (value, operation.version or version) if is_current else None
    holds = not operation.conditional or operation.expected == value
    if operation.conflicted:
        return (value, version) if operation.found == value and not holds else None
    if holds and (operation.version is None or operation.version > version):
        return operation.text, operation.version or version
    return None
