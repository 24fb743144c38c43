"""Lets one request cancel another that is under way, on this node or on any other."""

from collections.abc import Callable
from typing import TypeVar

from twisted.internet.defer import Deferred

from tcchat.web.calls import Call

T = TypeVar("T")

_MAX_UNMATCHED = 4096


class Cancellations:
    """Each call has a key, which must be one that only its own client can know."""

    def __init__(self) -> None:
        self.tell_other_nodes: Callable[[bytes], object] = lambda _: None
        self._calls: dict[bytes, Call] = {}
        self._unmatched: dict[bytes, None] = {}
        """A cancellation travels on a connection of its own, so it can overtake its call."""

    def __contains__(self, key: bytes) -> bool:
        return key in self._calls

    def came_first(self, key: bytes) -> bool:
        """Return whether a call that is about to start has been cancelled already."""
        if key not in self._unmatched:
            return False
        del self._unmatched[key]
        return True

    def watch(self, key: bytes, call: Call, result: Deferred[T]) -> None:
        """Let the call be cancelled until it has its result."""
        self._calls[key] = call
        result.addBoth(self._forget, key, call)

    def _forget(self, outcome: T, key: bytes, call: Call) -> T:
        if self._calls.get(key) is call:
            del self._calls[key]
        return outcome

    def cancel(self, key: bytes) -> None:
        if key not in self._calls:
            self.tell_other_nodes(key)
        self.cancel_here(key)

    def cancel_here(self, key: bytes) -> None:
        if call := self._calls.get(key):
            call.abandon()
            return
        self._unmatched[key] = None
        if len(self._unmatched) > _MAX_UNMATCHED:
            del self._unmatched[next(iter(self._unmatched))]
