"""Runs every Zigbee2MQTT definition and Z-Wave notification through `init` and `replay`.

npm install --prefix DIRECTORY zigbee-herdsman-converters @zwave-js/core
python -m benchmarks.catalogue DIRECTORY
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.harness import catalogue_oracle as oracle
from benchmarks.init_import_timing import DISCOVERY_SECONDS, RUN_COUNT, time_command
from edged import believed_at, parse_home, replay
from edged.engine.messages import Message
from edged.interop.devices.inventory import DeviceCollector
from edged.interop.generator.home import generate_home
from tests.support.broker import Broker
from tests.support.zigbee_fixtures import NOON

ALERTS = {"smoke": "fire", "heat": "fire", "co": "carbon_monoxide", "gas": "gas_leak"}
ALERTS["water"] = "leak"
ALERT_DEADLINE_SECONDS = 120
TIMED_DEVICE_COUNT = 500
PASSED = "passed"


def export_catalogue(directory):
    script = Path(__file__).parent / "harness" / "export_catalogue.js"
    environment = os.environ | {"NODE_PATH": str(directory.resolve() / "node_modules")}
    return json.loads(subprocess.check_output(["node", script], env=environment))


def run_init(topic, payload):
    """Return the home for one announcement, or None, and whether init warns of a detector."""
    collector = DeviceCollector()
    collector.process_message(topic, json.dumps(payload).encode())
    inventory = collector.build_inventory()
    generated_home = generate_home(inventory)
    home = parse_home(generated_home.to_yaml()) if generated_home.sensors else None
    return home, any(item.is_possible_detector for item in inventory.skipped)


def list_sensors(home, kind):
    """Return the sensors of `kind`, without thermometers, which are no detectors."""
    sensors = home.sensors if home else {}
    return [name for name, s in sensors.items() if s.kind == kind and s.unit != "°C"]


def check_sensor(home, is_reported, kind, topic, idle_payloads, alarm_payloads):
    """Return PASSED if each alarm payload, and no idle one, sets off a sensor of `kind`."""
    if not (names := list_sensors(home, kind)):
        return "reported" if is_reported else "missed"
    for payload in (*idle_payloads, *alarm_payloads):
        messages = [
            Message(NOON + index, topic, json.dumps(item).encode(), False)
            for index, item in enumerate((idle_payloads[0], payload))
        ]
        readings = believed_at(home, messages).readings
        is_alarm = any(readings[name] == "alarm" for name in names)
        if is_alarm != (payload in alarm_payloads):
            return "misread"
        if kind in ALERTS:
            topics = [item.topic for item in replay(home, messages, NOON + ALERT_DEADLINE_SECONDS)]
            if is_alarm != any(topic.endswith(f"/alerts/{ALERTS[kind]}") for topic in topics):
                return "wrong alert"
    return PASSED


def build_device_entry(definition, index=0):
    """The name says nothing about the device, so only its definition can classify it."""
    return {
        "ieee_address": f"0x{index:016x}",
        "friendly_name": f"Device {index}",
        "type": "EndDevice",
        "definition": {key: definition[key] for key in ("model", "description", "exposes")},
    }


def check_zigbee(definitions):
    """Yield (row, outcome, subject) for each check."""
    for definition in definitions:
        subject = f"{definition['model']} ({definition['description'][:60]})"
        home, is_reported = run_init("zigbee2mqtt/bridge/devices", [build_device_entry(definition)])
        kinds = oracle.get_expected_kinds(definition)
        source, idle, alarms = oracle.build_payloads(definition, kinds)
        for kind in kinds:
            outcome = check_sensor(home, is_reported, kind, "zigbee2mqtt/Device 0", [idle], alarms)
            yield f"Zigbee {kind}", outcome, subject
            yield "Zigbee payload source", source, None
        found = [kind for kind in oracle.PATTERNS if list_sensors(home, kind)]
        if oracle.is_not_guard(definition):
            is_guard = {"contact", "motion"}.intersection(found)
            yield "Zigbee valve, thermostat or fob", "guards" if is_guard else PASSED, subject
        elif not kinds:
            outcome = f"taken for {found[0]}" if found else "reported" if is_reported else PASSED
            yield "Zigbee other", outcome, subject


def check_zwave(notifications):
    for notification in notifications:
        for variable in notification["variables"]:
            path = f"{notification['name']}/{variable['name']}".replace(" ", "_")
            kinds = {int(c): oracle.get_zwave_kind(t) for c, t in variable["states"].items()}
            kinds = ({0: None} if variable["idle"] else {}) | kinds
            kind = next(filter(None, kinds.values()), None)
            alarms = [{"value": code} for code in kinds if kinds[code]]
            idle = [{"value": code} for code in kinds if not kinds[code]]
            topic = f"zwave/Device/113/0/{path}"
            config = {
                "state_topic": topic,
                "value_template": "{{ value_json.value }}",
                "device": {"identifiers": ["zwavejs2mqtt_0x1_node2"], "name": "Device"},
            }
            named_topic = f"zwave/Hall/Device/notification/endpoint_0/{path}"
            for value_topic, announcement in (
                (topic, ("homeassistant/binary_sensor/Device/value/config", config)),
                (topic, ("homeassistant/sensor/Device/value/config", config)),
                (named_topic, (named_topic, idle[0])),
            ):
                home, is_reported = run_init(*announcement)
                if kind:
                    outcome = check_sensor(home, is_reported, kind, value_topic, idle, alarms)
                    yield "Z-Wave detector", outcome, path
                else:
                    outcome = "taken for a sensor" if home else PASSED
                    yield "Z-Wave other", "reported" if is_reported else outcome, path
        for label in filter(oracle.get_zwave_kind, notification["events"].values()):
            yield "Z-Wave event", "never announced", label


def get_child_cpu_time():
    times = os.times()
    return times.children_user + times.children_system


def time_init(definitions):
    """Time the whole command on a random sample of sensors, which cost more than lamps do."""
    sensors = [definition for definition in definitions if oracle.get_expected_kinds(definition)]
    sample = random.Random(1).sample(sensors, TIMED_DEVICE_COUNT)
    entries = [build_device_entry(definition, index) for index, definition in enumerate(sample)]
    with tempfile.TemporaryDirectory() as name, Broker(directory := Path(name)) as broker:
        payload = json.dumps(entries).encode()
        broker.connect_client().publish("zigbee2mqtt/bridge/devices", payload, retain=True)
        title = f"init, {len(entries)} sensor devices, beyond --seconds"
        arguments = ["init", "--broker", broker.url, "--seconds", DISCOVERY_SECONDS]
        start = get_child_cpu_time()
        time_command(title, directory, *arguments, excluded_seconds=DISCOVERY_SECONDS)
        print(f"CPU time of the whole command: {(get_child_cpu_time() - start) / RUN_COUNT:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, help="where the npm packages are installed")
    parser.add_argument("--only", choices=["coverage", "time"])
    args = parser.parse_args()
    catalogue = export_catalogue(args.directory)
    if args.only != "time":
        print(f"{len(catalogue['zigbee'])} definitions, {len(catalogue['zwave'])} notifications")
        counts, exceptions = defaultdict(Counter), {}
        results = [*check_zigbee(catalogue["zigbee"]), *check_zwave(catalogue["zwave"])]
        for row, outcome, subject in results:
            counts[row][outcome] += 1
            if subject and outcome != PASSED:
                exceptions[f"{row}, {outcome}: {subject}"] = None
        print(*sorted(exceptions), sep="\n")
        for row, outcomes in sorted(counts.items()):
            print(f"{row}: {', '.join(f'{n} {outcome}' for outcome, n in outcomes.most_common())}")
    if args.only != "coverage":
        time_init(catalogue["zigbee"])


if __name__ == "__main__":
    main()
