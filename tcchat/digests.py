"""SHA-256 for the modules that clients share. Few commands need it, and OpenSSL loads slowly."""


def sha256(data: bytes) -> bytes:
    import hashlib

    return hashlib.sha256(data).digest()
