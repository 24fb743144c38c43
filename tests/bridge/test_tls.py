"""A feed behind https."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from twisted.internet.ssl import DefaultOpenSSLContextFactory

from tests.support.client import until


def write_self_signed(path, address):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN=server at {address}")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(now - timedelta(1))
        .not_valid_after(now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + private)


@pytest.fixture
def say_over_tls(rig, proxy_to, tmp_path, monkeypatch):
    async def say(certified_address, is_trusted):
        path = tmp_path / "feed.pem"
        write_self_signed(path, certified_address)
        if is_trusted:
            monkeypatch.setenv("SSL_CERT_FILE", str(path))
        proxy = proxy_to(rig.feed.url, tls=DefaultOpenSSLContextFactory(str(path), str(path)))
        await rig.chat.restart(bridge_url=proxy.url)
        await rig.say("lobby", "hello")
        await until(lambda: rig.status.delivered or rig.status.last_error)
        return proxy

    return say


async def test_a_trusted_feed_gets_its_messages(rig, say_over_tls):
    await say_over_tls("127.0.0.1", is_trusted=True)
    assert await rig.texts() == ["hello"]


@pytest.mark.parametrize(("address", "is_trusted"), [("127.0.0.1", False), ("127.0.0.2", True)])
async def test_a_certificate_from_a_stranger_or_for_another_host_is_sent_nothing(
    rig, say_over_tls, address, is_trusted
):
    proxy = await say_over_tls(address, is_trusted)
    assert "TLS failed" in rig.status.last_error
    assert not proxy.exchanges
