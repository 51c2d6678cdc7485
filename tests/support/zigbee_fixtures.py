"""Zigbee2MQTT device lists, the homes that `edged init` generates for them, and scenarios."""

import json
from datetime import UTC, datetime

from edged.analysis.replay_driver import ReplayDriver
from edged.config.load import parse_home
from edged.engine.engine import Engine
from edged.engine.events import AlertRaised
from edged.engine.messages import Message
from edged.interop.devices.inventory import DeviceCollector
from edged.interop.generator.home import generate_home
from tests.support.scenarios import build_announcements

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()
NIGHT = NOON + 15 * 3600
PANEL = "alarmo/state"

# By the last word of a device's name: (property, alarm value, clear value).
PROPERTIES = {
    "smoke": ("smoke", True, False),
    "CO": ("carbon_monoxide", True, False),
    "gas": ("gas", True, False),
    "leak": ("water_leak", True, False),
    "motion": ("occupancy", True, False),
    "door": ("contact", False, True),
    "window": ("contact", False, True),
    "climate": ("temperature", 70, 21),
}
ROOMS = ["Kitchen", "Hall", "Landing", "Lounge", "Bedroom", "Office", "Garage", "Bathroom"]


def generate_device_names(room_count):
    """Return names for five devices per room, two doors, a CO alarm and a gas alarm."""
    room_names = [ROOMS[n] if n < len(ROOMS) else f"Room {n}" for n in range(room_count)]
    suffixes = ["smoke", "motion", "leak", "window", "climate"]
    names = [f"{room} {suffix}" for room in room_names for suffix in suffixes]
    return [*names, "Front door", "Back door", "Boiler CO", "Meter gas"]


def build_device_list(names):
    """The payload of zigbee2mqtt/bridge/devices."""
    return json.dumps([_build_device_entry(name) for name in names]).encode()


def _build_device_entry(name):
    key, on, off = PROPERTIES[name.split()[-1]]
    exposes = [{"type": "binary", "name": key, "value_on": on, "value_off": off}]
    if key == "temperature":
        exposes = [{"type": "numeric", "name": measure} for measure in (key, "humidity")]
    return {
        "ieee_address": f"0x{name.encode().hex()}",
        "friendly_name": name,
        "definition": {"exposes": [e | {"property": e["name"], "access": 1} for e in exposes]},
    }


def build_inventory(names, panel=True):
    collector = DeviceCollector()
    collector.process_message("zigbee2mqtt/bridge/devices", build_device_list(names))
    if panel:
        collector.process_message(PANEL, b"disarmed")
    return collector.build_inventory()


def build_house_inventory(devices):
    """Return the inventory of a house of the scenario suite, with Alarmo."""
    collector = DeviceCollector()
    for topic, payload in (build_announcements(devices) | {PANEL: "disarmed"}).items():
        collector.process_message(topic, payload.encode())
    return collector.build_inventory()


def generate_zigbee_home(names, panel=True, pets=False):
    return parse_home(generate_home(build_inventory(names, panel), pets=pets).to_yaml())


class ZigbeeScenario:
    """A timeline in seconds. Each named device reports a clear state before second 0."""

    def __init__(self, home, names=(), start=NOON, panel="disarmed"):
        self._start = start
        engine = Engine(home.model_copy(update={"timezone": "UTC"}), start - 600)
        self._driver = ReplayDriver(engine, start - 600)
        self._published = []
        self.send(-600, PANEL, panel, retained=True)
        for name in names:
            self.send_clear(-590, name)

    def send(self, second, topic, payload, retained=False):
        text = payload if isinstance(payload, str) else json.dumps(payload)
        message = Message(self._start + second, topic, text.encode(), retained)
        self._published += self._driver.feed(message)
        return self

    def set_panel(self, second, state):
        return self.send(second, PANEL, state)

    def send_alarm(self, second, name):
        key, on, _ = PROPERTIES[name.split()[-1]]
        return self.send(second, f"zigbee2mqtt/{name}", {key: on})

    def send_clear(self, second, name):
        key, _, off = PROPERTIES[name.split()[-1]]
        return self.send(second, f"zigbee2mqtt/{name}", {key: off})

    def run_and_get_alert_times(self, until=900):
        """Run to second `until`, and return the time of the first message of each alert."""
        self._published += self._driver.advance_to(self._start + until)
        return {
            event.name: round(time - self._start)
            for time, event in reversed(self._published)
            if isinstance(event, AlertRaised)
        }
