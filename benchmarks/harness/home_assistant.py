"""The real Home Assistant, in its cheapest configuration for the same workload."""

import json
import os
import sys
from collections.abc import Sequence
from math import prod
from pathlib import Path

from benchmarks.harness.synthetic_homes import Alarm, Data, Room
from benchmarks.harness.system_under_test import HARNESS_DIRECTORY, BenchmarkError, SystemUnderTest
from tests.support.broker import find_free_port

PRIOR, THRESHOLD = 0.01, 0.5
ISOLATION_VARIABLE = "BENCHMARK_ON_LOOPBACK_ONLY"
CREATED_AT = "2027-01-01T00:00:00+00:00"


def enter_network_namespace() -> None:
    """Re-execute this program in a network namespace that has only loopback."""
    if ISOLATION_VARIABLE not in os.environ:
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        shell = ["sh", "-c", 'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"', "sh"]
        environment = os.environ | {ISOLATION_VARIABLE: "1", "LOGNAME": "root"}
        os.execvpe("unshare", [*unshare, *shell, sys.executable, *sys.orig_argv[1:]], environment)


def build_launch_command(venv: Path, directory: Path) -> list[object]:
    if ISOLATION_VARIABLE not in os.environ:
        raise BenchmarkError("call enter_network_namespace() before starting Home Assistant")
    return [venv / "bin/python", "-P", HARNESS_DIRECTORY / "hass.py", "-c", directory, "--skip-pip"]


class HomeAssistant(SystemUnderTest):
    """An MQTT binary sensor for each sensor, a Bayesian one for each room, and two automations."""

    def __init__(
        self, name: str, directory: Path, port: int, rooms: Sequence[Room], venv: Path
    ) -> None:
        super().__init__(name, directory, rooms)
        (self.directory / "configuration.yaml").write_text(
            json.dumps(_build_configuration(name, rooms))
        )
        (self.directory / ".storage").mkdir()
        for stored in (build_config_entries(_build_mqtt_entry(port)), build_http_settings()):
            (self.directory / ".storage" / stored["key"]).write_text(json.dumps(stored))
        self.command = build_launch_command(venv, self.directory)

    def is_expected_alert(self, alert: Data, alarm: Alarm) -> bool:
        odds = (PRIOR / (1 - PRIOR)) * prod(
            sensor.detects / sensor.false_alarm
            if sensor in alarm.sounding
            else (1 - sensor.detects) / (1 - sensor.false_alarm)
            for sensor in alarm.room.sensors
        )
        return abs(alert["probability"] - odds / (1 + odds)) < 0.00501  # it rounds to 0.01


def _build_configuration(name: str, rooms: Sequence[Room]) -> Data:
    sensors = [
        {
            "name": sensor.name,
            "unique_id": sensor.name,
            "state_topic": sensor.topic,
            "qos": 1,
            "value_template": "{{ 'ON' if value_json.alarm else 'OFF' }}",
        }
        for room in rooms
        for sensor in room.sensors
    ]
    return {
        "homeassistant": {"time_zone": "UTC", "country": "GB"},
        "logger": {"default": "warning"},
        "mqtt": {"binary_sensor": sensors},
        "binary_sensor": [_build_bayesian_sensor(room) for room in rooms],
        "automation": [
            _build_automation(rooms, "off", "on", f"{name}/{name}/alerts"),
            _build_automation(rooms, "on", "off", f"{name}/{name}/state"),
        ],
    }


def _build_bayesian_sensor(room: Room) -> Data:
    observations = [
        {
            "platform": "state",
            "entity_id": f"binary_sensor.{sensor.name}",
            "to_state": "on",
            "prob_given_true": sensor.detects,
            "prob_given_false": sensor.false_alarm,
        }
        for sensor in room.sensors
    ]
    return {
        "platform": "bayesian",
        "name": room.name,
        "prior": PRIOR,
        "probability_threshold": THRESHOLD,
        "observations": observations,
    }


def _build_automation(rooms: Sequence[Room], from_state: str, to_state: str, topic: str) -> Data:
    entities = [f"binary_sensor.{room.name}" for room in rooms]
    message = {
        "topic": topic + "/{{ trigger.to_state.object_id }}",
        "payload": "{{ {'probability': trigger.to_state.attributes.probability} | to_json }}",
        "qos": 1,
    }
    return {
        "id": to_state,
        "alias": f"Turned {to_state}",
        # By default it would drop an alarm that comes while it is publishing another.
        "mode": "parallel",
        "max": 10_000,
        "trace": {"stored_traces": 0},
        "triggers": [
            {"trigger": "state", "entity_id": entities, "from": from_state, "to": to_state}
        ],
        "actions": [{"action": "mqtt.publish", "data": message}],
    }


def _build_mqtt_entry(port: int) -> Data:
    return build_config_entry("mqtt") | {
        "version": 2,
        "data": {"broker": "127.0.0.1", "port": port, "protocol": "5"},
        # With discovery, its CPU time would include processing edged's entities.
        "options": {"discovery": False},
    }


def build_config_entries(entry: Data) -> Data:
    disabled = [
        build_config_entry(domain) | {"disabled_by": "user"}
        for domain in ("analytics", "marketplace")
    ]
    data = {"entries": [entry, *disabled]}
    return {"key": "core.config_entries", "version": 1, "minor_version": 5, "data": data}


def build_config_entry(domain: str) -> Data:
    return {
        **dict.fromkeys(("entry_id", "domain", "title"), domain),
        **dict.fromkeys(("created_at", "modified_at"), CREATED_AT),
        **dict.fromkeys(("version", "minor_version"), 1),
        **dict.fromkeys(("unique_id", "disabled_by")),
        **dict.fromkeys(("pref_disable_new_entities", "pref_disable_polling"), False),
        **{key: {} for key in ("data", "options", "discovery_keys")},
        "source": "user",
        "subentries": [],
    }


def build_http_settings() -> Data:
    """Use .storage: `http:` in YAML expires after five minutes, and it then binds all addresses."""
    settings = {
        "server_host": ["127.0.0.1"],
        "server_port": find_free_port(),
        "created_at": CREATED_AT,
        "cors_allowed_origins": [],
        "ip_ban_enabled": True,
        "login_attempts_threshold": -1,
        "ssl_peer_certificate_remote": False,
        "ssl_profile": "modern_v4",
        "use_x_frame_options": True,
        "error": None,
        "error_message": None,
    }
    data = {"stable": settings, "pending": None, "yaml_migration_done": True}
    return {"key": "http", "version": 3, "minor_version": 2, "data": data}
