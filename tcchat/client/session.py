"""One client's requests: who sends them, and how they are retried."""

import json
import math
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from tcchat import __version__
from tcchat.chat.rules.names import check_name
from tcchat.client import errors
from tcchat.client.errors import BadReply, BadRequest, ClientError, StaleNonce, Unreachable
from tcchat.client.records import Identity, Names
from tcchat.client.settings import Settings
from tcchat.client.steps import Pause, Request, Response, Steps, log, pauses
from tcchat.refusal import Refusal

T = TypeVar("T")

Fields = Mapping[str, object]

ANONYMOUS = "anon"
FOR_EVER = math.inf
"""This number of retries is for requests that must outlast a restart of the server."""

_MAX_RETRY_AFTER = 60
_MAX_LONG_RETRY_AFTER = 3600
_MAX_SIGNINGS = 20
_NOTICE_SECONDS = 30


class Session:
    def __init__(self, settings: Settings, retries: int, timeout: float) -> None:
        self.settings = settings
        self._retries = retries
        self._timeout = timeout
        self._base, credentials = settings.credentials()
        self._headers = {"User-Agent": f"tcchat/{__version__}", **credentials}
        self._name = None if settings.nick is None else checked(settings.nick)
        self._quiet_until = 0.0
        self.last_nonce = 0
        self.known_names: set[str] = set()
        """The server has not called these addressees unknown."""

    def whoami(self) -> Steps[Identity]:
        """Return your token's name and rights, and who else can reach the server."""
        return (yield from self.identify())

    def identify(self, retries: float | None = None) -> Steps[Identity]:
        identity = yield from self.fetch(Identity, "/whoami", retries=retries)
        self._name = self._name or identity.name
        return identity

    def name(self) -> Steps[str]:
        """Return your nick: the one that was given, or else your token's name, or else anon."""
        if self._name is None and self.settings.token:
            yield from self.identify()
        return self._name or ANONYMOUS

    def fetch(
        self, kind: type[T], path: str, query: Fields | None = None, retries: float | None = None
    ) -> Steps[T]:
        body = yield from self.send(path, {**(query or {}), "format": "json"}, None, retries)
        return self.decode(kind, body)

    def decode(self, kind: type[T], body: bytes) -> T:
        try:
            return msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise self.not_tcchat() from None

    def not_tcchat(self) -> BadReply:
        return BadReply(
            f"{self.settings.url} gave an unknown reply: check that it is a tcchat server"
        )

    def send(
        self, path: str, query: Fields, body: bytes | None = None, retries: float | None = None
    ) -> Steps[bytes]:
        """GET, or POST a body. A write must be safe to repeat: give it an id."""
        wait = query.get("wait")
        timeout = self._timeout + (wait if isinstance(wait, (int, float)) else 0)
        fields = {name: _as_text(value) for name, value in given(query).items()}
        url = self._base + path + (f"?{urlencode(fields, doseq=True)}" if fields else "")
        request = Request(url, self._headers, body, timeout)
        allowed = self._retries if retries is None else retries
        may_have_applied, was_announced, backoff = False, False, pauses()
        while True:
            try:
                reply = _body_of((yield request))
            except ClientError as error:
                may_have_applied |= error.may_have_applied
                error.may_have_applied = may_have_applied
                if not _is_worth_repeating(error, allowed):
                    raise
                was_announced = was_announced or self.announce(f"retrying: {error}")
                pause = min(error.retry_after, _MAX_LONG_RETRY_AFTER) + next(backoff)
            else:
                if was_announced:
                    log.warning("the server answers again")
                return reply
            allowed -= 1
            yield Pause(pause)

    def announce(self, notice: str) -> bool:
        """Log a notice unless another was just logged, since a busy worker would fill its log."""
        if time.monotonic() < self._quiet_until:
            return False
        self._quiet_until = time.monotonic() + _NOTICE_SECONDS
        log.warning("%s", notice)
        return True

    def sign(self, payload: Callable[[str], str], nonce: int | None = None) -> dict[str, str]:
        """Return the fields that sign what `payload` makes of a nonce."""
        key = self.settings.key
        assert key is not None
        if nonce is None:
            # The manual advises milliseconds, so that other clients can use the same key.
            nonce = max(self.last_nonce + 1, time.time_ns() // 1_000_000)
        self.last_nonce = nonce
        return {"did": key.did, "sig": key.sign(payload(str(nonce))), "nonce": str(nonce)}

    def send_signed(
        self,
        payload: Callable[[str], str],
        send: Callable[[Fields], Steps[T]],
        nonce: int | None = None,
    ) -> Steps[T]:
        """Sign and send. Sign again if another user of the key got in first, unless given a nonce.

        The server looks an id up before the nonce, so no earlier attempt can have been stored.
        """
        for _ in range(_MAX_SIGNINGS if nonce is None else 0):
            try:
                return (yield from send(self.sign(payload)))
            except StaleNonce as stale:
                self.last_nonce = max(self.last_nonce, stale.last)
        return (yield from send(self.sign(payload, nonce)))


def _body_of(response: Response) -> bytes:
    if response.status != 200:
        words = response.body.decode(errors="replace")
        raise errors.refusal(response.status, response.headers, words)
    return response.body


def _is_worth_repeating(error: ClientError, retries_left: float) -> bool:
    if retries_left == FOR_EVER:  # This outlasts even a certificate that has expired.
        return error.is_passing or isinstance(error, Unreachable)
    return error.is_passing and retries_left > 0 and error.retry_after <= _MAX_RETRY_AFTER


def given(fields: Fields) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None and value != []}


def as_json(fields: Fields) -> bytes:
    # A lone surrogate becomes its JSON escape, which the server sweeps.
    return json.dumps(given(fields), ensure_ascii=False).encode(errors="backslashreplace")


def new_id() -> str:
    return secrets.token_hex(16)


def listed(names: Names) -> list[str]:
    parts = names.split(",") if isinstance(names, str) else names
    return [each.strip() for each in parts if each.strip()]


def addressees(names: Names) -> list[str]:
    """People write Bob and @bob. A signature must cover the names as they are stored."""
    return [each.lstrip("@~").lower() for each in listed(names)]


def checked(name: str) -> str:
    """Check a name that goes in a path, where a slash would make it another request."""
    with by_the_rules():
        return check_name(name)


@contextmanager
def by_the_rules() -> Iterator[None]:
    """Raise BadRequest if one of the server's own rules refuses something in the block."""
    try:
        yield
    except Refusal as refusal:
        raise BadRequest(refusal.status, refusal.message) from None


def _as_text(value: object) -> object:
    """A list is joined with commas, and a tuple repeats its parameter."""
    if isinstance(value, (list, tuple)):
        return ",".join(value) if isinstance(value, list) else value
    return f"{value:.3f}" if isinstance(value, float) else str(value)
