"""Serves the console with uvicorn."""

import socket
import sys
from collections.abc import Callable

import uvicorn

from edged.errors import InputError
from edged.web.app import build_app
from edged.web.console import Console
from edged.web.credentials import Credentials
from edged.web.options import ConsoleOptions


class ConsoleServer(uvicorn.Server):
    def __init__(self, console: Console) -> None:
        config = uvicorn.Config(
            build_app(console),
            loop="asyncio",
            ws="none",
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._console = console

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._console.is_stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._console.is_stopping = True  # ends the event streams
        self._console.link.notify_subscribers(None)
        await super().shutdown(sockets)


async def serve_console(options: ConsoleOptions, write_line: Callable[[str], None]) -> None:
    """Run until SIGTERM or SIGINT."""
    host, port = options.host, options.port
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    with listener:
        # Accepted sockets inherit it. asyncio sets it only for a socket that states its protocol.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        credentials = Credentials(options.data_dir, options.password)
        if password := credentials.generated_password:
            write_line(f"The password is {password}")
            write_line(f"It is shown only now. For a new one, delete {credentials.path}.")
        console = Console(options, credentials)
        address = f"[{host}]" if is_ipv6 else host
        write_line(f"The console is at http://{address}:{port}{options.path_prefix}/")
        sys.setswitchinterval(0.001)  # the longest that an analysis can delay a request at a time
        await ConsoleServer(console).serve([listener])
    if console.fault:
        raise console.fault
