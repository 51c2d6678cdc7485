"""An embedded broker on loopback, `edged run` as a subprocess, and a client."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from amqtt.broker import Broker
from amqtt.client import MQTTClient

from edged.demo.recipients import DeliveryCallback, start_recipients
from edged.errors import InputError

START_TIMEOUT_SECONDS = 60


@asynccontextmanager
async def start_environment(
    home: str,
    on_delivery: DeliveryCallback,
    prepare_directory: Callable[[Path], None] = lambda _state_dir: None,
) -> AsyncIterator[tuple[MQTTClient, str]]:
    """Yield a client subscribed to the daemon's topics, and the broker's URL."""
    logging.disable()  # amqtt reports every ordinary disconnection
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="edged-demo-")))
        url = await stack.enter_async_context(_start_broker())
        client = MQTTClient(config={"auto_reconnect": False, "plugins": {}})
        await client.connect(url)
        stack.push_async_callback(client.disconnect)
        await client.subscribe([("edged/status", 1), ("edged/demo/#", 1), ("+/+/set", 1)])
        (directory / "demo.yaml").write_text(home, "utf-8")
        prepare_directory(directory)
        await stack.enter_async_context(start_recipients(directory, on_delivery))
        await stack.enter_async_context(_start_daemon(directory, url))
        try:
            await asyncio.wait_for(_wait_until_online(client), START_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"the demo's daemon did not come online within {START_TIMEOUT_SECONDS} s"
            ) from None
        yield client, url


@asynccontextmanager
async def _start_broker() -> AsyncIterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": {"default": {"bind": address}}, "plugins": anonymous})
    await broker.start()
    try:
        yield f"mqtt://{address}"
    finally:
        await broker.shutdown()


@asynccontextmanager
async def _start_daemon(directory: Path, url: str) -> AsyncIterator[None]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "edged", "run", directory / "demo.yaml", "--broker", url),
        *("--state-dir", directory, "--protocol", "3.1.1", "--log-level", "error"),
        # Do not inherit the settings of a real installation, such as its password.
        env={name: value for name, value in os.environ.items() if name[:6].upper() != "EDGED_"}
        | {"no_proxy": "*"},
    )
    try:
        yield
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def _wait_until_online(client: MQTTClient) -> None:
    while (message := await client.deliver_message()) is None or message.data != b"online":
        pass
