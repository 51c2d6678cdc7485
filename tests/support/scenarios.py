"""Timelines that a preset home must and must not alert on.

Times are seconds from the
scenario's start; every device reports its cached state hourly from t = -3590, as Zigbee2MQTT does.

Event                               Meaning
[t, DEVICE, "on" | "off"]           the device reports an alarm or a clear
[t, DEVICE, {KEY: VALUE}]           the device reports these attributes
[t, DEVICE, "mute"]                 the device stops its hourly reports
[t, "panel", STATE]                 Alarmo publishes STATE
[t, TOPIC, PAYLOAD, retained=false] a raw message; TOPIC contains "/"

Expectation                         Meaning
alerts: {"A|B": t}                  A or B alerts in [0, t]. Any other alert is a failure
min_incidents, max_alerts           counts over all alerts
active_at: t                        an incident is open at t
advisories: [{type, by, sensor}]    each is published by then, and lists `sensor` if that is given
max_advisories                      count over all advisories
"""

import json
from datetime import UTC, datetime

from edged.analysis.replay import replay
from edged.engine.messages import Message
from tests.support.engine_harness import CASES

SUITE = json.loads((CASES / "scenarios.json").read_text())
START_TIMES = {
    "day": datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp(),
    "night": datetime(2027, 1, 5, 2, tzinfo=UTC).timestamp(),
}
# Device type: Zigbee2MQTT property, alarm value, clear value.
ZIGBEE_TYPES = {
    "smoke": ("smoke", True, False),
    "co": ("carbon_monoxide", True, False),
    "water": ("water_leak", True, False),
    "motion": ("occupancy", True, False),
    "contact": ("contact", False, True),
    "climate": ("temperature", 70, 21),
}


def get_glass_topic(name):
    return f"ring/site/alarm/{name.replace(' ', '_')}/glassbreak/state"


def build_device_list(devices):
    entries = []
    for index, (name, device_type) in enumerate(devices.items(), 1):
        if device_type not in ZIGBEE_TYPES:
            continue
        key, alarm_value, clear_value = ZIGBEE_TYPES[device_type]
        if device_type == "climate":
            exposes = [{"type": "numeric", "name": item} for item in (key, "humidity")]
        else:
            # Zigbee2MQTT defines value_on of a contact as false, which is open.
            exposes = [
                {"type": "binary", "name": key, "value_on": alarm_value, "value_off": clear_value}
            ]
            exposes += [
                {"type": "binary", "name": item, "value_on": True, "value_off": False}
                for item in ("tamper", "battery_low")
            ]
        exposes.append({"type": "numeric", "name": "battery", "unit": "%"})
        exposes = [item | {"property": item["name"], "access": 1} for item in exposes]
        entries.append(
            {
                "ieee_address": f"0x{index:016x}",
                "friendly_name": name,
                "type": "EndDevice",
                "power_source": "Battery",
                "definition": {"exposes": exposes},
            }
        )
    return entries


def build_announcements(devices):
    announcements = {
        "zigbee2mqtt/bridge/devices": json.dumps(build_device_list(devices)),
        "zigbee2mqtt/bridge/state": '{"state":"online"}',
    }
    for name in (name for name, device_type in devices.items() if device_type == "glass"):
        identifier = name.replace(" ", "_")
        announcements[f"homeassistant/binary_sensor/{identifier}/config"] = json.dumps(
            {
                "name": name,
                "device_class": "safety",
                "state_topic": get_glass_topic(name),
                "device": {"ids": [identifier], "name": name},
            }
        )
    return announcements


def build_messages(devices, scenario):
    """Return (t, topic, payload, retained) tuples in time order."""
    messages = [
        (-3600, topic, payload, True) for topic, payload in build_announcements(devices).items()
    ]
    if scenario["mode"]:
        messages.append((-3600, "alarmo/state", scenario["mode"], True))
    states = {}
    for name, device_type in devices.items():
        key, _, clear_value = ZIGBEE_TYPES.get(device_type, ("state", "ON", "OFF"))
        extra = (
            {"humidity": 45}
            if device_type == "climate"
            else {"tamper": False, "battery_low": False}
        )
        states[name] = {key: clear_value, "battery": 90, **extra}
    reports = [
        [t, name, "report"] for t in range(-3590, int(scenario["until"]), 3600) for name in devices
    ]
    muted = set()
    for t, target, value, *retained in sorted(
        [*reports, *scenario["events"]], key=lambda event: event[0]
    ):
        if target == "panel" or "/" in target:
            payload = value if isinstance(value, str) else json.dumps(value)
            messages.append(
                (t, "alarmo/state" if target == "panel" else target, payload, any(retained))
            )
            continue
        if value == "mute":
            muted.add(target)
        if target in muted:
            continue
        key, alarm_value, clear_value = ZIGBEE_TYPES.get(devices[target], ("state", "ON", "OFF"))
        if isinstance(value, dict):
            states[target] |= value
        elif value != "report":
            states[target][key] = alarm_value if value == "on" else clear_value
        if devices[target] == "glass":
            messages.append((t, get_glass_topic(target), states[target][key], False))
        else:
            messages.append((t, f"zigbee2mqtt/{target}", json.dumps(states[target]), False))
    return messages


def find_failures(expected, published):
    alerts = [(t, payload) for t, kind, _, payload in published if kind == "alerts"]
    advisories = [(t, payload) for t, kind, _, payload in published if kind == "advisories"]
    failures, allowed_names = [], set()
    for names, deadline in expected.get("alerts", {}).items():
        allowed_names.update(names.split("|"))
        first_time = min(
            (t for t, alert in alerts if alert["alert"] in names.split("|")), default=None
        )
        if first_time is None or not 0 <= first_time <= deadline:
            failures.append(
                f"expected {names} by {deadline} s, got "
                + ("none" if first_time is None else f"{first_time:g} s")
            )
    if unexpected := {alert["alert"] for _, alert in alerts} - allowed_names:
        failures.append(f"unexpected alert: {', '.join(sorted(unexpected))}")
    if len({alert["incident"] for _, alert in alerts}) < expected.get("min_incidents", 0):
        failures.append(f"expected {expected['min_incidents']} incidents")
    if len(alerts) > expected.get("max_alerts", len(alerts)):
        failures.append(f"{len(alerts)} alerts, expected at most {expected['max_alerts']}")
    if "active_at" in expected:
        states = {
            topic: payload
            for t, kind, topic, payload in published
            if kind == "state" and t <= expected["active_at"]
        }
        if not any(state["active"] for state in states.values()):
            failures.append(f"no incident is open at {expected['active_at']} s")
    for item in expected.get("advisories", []):
        if not any(
            advisory["type"] == item["type"]
            and t <= item["by"]
            and ("sensor" not in item or item["sensor"] in advisory["sensors"])
            for t, advisory in advisories
        ):
            failures.append(f"no {item['type']} advisory by {item['by']} s")
    if len(advisories) > expected.get("max_advisories", len(advisories)):
        failures.append(
            f"{len(advisories)} advisories, expected at most {expected['max_advisories']}"
        )
    return failures


def build_home_data(devices, pets=False):
    """Return a preset home for `devices` with only the keys that an owner must write."""
    sensors = {}
    for name, device_type in devices.items():
        topic = get_glass_topic(name) if device_type == "glass" else f"zigbee2mqtt/{name}"
        kind = "heat" if device_type == "climate" else device_type
        sensors[name.lower().replace(" ", "_")] = {
            "kind": kind,
            "name": name,
            "room": name.rsplit(" ", 1)[0],
            "topic": topic,
        }
    panel = {"kind": "panel", "topic": "alarmo/state"}
    return {
        "preset": "residential",
        "pets": pets,
        "timezone": "UTC",
        "context": {"panel": panel},
        "sensors": sensors,
    }


def replay_scenario(home, devices, scenario):
    """Return (t, topic kind, topic, payload) for each message that edged would publish."""
    start = START_TIMES[scenario["start"]]
    messages = (
        Message(start + t, topic, payload.encode(), retained)
        for t, topic, payload, retained in build_messages(devices, scenario)
    )
    return [
        (row.time - start, row.topic.split("/")[2], row.topic, row.payload)
        for row in replay(home, messages, start + scenario["until"])
    ]
