"""The password's hash, the sessions and their CSRF tokens, kept in one private file."""

import hashlib
import hmac
import secrets
import time
import unicodedata
from collections import deque
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from edged.config.values import DAY
from edged.errors import InputError
from edged.interop.files import replace_file

FILE_NAME = "credentials.json"
SESSION_SECONDS = 90 * DAY
MAX_SESSION_COUNT = 200
ATTEMPT_WINDOW_SECONDS = 60.0
MAX_ATTEMPTS_PER_CLIENT = 5
MAX_ATTEMPTS_IN_TOTAL = 50
_PASSWORD_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # without those that look alike


class _StoredCredentials(BaseModel):
    salt: str
    password_hash: str
    sessions: dict[str, float] = {}  # the expiry, by the SHA-256 of the session's token


def generate_password() -> str:
    groups = ("".join(secrets.choice(_PASSWORD_ALPHABET) for _ in range(4)) for _ in range(4))
    return "-".join(groups)


def _hash_password(password: str, salt: str) -> str:
    encoded = unicodedata.normalize("NFKC", password.strip()).encode(errors="replace")
    return hashlib.scrypt(encoded, salt=salt.encode(), n=2**14, r=8, p=5).hex()


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def is_same_secret(first: str, second: str) -> bool:
    return hmac.compare_digest(_hash_token(first), _hash_token(second))


class Credentials:
    """A new password ends every session. With no password at all, one is generated."""

    def __init__(self, data_dir: Path, password: str | None) -> None:
        data_dir.mkdir(0o700, parents=True, exist_ok=True)
        self.path = data_dir / FILE_NAME
        self.generated_password: str | None = None
        try:
            self._stored = _StoredCredentials.model_validate_json(self.path.read_bytes())
        except FileNotFoundError:
            if password is None:
                password = self.generated_password = generate_password()
            self._set_password(password)
        except ValidationError:
            raise InputError(f"{self.path} is damaged; delete it to set a new password") from None
        else:
            if password is not None and not self.verify_password(password):
                self._set_password(password)

    @property
    def secret_key(self) -> bytes:
        return self._stored.salt.encode()

    def verify_password(self, password: str) -> bool:
        stored = self._stored
        return hmac.compare_digest(_hash_password(password, stored.salt), stored.password_hash)

    def create_session(self) -> str:
        token = secrets.token_urlsafe(32)
        sessions = list(self._stored.sessions.items())[1 - MAX_SESSION_COUNT :]
        self._stored.sessions = dict(sessions) | {_hash_token(token): time.time() + SESSION_SECONDS}
        with suppress(OSError):  # with a failed disk, the session lasts until the next restart
            self._save()
        return token

    def has_session(self, token: str) -> bool:
        return self._stored.sessions.get(_hash_token(token), 0.0) > time.time()

    def end_session(self, token: str) -> None:
        self._stored.sessions.pop(_hash_token(token), None)
        self._save()

    def _set_password(self, password: str) -> None:
        salt = secrets.token_hex(16)
        self._stored = _StoredCredentials(salt=salt, password_hash=_hash_password(password, salt))
        self._save()

    def _save(self) -> None:
        replace_file(self.path, self._stored.model_dump_json().encode(), self.path.parent, 0o600)


def create_csrf_token(session: str, nonce: str = "") -> str:
    """The nonce differs in each response, so that compression cannot reveal the token."""
    nonce = nonce or secrets.token_hex(8)
    return f"{nonce}.{hmac.new(session.encode(), nonce.encode(), 'sha256').hexdigest()}"


def verify_csrf_token(session: str, token: str) -> bool:
    return is_same_secret(create_csrf_token(session, token.partition(".")[0]), token)


class AttemptLimiter:
    """Limits the failed logins within ATTEMPT_WINDOW_SECONDS. Existing sessions are unaffected."""

    def __init__(self) -> None:
        self._attempts: deque[tuple[float, str]] = deque()

    def begin_attempt(self, client: str) -> bool:
        """Return False if `client` must wait. The attempt counts until `record_success`."""
        attempts, now = self._attempts, time.monotonic()
        while attempts and attempts[0][0] < now - ATTEMPT_WINDOW_SECONDS:
            attempts.popleft()
        client_count = sum(address == client for _, address in attempts)
        if client_count >= MAX_ATTEMPTS_PER_CLIENT or len(attempts) >= MAX_ATTEMPTS_IN_TOTAL:
            return False
        attempts.append((now, client))
        return True

    def record_success(self, client: str) -> None:
        """Uncount only the last attempt, since a proxy's clients may share one address."""
        if attempt := next((a for a in reversed(self._attempts) if a[1] == client), None):
            self._attempts.remove(attempt)
