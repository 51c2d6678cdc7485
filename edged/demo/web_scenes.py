"""What the devices of the web demo's house publish, with no expected outcome."""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple
from zlib import crc32

from edged.config.schema import Home

COMMAND = "command"  # in place of a sensor's name

# A sensor's value, `offline` or `online`; or a command.
Value = bool | float | str | Mapping[str, object]
# Seconds since the previous step, the sensor, and the value.
Step = tuple[float, str, Value]

ARM_AWAY = {"action": "arm", "mode": "away"}
DISARM = {"action": "disarm"}


class Script(NamedTuple):
    title: str
    description: str
    steps: list[Step]


SCRIPTS = {
    "toast": Script(
        "Burnt toast",
        "The kitchen smoke alarm sounds for 15 seconds",
        [(0, "kitchen_smoke", True), (15, "kitchen_smoke", False)],
    ),
    "fire": Script(
        "Pan fire",
        "Smoke in the kitchen, then in the hall, and the temperature climbs",
        [
            (0, "kitchen_smoke", True),
            (5, "hall_smoke", True),
            (3, "kitchen_heat", 59.0),
            (4, "kitchen_heat", 66.0),
            (6, "landing_smoke", True),
            (50, "kitchen_heat", 31.0),
            (15, "kitchen_smoke", False),
            (8, "hall_smoke", False),
            (4, "landing_smoke", False),
        ],
    ),
    "cat": Script(
        "The cat",
        "Everyone leaves, and the cat crosses the lounge",
        [(0, COMMAND, ARM_AWAY), (12, "lounge_motion", True), (10, "lounge_motion", False)],
    ),
    "burglar": Script(
        "Burglar",
        "Everyone leaves, the back door opens, and nobody disarms",
        [
            (0, COMMAND, ARM_AWAY),
            (12, "back_door", True),
            (3, "hall_motion", True),
            (30, "hall_motion", False),
            (5, "back_door", False),
        ],
    ),
    "pipe": Script(
        "Burst pipe",
        "Water reaches the washing machine's sensor, and then the sink's",
        [(0, "washer", True), (6, "sink", True), (150, "sink", False), (20, "washer", False)],
    ),
    "offline": Script(
        "Dead sensor",
        "The landing smoke alarm drops off the network for a minute",
        [(0, "landing_smoke", "offline"), (60, "landing_smoke", "online")],
    ),
}


def read_home_text() -> str:
    return (files("edged.demo") / "web_home.yaml").read_text("utf-8")


def list_idle_steps(home: Home) -> list[Step]:
    return [(0, name, 21.0 if spec.is_numeric else False) for name, spec in home.sensors.items()]


def build_message(home: Home, name: str, value: Value) -> tuple[str, bytes]:
    """Return the topic and payload, as Zigbee2MQTT would publish them."""
    if name == COMMAND:
        return f"edged/{home.name}/command", json.dumps(value).encode()
    sensor = home.sensors[name]
    if isinstance(value, str):
        return f"{sensor.topic[0]}/availability", json.dumps({"state": value}).encode()
    payload = {
        sensor.field: not value if sensor.kind == "contact" else value,
        "battery": 45 + crc32(name.encode()) % 56,
    }
    return sensor.topic[0], json.dumps(payload).encode()
