"""What an operation may know of the request that it serves."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

import msgspec
from twisted.internet.defer import Deferred

from tcchat.refusal import Unavailable
from tcchat.web.callers import Caller

T = TypeVar("T")

Eventually: TypeAlias = T | Deferred[T]
"""Most reads need not wait, and return their result without the cost of a Deferred."""


class Call(msgspec.Struct, eq=False, gc=False):
    caller: Caller
    must_end: bool = False
    """It may wait no longer: the caller has stopped sending, or the server is stopping."""
    is_abandoned: bool = False
    """Nobody is left to read the reply."""
    has_slot: bool = False
    has_waited: bool = False
    on_end: Callable[[], object] | None = None

    def end_wait(self) -> None:
        self.must_end = True
        if self.on_end:
            self.on_end()

    def abandon(self) -> None:
        self.is_abandoned = True
        self.end_wait()

    def check_wanted(self) -> None:
        """Long work calls this between its steps, so that it ends when its caller has gone."""
        if self.is_abandoned:
            raise Unavailable("the connection was closed before the reply was ready. Retry.")
