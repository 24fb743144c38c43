"""Wires the admin socket."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tcchat import __version__
from tcchat.admin.rates import Rates
from tcchat.admin.server import AdminServer
from tcchat.admin.status import Activity, Usage
from tcchat.service.chat import Chat
from tcchat.service.components import Components

if TYPE_CHECKING:
    from tcchat.bridge.service import Bridge
    from tcchat.service.feed import Feed


def build_admin(
    components: Components, chat: Chat, feed: "Feed | None", bridge: "Bridge | None"
) -> None:
    settings, clock = components.settings, components.runtime.clock
    started = clock.seconds()
    rates = Rates(clock, chat.budgets.counts)
    chat_log, feed_log = chat.context.log, feed.log if feed else None

    def problems() -> Iterator[str]:
        for log, writer in zip((chat_log, feed_log), components.writers.values(), strict=False):
            if log and log.failure_reason:
                yield ": ".join(filter(None, (log.failure_reason, writer.failure_cause)))

    def activity() -> Activity:
        return Activity(
            version=__version__,
            pid=os.getpid(),
            uptime_seconds=int(clock.seconds() - started),
            connections=Usage(len(components.connections), settings.max_connections),
            waiters=Usage(len(components.waiters), settings.max_waiters_total),
            reads_per_second=rates.per_second("read"),
            writes_per_second=rates.per_second("write"),
            rate_limited_per_second=rates.per_second("rate_limited"),
            queued_writes=sum(writer.queued for writer in components.writers.values()),
            problems=list(problems()),
            feed_cap=settings.feed_max_bytes if feed else None,
            bridge=bridge.status() if bridge else None,
            disk_cap=settings.max_disk_bytes,
        )

    server = AdminServer(
        components.runtime.reactor,
        settings.root,
        chat.context,
        feed_log,
        activity,
        components.traffic,
    )
    # It starts ahead of the listeners, so that a daemon that serves can always be reached.
    components.serving[:0] = rates, server
