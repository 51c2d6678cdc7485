"""The broker's address, and the credentials and options for connecting to it."""

import ssl
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

ProtocolChoice = Literal["auto", "5", "3.1.1"]

TLS_BY_SCHEME = {"mqtt": False, "tcp": False, "mqtts": True, "ssl": True, "tls": True}


class Address(NamedTuple):
    host: str
    port: int
    tls: bool
    username: str | None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def parse_address(url: str) -> Address:
    """No error message includes `url`, because it may contain a password."""
    if ":" in url.split("://", 1)[-1].rpartition("@")[0]:
        raise ValueError("keep the password out of the URL; use --password-file or EDGED_PASSWORD")
    try:
        parts = urlsplit(url.strip() if "://" in url else f"mqtt://{url.strip()}")
        tls, port = TLS_BY_SCHEME[parts.scheme], parts.port
        if not parts.hostname or port == 0 or parts.path.strip("/") or parts.query:
            raise ValueError
        parts.hostname.encode("idna")
    except (KeyError, ValueError):
        raise ValueError("write it as mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS") from None
    username = unquote(parts.username) if parts.username else None
    return Address(parts.hostname, port or (8883 if tls else 1883), tls, username)


class Endpoint(NamedTuple):
    address: Address
    protocol: ProtocolChoice
    keepalive_seconds: int
    username: str | None
    password: str | None
    tls_context: ssl.SSLContext | None

    def __repr__(self) -> str:
        """Omits the password."""
        return f"Endpoint({self.address})"


def describe_socket_error(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}); check the host name, "
            "this machine's clock and --ca-file"
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); is this the broker's TLS port?"
    return getattr(error, "strerror", None) or str(error)
