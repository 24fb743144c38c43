"""Wires the bridge."""

from typing import TYPE_CHECKING

from tcchat.bridge.enrolment import enrol
from tcchat.chat.upkeep import AtStart
from tcchat.service.chat import Chat
from tcchat.service.parts import Parts

if TYPE_CHECKING:
    from tcchat.bridge.service import Bridge


def build_bridge(parts: Parts, chat: Chat) -> "Bridge | None":
    settings = parts.settings
    # With the bridge off too, or it would come back and publish what was said meanwhile.
    parts.background.append(AtStart(chat.context, lambda: enrol(chat.context, settings)))
    if not settings.bridge_url:
        return None
    from tcchat.bridge.service import Bridge  # brings treq

    bridge = Bridge(chat.context, chat.operations.mirrored, settings.bridge_url, settings)
    parts.run_on_one_node(bridge)
    return bridge
