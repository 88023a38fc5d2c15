"""Which certificate a camera may show. FFmpeg checks it on every connection, and Python tells why one is refused."""

import hashlib
import re
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import certifi

from oddsight.core.errors import InputError
from oddsight.formats.addresses import Address

_PORTS = {"rtsps": 322, "https": 443}
_TIMEOUT_S = 10.0
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.S)
Trust = str | Path | None
"""A SHA-256 fingerprint; a file with the camera's certificate or its authority's; or None for the usual authorities."""


class Untrusted(InputError):
    def __init__(self, cause: str, fingerprint: str) -> None:
        super().__init__(f"its certificate is refused: {cause}. Its SHA-256 fingerprint is {fingerprint}")
        self.fingerprint = fingerprint


def fingerprint_in(text: str) -> str | None:
    """As browsers and OpenSSL print one."""
    digits = re.sub(r"(?i)^sha-?256( fingerprint)?|[\s:=]", "", text.strip())
    return bytes.fromhex(digits).hex(":").upper() if re.fullmatch(r"[0-9A-Fa-f]{64}", digits) else None


def certificates_in(path: Path) -> list[bytes]:
    """Of a file in PEM or in DER."""
    try:
        content = path.read_bytes()
        found = [ssl.PEM_cert_to_DER_cert(one) for one in _PEM.findall(content.decode("latin-1"))] or [content]
        ssl.create_default_context(cadata=b"".join(found) or b"?")
    except (OSError, ValueError) as error:
        raise InputError(f"{path.name} is neither a SHA-256 fingerprint nor a file with a certificate") from error
    return found


@contextmanager
def ffmpeg_options(address: Address, trust: Trust) -> Iterator[dict[str, str]]:
    """Raises `Untrusted`, or `OSError` if the camera cannot be reached. The options hold within the block."""
    shown = _handshake(address, _without_checks())[0]
    fingerprint = hashlib.sha256(shown).digest().hex(":").upper()
    trusted = certificates_in(trust) if isinstance(trust, Path) else [shown] * (trust == fingerprint)
    if trust and not trusted:
        raise Untrusted("it is not the one that was trusted", fingerprint)
    with tempfile.TemporaryDirectory() as folder:
        # The FFmpeg in PyAV looks for the usual authorities where its builder's system has them.
        authorities = ssl.get_default_verify_paths().cafile or certifi.where()
        if trusted:
            Path(authorities := f"{folder}/trusted.pem").write_text("".join(map(ssl.DER_cert_to_PEM_cert, trusted)))
        context = ssl.create_default_context(cafile=authorities)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Cameras' certificates lack the extensions that this asks for.
        context.check_hostname = shown not in trusted
        try:
            name = _handshake(address, context)[1]
        except ssl.SSLCertVerificationError as error:
            raise Untrusted(error.verify_message.rstrip("."), fingerprint) from None
        # A camera's own certificate rarely names the address at which it is found.
        yield {"tls_verify": "1", "ca_file": authorities} | ({"verifyhost": name} if shown in trusted else {})


def _without_checks() -> ssl.SSLContext:
    """Only to read the certificate. Nothing is sent over such a connection."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _handshake(address: Address, context: ssl.SSLContext) -> tuple[bytes, str]:
    """The camera's certificate, and a name in it if it was verified."""
    place = urlsplit(f"//{address.host}")
    context.set_ciphers(
        "DEFAULT:@SECLEVEL=1"
    )  # As FFmpeg does, take the RSA key exchange and short keys of old cameras.
    with (
        socket.create_connection((place.hostname, place.port or _PORTS[address.scheme]), _TIMEOUT_S) as plain,
        context.wrap_socket(plain, server_hostname=place.hostname) as connection,
    ):
        facts: dict = connection.getpeercert() or {}
        names = [name for kind, name in facts.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
        names += [value for part in facts.get("subject", ()) for key, value in part if key == "commonName"]
        return connection.getpeercert(binary_form=True) or b"", next(iter(names), "").replace("*", "any")
