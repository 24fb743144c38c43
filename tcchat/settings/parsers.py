"""From a setting's text to its value. Each ValueError completes the sentence "it must be …"."""

import ipaddress
import math
import re
from collections.abc import Callable
from urllib.parse import urlsplit

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_LARGEST = 10**15
MAX_SECONDS = 10**9
_BACKLOG = 4096
_ENDPOINT_KINDS = ("tcp", "tcp6", "ssl", "unix", "systemd")
_ADDRESS = re.compile(
    r"(?:(?:(?P<host>[A-Za-z0-9.-]+)|\[(?P<ipv6>[0-9A-Fa-f:.]+)\]):)?(?P<port>[0-9]{1,5})"
)


def whole(least: int, most: int = _LARGEST) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if re.fullmatch(r"[0-9](_?[0-9]){0,24}", text) and least <= int(text) <= most:
            return int(text)
        raise ValueError(f"a whole number from {least} to {most}")

    return parse


def seconds(least: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not least <= value <= MAX_SECONDS:
            raise ValueError(f"a number of seconds from {least:g} to {MAX_SECONDS}")
        return int(value) if value.is_integer() else value

    return parse


def lifetime(text: str) -> float:
    try:
        return math.inf if text.lower() == "never" else seconds(0.001)(text)
    except ValueError as expected:
        raise ValueError(f"{expected}, or never") from None


def as_written(value: object) -> object:
    """Return the value as an operator would write it."""
    if value == math.inf:
        return "never"
    return int(value) if isinstance(value, float) and value.is_integer() else value


def switch(text: str) -> bool:
    if text.lower() in ("1", "true", "yes", "on"):
        return True
    if text.lower() in ("0", "false", "no", "off"):
        return False
    raise ValueError("1 or 0")


def unless_zero(text: str) -> bool:
    return text != "0"


def verbosity(text: str) -> int:
    """Accept anything, because a typo in a debugging aid must not keep the service down."""
    return int(text) if text in ("1", "2", "3") else 0


def line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("one line of printable text")
    return text


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, line(text).split(","))))


def origins(text: str) -> tuple[str, ...]:
    """Spell origins as a browser sends them: in lower case, and with no final slash."""
    return tuple(each.lower().rstrip("/") for each in comma_list(text))


def networks(text: str) -> tuple[Network, ...]:
    try:
        return tuple(ipaddress.ip_network(each, strict=False) for each in comma_list(text))
    except ValueError:
        raise ValueError("addresses or networks separated by commas, like 10.0.0.0/8") from None


def token(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text):
        raise ValueError("up to 64 letters, digits, hyphens and underscores")
    return text


def credential(text: str) -> str:
    if not re.fullmatch(r"[!-~]{1,4096}", text):
        raise ValueError("a token: printable ASCII, with no spaces")
    return text


def http_url(text: str) -> str:
    try:
        valid = re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", text, re.ASCII)
        if valid and urlsplit(text).hostname and urlsplit(text).port != 0:
            return text.rstrip("/")
    except ValueError:
        pass
    raise ValueError("an http:// or https:// URL without a query or credentials")


def nats_urls(text: str) -> tuple[str, ...]:
    urls = comma_list(text)
    if not all(re.fullmatch(r"(nats|tls)://([^\s/?#\[\]]*@)?[\w.:\[\]-]+/?", url) for url in urls):
        raise ValueError(
            "nats:// or tls:// URLs separated by commas; percent-encode a password's punctuation"
        )
    return urls


def endpoint(text: str) -> str:
    address = _ADDRESS.fullmatch(text)
    if address and address["host"] not in _ENDPOINT_KINDS and int(address["port"]) < 2**16:
        host = (address["ipv6"] or address["host"] or "127.0.0.1").replace(":", r"\:")
        text = f"tcp{'6' if address['ipv6'] else ''}:{address['port']}:interface={host}"
    kind, colon, _ = text.partition(":")
    if not colon or kind not in _ENDPOINT_KINDS:
        raise ValueError("a port, HOST:PORT like 0.0.0.0:8080, or an endpoint like unix:PATH")
    # Twisted's default of 50 drops connections when a fleet reconnects at once.
    return text if kind == "systemd" or "backlog=" in text else f"{text}:backlog={_BACKLOG}"
