"""Reads the settings from flags and the environment, and checks them against each other."""

import resource
from collections.abc import Mapping
from dataclasses import replace

from tcchat.settings.definition import SETTINGS, Settings

_SPARE_DESCRIPTORS = 256
"""These are for the stores, the search index, listeners, and connections being turned away."""

_MIN_DISK_BYTES = 4 * 2**20

_AT_MOST = (
    ("max_room_bytes", "max_room_bytes_total"),
    ("stillborn_seconds", "idle_seconds"),
    ("max_waiters_total", "max_connections"),
)
_LISTENERS = ("listen", "feed_listen", "metrics_listen")


class SettingError(Exception):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{_label(name)} {problem}")


def load(flags: Mapping[str, str], environ: Mapping[str, str]) -> Settings:
    """`flags` is keyed by setting name, and wins over `environ`. An empty value means unset."""
    given = {}
    for setting in SETTINGS:
        if text := flags.get(setting.name, environ.get(setting.variable, "")).strip():
            try:
                given[setting.name] = setting.parse(text)
            except ValueError as error:
                raise SettingError(setting.name, f"must be {error}") from None
    settings = Settings(**given, given=tuple(given))
    _check_limits(settings)
    _check_disk(settings)
    _check_listeners(settings)
    if settings.bridge_url and not settings.bridge_rooms:
        raise SettingError("bridge_url", f"needs {_label('bridge_rooms')}")
    if settings.bridge_rooms and not settings.bridge_url:
        raise SettingError("bridge_rooms", f"needs {_label('bridge_url')}")
    return _fit_descriptor_limit(_scale_byte_budget(settings))


def _scale_byte_budget(settings: Settings) -> Settings:
    if "rate_bytes_per_day" in settings.given:
        return settings
    scaled = settings.rate_bytes_per_day * settings.rate_write // Settings().rate_write
    return replace(
        settings, rate_bytes_per_day=min(max(scaled, settings.rate_bytes_per_day), 2**53)
    )


def _label(name: str) -> str:
    return f"--{name.replace('_', '-')} (CHAT_{name.upper()})"


def _check_limits(settings: Settings) -> None:
    # Only two stated limits can contradict each other: a default just stops mattering.
    for part, whole in _AT_MOST:
        both_given = part in settings.given and whole in settings.given
        if both_given and getattr(settings, part) > getattr(settings, whole) > 0:
            raise SettingError(part, f"must not exceed {_label(whole)}")


def _check_disk(settings: Settings) -> None:
    if 0 < settings.max_disk_bytes < _MIN_DISK_BYTES:
        raise SettingError("max_disk_bytes", f"must be at least {_MIN_DISK_BYTES}, or 0")
    if settings.max_disk_bytes and settings.cluster_url:
        raise SettingError(
            "max_disk_bytes",
            "cannot hold in a cluster, whose nodes must store every write: use the other caps",
        )


def _check_listeners(settings: Settings) -> None:
    taken: dict[str, str] = {}
    for name in _LISTENERS:
        endpoint = getattr(settings, name)
        if endpoint is None or endpoint.startswith(("tcp:0:", "tcp6:0:")):
            continue
        if taken.setdefault(endpoint, name) != name:
            raise SettingError(name, f"must differ from {_label(taken[endpoint])}")
        anonymous = endpoint.startswith("unix:") or "domain=UNIX" in endpoint
        if anonymous and name != "metrics_listen" and not settings.client_ip_header:
            raise SettingError(name, f"is a Unix socket, so it needs {_label('client_ip_header')}")


def _fit_descriptor_limit(settings: Settings) -> Settings:
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    possible = max(descriptors - _SPARE_DESCRIPTORS, descriptors // 4)
    if settings.max_connections > possible:
        raise SettingError(
            "max_connections", f"must not exceed {possible}: raise the descriptor limit for more"
        )
    connections = settings.max_connections or possible
    # Waiters must leave room for the writers that wake them.
    waiters = min(settings.max_waiters_total, connections * 9 // 10)
    return replace(settings, max_connections=connections, max_waiters_total=waiters)
