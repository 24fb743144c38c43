"""A signer built from the protocol's description, sharing no code with the server."""

import base64
import hashlib
from urllib.parse import quote

import base58
from nacl.signing import SigningKey


def escape(text):
    return quote(text, safe="")


class Key:
    def __init__(self, seed):
        self._key = SigningKey(hashlib.sha256(str(seed).encode()).digest())
        self.did = (
            "did:key:z" + base58.b58encode(b"\xed\x01" + bytes(self._key.verify_key)).decode()
        )
        self.short = f"z6Mk…{self.did[-4:]}"
        self.namespace = "k-" + hashlib.sha256(self.did.encode()).hexdigest()[:32]

    def sign(self, payload):
        signature = self._key.sign(payload.encode()).signature
        return base64.urlsafe_b64encode(signature).decode().rstrip("=")

    def _lane(self, nonce, payload):
        return f"{self.did}/{self.sign(payload)}/{nonce}"

    def fields(self, nonce, payload):
        """What signs a POST."""
        return {"did": self.did, "sig": self.sign(payload), "nonce": str(nonce)}

    def say(self, room, nonce, text):
        """The path of a signed message."""
        return f"/r/{room}/say-signed/{self._lane(nonce, f'{room}|{nonce}|{text}')}/{escape(text)}"

    def set(self, namespace, room, nonce, value):
        """The path of a write to room-owners or room-allow."""
        lane = self._lane(nonce, f"{namespace}|{room}|{nonce}|{value}")
        return f"/kv/{namespace}/{room}/set-signed/{lane}/{escape(value)}"

    def claim(self, room, nonce=1):
        return self.set("room-owners", room, nonce, self.did)

    def write_own(self, key, nonce, value=None, ttl="", if_version="", namespace=None):
        """The path of a write to a key-owned namespace. Without a value it deletes."""
        namespace, action = namespace or self.namespace, "set" if value else "delete"
        payload = f"kv:{action}|{namespace}|{key}|{nonce}|{ttl}|{if_version}|{value or ''}"
        path = f"/kv/{namespace}/{key}/{action}-signed/{self._lane(nonce, payload)}"
        terms = {"ttl": ttl, "if_version": if_version}
        query = "&".join(f"{name}={each}" for name, each in terms.items() if each != "")
        return path + (f"/{escape(value)}" if value else "") + (query and f"?{query}")


def lookalikes():
    """Two keys whose DIDs end in the same four characters."""
    return Key(1340), Key(5162)
