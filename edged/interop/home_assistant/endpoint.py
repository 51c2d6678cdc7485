"""Home Assistant's address and access token. No error here holds the token, the URL or a path."""

import os
import re
import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import SecretStr

from edged.errors import InputError

# The supplied systemd unit loads /etc/edged/secrets/home_assistant_token under this name.
CREDENTIAL_NAME = "secrets_home_assistant_token"
MAX_TOKEN_FILE_BYTES = 16_384
_API_PATH = "/api/websocket"
_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
_TOKEN_PATTERN = re.compile(r"""["']?(?:Bearer +)?([!#-&(-~]+)["']?""")


class HomeAssistantEndpoint(NamedTuple):
    address: str  # HOST:PORT, for messages
    websocket_url: str
    token: SecretStr | None
    token_file: Path | None
    tls_context: ssl.SSLContext | None

    def read_token(self) -> str:
        """Reads `token_file` on each call, so that a new token needs no restart."""
        if self.token_file:
            text = _read_token_file(self.token_file)
        elif self.token:
            text = self.token.get_secret_value()
        else:
            raise InputError(
                "Home Assistant needs a long-lived access token: create one under your profile's "
                "Security tab, and set --home-assistant-token-file or EDGED_HOME_ASSISTANT_TOKEN"
            )
        if not text.strip():
            raise InputError("the Home Assistant token is empty")
        if not (match := _TOKEN_PATTERN.fullmatch(text.strip())):
            raise InputError("the Home Assistant token must be one line of ASCII, with no spaces")
        return match[1]


def build_endpoint(
    url: str, token: SecretStr | None, token_file: Path | None, ca_file: Path | None
) -> HomeAssistantEndpoint:
    if not (token or token_file) and (credentials := os.environ.get("CREDENTIALS_DIRECTORY")):
        token_file = next(Path(credentials).glob(CREDENTIAL_NAME), None)
    scheme, address, path = _parse_url(url.strip())
    if ca_file and scheme != "wss":
        raise InputError("--home-assistant-ca-file is only used with an https:// address")
    try:
        tls_context = ssl.create_default_context(cafile=ca_file) if scheme == "wss" else None
    except OSError as error:
        raise InputError(f"cannot use {ca_file}: {error.strerror}; it must be PEM") from None
    websocket_url = f"{scheme}://{address}{path}"
    endpoint = HomeAssistantEndpoint(address, websocket_url, token, token_file, tls_context)
    endpoint.read_token()
    return endpoint


def _parse_url(url: str) -> tuple[str, str, str]:
    """Return the WebSocket scheme, HOST:PORT and the path of the API."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in _SCHEMES and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or "@" in parts.netloc or " " in url:
        raise InputError(
            "write --home-assistant as http://HOST:8123 or https://HOST, with no user name"
        )
    # Any other path is that of a dashboard, copied from the browser with the address.
    path = parts.path if parts.path.endswith("/websocket") else _API_PATH
    return _SCHEMES[parts.scheme], parts.netloc, path


def _read_token_file(path: Path) -> str:
    # The path is omitted from errors, because users sometimes pass the token itself.
    try:
        if path.stat().st_size > MAX_TOKEN_FILE_BYTES or not path.is_file():
            raise InputError(
                f"the Home Assistant token file must be a file of at most "
                f"{MAX_TOKEN_FILE_BYTES:,} bytes"
            )
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(
            f"the Home Assistant token file cannot be read: {error.strerror}"
        ) from None
    except UnicodeError:
        raise InputError("the Home Assistant token file is not UTF-8; save it as UTF-8") from None
