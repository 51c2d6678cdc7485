"""The control socket's client. It imports little, so that commands start quickly."""

import json
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from edged.daemon import paths
from edged.errors import InputError

if TYPE_CHECKING:
    from edged.daemon.schemas import Command, DaemonStatus, HomeSummary, Request
    from edged.storage.history_reader import HistoryReader

REQUEST_TIMEOUT_SECONDS = 30.0


def get_status(
    state_dir: Path | None, home: str | None = None, *, include_homes: bool = True
) -> "DaemonStatus":
    """Return the status of the daemon, and of `home` or else every home."""
    request: Request = {"ask": "status", "home": home, "homes": include_homes}
    return cast("DaemonStatus", _send_request(find_state_dir(state_dir), request))


def get_summaries(state_dir: Path | None) -> "dict[str, HomeSummary]":
    """Return every home's summary, with those that need attention first."""
    summaries = _send_request(find_state_dir(state_dir), {"ask": "summaries"})
    return cast("dict[str, HomeSummary]", summaries)


def send_command(state_dir: Path | None, home: str | None, command: "Command") -> str:
    """Return the reply once the effect is durable. Raises InputError if `command` is refused."""
    request: Request = {"ask": "command", "home": home, "command": command}
    return str(_send_request(find_state_dir(state_dir), request))


def request_reload(state_dir: Path | None) -> None:
    """Make the daemon read its home files again, as SIGHUP does."""
    _send_request(find_state_dir(state_dir), {"ask": "reload"})


def open_history(state_dir: Path | None) -> "HistoryReader":
    """If the daemon is running, it first commits its pending changes."""
    from edged.storage.history_reader import HistoryReader

    state_dir = find_state_dir(state_dir)
    if _is_running(state_dir):
        _send_request(state_dir, {"ask": "flush"})
    return HistoryReader(state_dir / paths.STORE_NAME)


def find_state_dir(state_dir: Path | None) -> Path:
    """Return `state_dir`, or else that of the only running daemon, or else the only one."""
    if configured := state_dir or os.environ.get("EDGED_STATE_DIR"):
        return Path(configured).expanduser().resolve()
    existing = [paths.SERVICE_STATE_DIR] if paths.SERVICE_STATE_DIR.exists() else []
    existing += sorted(paths.get_user_state_root().glob("*/"))
    candidates = [directory for directory in existing if _is_running(directory)] or existing
    if not candidates:
        raise InputError("edged is not running; if it was given a --state-dir, give the same here")
    if len(candidates) > 1:
        options = "".join(f"\n  --state-dir {directory}" for directory in candidates)
        raise InputError(f"there are several daemons; select one with:{options}")
    return candidates[0]


def _connect(state_dir: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(REQUEST_TIMEOUT_SECONDS)
        with paths.open_socket_address(paths.get_socket_path(state_dir)) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def _is_running(state_dir: Path) -> bool:
    try:
        _connect(state_dir).close()
    except OSError:
        return False
    return True


def _send_request(state_dir: Path, request: "Request") -> Any:
    socket_path = paths.get_socket_path(state_dir)
    try:
        with _connect(state_dir) as connection, connection.makefile("rb") as lines:
            connection.sendall(json.dumps(request).encode() + b"\n")
            response = json.loads(lines.readline())
    except PermissionError:
        raise InputError(f"no permission to use control socket {socket_path}; try sudo") from None
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        raise InputError(f"edged is not running with the state directory {state_dir}") from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"no valid response on control socket {socket_path} "
            f"(timeout {REQUEST_TIMEOUT_SECONDS:g} s): {error}"
        ) from None
    if "error" in response:
        raise InputError(response["error"])
    return response["result"]
