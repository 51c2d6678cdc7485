"""Follows Zigbee devices by their IEEE address, using each bridge's device list."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from typing import Any

from pydantic_core import from_json

from edged.config.kinds import get_traits
from edged.config.schema import Home, Sensor
from edged.config.zigbee import classify_definition, get_device_list_topic
from edged.engine.records import ZigbeeBinding, ZigbeeRecord

MAX_DEVICE_LIST_BYTES = 16 << 20
MAX_UNLISTED_COUNT = 100
MAX_DEVICE_NAME_LENGTH = 200


class ZigbeeDirectory:
    key = "zigbee"
    is_urgent = True

    def __init__(self, home: Home) -> None:
        self._home = home
        self._sensors = {n: s for n, s in home.sensors.items() if s.bridge and len(s.topic) == 1}
        bridges = (sensor.bridge for sensor in self._sensors.values() if sensor.bridge)
        self.bridges_by_topic = {get_device_list_topic(bridge): bridge for bridge in bridges}
        self._bindings: dict[str, ZigbeeBinding] = {}
        # By bridge: the names of the safety and water devices that the home does not read.
        self.unlisted: dict[str, list[str]] = {}

    def resolve_topic(self, sensor: str, topic: str) -> str:
        """Return `topic`, a topic of `sensor` in the home file, under the device's present name."""
        if binding := self._bindings.get(sensor):
            configured = binding["configured"]
            if topic == configured or topic.startswith(f"{configured}/"):
                return binding["current"] + topic.removeprefix(configured)
        return topic

    def is_removed(self, sensor: str) -> bool:
        return sensor in self._bindings and self._bindings[sensor]["removed"]

    def apply_device_list(
        self, bridge: str, payload: bytes, is_read: Callable[[str], bool]
    ) -> bool:
        """Return whether anything changed. `is_read` says whether the home reads a topic."""
        if not (devices := list(_parse_device_list(payload))):
            return False
        before = self.to_record()
        topics = {address: f"{bridge}/{name}" for address, name, _ in devices}
        addresses = {topic: address for address, topic in topics.items()}
        bound: set[str] = set()
        for name, sensor in self._sensors.items():
            if sensor.bridge == bridge and (binding := self._bind(name, sensor, topics, addresses)):
                self._bindings[name] = binding
                bound.add(binding["ieee"])
        configured = {binding["configured"] for binding in self._bindings.values()}
        self.unlisted[bridge] = [
            name
            for address, name, is_detector in devices
            if is_detector
            and address not in bound
            and (topics[address] in configured or not is_read(topics[address]))
            and not self._is_ignored(address, name)
        ][:MAX_UNLISTED_COUNT]
        return self.to_record() != before

    def _bind(
        self, name: str, sensor: Sensor, topics: dict[str, str], addresses: dict[str, str]
    ) -> ZigbeeBinding | None:
        configured, previous = _get_device_topic(sensor), self._bindings.get(name)
        current = previous["current"] if previous else configured
        known = (sensor.ieee and sensor.ieee.lower(), previous and previous["ieee"])
        # A device that has taken over the name of a removed one is its replacement.
        candidates = [address for address in (*known, addresses.get(current)) if address]
        if not candidates:
            return None
        address = next((address for address in candidates if address in topics), candidates[0])
        return {
            "ieee": address,
            "configured": configured,
            "current": topics.get(address, current),
            "removed": address not in topics,
        }

    def _is_ignored(self, *identifiers: str) -> bool:
        return any(
            identifier.casefold() == pattern.casefold()
            or fnmatch(identifier.casefold(), pattern.casefold())
            for pattern in self._home.ignored_devices
            for identifier in identifiers
        )

    def to_record(self) -> ZigbeeRecord:
        return {"bindings": dict(self._bindings), "unlisted": dict(self.unlisted)}

    def restore(self, record: ZigbeeRecord) -> None:
        self._bindings = {
            name: binding
            for name, binding in record["bindings"].items()
            if name in self._sensors
            and binding["configured"] == _get_device_topic(self._sensors[name])
        }
        bridges = self.bridges_by_topic.values()
        self.unlisted = {key: names for key, names in record["unlisted"].items() if key in bridges}


def _get_device_topic(sensor: Sensor) -> str:
    """With attribute output, the sensor's topic ends in the property's name."""
    return sensor.topic[0] if sensor.field else sensor.topic[0].rpartition("/")[0]


def _parse_device_list(payload: bytes) -> Iterator[tuple[str, str, bool]]:
    """Yield each enabled device's address and name, and whether it is a safety or water device."""
    try:
        entries = from_json(payload) if len(payload) <= MAX_DEVICE_LIST_BYTES else None
    except ValueError:
        return
    for entry in entries if isinstance(entries, list) else ():
        match entry:
            case {"ieee_address": str(address), "friendly_name": str(name)}:
                if _is_valid_name(name) and not entry.get("disabled"):
                    yield address.lower(), name, _is_detector(entry.get("definition"), name)


def _is_valid_name(name: str) -> bool:
    """The name becomes a topic filter, so it must hold no wildcard."""
    is_printable = name.replace("\xa0", " ").isprintable()
    return 0 < len(name) <= MAX_DEVICE_NAME_LENGTH and is_printable and not set(name) & {"+", "#"}


def _is_detector(definition: Any, name: str) -> bool:
    alarms = classify_definition(definition, name) if isinstance(definition, dict) else []
    return any(get_traits(alarm.kind).is_safety_critical for alarm in alarms)
