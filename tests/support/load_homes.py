"""Homes and payloads that load the daemon, for its tests and benchmarks/flood.py."""

import json
from itertools import combinations


def build_flooded_home(topic_count):
    """Each smoke alarm alerts. No other sensor can reach its alert's threshold."""
    motion = {"detects": {"burglar": 0.001}, "false_alarm": {"prior": 0.4}}
    return {
        "home": "flooded",
        "causes": {"fire": {"prior": 0.001}, "burglar": {"prior": 1e-6}},
        "sensors": {
            "smoke": {"topic": "smoke", "kind": "smoke", "hold": "0s", "detects": {"fire": 0.9}},
            "camera": {"topic": "camera/#", "field": "motion", **motion},
            "loft": {"topic": "zigbee2mqtt/Loft smoke", "bridge": "zigbee2mqtt", "field": "smoke"}
            | motion,
            **{f"motion{n}": {"topic": f"motion/{n}", **motion} for n in range(topic_count)},
        },
        "alerts": {"fire": {"threshold": 0.5, "backstop": "60s"}, "burglar": {"threshold": 0.5}},
    }


def build_dense_home(cause_count=19):
    """Every pair of causes shares a sensor. With 19, the home is about the densest that loads."""
    return {
        "home": "dense",
        "causes": {f"cause{n}": {"prior": 0.01} for n in range(cause_count)},
        "sensors": {
            f"sensor{first}_{second}": {
                "topic": f"dense/{first}/{second}",
                "hold": "0s",
                "detects": {f"cause{first}": 0.5, f"cause{second}": 0.5},
                "false_alarm": {"prior": 0.01},
            }
            for first, second in combinations(range(cause_count), 2)
        },
        "alerts": {"cause0": {"threshold": 0.5}},
    }


def build_device_list(detector_name, other_count):
    """A Zigbee2MQTT device list with one smoke detector, and 10 kB for each other device."""
    numeric = {"type": "numeric", "name": "power", "access": 5, "description": "x" * 30}
    smoke = {"type": "binary", "name": "smoke", "property": "smoke"}
    devices = [(detector_name, [smoke])]
    devices += [(f"Plug {number}", [numeric] * 100) for number in range(other_count)]
    return json.dumps(
        [
            {
                "ieee_address": f"0x{n:016x}",
                "friendly_name": name,
                "definition": {"exposes": exposes},
            }
            for n, (name, exposes) in enumerate(devices, 1)
        ]
    ).encode()
