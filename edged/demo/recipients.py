"""Real servers on loopback for the demo's recipients: ntfy if it is installed, and SMTP."""

import asyncio
import email
import email.policy
import json
import os
import shutil
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from aiosmtpd.smtp import SMTP, Envelope

START_TIMEOUT_SECONDS = 10

# Called with the recipient's name, the service and the title.
DeliveryCallback = Callable[[str, str, str], None]


@asynccontextmanager
async def start_recipients(directory: Path, on_delivery: DeliveryCallback) -> AsyncIterator[None]:
    """Write the files `owner` and `neighbour`, with their URLs, to `directory`."""
    handler = _MailHandler(on_delivery)
    smtp_server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(handler, hostname="localhost"), "127.0.0.1", 0
    )
    async with AsyncExitStack() as stack:
        stack.callback(smtp_server.close)
        port = smtp_server.sockets[0].getsockname()[1]
        for name in ("owner", "neighbour"):
            url = f"mailto://127.0.0.1:{port}?from=edged@example.org&to={name}@example.org"
            (directory / name).write_text(url)
        if program := shutil.which("ntfy"):
            with suppress(TimeoutError):  # the owner then gets email
                url = await stack.enter_async_context(_start_ntfy(program, directory, on_delivery))
                (directory / "owner").write_text(url)
        yield


class _MailHandler:
    def __init__(self, on_delivery: DeliveryCallback) -> None:
        self._on_delivery = on_delivery

    async def handle_DATA(self, _server: object, _session: object, envelope: Envelope) -> str:
        content = envelope.original_content or b""
        subject = email.message_from_bytes(content, policy=email.policy.default)["Subject"]
        self._on_delivery(envelope.rcpt_tos[0].partition("@")[0], "email", str(subject))
        return "250 OK"


@asynccontextmanager
async def _start_ntfy(
    program: str, directory: Path, on_delivery: DeliveryCallback
) -> AsyncIterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Its own file and environment, since an installed server may forward to a public one.
    (config_path := directory / "ntfy.conf").write_text("web-root: disable\n")
    process = await asyncio.create_subprocess_exec(
        *(program, "serve", "--config", config_path, "--listen-http", f"127.0.0.1:{port}"),
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
        env={name: value for name, value in os.environ.items() if not name.startswith("NTFY_")},
    )
    try:
        reader, writer = await asyncio.wait_for(_connect_when_ready(port), START_TIMEOUT_SECONDS)
        writer.write(b"GET /owner/json HTTP/1.0\r\n\r\n")
        task = asyncio.create_task(_read_messages(reader, on_delivery))
        try:
            yield f"ntfy://127.0.0.1:{port}/owner?mode=private"
        finally:
            task.cancel()
            writer.close()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def _connect_when_ready(port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    while True:
        with suppress(ConnectionError):
            return await asyncio.open_connection("127.0.0.1", port)
        await asyncio.sleep(0.05)


async def _read_messages(reader: asyncio.StreamReader, on_delivery: DeliveryCallback) -> None:
    async for line in reader:
        if line.startswith(b"{") and (event := json.loads(line))["event"] == "message":
            on_delivery("owner", f"ntfy at priority {event.get('priority', 3)}", event["title"])
