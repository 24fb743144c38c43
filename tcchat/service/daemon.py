"""The whole service tree, from the settings."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

import lmdb
from msgspec import MsgspecError
from twisted.application.service import IService, Service
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.logger import Logger

from tcchat.runtime import Runtime
from tcchat.service.admin import build_admin
from tcchat.service.bridge import build_bridge
from tcchat.service.chat import Chat, build_chat
from tcchat.service.components import Cluster, Components
from tcchat.settings import SettingError, Settings
from tcchat.storage.root import RootLock, StoreError

if TYPE_CHECKING:
    from tcchat.bridge.service import Bridge
    from tcchat.service.feed import Feed

_log = Logger()


class StartupError(Exception):
    """Its message says in one line why the daemon cannot start."""


class Daemon(Service):
    """Nothing is opened until it starts, because twistd may fork first and LMDB must not."""

    chat: Chat
    feed: "Feed | None" = None
    bridge: "Bridge | None" = None
    halted: str | None = None
    """The reason, if the daemon stopped of its own accord."""

    def __init__(self, runtime: Runtime, settings: Settings) -> None:
        self.components = Components(runtime, settings, self._halt)
        self._started: list[IService | Cluster] = []
        self._resources = ExitStack()

    def startService(self) -> None:
        self.running = True
        components = self.components
        try:
            self._resources.callback(RootLock(components.settings.root).release)
            self._resources.callback(self._close_databases)
            self._build()
            self._start(components.storage)
            if components.cluster:
                self._start([components.cluster])
                joined = components.cluster.ready(self.chat.context.clock.last_stored)
                joined.addCallback(lambda _: self._serve_once_joined())
            else:
                self._serve()
        except (StoreError, SettingError) as error:
            self.stopService()
            raise StartupError(str(error)) from None
        except (lmdb.Error, MsgspecError) as error:
            self.stopService()
            raise StartupError(
                f"the data in {components.settings.root} cannot be read ({error}): check it with "
                "`tcchat verify`, and restore it from a backup with `tcchat restore`"
            ) from None

    def _build(self) -> None:
        # The optional parts are imported only when asked for: each brings a large library.
        components, settings = self.components, self.components.settings
        if settings.cluster_url:
            from tcchat.service.cluster import build_cluster

            components.cluster = build_cluster(components, self._halt)
            components.runtime = replace(components.runtime, wall=components.cluster.wall)
        self.chat = build_chat(components)
        if settings.feed_listen:
            from tcchat.service.feed import build_feed

            self.feed = build_feed(components)
        self.bridge = build_bridge(components, self.chat)
        if settings.metrics_listen:
            from tcchat.service.metrics import build_metrics

            build_metrics(components, self.chat, self.bridge)
        build_admin(components, self.chat, self.feed, self.bridge)

    def _serve(self) -> None:
        self._start([*self.components.background, *self.components.serving])

    def _serve_once_joined(self) -> None:
        try:
            if self.running and not self.halted:
                self._serve()
        except (StoreError, SettingError) as error:
            self._halt(str(error))

    def _halt(self, reason: str) -> None:
        if self.running and not self.halted:
            self.halted = reason
            self.components.runtime.reactor.callLater(0, self._give_up, reason)

    def _give_up(self, reason: str) -> None:
        _log.error("Halting: {reason}", reason=reason)
        self.stopService()

    def _start(self, services: Iterable[IService | Cluster]) -> None:
        for service in services:
            service.startService()
            self._started.append(service)

    def stopService(self) -> Deferred[None]:
        self.running = False
        if self.components.cluster:
            self.components.cluster.begin_shutdown()
        return Deferred.fromCoroutine(self._stop())

    async def _stop(self) -> None:
        with self._resources:
            while self._started:
                try:
                    await maybeDeferred(self._started.pop().stopService)
                except Exception:
                    _log.failure("A service failed to stop")

    def _close_databases(self) -> None:
        for database in self.components.databases:
            database.close()
