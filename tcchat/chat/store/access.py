"""Who may use the server. It is stored with the data, so that no copy is open by mistake."""

from collections.abc import Iterator

from msgspec.msgpack import Decoder, encode

from tcchat.chat.store.batch import Batch
from tcchat.chat.store.layout import Mark
from tcchat.chat.store.snapshot import Snapshot
from tcchat.tokens import Token, owning_names

PRIVATE, OPEN = b"private", b"open"
TOKEN_CHANGED = "token"
"""A commit names each token that it changed in a pair: this, and its name."""

_decode_token = Decoder(Token).decode


def stated(snapshot: Snapshot) -> bytes | None:
    """Return None until the server is first made private."""
    return snapshot.mark(Mark.ACCESS, "")


def is_private(snapshot: Snapshot) -> bool:
    return stated(snapshot) not in (None, OPEN)


def token(snapshot: Snapshot, name: str) -> Token | None:
    stored = snapshot.mark(Mark.TOKEN, name)
    return _decode_token(stored) if stored else None


def owner(snapshot: Snapshot, name: str) -> str | None:
    """Name the token that a name belongs to."""
    found = filter(None, (token(snapshot, each) for each in owning_names(name)))
    return next((each.name for each in found if each.ended != "freed"), None)


def tokens(snapshot: Snapshot) -> Iterator[Token]:
    """Yield a record for every name that has or had a token."""
    return (_decode_token(stored) for _, stored in snapshot.marks(Mark.TOKEN))


def count_tokens(snapshot: Snapshot) -> int:
    return sum(not each.ended for each in tokens(snapshot))


def put_token(batch: Batch, name: str, token: Token) -> None:
    batch.put_mark(Mark.TOKEN, name, encode(token))
    batch.changed.add((TOKEN_CHANGED, name))
