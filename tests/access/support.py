"""Callers who hold tokens."""

from twisted.internet.defer import Deferred

from tcchat.chat.commands import AddToken, FreeName, RevokeToken, SetAccess
from tcchat.runtime import MICROSECONDS
from tcchat.tokens import Token, digest_of, new_secret
from tests.chat.support import submit
from tests.support.client import Client

CAN_OPEN = {"idle_seconds": 604_800, "max_room_bytes": 2**20}
"""The settings without which a private server refuses to open."""


class Member(Client):
    """A client that sends a token, if it has one. It outlasts a restart of its server."""

    def __init__(self, server, secret, in_url=False, service="chat"):
        self.server, self.secret = server, secret
        self.prefix = f"/t/{secret}" if in_url and secret else ""
        self._service = service

    @property
    def url(self):
        return getattr(self.server, self._service).url + self.prefix

    @property
    def by_url(self):
        return Member(self.server, self.secret, True, self._service)

    @property
    def feed(self):
        return Member(self.server, self.secret, bool(self.prefix), "feed")

    @property
    def chat(self):
        return Member(self.server, self.secret, bool(self.prefix))

    def on(self, server):
        return Member(server, self.secret, bool(self.prefix), self._service)

    def open(self, method, path, body=None, headers=None):
        bearer = {} if self.prefix or not self.secret else bearing(self.secret)
        client = getattr(self.server, self._service)
        return client.open(method, self.prefix + path, body, bearer | (headers or {}))


def bearing(secret):
    return {"Authorization": f"Bearer {secret}"}


def issue(server, name, *scopes, read_only=False, seconds=None, secret=None):
    """Far quicker than `tcchat token add`, and on the server's own clock."""
    secret, now = secret or new_secret(), server.components.runtime.now()
    expires = seconds and now + seconds * MICROSECONDS
    token = Token(name, digest_of(secret.encode()), scopes, read_only, now, expires)
    return submit(server, AddToken, token).addCallback(lambda _: Member(server, secret))


def revoke(server, name):
    return submit(server, RevokeToken, name)


def free(server, name):
    return submit(server, FreeName, name)


def set_access(server, mode):
    return submit(server, SetAccess, mode == "private")


def start(coroutine):
    return Deferred.fromCoroutine(coroutine)
