"""The control socket's client for asyncio."""

import asyncio
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from edged.daemon import paths
from edged.daemon.schemas import Request
from edged.errors import InputError

MAX_RESPONSE_BYTES = 256 << 20


class DaemonUnavailableError(InputError):
    """The daemon is not running, or did not respond. A command may still have taken effect."""


async def send_request(state_dir: Path, request: Request, timeout_seconds: float) -> Any:
    """Return the result. Raises InputError if the daemon refuses `request`."""
    socket_path = paths.get_socket_path(state_dir)
    try:
        async with asyncio.timeout(timeout_seconds):
            with paths.open_socket_address(socket_path) as address:
                reader, writer = await asyncio.open_unix_connection(
                    address, limit=MAX_RESPONSE_BYTES
                )
            with closing(writer):
                writer.write(to_json(request) + b"\n")
                response = from_json(await reader.readline())
    except PermissionError:
        raise DaemonUnavailableError(f"no permission to use control socket {socket_path}") from None
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        message = f"edged is not running with the state directory {state_dir}"
        raise DaemonUnavailableError(message) from None
    except (OSError, ValueError):
        message = f"edged gave no response on {socket_path} (timeout {timeout_seconds:g} s)"
        raise DaemonUnavailableError(message) from None
    if "error" in response:
        raise InputError(response["error"])
    return response["result"]
