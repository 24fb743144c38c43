"""Keeping a lease, on a note or on paths, for as long as a `with` block lasts."""

import math
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from tcchat.client.errors import ClientError, Conflict, LeaseLost
from tcchat.client.records import Hold
from tcchat.client.session import Session
from tcchat.client.steps import Pause, Steps, log

H = TypeVar("H", bound=Hold)

RENEWALS_PER_LEASE = 3

_SETTLING_SECONDS = 0.01


class Holder(ABC, Generic[H]):
    """A client calls `acquire`, runs `renew` beside the block, and then calls `release`."""

    hold: H

    def __init__(self, session: Session, description: str, ttl: float) -> None:
        self._session = session
        self._description = description
        self._ttl = math.ceil(ttl)
        self._is_renewing = self._is_over = False

    @abstractmethod
    def acquire(self, wait: float | None) -> Steps[H]: ...

    @abstractmethod
    def _extend(self) -> Steps[float]:
        """Renew it, and return when it now ends. Raises Conflict if it was lost."""

    @abstractmethod
    def _give_up(self) -> Steps[None]:
        """Release it. Raises Conflict if it was lost."""

    def renew(self) -> Steps[None]:
        while True:
            yield Pause(self._ttl / RENEWALS_PER_LEASE)
            self._is_renewing = True
            try:
                if self._is_over:
                    return
                self.hold.ends = yield from self._extend()
            except ClientError as error:
                if not error.is_passing:
                    self.hold.ends = 0
                    log.warning("%s is lost: %s", self._description, error)
                    return
            finally:
                self._is_renewing = False

    def release(self, must_have_held: bool) -> Steps[None]:
        self._is_over = True
        while self._is_renewing:  # A renewal that came after the release would take a lock again.
            yield Pause(_SETTLING_SECONDS)
        was_held = self.hold.is_held
        try:
            yield from self._give_up()
            was_held = True
        except Conflict:
            was_held = False
        except ClientError:
            pass  # It will expire by itself.
        finally:
            self.hold.ends = 0
        if must_have_held and not was_held:
            raise LeaseLost(f"{self._description} ended before its block did")
