"""The tokens in a notification's buttons. One names an incident and the recipient who holds it."""

import hmac
from typing import NamedTuple

from edged.notify.notification import Notification

SIGNATURE_LENGTH = 32  # hexadecimal digits, or 128 bits


class TokenClaims(NamedTuple):
    home: str
    recipient: str
    alert: str
    incident: str


class TokenSigner:
    def __init__(self, key: str) -> None:
        self._key = key.encode()

    def create_token(self, notification: Notification) -> str:
        alert, incident = notification.alert or "", notification.incident or ""
        text = ":".join(TokenClaims(notification.home, notification.recipient, alert, incident))
        return f"{text}:{self._sign(text)}"

    def verify_token(self, token: str) -> TokenClaims | None:
        text, _, signature = token.rpartition(":")
        is_valid = signature.isascii() and hmac.compare_digest(signature, self._sign(text))
        return TokenClaims(*text.split(":")) if is_valid else None

    def _sign(self, text: str) -> str:
        digest = hmac.digest(self._key, text.encode(errors="replace"), "sha256")
        return digest.hex()[:SIGNATURE_LENGTH]
