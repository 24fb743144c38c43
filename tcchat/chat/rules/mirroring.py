"""Which rooms the bridge copies into a permanent feed, and where a reader finds that."""

import fnmatch
import re
from collections.abc import Collection
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from tcchat.chat.rules.names import EVENTS, is_name, is_public
from tcchat.refusal import excerpt
from tcchat.settings import SettingError, Settings
from tcchat.tokens import URL_PREFIX

_TOKEN_IN_PATH = re.compile(f"{URL_PREFIX}+[^/]+")
_TCP_PORT = re.compile(r"tcp6?:(?:port=)?(\d+)")
_INTERFACE = re.compile(r":interface=((?:\\:|[^:])+)")


class Mirror(NamedTuple):
    is_public: bool
    feed_url: str | None
    topic: str
    is_own_feed: bool
    """It takes this server's tokens, so a link to it may carry one."""


class Feeds(NamedTuple):
    """Callers are told these base URLs, where they are known. Neither holds a token."""

    url: str | None = None
    """The feed is this server's own, or else the one that it mirrors rooms into."""
    mirror_url: str | None = None
    topic_prefix: str = ""

    @classmethod
    def of(cls, settings: Settings) -> "Feeds":
        mirror = settings.bridge_url
        if mirror and settings.feed_public_url and _is_inner_address(mirror, settings.feed_listen):
            mirror = settings.feed_public_url
        own, mirror = own_feed_url(settings), _shown(mirror, settings)
        return cls(own or mirror, mirror, settings.bridge_topic_prefix if mirror else "")


def own_feed_url(settings: Settings) -> str | None:
    listen = settings.feed_listen
    return _shown(listen and (settings.feed_public_url or _listened_url(listen)), settings)


class MirroredRooms:
    def __init__(self, patterns: Collection[str]) -> None:
        for pattern in patterns:
            if not is_name(pattern.replace("*", "x")):
                raise SettingError("bridge_rooms", f"holds {excerpt(pattern)}, not a room name")
            if "*" not in pattern and not _may_mirror(pattern):
                raise SettingError(
                    "bridge_rooms",
                    f"names {pattern}, but events and p-, e- and mb- rooms are never mirrored",
                )
        self.patterns = patterns
        self._matches = re.compile("|".join(map(fnmatch.translate, patterns))).match

    def __contains__(self, room: str) -> bool:
        return bool(self.patterns and self._matches(room)) and _may_mirror(room)


def _may_mirror(room: str) -> bool:
    return room != EVENTS and is_public(room)


def without_token(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(path=_TOKEN_IN_PATH.sub("", parts.path)).geturl()


def _shown(url: str | None, settings: Settings) -> str | None:
    """Whoever comes by a public URL would take a loopback address for their own machine."""
    if not url or (settings.public_url and _is_local(url) and not _is_local(settings.public_url)):
        return None
    return without_token(url)


def _listened_url(endpoint: str) -> str | None:
    port, interface = _TCP_PORT.match(endpoint), _INTERFACE.search(endpoint)
    host = interface[1].replace("\\", "") if interface else ""
    if not port or not int(port[1]) or host in ("", "0.0.0.0", "::"):
        return None
    return f"http://[{host}]:{port[1]}" if ":" in host else f"http://{host}:{port[1]}"


def _is_inner_address(url: str, feed_listen: str | None) -> bool:
    """Say whether the bridge's URL is an internal way to a feed that has a public URL."""
    parts, own_port = urlsplit(url), _TCP_PORT.match(feed_listen or "")
    if own_port:
        return parts.port == int(own_port[1]) and _is_unrouted(parts.hostname or "")
    return _is_unrouted(parts.hostname or "")


def _is_unrouted(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".internal", ".local"))


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1") or host.startswith("127.")
