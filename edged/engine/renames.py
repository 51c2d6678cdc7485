"""Carries saved state over to a sensor that has been renamed in the home file."""

from collections.abc import Mapping
from typing import Any

from edged.engine.records import Record
from edged.engine.sensor import SensorState

SENSOR_KEY_PREFIX = "sensor/"


def apply_sensor_renames(
    saved: Mapping[str, Record], sensors: Mapping[str, SensorState]
) -> Mapping[str, Record]:
    """Return `saved` under the present names. A sensor is recognised by its fingerprint."""
    unmatched = {
        sensor.fingerprint: name
        for name, sensor in sensors.items()
        if saved.get(sensor.key, {}).get("fingerprint") != sensor.fingerprint
    }
    renames = {}
    for key, record in saved.items() if unmatched else ():
        name = key.removeprefix(SENSOR_KEY_PREFIX)
        if name == key or (
            name in sensors and sensors[name].fingerprint == record.get("fingerprint")
        ):
            continue
        if new_name := unmatched.pop(record.get("fingerprint", -1), None):
            renames[name] = new_name
    if not renames:
        return saved
    moved = {sensors[new].key: saved[SENSOR_KEY_PREFIX + old] for old, new in renames.items()}
    alerts = {
        key: _rename_in_alert(record, renames)
        for key, record in saved.items()
        if key.startswith("alert/")
    }
    return {**saved, **moved, **alerts}


def _rename_in_alert(record: Record, renames: Mapping[str, str]) -> Record:
    def rename_keys(mapping: Mapping[str, Any]) -> dict[str, Any]:
        return {renames.get(name, name): value for name, value in mapping.items()}

    backstops = {
        key: {
            **backstop,
            "starts": rename_keys(backstop["starts"]),
            "ended": [(*times, renames.get(name, name)) for *times, name in backstop["ended"]],
        }
        for key, backstop in record.get("backstops", {}).items()
    }
    return {
        **record,
        "announced": rename_keys(record["announced"]),
        "silenced_sensors": [renames.get(name, name) for name in record["silenced_sensors"]],
        "backstops": backstops,
    }
