"""The bridge as a Twisted service."""

from collections.abc import Collection, Hashable

from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger

from tcchat.bridge import state
from tcchat.bridge.backlog import MAX_ROOMS, Backlog
from tcchat.bridge.client import FeedClient
from tcchat.bridge.delivery import Delivery
from tcchat.bridge.enrolment import enrol
from tcchat.bridge.posts import PostFormatter, check_topic_prefix, check_url
from tcchat.bridge.progress import BridgeStatus, Progress
from tcchat.bridge.transport import TransientError
from tcchat.chat.operations.context import Context
from tcchat.refusal import Refusal
from tcchat.settings import Settings

_log = Logger()


class Bridge(Service):
    """It reads all its state from the store at each start, so it can move between nodes."""

    def __init__(self, context: Context, url: str, settings: Settings) -> None:
        check_url(url)
        check_topic_prefix(settings.bridge_topic_prefix)
        self._context = context
        self._settings = settings
        self._feed = FeedClient(context.runtime, url, settings.bridge_token)
        self._progress = Progress(context.runtime)
        self._backlog: Backlog | None = None
        context.log.subscribe(self._notice)

    def status(self) -> BridgeStatus:
        progress = self._progress
        lag = self._backlog.lag() if self._backlog else (0, 0.0)
        return BridgeStatus(
            progress.delivered, progress.refused, progress.gaps, *lag, progress.last_error
        )

    def startService(self) -> None:
        self.running = True
        self._backlog = Backlog(self._context, MAX_ROOMS)
        self._work = Deferred.fromCoroutine(self._run(self._backlog))
        self._work.addErrback(lambda failure: failure.trap(CancelledError))

    def stopService(self) -> None:
        """Stop at once. A post on its way is covered by its intent, as after a crash."""
        if self.running:
            self.running, self._backlog = False, None
            self._work.cancel()
            self._feed.close()

    def _notice(self, changed: Collection[Hashable]) -> None:
        if self._backlog:
            self._backlog.notice(changed)

    async def _run(self, backlog: Backlog) -> None:
        delivery = None
        while self._backlog is backlog:
            try:
                delivery = delivery or await self._delivery(backlog)
                await delivery.step()
            except CancelledError:
                raise
            except TransientError as error:
                await self._progress.back_off(str(error), error.wait)
            except Refusal as refusal:
                await self._progress.back_off(f"cannot record progress: {refusal.message}")
            except Exception as error:
                _log.failure("The bridge failed, and will try again")
                await self._progress.back_off(f"internal error: {type(error).__name__}")

    async def _delivery(self, backlog: Backlog) -> Delivery:
        context, settings = self._context, self._settings
        if catching_up := context.log.catch_up():
            await catching_up
        await enrol(context, settings)
        secret = state.read_plan(context.store.latest()).secret
        place = settings.bridge_topic_prefix, self._feed.address
        formatter = PostFormatter(secret, settings.public_url, *place)
        return Delivery(context, self._feed, formatter, backlog, self._progress)
