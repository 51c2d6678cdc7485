"""Finds the sensors among Home Assistant's entities, and lists once those that MQTT offers too.

Each entity is described as an MQTT discovery message, so that one set of rules classifies both.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from edged.config.kinds import KINDS
from edged.config.schema import DEVICE_SIGNALS
from edged.interop.devices.device import Device, SkippedDevice
from edged.interop.devices.discovery import read_discovery
from edged.interop.devices.inventory import DeviceCollector, DeviceInventory, assign_names
from edged.interop.ha_discovery import ORIGIN
from edged.interop.home_assistant.registry import RegisteredEntity
from edged.interop.text import slugify

_DOMAINS = ("binary_sensor", "sensor", "alarm_control_panel")
# These repeat other entities, whose evidence would then count twice, or are not in the house.
_EXCLUDED_PLATFORMS = ("group", "bayesian", "min_max", "mobile_app")
_FRIGATE_PERSON_SUFFIX = "_person_occupancy"
_DETECTOR_KINDS = frozenset(kind for kind, traits in KINDS.items() if traits.is_safety_critical)


def add_entities(
    mqtt: DeviceInventory, entities: Iterable[RegisteredEntity], used_entities: Collection[str]
) -> DeviceInventory:
    """Return `mqtt` with the sensors among `entities` that it lacks.

    MQTT has priority, because the broker queues alarms and works while Home Assistant restarts.
    An entity in `used_entities`, which a home already reads, displaces its MQTT duplicate instead.
    """
    by_id = {entity.entity: entity for entity in entities if _is_candidate(entity)}
    found = _build_inventory(by_id)
    mqtt_ids = {
        alias: item.hardware_id
        for items in (mqtt.skipped, mqtt.devices)
        for item in items
        for alias in _list_mqtt_aliases(item.hardware_id)
    }
    shared_ids = {  # the MQTT hardware_id of each one in Home Assistant
        _get_hardware_id(entity): mqtt_ids[alias]
        for entity in by_id.values()
        for alias in _list_entity_aliases(entity)
        if alias in mqtt_ids
    }
    mqtt_sensors = {(device.hardware_id, device.kind) for device in mqtt.devices}
    added, displaced, completed_ids = [], set(), set()
    for device in found.devices:
        entity, mqtt_id = by_id[device.source_keys["entity"]], shared_ids.get(device.hardware_id)
        if entity.entity in used_entities:
            displaced.add((mqtt_id, device.kind))
        elif (mqtt_id, device.kind) in mqtt_sensors:
            continue
        elif device.kind in _DETECTOR_KINDS:
            completed_ids.add(mqtt_id)
        elif mqtt_id and entity.platform == "mqtt":
            continue  # the bridge's own description, which has more detail, ruled it out
        added.append(device)
    devices = [d for d in mqtt.devices if (d.hardware_id, d.kind) not in displaced] + added
    assign_names(devices)
    skipped: list[SkippedDevice] = [s for s in mqtt.skipped if s.hardware_id not in completed_ids]
    # Most of Home Assistant's devices are lights and the like, which would bury the others.
    skipped += [
        item
        for item in found.skipped
        if item.is_possible_detector and item.hardware_id not in shared_ids
    ]
    return DeviceInventory(devices, skipped)


def _is_candidate(entity: RegisteredEntity) -> bool:
    if entity.domain not in _DOMAINS or entity.platform in _EXCLUDED_PLATFORMS:
        return False
    if entity.platform == "frigate":  # its other sensors see cars, animals and shadows
        return entity.entity.endswith(_FRIGATE_PERSON_SUFFIX)
    is_online_service = entity.device.get("entry_type") == "service" and entity.domain == "sensor"
    is_group = isinstance(entity.attributes.get("entity_id"), list)
    return not (is_online_service or is_group or entity.device.get("manufacturer") == ORIGIN)


def _get_hardware_id(entity: RegisteredEntity) -> str:
    device_id = entity.device.get("id") if entity.platform != "frigate" else None
    return f"home_assistant/{device_id or entity.entity}"


def _build_inventory(entities: dict[str, RegisteredEntity]) -> DeviceInventory:
    collector = DeviceCollector()
    for entity_id, entity in entities.items():
        config = {
            "name": entity.label,
            "state_topic": entity_id,
            "device_class": entity.attributes.get("device_class"),
            "unit_of_measurement": entity.attributes.get("unit_of_measurement"),
            "entity_category": entity.entry.get("entity_category"),
            "device": {"identifiers": _get_hardware_id(entity), "name": entity.device_name},
        }
        collector.add_announcement(entity_id, read_discovery(entity_id.split("."), config))
    inventory = collector.build_inventory()
    inventory.devices = [_convert_device(d, entities[d.topic]) for d in inventory.devices]
    return inventory


def _convert_device(device: Device, entity: RegisteredEntity) -> Device:
    return replace(
        device,
        label=entity.label,
        kind="camera" if entity.platform == "frigate" else device.kind,
        room=entity.area or device.room,
        source_keys=_convert_keys(device.source_keys),
    )


def _convert_keys(keys: dict[str, Any]) -> dict[str, Any]:
    converted = {"entity": keys["topic"]}
    converted |= {key: keys[key] for key in ("above", "unit", "min_readings") if key in keys}
    return converted | {name: keys[name]["topic"] for name in DEVICE_SIGNALS if name in keys}


def _list_mqtt_aliases(hardware_id: str) -> Iterator[str]:
    if hardware_id:
        yield hardware_id.casefold()
    if hardware_id.startswith("zwave") and "/" in hardware_id:  # the topic of a node
        yield f"zwave/{slugify(hardware_id.rpartition('/')[2], '')}"
    if hardware_id.startswith("Alarmo"):
        yield "alarmo"


def _list_entity_aliases(entity: RegisteredEntity) -> Iterator[str]:
    """Yield each form in which MQTT may identify the device of `entity`, in lower case."""
    for domain, identifier, *_ in (i for i in entity.device.get("identifiers", ()) if len(i) > 1):
        if domain == "mqtt":
            yield str(identifier).casefold()
        elif domain == "zwave_js" and (match := re.fullmatch(r"(\d+)-(\d+)", str(identifier))):
            yield f"zwavejs2mqtt_{int(match[1]):#x}_node{match[2]}"
            yield f"zwave/nodeid_{match[2]}"
            yield f"zwave/{slugify(entity.device.get('name') or '', '')}"
    for connection_type, address in entity.device.get("connections", ()):
        yield str([connection_type, address]).casefold()
        if connection_type == "mac":  # as ESPHome and Tasmota write it
            yield (digits := address.replace(":", "").casefold())
            yield f"tasmota_{digits}"
    if entity.platform == "mqtt" and not entity.device:
        yield entity.label.casefold()
    elif entity.platform == "frigate":
        camera = entity.entity.partition(".")[2].removesuffix(_FRIGATE_PERSON_SUFFIX)
        yield f"frigate/{camera}/detect/state"
    elif entity.platform == "alarmo" and entity.domain == "alarm_control_panel":
        yield "alarmo"
