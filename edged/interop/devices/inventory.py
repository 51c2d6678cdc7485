"""Collects announcements from a broker and deduplicates them to one Device per sensor."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from edged.config.preset.locations import classify_room
from edged.config.schema import DEVICE_SIGNALS, Sensor, Signal
from edged.interop.devices import tasmota, zwave
from edged.interop.devices.device import (
    PANEL,
    THERMOMETER,
    UNKNOWN_KIND,
    Device,
    DiscoveryResult,
    SkippedDevice,
)
from edged.interop.devices.discovery import read_discovery
from edged.interop.devices.zigbee2mqtt import read_device_list
from edged.interop.text import NameAllocator, slugify

MAX_ANNOUNCEMENT_COUNT = 100_000

# Takes topic filters, a timeout and an idle timeout in seconds. Yields (topic, payload, retained).
Subscribe = Callable[[list[str], float, float | None], Iterable[tuple[str, bytes, bool]]]

_BRIDGE_FILTERS = [
    *(f"{base}/bridge/{suffix}" for base in ("+", "+/+") for suffix in ("devices", "info")),
    *("alarmo/state", "alarmo/+/state", "frigate/+/detect/state"),
    *(zwave.GATEWAY_FILTER, tasmota.DISCOVERY_FILTER),
]
_BURST_TIMEOUT_SECONDS = 10.0
_BURST_IDLE_TIMEOUT_SECONDS = 0.2
_MIN_FINAL_SECONDS = 0.5
_MOSQUITTO_QUEUE_LENGTH = 1000
_TRUNCATION_WARNING = (
    f"Received over {_MOSQUITTO_QUEUE_LENGTH:,} announcements in one burst, and Mosquitto may drop "
    "the excess. If a sensor is missing, raise max_queued_messages and run edged init --add-to."
)
_ZWAVE_WARNING = (
    "Z-Wave JS UI is on this broker, but none of its sensors was found. In its settings, turn on "
    "Retain under MQTT, or MQTT Discovery and Retain Discovery under Home Assistant."
)


@dataclass
class DeviceInventory:
    devices: list[Device]
    skipped: list[SkippedDevice]

    def skip_devices(self, get_reason: Callable[[Device], str | None]) -> None:
        """Move each device for which `get_reason` returns a reason to `skipped`."""
        reasons = [(device, get_reason(device)) for device in self.devices]
        self.devices = [device for device, reason in reasons if not reason]
        self.skipped += [
            SkippedDevice(
                d.name, reason, d.hardware_id, d.is_possible_detector and d.kind == UNKNOWN_KIND
            )
            for d, reason in reasons
            if reason
        ]


class DeviceCollector:
    def __init__(self, discovery_prefix: str = "homeassistant") -> None:
        self._prefix = discovery_prefix
        self._announcements: dict[str, DiscoveryResult] = {}
        self._bridges_without_json: set[str] = set()
        self._max_burst_count = 0
        self._has_zwave_gateway = False

    def collect_announcements(self, subscribe: Subscribe, seconds: float) -> None:
        """Receive announcements for `seconds`, and parse them afterwards to keep reads fast.

        A broker drops the end of a long burst of retained messages, so the topics that can
        announce an alarm are first requested in separate subscriptions.
        """
        payloads: dict[str, bytes] = {}
        deadline = time.monotonic() + seconds

        def receive_messages(filters: list[str], seconds: float, idle_timeout: float | None) -> int:
            count = 0
            for topic, payload, _ in subscribe(filters, seconds, idle_timeout):
                count += 1
                if topic in payloads or len(payloads) < MAX_ANNOUNCEMENT_COUNT:
                    payloads[topic] = payload
            return count

        priority_filters = [
            *_BRIDGE_FILTERS,
            *self._build_discovery_filters("alarm_control_panel", "device", "binary_sensor"),
        ]
        for filters in (priority_filters, self._build_discovery_filters("sensor")):
            count = receive_messages(filters, _BURST_TIMEOUT_SECONDS, _BURST_IDLE_TIMEOUT_SECONDS)
            self._max_burst_count = max(self._max_burst_count, count)
        if filters := zwave.build_value_filters(zwave.find_prefixes(payloads)):
            count = receive_messages(filters, _BURST_TIMEOUT_SECONDS, _BURST_IDLE_TIMEOUT_SECONDS)
            self._max_burst_count = max(self._max_burst_count, count)
        filters = [*_BRIDGE_FILTERS, *zwave.build_value_filters([zwave.DEFAULT_PREFIX])]
        remaining = max(deadline - time.monotonic(), min(seconds, _MIN_FINAL_SECONDS))
        receive_messages([*filters, *self._build_discovery_filters("+")], remaining, None)
        for topic, payload in payloads.items():
            self.process_message(topic, payload)

    def _build_discovery_filters(self, *components: str) -> list[str]:
        return [f"{self._prefix}/{c}/{ids}/config" for c in components for ids in ("+", "+/+")]

    @property
    def warnings(self) -> list[str]:
        warnings = [_TRUNCATION_WARNING] * (self._max_burst_count > _MOSQUITTO_QUEUE_LENGTH)
        if self._has_zwave_gateway and not any(
            zwave.parse_value_topic(device.source_keys["topic"])
            for result in self._announcements.values()
            for device in result.devices
        ):
            warnings.append(_ZWAVE_WARNING)
        return warnings

    def process_message(self, topic: str, payload: bytes) -> None:
        self._announcements.pop(topic, None)  # an empty payload removes the announcement
        if payload and (announcement := self._parse_announcement(topic, payload)):
            self.add_announcement(topic, announcement)

    def add_announcement(self, key: str, announcement: DiscoveryResult) -> None:
        self._announcements[key] = announcement

    def _parse_announcement(self, topic: str, payload: bytes) -> DiscoveryResult | None:
        match topic.split("/"):
            case ["alarmo", *area, "state"] if len(area) <= 1:
                label = " ".join(["Alarmo", *area])
                return DiscoveryResult([Device(label, PANEL, {"topic": topic}, label)])
            case ["frigate", camera, "detect", "state"]:
                source_keys = {"topic": f"frigate/{camera}/person", "above": 0}
                source_keys["availability"] = ["frigate/available"]
                return DiscoveryResult([Device(f"{camera} person", "camera", source_keys, topic)])
        try:
            content = from_json(payload)
        except ValueError:
            content = None
        match topic.split("/"), content:
            case [*base, "bridge", "devices"], list():
                return read_device_list("/".join(base), content)
            case [*base, "bridge", "info"], {"config": {"advanced": {"output": "attribute"}}}:
                self._bridges_without_json.add("/".join(base))
            case ["tasmota", "discovery", _, "config"], _:
                return tasmota.read_tasmota_config(topic, content)
            case [_, "_CLIENTS", client, "status"], _ if client.startswith(zwave.GATEWAY_NAME):
                self._has_zwave_gateway = True
            case [*_, "config"], dict() if topic.startswith(f"{self._prefix}/"):
                return read_discovery(topic[len(self._prefix) :].split("/")[1:-1], content)
            case [*_, "config" | "devices"], _:
                return DiscoveryResult(
                    skipped=[SkippedDevice(topic, "its payload is not the expected JSON")]
                )
            case _ if value := zwave.parse_value_topic(topic):
                return zwave.read_value(topic, value, is_json=isinstance(content, dict))
        return None

    def build_inventory(self) -> DeviceInventory:
        found = _merge_results(self._announcements)
        inventory = DeviceInventory([], list(dict.fromkeys(found.skipped)))
        announced = [part for d in found.devices for part in self._apply_attribute_output(d)]
        for device in _deduplicate_devices(announced):
            device.room = device.room or classify_room(device.label)
            device.measures_room_air = device.hardware_id in found.humidity_hardware_ids
            if device.kind != PANEL:
                _add_signals(device, found.signals.get(device.hardware_id, {}))
            if reason := _get_skip_reason(device):
                is_detector = device.kind not in (THERMOMETER, UNKNOWN_KIND, PANEL)
                inventory.skipped.append(
                    SkippedDevice(device.label, reason, device.hardware_id, is_detector)
                )
            else:
                inventory.devices.append(device)
        assign_names(inventory.devices)
        _flag_possible_detectors(inventory, found)

        reported_ids = {device.hardware_id for device in inventory.devices} | {
            item.hardware_id for item in inventory.skipped
        }
        inventory.skipped += [
            SkippedDevice(label, "it has no sensor that edged uses", hardware_id)
            for hardware_id, label in found.hardware_labels.items()
            if hardware_id not in reported_ids
        ]
        return inventory

    def _apply_attribute_output(self, device: Device) -> list[Device]:
        """With `output: attribute`, Zigbee2MQTT publishes each property on its own topic."""
        keys = dict(device.source_keys)
        if keys.get("bridge") not in self._bridges_without_json:
            return [replace(device, source_keys=keys)]
        topic = keys["topic"]
        del keys["time_field"]
        for name in keys.keys() & DEVICE_SIGNALS:
            signal = {"field": keys[name]} if isinstance(keys[name], str) else dict(keys[name])
            keys[name] = {"topic": topic + "/" + signal.pop("field").strip('"'), **signal}
        properties = [name.strip('"') for name in re.split(r" \|\| | && ", keys.pop("field"))]
        return [
            replace(
                device,
                source_keys=keys | {"topic": f"{topic}/{name}"},
                channel=f"{device.channel} {index}",
            )
            for index, name in enumerate(properties)
        ]


def _merge_results(announcements: dict[str, DiscoveryResult]) -> DiscoveryResult:
    """Combine the announcements, whatever their order, with one hardware_id for each device."""
    results = [announcements[t] for t in sorted(announcements, key=_get_precedence)]
    listed_ids = {hardware_id for result in results for hardware_id in result.listed_hardware_ids}
    aliases = {node: id_ for result in results for node, id_ in result.zwave_hardware_ids.items()}
    areas = {d.hardware_id: d.room for result in results for d in result.devices if d.room}
    merged = DiscoveryResult()
    for result in results:
        superseded = set() if result.listed_hardware_ids else listed_ids
        for device in result.devices:
            if (hardware_id := aliases.get(device.hardware_id, device.hardware_id)) in superseded:
                continue
            room = areas.get(hardware_id)
            merged.devices.append(replace(device, hardware_id=hardware_id, room=room))
        merged.skipped += [item for item in result.skipped if item.hardware_id not in superseded]
        merged.humidity_hardware_ids |= result.humidity_hardware_ids
        for hardware_id, label in result.hardware_labels.items():
            merged.hardware_labels.setdefault(aliases.get(hardware_id, hardware_id), label)
        for hardware_id, kinds in result.expected_kinds.items():
            if hardware_id not in superseded:
                merged.expected_kinds.setdefault(hardware_id, set()).update(kinds)
        for hardware_id, signals in result.signals.items():
            if (hardware_id := aliases.get(hardware_id, hardware_id)) not in superseded:
                merged.signals[hardware_id] = signals | merged.signals.get(hardware_id, {})
    return merged


def _get_precedence(topic: str) -> tuple[bool, bool, str]:
    """Sort device lists first, then discovery messages, then bare values."""
    return not topic.endswith("/devices"), not topic.endswith("/config"), topic


def _flag_possible_detectors(inventory: DeviceInventory, found: DiscoveryResult) -> None:
    """Flag each device that seems to detect something for which no sensor was found."""
    kinds_by_id: dict[str, set[str]] = {}
    for device in inventory.devices:
        kinds_by_id.setdefault(device.hardware_id, set()).add(device.kind)
    missing = {
        hardware_id: kinds
        for hardware_id, expected in found.expected_kinds.items()
        if (kinds := expected - kinds_by_id.get(hardware_id, set()))
    }
    for device in inventory.devices:
        if device.kind == UNKNOWN_KIND:
            is_only_sensor = kinds_by_id[device.hardware_id] <= {UNKNOWN_KIND, THERMOMETER}
            is_suspected = device.is_possible_detector and is_only_sensor
            device.is_possible_detector = is_suspected or device.hardware_id in missing
    inventory.skipped = [
        replace(item, is_possible_detector=True) if item.hardware_id in missing else item
        for item in inventory.skipped
    ]
    flagged_ids = {d.hardware_id for d in inventory.devices if d.is_possible_detector}
    flagged_ids |= {item.hardware_id for item in inventory.skipped}
    for hardware_id, kinds in missing.items():
        if hardware_id not in flagged_ids:
            reason = f"edged recognizes no {' or '.join(sorted(kinds))} alarm among its values"
            label = found.hardware_labels[hardware_id]
            inventory.skipped.append(SkippedDevice(label, reason, hardware_id, True))


def _add_signals(device: Device, signals: dict[str, dict[str, Any]]) -> None:
    """Add the battery, tamper and fault signals that other entities of the device announce."""
    for name in filter(signals.__contains__, DEVICE_SIGNALS):
        keys = dict(signals[name])
        try:
            Signal.model_validate(keys)
        except ValidationError:
            continue  # the sensor's reading must not depend on a side signal
        if keys.get("topic") == device.source_keys["topic"]:
            del keys["topic"]
        if "topic" in keys or "field" in keys:
            device.source_keys[name] = keys["field"] if keys.keys() == {"field"} else keys


def _deduplicate_devices(devices: list[Device]) -> Iterator[Device]:
    """Yield each sensor once. A duplicate would count as independent evidence."""
    seen: set[object] = set()
    # A Z-Wave notification has more detail than the equivalent binary sensor.
    for device in sorted(devices, key=lambda device: not zwave.is_notification(device)):
        source = (device.source_keys["topic"], device.source_keys.get("field"))
        # Several senders may share a topic and a field, and differ only in their codes.
        keys: list[object] = [(*source, str(device.source_keys.get("alarm_when")).lower())]
        if device.channel is not None:
            keys += [source, (device.hardware_id, device.kind, device.channel)]
        if seen.isdisjoint(keys):
            yield device
        seen.update(keys)


def _get_skip_reason(device: Device) -> str | None:
    try:
        source = Sensor.model_validate(device.source_keys)
    except ValidationError as error:
        return f"its `{error.errors()[0]['loc'][0]}` is not valid in a home file"
    if set(source.alarm_when) & set(source.clear_when):
        return "it announces one payload for both alarm and clear"
    return None


def assign_names(devices: list[Device]) -> None:
    """Name each device after its label, plus its kind if several sensors share the label."""
    names = NameAllocator()
    devices.sort(key=lambda device: slugify(device.label, ""))
    label_counts = Counter(d.label for d in devices if d.kind not in (THERMOMETER, UNKNOWN_KIND))
    for device in devices:
        name = slugify(device.label, "sensor")
        if label_counts[device.label] > (device.kind not in (THERMOMETER, UNKNOWN_KIND)):
            suffix = "_temperature" if device.kind == THERMOMETER else f"_{device.kind}"
            name = name.removesuffix(suffix) + suffix
        device.name = names.allocate_name(name)
