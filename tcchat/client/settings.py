"""A client's server and identity come from its arguments, or else from the environment."""

import os
import re
from binascii import b2a_base64
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from tcchat.client.errors import ClientError
from tcchat.tokens import SECRET_PATTERN, URL_PREFIX

if TYPE_CHECKING:
    from tcchat.client.keys import Key

LOCAL_DAEMON = "http://127.0.0.1:8080"

_URL = re.compile(
    rf"(?P<scheme>https?://)(?:(?P<login>[^/@\s]+)@)?(?P<place>[\w.:\[\]-]+(?:/[\w./~%-]*?)??)"
    rf"(?:{URL_PREFIX}(?P<token>[\w-]+))?(?:/(?:mcp|humans|llms\.txt))?/*",
    re.ASCII,
)
"""A member is handed a link to /mcp, /humans or /llms.txt, and may well paste it whole."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_MAX_FILE_BYTES = 4096


class Settings(NamedTuple):
    url: str
    """The URL has no secret in it, so an error may quote it."""
    login: str | None
    """This is the user and password for a proxy in front of the server."""
    token: str | None
    nick: str | None
    key: "Key | None"

    @classmethod
    def of(
        cls,
        url: str | None,
        token: str | None,
        nick: str | None,
        key: "Key | str | os.PathLike[str] | None",
    ) -> Self:
        parts = _URL.fullmatch((url or _variable("URL") or LOCAL_DAEMON).strip())
        if not (parts and _has_host(base := parts["scheme"] + parts["place"])):
            raise ClientError("the URL must be an http:// or https:// one, without a query")
        if re.search(SECRET_PATTERN, base):  # Errors and hooks would quote the token.
            raise ClientError(f"the URL must end with its {URL_PREFIX}<token>: remove the rest")
        if token is None:
            token = parts["token"] or _variable("TOKEN")
        if token is None and (path := _variable("TOKEN_FILE")):
            token = read_token(path)
        if token is not None and not re.fullmatch(r"[\w-]+", token := token.strip(), re.ASCII):
            raise ClientError(
                "that is not a token: use the one line that `tcchat token add` printed"
            )
        if key is None and nick is None:
            key = _variable("KEY")
        if isinstance(key, (str, os.PathLike)):
            from tcchat.client.keys import Key

            key = Key.load(os.fspath(key))
        return cls(base, parts["login"], token, _variable("NICK") if nick is None else nick, key)

    def credentials(self) -> tuple[str, dict[str, str]]:
        """Return the base URL and the headers. Proxies log URLs, so a header is preferred."""
        if self.login is None:
            return self.url, {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return self.url + self._prefix, {"Authorization": basic(self.login)}

    @property
    def whole_url(self) -> str:
        """Return the URL with its secrets, for a program that takes nothing but a URL."""
        url = self.url.replace("://", f"://{self.login}@", 1) if self.login else self.url
        return url + self._prefix

    @property
    def _prefix(self) -> str:
        return URL_PREFIX + self.token if self.token else ""

    @property
    def proxy(self) -> str | None:
        parts = urlsplit(self.url)
        if parts.hostname in _LOOPBACK:
            return None
        from urllib.request import getproxies, proxy_bypass  # It is slow to import.

        proxies = getproxies()
        if not (proxy := proxies.get(parts.scheme)) or proxy_bypass(parts.netloc):
            return None
        if _is_in_ranges(parts.hostname or "", proxies.get("no", "").split(",")):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if not (proxy.startswith(("http://", "https://")) and _has_host(proxy)):
            raise ClientError(f"{parts.scheme}_proxy must be an http:// or https:// URL")
        return proxy


def basic(login: str) -> str:
    """Return the header's value for a URL's user and password, or nothing if it has none."""
    return login and f"Basic {b2a_base64(unquote(login).encode(), newline=False).decode()}"


def _is_in_ranges(host: str, ranges: list[str]) -> bool:
    """urllib compares only names, so it misses an address in a range such as 10.0.0.0/8."""
    for each in ranges:
        with suppress(ValueError):
            if ip_address(host) in ip_network(each.strip(), strict=False):
                return True
    return False


def read_token(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MAX_FILE_BYTES)
    except OSError as error:
        raise ClientError(f"cannot read the token {path}: {error.strerror}") from None


def _variable(name: str) -> str | None:
    return os.environ.get(f"TCCHAT_{name}") or None


def _has_host(url: str) -> bool:
    try:
        return bool(urlsplit(url).hostname) and urlsplit(url).port != 0
    except ValueError:
        return False
