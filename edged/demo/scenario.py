"""The messages that the demo's devices publish, with no expected probability or outcome."""

import re
from importlib.resources import as_file, files
from typing import NamedTuple

from edged.config.load import expand_home
from edged.config.values import parse_duration
from edged.interop.yaml_writer import format_document

SPEED_FACTOR = 30

NIGHT = "demo/night"
PANEL = "alarmo/state"
KITCHEN = "zigbee2mqtt/Kitchen smoke"
HALL = "zigbee2mqtt/Hall smoke"
CLIMATE = "zigbee2mqtt/Kitchen climate"
DOOR = "zigbee2mqtt/Back door"
MOTION = "zigbee2mqtt/Lounge motion"
SINK = "zigbee2mqtt/Sink"
VALVE = "zigbee2mqtt/Valve"
COMMAND = "edged/demo/command"

IDLE_PAYLOADS = {
    NIGHT: "off",
    PANEL: "disarmed",
    KITCHEN: '{"smoke": false}',
    HALL: '{"smoke": false}',
    CLIMATE: '{"temperature": 21}',
    DOOR: '{"contact": true}',
    MOTION: '{"occupancy": false}',
    SINK: '{"water_leak": false}',
}


class ScenarioStep(NamedTuple):
    delay_seconds: float  # simulated time since the previous step
    description: str
    topic: str
    payload: str


class Scenario(NamedTuple):
    title: str
    alert: str
    steps: list[ScenarioStep]


# Simulated time after a scenario's last step: until its result is shown, then until the next one.
# Their sum exceeds the home's `window`, so no scenario inherits the alarms of an earlier one.
SETTLE_SECONDS = 35
GAP_SECONDS = 35

SCENARIOS = [
    Scenario(
        "Breakfast: burnt toast",
        "fire",
        [
            ScenarioStep(15, "The kitchen smoke alarm sounds", KITCHEN, '{"smoke": true}'),
            ScenarioStep(20, "It stops after 20 seconds", KITCHEN, IDLE_PAYLOADS[KITCHEN]),
        ],
    ),
    Scenario(
        "Noon: the cat has the house to itself",
        "intruder",
        [
            ScenarioStep(5, "The panel is armed", PANEL, "armed_away"),
            ScenarioStep(90, "Something moves in the lounge", MOTION, '{"occupancy": true}'),
            ScenarioStep(40, "It lies down; the door stayed shut", MOTION, IDLE_PAYLOADS[MOTION]),
        ],
    ),
    Scenario(
        "Dinner: a pan catches fire",
        "fire",
        [
            ScenarioStep(0, "The panel is disarmed", PANEL, IDLE_PAYLOADS[PANEL]),
            ScenarioStep(65, "The kitchen smoke alarm sounds", KITCHEN, '{"smoke": true}'),
            ScenarioStep(10, "The hall smoke alarm joins in", HALL, '{"smoke": true}'),
            ScenarioStep(10, "The kitchen reaches 62 degrees", CLIMATE, '{"temperature": 62}'),
            ScenarioStep(
                20, "A lid goes on, and the kitchen clears", KITCHEN, IDLE_PAYLOADS[KITCHEN]
            ),
            ScenarioStep(2, "So does the hall", HALL, IDLE_PAYLOADS[HALL]),
        ],
    ),
    Scenario(
        "Night: a burglar, with everyone away",
        "intruder",
        [
            ScenarioStep(0, "Night falls", NIGHT, "on"),
            ScenarioStep(0, "The panel is armed", PANEL, "armed_away"),
            ScenarioStep(80, "The back door opens", DOOR, '{"contact": false}'),
            ScenarioStep(5, "Something moves; nobody disarms", MOTION, '{"occupancy": true}'),
        ],
    ),
    Scenario(
        "Dawn: a pipe bursts, and the owner sleeps through the phone",
        "leak",
        [
            ScenarioStep(0, "The floor under the sink is wet", SINK, '{"water_leak": true}'),
            ScenarioStep(
                135,
                "The neighbour acknowledges",
                COMMAND,
                '{"action": "ack", "alert": "leak", "by": "the neighbour"}',
            ),
        ],
    ),
]


def build_time_scaled_home() -> str:
    """Divide every duration by SPEED_FACTOR. Probabilities depend only on their ratios."""
    with as_file(files("edged.demo") / "home.yaml") as path:
        text = format_document(expand_home(path))
    return re.sub(
        r"\b\d+(s|min|h|d|y)\b", lambda match: f"{parse_duration(match[0]) / SPEED_FACTOR}s", text
    )
