"""`edged demo --web`: the real daemon and console, with a simulated past and scenes to play."""

import asyncio
import secrets
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from amqtt.client import MQTTClient

from edged.config.load import parse_home
from edged.config.schema import Home
from edged.daemon import paths
from edged.daemon.settings import Settings
from edged.demo import web_scenes
from edged.demo.environment import start_environment
from edged.demo.web_history import CYCLE_DAYS, generate_messages, write_history
from edged.demo.web_scenes import COMMAND, DISARM, SCRIPTS, Step
from edged.web.options import ConsoleOptions, Scene
from edged.web.server import serve_console

REPORT_INTERVAL_SECONDS = 600.0


class ScenePlayer:
    """Plays one scene at a time, each from a quiet house."""

    def __init__(self, client: MQTTClient, home: Home) -> None:
        self._client = client
        self._home = home
        self._task: asyncio.Task[None] | None = None

    def play(self, steps: list[Step]) -> None:
        self.stop()
        self._task = asyncio.create_task(self._publish_scene(steps))

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _publish_scene(self, steps: list[Step]) -> None:
        idle = web_scenes.list_idle_steps(self._home)
        online: list[Step] = [(0, name, "online") for name in self._home.sensors]
        resolve: list[Step] = [
            (0, COMMAND, {"action": "resolve", "alert": name, "by": "the demo"})
            for name in self._home.alerts
        ]
        await self._publish_steps([*online, *idle, (0, COMMAND, DISARM), *resolve, *steps])
        while True:
            await asyncio.sleep(REPORT_INTERVAL_SECONDS)
            await self._publish_steps(idle)

    async def _publish_steps(self, steps: list[Step]) -> None:
        for delay_seconds, name, value in steps:
            await asyncio.sleep(delay_seconds)
            await self._client.publish(*web_scenes.build_message(self._home, name, value), qos=0)


def run_web_demo(port: int, write_line: Callable[[str], None]) -> None:
    with suppress(asyncio.CancelledError):
        asyncio.run(_serve_demo(port, write_line))


async def _serve_demo(port: int, write_line: Callable[[str], None]) -> None:
    # Cancellation exits start_environment, so that the daemon does not outlive the demo.
    if task := asyncio.current_task():
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(signal_number, task.cancel)
    text = web_scenes.read_home_text()
    home, directories = parse_home(text), []

    def store_history(directory: Path) -> None:
        directories.append(directory)
        messages = generate_messages(home, CYCLE_DAYS, time.time())
        write_history(directory / paths.STORE_NAME, home, messages)

    def show_delivery(recipient: str, service: str, title: str) -> None:
        write_line(f"Told the {recipient}, by {service}: {title}")

    write_line(f"Simulating {CYCLE_DAYS} days of history...")
    async with start_environment(text, show_delivery, store_history) as (client, url):
        player, directory = ScenePlayer(client, home), directories[0]
        scenes = {
            name: Scene(script.title, script.description, partial(player.play, script.steps))
            for name, script in SCRIPTS.items()
        }
        scenes["quiet"] = Scene("All quiet", "Every sensor clears", partial(player.play, []))
        password = f"demo-{secrets.token_hex(3)}"
        settings = Settings.model_construct(broker=url, protocol="3.1.1")
        options = ConsoleOptions(
            directory,
            directory / "web",
            settings,
            directory,
            port=port,
            password=password,
            scenes=scenes,
        )
        await client.unsubscribe(["edged/status", "edged/demo/#"])
        player.play([])
        write_line(f"The password is {password}. Ctrl-C ends the demo.")
        try:
            await serve_console(options, write_line)
        finally:
            player.stop()
