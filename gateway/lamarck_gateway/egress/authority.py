"""The colony's own certificate authority, which only its sandboxes trust."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from lamarck_gateway.secrets.hosts import as_address
from lamarck_gateway.secrets.keyfile import create_once
from lamarck_ledger.errors import LamarckError

_AUTHORITY_DAYS = 7300
_HOST_DAYS = 365


@dataclass(frozen=True, slots=True)
class Identity:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    def private_pem(self) -> bytes:
        key = self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        return key + self.certificate_pem()


def open_authority(path: Path) -> Identity:
    """The authority in this file, which is made on first use."""
    try:
        if not path.exists():
            create_once(path, _new_authority().private_pem())
        pem = path.read_bytes()
        key = serialization.load_pem_private_key(pem, None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("not an elliptic-curve key")
        return Identity(key, x509.load_pem_x509_certificate(pem))
    except (OSError, ValueError) as error:
        raise LamarckError(
            f"The proxy's certificate authority {path} cannot be used. "
            "Delete it and restart, and a new one is made."
        ) from error


def certify(authority: Identity, host: str) -> Identity:
    key, address = ec.generate_private_key(ec.SECP256R1()), as_address(host)
    name = x509.DNSName(host) if address is None else x509.IPAddress(address)
    # Python 3.13 rejects a certificate that does not identify its authority's key.
    issuer_key = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    certificate = (
        _draft(key, _name("Lamarck proxy"), authority.certificate.subject, _HOST_DAYS)
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(issuer_key, critical=False)
    )
    return Identity(key, certificate.sign(authority.key, hashes.SHA256()))


def _new_authority() -> Identity:
    key, name = ec.generate_private_key(ec.SECP256R1()), _name("Lamarck colony authority")
    signs_certificates = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        _draft(key, name, name, _AUTHORITY_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    return Identity(key, certificate.sign(key, hashes.SHA256()))


def _draft(
    key: ec.EllipticCurvePrivateKey, subject: x509.Name, issuer: x509.Name, days: int
) -> x509.CertificateBuilder:
    # A sandbox in a virtual machine may have a clock that runs behind.
    start = datetime.now(UTC) - timedelta(days=2)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + timedelta(days=days))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
