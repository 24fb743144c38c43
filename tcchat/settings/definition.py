"""Every setting: its type, default, parser and meaning."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from tcchat.settings import parsers
from tcchat.settings.parsers import Network, seconds, whole

T = TypeVar("T")

_MIB = 2**20
_GIB = 2**30
_HOST_DETAIL = "a detail of the host"
_SECRET = "may hold a credential"


@dataclass(frozen=True)
class Setting:
    name: str
    default: str
    """The default is written as an operator would write it. Empty means unset."""
    parse: Callable[[str], Any]
    meaning: str
    withheld: str
    """Why /config does not publish the value. Empty if it does."""

    @property
    def flag(self) -> str:
        return self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return f"CHAT_{self.name.upper()}"

    @property
    def is_switch(self) -> bool:
        return self.parse is parsers.switch


def _setting(parse: Callable[[str], T], default: object, meaning: str, withheld: str = "") -> T:
    return field(
        default=parse(str(default)),
        metadata={"definition": (str(default), parse, meaning, withheld)},
    )


def _optional(parse: Callable[[str], T], meaning: str, withheld: str) -> T | None:
    return field(default=None, metadata={"definition": ("", parse, meaning, withheld)})


@dataclass(frozen=True, slots=True)
class Settings:
    listen: str = _setting(
        parsers.endpoint,
        8080,
        "Where chat listens: a port on loopback, HOST:PORT, or a tcp:, ssl:, unix: or systemd: "
        "endpoint",
        _HOST_DETAIL,
    )
    root: Path = _setting(Path, "./tcchat-data", "The data directory", _HOST_DETAIL)
    public_url: str | None = _optional(
        parsers.http_url,
        "The URL that callers reach chat at; unset, it is taken from each request's Host",
        _HOST_DETAIL,
    )

    rate_read: int = _setting(whole(1), 600, "Reads a minute for each address")
    rate_write: int = _setting(whole(1), 300, "Writes a minute for each address")
    rate_read_per_token: int = _setting(whole(1), 6000, "Reads a minute for each token")
    rate_write_per_token: int = _setting(whole(1), 3000, "Writes a minute for each token")
    rate_rooms_per_day: int = _setting(whole(1), 200, "New rooms a day for each address")
    rate_bytes_per_day: int = _setting(
        whole(1),
        256 * _MIB,
        "Bytes that each address may add to the stores a day; "
        "unless given, it rises in step with the writes a minute",
    )
    rate_exempt: tuple[Network, ...] = _setting(
        parsers.networks,
        "",
        "Networks free of rate limits and per-address caps, separated by commas",
        "it would tell callers which addresses to imitate",
    )
    client_ip_header: str | None = _optional(
        parsers.token,
        "The header in which your proxy names the caller; its last entry counts",
        "it would tell callers which header to forge",
    )

    max_rooms: int = _setting(whole(1), 1_000_000, "Rooms held at once")
    max_notes_per_ns: int = _setting(whole(1), 1_000_000, "Notes in one namespace")
    max_notes_total: int = _setting(whole(1), 20_000_000, "Notes in all namespaces")
    max_room_bytes: int = _setting(
        whole(1),
        10 * _MIB,
        "Bytes in one room's ring; on a private server, unless given, as many as in all rooms",
    )
    max_room_bytes_total: int = _setting(whole(1), 5 * _GIB, "Bytes in all rooms")
    max_note_bytes_total: int = _setting(whole(1), 5 * _GIB, "Bytes in all notes")
    max_disk_bytes: int = _setting(
        whole(0),
        0,
        "Bytes that the stores' files may take on the disk; 0 allows all that it has",
        _HOST_DETAIL,
    )
    max_inbox_messages: int = _setting(
        whole(1), 250_000, "Messages pending in one inbox from one room"
    )
    max_inbox_bytes: int = _setting(whole(1), 64 * _MIB, "Bytes pending in one inbox from one room")
    max_thread_depth: int = _setting(
        whole(1), 100, "Answers in a chain, past which only an outcome is delivered"
    )
    max_body_bytes: int = _setting(
        whole(1, 8 * _MIB), _MIB, "Bytes in the body of one message or note; at most 8 MiB"
    )

    max_wait: float = _setting(seconds(0), 300, "Seconds that a long-poll may be held")
    max_waiters_total: int = _setting(
        whole(0), 50_000, "Long-polls held at once; at most nine tenths of the connections"
    )
    max_waiters_per_ip: int = _setting(whole(0), 64, "Long-polls held for each address")
    max_waiters_per_token: int = _setting(whole(0), 1024, "Long-polls held for each token")
    max_connections: int = _setting(
        whole(0), 0, "Open connections; 0 takes what the descriptor limit allows", _HOST_DETAIL
    )
    max_connections_per_ip: int = _setting(
        whole(1), 256, "Open connections from each address; not applied behind a proxy"
    )

    dupe_filter_seconds: float = _setting(
        seconds(0), 60, "Seconds over which copies of a text are counted; 0 turns the filter off"
    )
    dupe_min_length: int = _setting(whole(0), 16, "Characters below which a text is never a copy")
    dupe_max_copies: int = _setting(whole(1), 5, "Copies of a text that a room takes in that time")

    ephemeral_ttl_seconds: float = _setting(
        seconds(0.001), 900, "Seconds that a message lives in an e- room"
    )
    stillborn_seconds: float = _setting(
        parsers.lifetime,
        604_800,
        "Seconds of uptime after which a room that got only one message is removed; "
        "unless given, no fewer than any room gets",
    )
    idle_seconds: float = _setting(
        parsers.lifetime,
        604_800,
        "Seconds of uptime without a write after which a room or note is removed, or never; "
        "on a private server, unless given, never",
    )
    reap_seconds: float = _setting(seconds(0.001), 60, "Seconds between runs of the reaper")

    fsync: bool = _setting(
        parsers.unless_zero,
        1,
        "Whether a write is fully synced before its reply; at 0 a power cut may undo the last one",
    )
    map_bytes: int = _setting(
        whole(0), 0, "Address space for each store; 0 derives it from the byte caps", _HOST_DETAIL
    )
    edge_cache_seconds: int = _setting(
        whole(0), 0, "Seconds that a shared cache may keep a read of a public room"
    )
    static_cache_seconds: int = _setting(
        whole(0), 300, "Seconds that a shared cache may keep a document"
    )
    cors_origins: tuple[str, ...] = _setting(
        parsers.origins,
        "",
        "Origins whose pages may write and read replies, separated by commas; * for all",
        _HOST_DETAIL,
    )
    stats_token: str | None = _optional(
        parsers.line, "The X-Stats-Token that opens /stats", _SECRET
    )
    security_contact: str | None = _optional(
        parsers.line, "An address or URL for security.txt", "published in security.txt"
    )
    debug: int = _setting(
        parsers.verbosity, 0, "1 to 3 logs each request's route pattern and status", _HOST_DETAIL
    )
    metrics_listen: str | None = _optional(
        parsers.endpoint, "Where Prometheus metrics are served", _HOST_DETAIL
    )

    feed_listen: str | None = _optional(
        parsers.endpoint, "Where the permanent 1--1 feed listens", _HOST_DETAIL
    )
    feed_public_url: str | None = _optional(
        parsers.http_url,
        "The URL that callers reach the feed at; unset, it is taken from each request's Host",
        _HOST_DETAIL,
    )
    feed_max_bytes: int = _setting(
        whole(1), 20 * _GIB, "Bytes of messages in the feed", "it belongs to the feed"
    )

    bridge_url: str | None = _optional(
        parsers.http_url, "The 1--1 server that rooms are mirrored into", _HOST_DETAIL
    )
    bridge_rooms: tuple[str, ...] = _setting(
        parsers.comma_list,
        "",
        "Rooms to mirror, separated by commas; * matches any characters",
        "each mirrored room says so itself",
    )
    bridge_topic_prefix: str = _setting(
        parsers.line, "", "Put before a room's name to make its topic", _HOST_DETAIL
    )
    bridge_token: str | None = _optional(
        parsers.credential, "The token that the bridge sends to a private feed", _SECRET
    )
    bridge_to_public_feed: bool = _setting(
        parsers.switch,
        0,
        "Let a private server mirror its rooms into a feed that anyone can read",
        "each mirrored room says so itself",
    )
    bridge_backfill: bool = _setting(
        parsers.switch, 0, "Also mirror what a room held before it was bridged", _HOST_DETAIL
    )

    cluster_url: tuple[str, ...] = _setting(
        parsers.nats_urls, "", "The NATS servers of a cluster, separated by commas", _SECRET
    )
    cluster_name: str = _setting(
        parsers.token, "tcchat", "Names this cluster's streams in NATS", _HOST_DETAIL
    )
    cluster_replicas: int = _setting(whole(1, 5), 3, "Copies of the cluster's log", _HOST_DETAIL)
    cluster_log_seconds: float = _setting(
        seconds(1), 86_400, "Seconds that the cluster's log keeps a command", _HOST_DETAIL
    )
    cluster_log_bytes: int = _setting(
        whole(2**25), 4 * _GIB, "Bytes that the cluster's log keeps for each store", _HOST_DETAIL
    )

    given: tuple[str, ...] = field(default=(), compare=False)
    """The settings that the operator gave. The rest have their defaults."""


SETTINGS = tuple(
    Setting(each.name, *each.metadata["definition"]) for each in fields(Settings) if each.metadata
)
