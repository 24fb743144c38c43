"""The one check of who a request is from, and whether they may touch what it names."""

from functools import lru_cache

from tcchat.refusal import Forbidden, InvalidToken, Unauthorized, excerpt
from tcchat.tokens import SECRET_PREFIX, URL_PREFIX, Token, digest_of, matcher
from tcchat.web.callers import Caller
from tcchat.web.members import Members
from tcchat.web.reply import NO_INDEX, NO_STORE, header
from tcchat.web.request import Request
from tcchat.web.subjects import Sent, Subject
from tcchat.web.urls import split_prefix

_HOW = "Send `Authorization: Bearer <token>`, or put /t/<token> before the path."
_PREFIX = SECRET_PREFIX.encode()
_POLICIES = (b"Cache-Control:", b"X-Robots-Tag:", b"Content-Signal:")
_KEEP_PRIVATE = NO_STORE + NO_INDEX
_NO_TRAINING = header("Content-Signal", "search=no, ai-train=no")


class Access:
    def __init__(self, members: Members) -> None:
        self.members = members

    def identify(self, request: Request) -> None:
        """Make the caller its token's holder, and take the token out of the path."""
        if request.target.startswith(URL_PREFIX):
            request.prefix, request.target = split_prefix(request.target)
        if (secret := self._secret_sent(request)) is None:
            return
        token, peer = self.members.find(digest_of(secret)), request.call.caller
        if token is None:
            raise InvalidToken(
                "this token is wrong, or has been revoked, or has expired. Check that it was "
                "copied whole, or ask this server's operator for a new one."
            )
        request.call.caller = Caller(
            token.digest, peer.address, peer.exempt, token, token.scopes, peer.key, token.name
        )

    def _secret_sent(self, request: Request) -> bytes | None:
        prefix = request.prefix
        in_path = prefix.removeprefix(URL_PREFIX).encode(errors="replace") if prefix else None
        if not (field := request.headers.get(b"authorization")):
            return in_path
        scheme, _, bearer = field.partition(b" ")
        bearer = bearer.strip()
        # A proxy in front may send credentials of its own.
        is_ours = bearer.startswith(_PREFIX) or (not prefix and self.members.has_tokens())
        if not (is_ours and scheme.lower() == b"bearer"):
            return in_path
        if in_path not in (None, bearer):
            raise InvalidToken("the path and the header hold different tokens. Send one.")
        return bearer

    def check_member(self, caller: Caller) -> None:
        if self.members.is_private and caller.token is None:
            raise Unauthorized(f"this server is private, and its operator gives out tokens. {_HOW}")

    def check(self, caller: Caller, subject: Subject, sent: Sent) -> None:
        token, (places, names, clears, _) = caller.token, subject
        if places and caller.scopes:
            for place in places(sent):
                if not matcher(caller.scopes)(place):
                    raise out_of_scope(caller, excerpt(place))
        if names:
            for name in names(sent):
                self.members.is_own_name(caller, name)
        if clears and token and token.is_read_only:
            for inbox in clears(sent):
                if not self.members.owns(caller, inbox):
                    raise read_only(token)


def out_of_scope(caller: Caller, what: str) -> Forbidden:
    scopes = " ".join(caller.scopes)
    return Forbidden(f"{what} is outside your token's scope. It covers these names: {scopes}")


def read_only(token: Token) -> Forbidden:
    return Forbidden(
        f"your token is read-only, so nothing was written. It can clear the inbox {token.name}, "
        "and change nothing else."
    )


def shut_out(caller: Caller) -> Unauthorized:
    cause = "your token was revoked or expired" if caller.token else "the server became private"
    refusal = InvalidToken if caller.token else Unauthorized
    return refusal(f"{cause} while this request waited. What it wrote before that stands.")


def kept_private(headers: bytes) -> bytes:
    """Change a reply's headers, whatever its route chose, so that no cache or index keeps it."""
    holds_token = headers.find(_PREFIX) >= 0  # in a link, which must stay out of our cache too
    return (_with_private_policies if holds_token else _cached_policies)(headers)


def _with_private_policies(headers: bytes) -> bytes:
    kept = [line for line in headers.splitlines(True) if not line.startswith(_POLICIES)]
    return b"".join([*kept, _KEEP_PRIVATE, _NO_TRAINING * (b"Content-Signal:" in headers)])


_cached_policies = lru_cache(256)(_with_private_policies)
