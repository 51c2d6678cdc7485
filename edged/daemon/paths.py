"""The locations of a daemon's state directory, store and control socket."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from edged.errors import InputError

SERVICE_STATE_DIR = Path("/var/lib/edged")
SERVICE_SOCKET_PATH = Path("/run/edged/control.sock")
SOCKET_NAME = "control.sock"
RECEPTION_MARK_NAME = "received-until"  # in the directory of the socket
STORE_NAME = "edged.db"
MAX_SOCKET_PATH_BYTES = 100


def get_user_state_root() -> Path:
    base = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(base) / "edged"


def get_default_state_dir(host: str, port: int, prefix: str) -> Path:
    """One per broker and prefix, so that a test run does not inherit another run's incidents."""
    if systemd_directories := os.environ.get("STATE_DIRECTORY"):
        return Path(systemd_directories.split(":")[0])
    escaped = re.sub(r"[^\w.-]", lambda match: f"%{ord(match[0]):02X}", f"{prefix}-{host}-{port}")
    return get_user_state_root() / escaped


@contextmanager
def lock_state_dir(state_dir: Path) -> Iterator[None]:
    """Exclude a second daemon. Other disk errors are ignored here; the store reports them."""
    with ExitStack() as stack:
        try:
            state_dir.mkdir(0o700, parents=True, exist_ok=True)
            directory_fd = os.open(state_dir, os.O_RDONLY)
            stack.callback(os.close, directory_fd)
            fcntl.flock(directory_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            hint = "stop it, or give this one its own --state-dir and --prefix"
            raise InputError(f"another edged is using {state_dir}; {hint}") from None
        except OSError:
            pass
        yield


def get_socket_path(state_dir: Path) -> Path:
    """The system service's socket is in /run, which still works when the disk fails."""
    if state_dir == SERVICE_STATE_DIR and SERVICE_SOCKET_PATH.parent.is_dir():
        return SERVICE_SOCKET_PATH
    return state_dir / SOCKET_NAME


@contextmanager
def open_socket_address(path: Path) -> Iterator[str]:
    """Yield an alias of `path` that is short enough for bind and connect."""
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH_BYTES:
        yield str(path)
        return
    directory_fd = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{directory_fd}/{path.name}"
    finally:
        os.close(directory_fd)
