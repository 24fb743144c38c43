"""Who holds a token, and whether the server is open to anyone else. Every request asks."""

import re
from collections.abc import Callable

from tcchat.refusal import BadRequest, Forbidden
from tcchat.tokens import SECRET_PATTERN, SECRET_PREFIX, Token, digest_of, owner_of
from tcchat.web.callers import Caller

_PREFIX = SECRET_PREFIX.encode()
_SECRET = re.compile(f"(?=({SECRET_PATTERN}))".encode())
_MAX_LOOKALIKES = 1000


class Members:
    """Every service of a daemon shares one of these."""

    def __init__(self, now: Callable[[], int]) -> None:
        self.is_private = False
        self.by_name: dict[str, Token] = {}
        """A revoked or expired token keeps its name, and so its inbox, until that is freed."""
        self._by_digest: dict[bytes, Token] = {}
        self._now = now

    def put(self, name: str, token: Token | None) -> None:
        if old := self.by_name.pop(name, None):
            self._by_digest.pop(old.digest, None)
        if token and token.ended != "freed":
            self.by_name[name] = token
        if token and not token.ended:
            self._by_digest[token.digest] = token

    def has_tokens(self) -> bool:
        return bool(self._by_digest)

    def find(self, digest: bytes) -> Token | None:
        """Return the token with this hash, unless it has expired."""
        token = self._by_digest.get(digest)
        return None if token and token.expires and token.has_expired(self._now()) else token

    def admits(self, caller: Caller) -> bool:
        """This is asked again of a request that has waited, since the answer may have changed."""
        return self.find(caller.token.digest) is not None if caller.token else not self.is_private

    def owner(self, name: str) -> Token | None:
        return owner_of(self.by_name, name)

    def owns(self, caller: Caller, name: str) -> bool:
        if caller.token is None:
            return False
        return name == caller.token.name or (
            (owner := self.owner(name)) is not None and owner.name == caller.token.name
        )

    def is_own_name(self, caller: Caller, name: str) -> bool:
        """Raise if the name is reserved for another token."""
        if self.owns(caller, name):
            return True
        if token := self.owner(name):
            whose = "a revoked" if token.ended else "another's"
            advice = f"yours is {caller.token.name}" if caller.token else "choose another"
            raise Forbidden(f"the name {name} and its inbox belong to {whose} token: {advice}.")
        return False

    def check_holds_no_secret(
        self, text: str, body: bytes = b"", retry_id: str | None = None
    ) -> None:
        """Agents paste URLs, and whoever read this one would be let in as its owner."""
        if retry_id and SECRET_PREFIX in retry_id:
            text = f"{text} {retry_id}"  # it is stored as it was sent
        if not (self.by_name and (SECRET_PREFIX in text or _PREFIX in body)):
            return
        found = _SECRET.finditer(b"%b %b" % (text.encode(errors="replace"), body))
        for count, secret in enumerate(found):
            if count == _MAX_LOOKALIKES:
                raise BadRequest(
                    f"it holds over {_MAX_LOOKALIKES} strings that look like this server's tokens, "
                    "too many to check, so nothing was written. Send it in parts."
                )
            if token := self.find(digest_of(secret[1])):
                raise BadRequest(
                    f"it holds the token of {token.name}, so nothing was written. Remove that, "
                    "with any /t/<token> in a URL, and send it again."
                )
