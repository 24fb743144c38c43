"""Wires the bridge."""

from tcchat.bridge.service import Bridge, Enrolment
from tcchat.service.chat import Chat
from tcchat.service.parts import Parts


def build_bridge(parts: Parts, chat: Chat) -> Bridge:
    settings = parts.settings
    assert settings.bridge_url is not None
    enrolment = Enrolment(chat.context, settings)
    bridge = Bridge(
        chat.context, chat.operations.mirrored, enrolment, settings.bridge_url, settings
    )
    parts.background.append(enrolment)
    parts.run_on_one_node(bridge)
    return bridge
