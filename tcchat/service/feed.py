"""Wires the 1--1 feed."""

from dataclasses import dataclass

from tcchat.feed.app import FeedApplication
from tcchat.feed.batch import FeedBatch
from tcchat.feed.commands import FeedCommand
from tcchat.feed.context import Context
from tcchat.feed.representations import Representations
from tcchat.feed.routes.corpus import CorpusRoutes
from tcchat.feed.routes.messages import MessageRoutes
from tcchat.feed.routes.topics import TopicRoutes
from tcchat.feed.store import SCHEMA, FeedStore
from tcchat.service.parts import Parts
from tcchat.storage.commands import Log
from tcchat.web.documents import Templates


@dataclass(frozen=True)
class Feed:
    store: FeedStore
    log: Log[FeedBatch]


def build_feed(parts: Parts) -> Feed:
    runtime, settings = parts.runtime, parts.settings
    store = FeedStore(parts.open_database(SCHEMA, settings.feed_max_bytes))
    log = parts.open_log(store.database, store.begin, FeedCommand)

    context = Context(runtime, store, log, settings.feed_public_url)
    representations = Representations(
        Templates("tcchat.feed", "documents", {}).data("context.yaml")
    )
    routes = [
        MessageRoutes(context, representations, settings.feed_max_bytes).app,
        TopicRoutes(context, representations).app,
        CorpusRoutes(context, parts.waiters, settings.max_wait).app,
    ]
    application = FeedApplication(routes, runtime.clock, settings, parts.is_blocked)
    parts.serve("feed", "feed_listen", application)
    return Feed(store, log)
