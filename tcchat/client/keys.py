"""Key files: one line holding an Ed25519 seed as 64 hex digits."""

import base64
import os
from pathlib import Path
from typing import Self

from nacl.signing import SigningKey

from tcchat.chat.rules.identity import did_of
from tcchat.chat.rules.names import namespace_of
from tcchat.client import log
from tcchat.client.errors import ClientError

_MAX_FILE_BYTES = 1024


class Key:
    def __init__(self, seed: bytes | None = None) -> None:
        """Make a new key, unless the 32 bytes of its seed are given."""
        self._secret = SigningKey.generate() if seed is None else SigningKey(seed)
        self.did = did_of(bytes(self._secret.verify_key))
        self.namespace = namespace_of(self.did)
        """Only this key can write the notes in this namespace."""

    @classmethod
    def create(cls, path: str | Path) -> Self:
        key = cls()
        try:
            _write_new(Path(path), f"{bytes(key._secret).hex()}\n")
        except FileExistsError:
            raise ClientError(
                f"{path} exists, and is never overwritten: name another file"
            ) from None
        except OSError as error:
            raise ClientError(f"cannot write {path}: {error.strerror}") from None
        return key

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with open(path, "rb") as file:
                seed = bytes.fromhex(file.read(_MAX_FILE_BYTES).decode("utf-8-sig"))
                mode = os.fstat(file.fileno()).st_mode
            key = cls(seed)
        except OSError as error:
            raise ClientError(f"cannot read the key {path}: {error.strerror}") from None
        except ValueError:
            raise ClientError(
                f"{path} is not a key: it must hold 64 hex digits, as `tcchat keygen` writes"
            ) from None
        if mode & 0o077:
            log.warning("other users can open %s: run chmod 600 on it", path)
        return key

    def sign(self, payload: str) -> str:
        signature = self._secret.sign(payload.encode()).signature
        return base64.urlsafe_b64encode(signature).decode().rstrip("=")


def _write_new(path: Path, text: str) -> None:
    # O_EXCL also refuses a symbolic link, and the mode holds from the file's first moment.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "w") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
    except OSError:
        path.unlink()
        raise
