"""Publishes each scenario's messages and describes the daemon's response."""

import asyncio
import json
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from textwrap import fill
from typing import Any, Literal

from amqtt.client import MQTTClient

from edged.analysis.explain import believed_at
from edged.config.load import parse_home
from edged.config.values import format_probability
from edged.demo.environment import start_environment
from edged.demo.scenario import (
    GAP_SECONDS,
    IDLE_PAYLOADS,
    SCENARIOS,
    SETTLE_SECONDS,
    SPEED_FACTOR,
    VALVE,
    Scenario,
    build_time_scaled_home,
)
from edged.engine.messages import Message
from edged.engine.wording import format_title
from edged.errors import InputError

Tone = Literal["title", "plain", "alert", "calm", "warning"]
LineWriter = Callable[[Tone, str], None]

_INDENT = " " * 9


def run_demo(write_line: LineWriter) -> bool:
    """Return False if a signal interrupted the demo."""
    try:
        asyncio.run(_run_scenarios(write_line))
    except asyncio.CancelledError:
        return False
    return True


async def _run_scenarios(write_line: LineWriter) -> None:
    # Cancellation exits start_environment, so that the daemon does not outlive the demo.
    if task := asyncio.current_task():
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(signal_number, task.cancel)
    home = build_time_scaled_home()

    def show_delivery(recipient: str, service: str, title: str) -> None:
        write_line("warning", f"  TOLD   The {recipient}, by {service}: {title}")

    async with start_environment(home, show_delivery) as (client, url):
        write_line(
            "plain",
            f"The real daemon, a broker at {url}, and a day at {SPEED_FACTOR} times the speed.",
        )
        runner = DemoRunner(client, home, write_line)
        for topic, payload in IDLE_PAYLOADS.items():
            await runner.publish(topic, payload)
        for index, scenario in enumerate(SCENARIOS):
            await runner.receive_for(GAP_SECONDS if index else 0)
            await runner.run_scenario(scenario)


class DemoRunner:
    def __init__(self, client: MQTTClient, home: str, write_line: LineWriter) -> None:
        self._client = client
        self._home = parse_home(home)
        self._write_line = write_line
        self._published: list[Message] = []
        self._peak_posteriors: dict[str, float] = {}
        self._alerted: set[str] = set()

    async def run_scenario(self, scenario: Scenario) -> None:
        self._write_line("title", f"\n{scenario.title}")
        self._peak_posteriors.clear()
        self._alerted.clear()
        for step in scenario.steps:
            await self.receive_for(step.delay_seconds)
            self._write_line("plain", f"  {step.description}.")
            await self.publish(step.topic, step.payload)
        await self.receive_for(SETTLE_SECONDS)
        if scenario.alert not in self._alerted:
            self._explain_no_alert(scenario.alert)

    async def publish(self, topic: str, payload: str) -> None:
        self._published.append(Message(time.monotonic(), topic, payload.encode()))
        await self._client.publish(topic, payload.encode(), qos=1)

    async def receive_for(self, simulated_seconds: float) -> None:
        # In Python 3.11, wait_for drops a cancellation that coincides with its result.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
        deadline = time.monotonic() + simulated_seconds / SPEED_FACTOR
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                if not (message := await self._client.deliver_message(remaining_seconds)):
                    continue
                self._handle_message(message.topic.split("/"), bytes(message.data))
                if message.topic == f"{VALVE}/set":
                    command = bytes(message.data).decode()
                    self._write_line("warning", f"  ACTION The valve gets {command}, and confirms.")
                    await self.publish(VALVE, command)

    def _handle_message(self, topic: list[str], payload: bytes) -> None:
        match topic:
            case [_, "status"] if payload == b"offline":
                raise InputError("the demo's daemon went offline before the last scenario ended")
            case [_, _, "state", name]:
                self._peak_posteriors[name] = max(
                    self._peak_posteriors.get(name, 0), json.loads(payload)["posterior"]
                )
            case [_, _, "alerts", name]:
                self._alerted.add(name)
                self._explain_alert(json.loads(payload))

    def _explain_alert(self, alert: dict[str, Any]) -> None:
        self._write_line("alert", f"  ALERT  {alert['title']}")
        self._write_line(
            "plain", fill(alert["message"], 80, initial_indent=_INDENT, subsequent_indent=_INDENT)
        )
        alone = ", ".join(
            f"{entry['sensor']} {format_probability(entry['alone'])}"
            for entry in alert["evidence"]
            if entry["state"] == "alarm"
        )
        posterior = format_probability(alert["posterior"])
        self._write_line("plain", f"{_INDENT}The {alert['opened_by']} opened it, at {posterior}.")
        self._write_line("plain", f"{_INDENT}Each alone: {alone}.")

    def _explain_no_alert(self, name: str) -> None:
        peak = format_probability(self._peak_posteriors.get(name, 0))
        threshold = format_probability(self._home.alerts[name].threshold)
        self._write_line(
            "calm", f"  NO ALERT  {format_title(name)} peaked at {peak}; it alerts at {threshold}."
        )
        # Only an alert payload has cause posteriors, so compute them as `edged explain` does.
        explanation = believed_at(self._home, self._published, time.monotonic())
        candidate_causes = {
            cause
            for sensor in self._home.sensors.values()
            if name in sensor.detects
            for cause in sensor.detects
        }
        probabilities = {
            c: p
            for c, p in explanation.causes.items()
            if c in candidate_causes and isinstance(p, float)
        }
        most_probable_cause = max(probabilities, key=probabilities.__getitem__)
        probability = format_probability(probabilities[most_probable_cause])
        self._write_line(
            "plain", f"            The likeliest cause: {most_probable_cause}, {probability}."
        )
