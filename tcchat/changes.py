"""What a commit tells waiters. Any hashable value names a change, and wakes all who wait on it."""


class InTurn(tuple[str, ...]):
    """This names a change that only some of its waiters can have, such as a task to take."""

    __slots__ = ()
