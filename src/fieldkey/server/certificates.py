"""The server's TLS certificate: the user's own, or a self-signed one that lasts over restarts."""

import ipaddress
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from fieldkey.errors import FieldkeyError
from fieldkey.progress import Progress
from fieldkey.server.data_folder import write_private

_LIFE = timedelta(days=820)  # iOS refuses more than 825
_LAST_DAYS = timedelta(days=30)
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Certificate:
    """Names a certificate's two PEM files, and holds its SHA-256."""

    path: Path
    private_key: Path
    fingerprint: str


def own_certificate(path: Path, private_key: Path) -> Certificate:
    """Load the user's certificate, and refuse it if the private key does not fit."""
    try:
        return _load(path, private_key)
    except (OSError, ValueError) as error:
        raise FieldkeyError(
            f"The certificate {path} cannot be used with the private key in {private_key}: {error}. "
            "Give PEM files that belong together, without a password, as --cert and --cert-key."
        ) from error


def self_signed(folder: Path, names: Sequence[str], progress: Progress) -> Certificate:
    """Return the folder's certificate, made anew if it is damaged, near its end, or lacks the first of `names`."""
    path, private_key = folder / "certificate.pem", folder / "private-key.pem"
    wanted = [_general_name(name) for name in (*names, *_LOOPBACK_NAMES)]
    try:
        kept, content = _load(path, private_key), x509.load_pem_x509_certificate(path.read_bytes())
        covered = list(content.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
        if wanted[0] in covered and content.not_valid_after_utc > datetime.now(UTC) + _LAST_DAYS:
            return kept
        wanted += covered  # a laptop returns to the networks that it has been on
    except (OSError, ValueError, x509.ExtensionNotFound):
        pass
    if path.exists():
        progress.warn(f"The certificate was not valid for {names[0]}, so there is a new one. Phones will ask again.")
    _issue(path, private_key, list(dict.fromkeys(wanted)))
    return _load(path, private_key)


def _load(path: Path, private_key: Path) -> Certificate:
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(path, private_key, password=lambda: "")
    digest = x509.load_pem_x509_certificate(path.read_bytes()).fingerprint(hashes.SHA256())
    return Certificate(path, private_key, digest.hex(":").upper())


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name.partition("%")[0]))
    except ValueError:
        return x509.DNSName(name.encode("idna").decode())


def _issue(path: Path, private_key: Path, names: list[x509.GeneralName]) -> None:
    secret = ec.generate_private_key(ec.SECP256R1())
    public = secret.public_key()
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "fieldkey server")])
    start = datetime.now(UTC) - timedelta(days=1)  # a phone's clock may be behind
    certificate = (
        x509.CertificateBuilder(subject, subject, public, x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + _LIFE)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        # No authority, so a phone that trusts it trusts it for these names alone.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(secret, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    write_private(
        private_key, secret.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    write_private(path, certificate.public_bytes(pem))
