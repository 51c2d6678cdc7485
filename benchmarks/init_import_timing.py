"""Times `edged init` and `edged import` as whole commands, at a usual size and at ten times it.

python -m benchmarks.init_import_timing
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from edged.config.load import load_home
from tests.support.broker import Broker
from tests.support.zigbee_fixtures import build_device_list, generate_device_names

DISCOVERY_SECONDS = 1.0
RUN_COUNT = 5


def publish_discovery(broker, room_count):
    """Publish a device list and eight discovery messages per device; return the device count."""
    client, names = broker.connect_client(), generate_device_names(room_count)
    client.publish("zigbee2mqtt/bridge/devices", build_device_list(names), retain=True)
    for device_index, name in enumerate(names):
        for entity in range(8):
            config = {"name": f"Setting {entity}", "state_topic": f"zigbee2mqtt/{name}"}
            config["device"] = {"identifiers": [f"zigbee2mqtt_{device_index}"], "name": name}
            config["availability"] = [{"topic": "zigbee2mqtt/bridge/state"}]
            topic = (
                f"homeassistant/{('sensor', 'number')[entity % 2]}/{device_index}/{entity}/config"
            )
            client.publish(topic, config, retain=True)
    return len(names)


def build_configuration(sensor_count):
    """Return Home Assistant YAML with ten observations and 100 unrelated lines per sensor."""

    def build_observation(sensor, n):
        entity = f"sensor.s{sensor}_{n}"
        return {"prob_given_true": 0.7, "prob_given_false": 0.2} | [
            {"platform": "state", "entity_id": entity, "to_state": "on"},
            {"platform": "numeric_state", "entity_id": entity, "above": n},
            {"platform": "template", "value_template": f"{{{{ states('{entity}')|float > 1 }}}}"},
        ][n % 3]

    bayesian = [
        {"platform": "bayesian", "name": f"Event {sensor}", "prior": 0.2}
        | {"observations": [build_observation(sensor, n) for n in range(10)]}
        for sensor in range(sensor_count)
    ]
    others = [{"alias": f"Rule {n}", "mode": "single"} for n in range(50 * sensor_count)]
    return yaml.safe_dump({"automation": others, "binary_sensor": bayesian})


def build_network(variable_count):
    """A ladder of three-state variables, each with the two before it as parents."""
    lines = [f"variable v{n} {{ type discrete [3] {{a, b, c}}; }}" for n in range(variable_count)]
    for n in range(variable_count):
        parents = [f"v{parent}" for parent in range(max(0, n - 2), n)]
        lines.append(f"probability (v{n} | {', '.join(parents)}) {{ default 0.2 0.3 0.5; }}")
    return "\n".join(lines)


def time_command(title, directory, *arguments, excluded_seconds=0.0):
    output_path, times = directory / "home.yaml", []
    for _ in range(RUN_COUNT):
        output_path.unlink(missing_ok=True)
        command = [
            sys.executable,
            "-m",
            "edged",
            *map(str, arguments),
            "--out",
            output_path,
            "--json",
        ]
        start = time.perf_counter()
        json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        times.append(time.perf_counter() - start - excluded_seconds)
    home = load_home(output_path)
    print(f"{title}: {statistics.median(times):.2f} s", end=" ")
    print(f"({len(home.causes)} causes, {len(home.sensors)} sensors)")


def main():
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as name, Broker(directory := Path(name)) as broker:
            title = f"init, {publish_discovery(broker, 8 * scale)} devices, beyond --seconds"
            time_command(
                title,
                directory,
                "init",
                "--broker",
                broker.url,
                "--seconds",
                DISCOVERY_SECONDS,
                excluded_seconds=DISCOVERY_SECONDS,
            )
            (path := directory / "configuration.yaml").write_text(build_configuration(5 * scale))
            time_command(f"import, {5 * scale} Bayesian sensors", directory, "import", path)
            (path := directory / "ladder.bif").write_text(build_network(50 * scale))
            time_command(f"import, {50 * scale} variables", directory, "import", path)


if __name__ == "__main__":
    main()
