"""did:key identities and their Ed25519 signatures."""

import base64
import re
from collections.abc import Sequence
from functools import lru_cache

import base58
import msgspec
from nacl.bindings import crypto_core_ed25519_is_valid_point, crypto_sign_open
from nacl.exceptions import BadSignatureError

from tcchat.refusal import BadRequest, Forbidden, excerpt

DID_PATTERN = "^did:key:z6Mk[1-9A-HJ-NP-Za-km-z]{44}$"
SIGNATURE_PATTERN = "^[A-Za-z0-9_-]{85}[AQgw]$"
NONCE_PATTERN = "^[0-9]{1,19}$"

_DID = re.compile(DID_PATTERN)
_SIGNATURE = re.compile(SIGNATURE_PATTERN)
_NONCE = re.compile(NONCE_PATTERN)
_BASE58_PREFIX = "did:key:z"
_ED25519_CODEC = b"\xed\x01"


class Claim(msgspec.Struct, eq=False, gc=False):
    """A claim says that a key signed a payload. It is well-formed, but not yet verified."""

    did: str
    payload: str
    key: bytes
    signed: bytes

    def is_genuine(self) -> bool:
        try:
            crypto_sign_open(self.signed, self.key)
        except BadSignatureError:
            return False
        return True

    def refusal(self) -> Forbidden:
        return Forbidden(
            f"signature does not verify for {self.did}.\n"
            f"sign exactly the next line, as UTF-8 and without its newline:\n{self.payload}"
        )


class Signature(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A signature that a caller sent proves nothing until its claim is found genuine."""

    did: str
    sig: str
    nonce: str

    def claim(self, payload: str) -> Claim:
        if not _NONCE.fullmatch(self.nonce):
            raise BadRequest(f"nonce must be 1-19 digits, not {excerpt(self.nonce)}.")
        key = public_key(self.did)
        if not _SIGNATURE.fullmatch(self.sig):
            raise BadRequest(
                "bad signature encoding: send the 64 bytes as unpadded base64url, 86 characters."
            )
        signed = base64.urlsafe_b64decode(self.sig + "==") + payload.encode()
        return Claim(self.did, payload, key, signed)


def public_key(did: str) -> bytes:
    # The pattern comes first: base58 takes quadratic time over a long input.
    if _DID.fullmatch(did):
        decoded = base58.b58decode_int(did.removeprefix(_BASE58_PREFIX)).to_bytes(34)
        if decoded.startswith(_ED25519_CODEC):
            return decoded[2:]
    raise BadRequest(
        f"bad did:key: {excerpt(did)} is not an Ed25519 key. It must match /{DID_PATTERN}/."
    )


def check_can_sign(did: str) -> None:
    """Refuse a well-formed DID that no private key matches: a room given to it would be lost."""
    if not crypto_core_ed25519_is_valid_point(public_key(did)):
        raise BadRequest(f"bad did:key: no Ed25519 private key matches {did}. Check for a typo.")


def last_nonce_header(last: int) -> dict[str, str]:
    """Return a stale nonce's headers, so that a program need not read its words."""
    return {"X-Last-Nonce": str(last)}


def did_of(key: bytes) -> str:
    return _BASE58_PREFIX + base58.b58encode(_ED25519_CODEC + key).decode()


def abbreviate(did: str) -> str:
    return f"z6Mk…{did[-4:]}"


@lru_cache(1024)
def author_label(author: str, whole: bool = False, verified: bool = False) -> str:
    """Return a nick or a DID as a text view shows it."""
    if author[:4] != "did:":
        return author if verified else f"~{author}"
    return author if whole else abbreviate(author)


def message_payload(
    room: str,
    nonce: str,
    text: str,
    body_sha256: str = "",
    to: Sequence[str] = (),
    re: int | None = None,
    terms: str = "",
) -> str:
    """No room name holds a colon, so the two forms never sign the same."""
    if not (body_sha256 or to or re):
        return f"{room}|{nonce}|{text}"
    return f"msg:{room}|{nonce}|{','.join(to)}|{re or ''}{terms}|{body_sha256}|{text}"


def take_payload(inbox: str, nonce: str, worker: str) -> str:
    return f"take:{inbox}|{nonce}|{worker}"


def ownership_payload(namespace: str, room: str, nonce: str, value: str) -> str:
    return f"{namespace}|{room}|{nonce}|{value}"


def key_owned_payload(
    namespace: str, key: str, nonce: str, ttl: str, if_version: str, value: str | None
) -> str:
    """A `value` of None deletes. No room name holds a colon, so no message signs the same."""
    action = "delete" if value is None else "set"
    return f"kv:{action}|{namespace}|{key}|{nonce}|{ttl}|{if_version}|{value or ''}"
