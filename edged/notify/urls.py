"""Reads secret URLs, and generates one for ntfy. No error here holds a URL."""

import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from edged.config.schema import Recipient
from edged.errors import InputError

MAX_URL_FILE_BYTES = 16_384
PUBLIC_NTFY_SERVER = "https://ntfy.sh"
TOPIC_RANDOM_BYTES = 12


def read_recipient_url(recipient: Recipient, home_path: Path) -> str:
    if recipient.url:
        return recipient.url.get_secret_value()
    assert recipient.url_file
    return read_url_file(home_path.parent / os.path.expanduser(recipient.url_file))  # noqa: PTH111


def read_url_file(path: Path) -> str:
    """If `path` cannot be read, the systemd credential DIRECTORY_NAME stands in for it."""
    label, credentials = path.name, os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials and not os.access(path, os.R_OK):
        credential = Path(credentials, f"{path.parent.name}_{path.name}")
        path = credential if credential.exists() else path
    if ":/" in str(path):
        raise InputError("expected the path of a file that holds the URL, not the URL itself")
    try:
        if path.stat().st_size > MAX_URL_FILE_BYTES or not path.is_file():
            raise InputError(f"{path} is not a file of at most {MAX_URL_FILE_BYTES:,} bytes")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    if len(lines) != 1:
        raise InputError(f"{label} must hold one URL, but has {len(lines)} lines")
    return lines[0].strip("\"'")


def generate_ntfy_url(server: str = PUBLIC_NTFY_SERVER, topic: str = "") -> tuple[str, str]:
    """Return an Apprise URL for `topic` on `server`, and the topic, by default a random one."""
    try:
        parts = urlsplit(server if "://" in server else f"https://{server}")
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.path.strip("/") or parts.query or parts.username:
        raise InputError("write the ntfy server as https://HOST or http://HOST:PORT")
    topic = topic or f"edged-{secrets.token_hex(TOPIC_RANDOM_BYTES)}"
    scheme = "ntfys" if parts.scheme == "https" else "ntfy"
    # Without the mode, Apprise takes a host name that it does not recognize for a public topic.
    return f"{scheme}://{parts.netloc}/{topic}?mode=private", topic
