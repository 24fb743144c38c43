"""Wires the chat service."""

from tcchat.service.parts import Parts


class Chat:
    pass


def build_chat(parts: Parts) -> Chat:
    return Chat()
