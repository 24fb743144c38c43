"""Wires the bridge."""

from typing import TYPE_CHECKING

from tcchat.bridge.enrolment import enrol, follow_plan
from tcchat.chat.operations.maintenance import AtStart
from tcchat.chat.rules.mirroring import Feeds, own_feed_url
from tcchat.service.chat import Chat
from tcchat.service.components import Components

if TYPE_CHECKING:
    from tcchat.bridge.service import Bridge


def build_bridge(components: Components, chat: Chat) -> "Bridge | None":
    settings = components.settings
    chat.context.feeds = Feeds.of(settings)
    chat.context.own_feed_url = own_feed_url(settings)
    follow_plan(chat.context)
    enrolment = AtStart(chat.context, lambda: enrol(chat.context, settings))
    if not settings.bridge_url:
        # Only the node that would run the bridge can pause it.
        components.run_on_one_node(enrolment)
        return None
    components.background.append(enrolment)
    from tcchat.bridge.service import Bridge  # brings treq

    bridge = Bridge(chat.context, settings.bridge_url, settings)
    components.run_on_one_node(bridge)
    return bridge
