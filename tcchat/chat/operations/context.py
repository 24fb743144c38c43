"""What every operation works with."""

from dataclasses import dataclass, field

from tcchat.chat.rules.mirroring import Feeds, Mirror, MirroredRooms
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.clock import StoreClock
from tcchat.chat.store.records import RECEIPT_SECONDS, Limits
from tcchat.chat.store.snapshot import Snapshot
from tcchat.chat.store.store import Store
from tcchat.runtime import MICROSECONDS, Runtime
from tcchat.settings.parsers import MAX_SECONDS
from tcchat.storage.commands import Log
from tcchat.web.calls import Call
from tcchat.web.members import Members
from tcchat.web.waiters import Waiters


@dataclass(slots=True)
class Context:
    runtime: Runtime
    store: Store
    log: Log[Batch]
    waiters: Waiters
    members: Members
    clock: StoreClock
    limits: Limits
    """These and `mirrored` are replaced when they change in the store."""
    mirrored: MirroredRooms
    may_publish: bool
    """The operator lets even a private server mirror rooms into a public feed."""
    max_wait: float
    feeds: Feeds = field(default_factory=Feeds)
    own_feed_url: str | None = None

    @property
    def max_ttl(self) -> int:
        return min(self.limits.idle // MICROSECONDS, MAX_SECONDS)

    @property
    def mirrors_in_public(self) -> bool:
        return self.may_publish or not self.members.is_private

    def mirror_of(self, room: str) -> Mirror | None:
        if room not in self.mirrored:
            return None
        url, topic = self.feeds.mirror_url, self.feeds.topic_prefix + room
        return Mirror(self.mirrors_in_public, url, topic, url == self.own_feed_url)

    def ephemeral_cutoff(self) -> int:
        """Return the time before which ephemeral messages have expired, as a command would."""
        return self.store.latest().time(self.clock.steady()) - self.limits.ephemeral

    def has_receipt(self, key: bytes) -> bool:
        receipt, life = self.store.latest().receipt(key), RECEIPT_SECONDS * MICROSECONDS
        return receipt is not None and receipt.queued + life > self.clock.now().uptime

    async def next_turn(self, call: Call) -> Snapshot:
        """Between the steps of a long read, let other callers in if they are due."""
        if not self.runtime.scheduler.may_run(call.caller.key):
            await self.runtime.scheduler.turn(call.caller.key)
            call.check_wanted()
        return self.store.latest()
