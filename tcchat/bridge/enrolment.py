"""Keeps the store's list of mirrored rooms equal to this daemon's, even when that is empty."""

import secrets

from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred

from tcchat.bridge.commands import Enrol
from tcchat.bridge.state import read_plan
from tcchat.chat.operations.context import Context
from tcchat.refusal import Refusal
from tcchat.settings import Settings

_RETRY_SECONDS = 1


async def enrol(context: Context, settings: Settings) -> None:
    with context.store.read() as snapshot:
        enrolled = read_plan(snapshot).patterns
    if enrolled != settings.bridge_rooms:
        now, secret = context.runtime.now(), secrets.token_bytes(32)
        await context.log.submit(
            Enrol(now, settings.bridge_rooms, settings.bridge_backfill, secret)
        )


class Enrolment(Service):
    """Fixes where mirroring starts or ends, on every node, ahead of any caller's write."""

    def __init__(self, context: Context, settings: Settings) -> None:
        self._context = context
        self._settings = settings

    def startService(self) -> None:
        self.running = True
        self._work = Deferred.fromCoroutine(self._insist())
        self._work.addErrback(lambda failure: failure.trap(CancelledError))

    def stopService(self) -> None:
        self.running = False
        self._work.cancel()

    async def _insist(self) -> None:
        while True:
            try:
                return await enrol(self._context, self._settings)
            except Refusal:  # the log has reported why it cannot write
                await self._context.runtime.sleep(_RETRY_SECONDS)
