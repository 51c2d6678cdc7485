"""A small preset home on a fake clock. Each topic is its sensor's name, and time 0 is noon."""

import json

from edged.engine.events import AdvisoryRaised
from tests.support.engine_harness import EngineHarness

SENSORS = {
    "kitchen_smoke": {"kind": "smoke", "room": "kitchen"},
    "hall_smoke": {"kind": "smoke", "room": "hall"},
    "bedroom_smoke": {"kind": "smoke", "room": "bedroom"},
    "lounge_climate": {"kind": "heat", "room": "lounge", "above": 57, "unit": "°C"},
    "boiler_co": {"kind": "co"},
    "sink": {"kind": "water", "room": "kitchen"},
    "washer": {"kind": "water", "room": "utility"},
    "front_door": {"kind": "contact"},
    "back_door": {"kind": "contact"},
    "bedroom_window": {"kind": "contact"},
    "lounge_glass": {"kind": "glass"},
    "hall_motion": {"kind": "motion", "room": "hall"},
    "lounge_motion": {"kind": "motion", "room": "lounge"},
}


def build_preset_text(sensor_keys=None, **home_keys):
    sensors = {
        name: {"topic": name} | keys | (sensor_keys or {}).get(name, {})
        for name, keys in SENSORS.items()
    }
    context = {"panel": {"kind": "panel", "topic": "panel"}}
    home = {"preset": "residential", "timezone": "Etc/GMT-12", "context": context}
    return json.dumps(home | {"sensors": sensors} | home_keys)


def create_preset_house(mode="disarmed", sensor_keys=None, **home_keys):
    quiet = dict.fromkeys(SENSORS, "off") | {"lounge_climate": 20}
    harness = EngineHarness(build_preset_text(sensor_keys, **home_keys))
    return harness.at(0, retained=True, panel=mode, **quiet).at(0)


def get_advisories(harness, advisory_type=None):
    """Return the (time, payload) of each advisory."""
    entries = (entry for entry in harness.published if isinstance(entry.event, AdvisoryRaised))
    return [(time, event.payload) for time, event in entries if advisory_type in (None, event.name)]


def get_openings(harness):
    """Return the (time, alert) of the first alert of each incident."""
    openings = {}
    for (time, name, _), alert in zip(harness.alert_log, harness.alerts, strict=True):
        openings.setdefault(alert["incident"], (time, name))
    return list(openings.values())
