"""Verifying signatures on two cores."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from tcchat.chat.rules.identity import Claim, Signature
from tcchat.scheduler import Scheduler

_MIN_TO_SHARE = 4


class Verifier:
    """It collects a turn's signatures, then verifies them on the reactor and a thread together.

    A thread working alone would gain nothing: after each signature it would wait for the GIL, which
    the busy reactor holds. While both verify, neither holds it for long.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._helper = ThreadPoolExecutor(1, "verifier")
        self._due: list[tuple[Claim, Deferred[None]]] = []

    def verify(self, signature: Signature, payload: str) -> Deferred[None]:
        """A malformed signature is refused at once."""
        verified: Deferred[None] = Deferred()
        self._due.append((signature.claim(payload), verified))
        if len(self._due) == 1:
            self._scheduler.at_lull(self._verify_due)
        return verified

    def _verify_due(self) -> None:
        due, self._due = self._due, []
        try:
            genuine = self._find_genuine([claim for claim, _ in due])
        except Exception:
            for _, verified in due:
                verified.errback(Failure())
            return
        for claim, verified in due:
            if claim in genuine:
                verified.callback(None)
            else:
                verified.errback(claim.refusal())

    def _find_genuine(self, claims: list[Claim]) -> set[Claim]:
        remaining, helping = iter(claims), None
        if len(claims) >= _MIN_TO_SHARE:
            with suppress(RuntimeError):  # no thread can be started, so work alone
                helping = self._helper.submit(_genuine, remaining)
        genuine = _genuine(remaining)
        return genuine | helping.result() if helping and not helping.cancel() else genuine


def _genuine(claims: Iterator[Claim]) -> set[Claim]:
    return set(filter(Claim.is_genuine, claims))
