"""What every operation works with."""

from dataclasses import dataclass, field

from tcchat.chat.rules.mirroring import Feeds, Mirror, MirroredRooms
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.clock import StoreClock
from tcchat.chat.store.records import RECEIPT_SECONDS, Limits
from tcchat.chat.store.store import Store
from tcchat.runtime import MICROSECONDS, Runtime
from tcchat.settings.parsers import MAX_SECONDS
from tcchat.storage.commands import Log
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

    def has_receipt(self, key: bytes, seconds: int = RECEIPT_SECONDS) -> bool:
        """Say whether it was written in the last `seconds`. A retry id lasts for the default."""
        receipt, life = self.store.latest().receipt(key), seconds * MICROSECONDS
        return receipt is not None and receipt.queued + life > self.clock.now().uptime
