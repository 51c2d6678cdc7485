"""Selects the discovered devices that belong in a home, and gives a reason for each other one."""

import re
from fnmatch import fnmatch

from edged.config import zigbee
from edged.config.kinds import KINDS
from edged.config.preset.locations import classify_room, contains_phrase
from edged.config.schema import Home
from edged.engine.topics import TopicMap
from edged.interop.devices import location_classifier
from edged.interop.devices.device import PANEL, THERMOMETER, UNKNOWN_KIND, Device
from edged.interop.devices.inventory import DeviceInventory
from edged.interop.generator.sensor_keys import get_placement

_SUN_EXPOSED_ROOMS = ("outdoors", "attic", "conservatory")
_ALTERNATIVES = re.compile(r" (\|\||&&) .*")  # the home may read only the first of two bits
_VEHICLES = "tesla, frunk, trunk"
_NORMALLY_WET = "rain, soil, plant, lawn, sprinkler, irrigation, regen, pluie"


def match_existing_sensors(inventory: DeviceInventory, home: Home) -> dict[str, str]:
    """Map the name of each device that `home` already reads to its sensor name there."""
    by_topic: TopicMap[str] = TopicMap()
    by_address: dict[str, list[str]] = {}
    for name, sensor in home.sensors.items():
        for topic in sensor.topic:
            by_topic.add(topic, name)
        if sensor.ieee:
            by_address.setdefault(sensor.ieee.lower(), []).append(name)
    return {
        device.name: name
        for device in inventory.devices
        for name in (
            *by_topic.match(device.topic),
            *by_address.get(device.source_keys.get("ieee", "").lower(), ()),
        )
        # The user may have wrapped the field, as in not_null(smoke, alarm).
        if _extract_field_keys(_ALTERNATIVES.sub("", device.source_keys.get("field", "")))
        <= _extract_field_keys(home.sensors[name].field)
    }


def _extract_field_keys(field: str | None) -> set[str]:
    return set(re.findall(r"\w+", field or ""))


def is_detector(device: Device) -> bool:
    return any(kind == device.kind and traits.is_safety_critical for kind, traits in KINDS.items())


def get_zigbee_detector_name(device: Device) -> str | None:
    """Return the bridge's name for `device`, if it is a Zigbee safety or water sensor."""
    keys = device.source_keys
    prefix = f"{keys.get('bridge', zigbee.DEFAULT_BASE_TOPIC)}/"
    if not (is_detector(device) and device.topic.startswith(prefix)):
        return None
    name = device.topic.removeprefix(prefix)
    return name if "field" in keys else name.rpartition("/")[0]


def select_devices(inventory: DeviceInventory, home: Home) -> None:
    """Leave in `inventory.devices` the sensors that `home` lacks, and at most one panel."""
    existing_names = match_existing_sensors(inventory, home)
    inventory.skip_devices(
        lambda device: "it is in the home already" if device.name in existing_names else None
    )
    inventory.skip_devices(
        lambda device: "it is under ignored_devices" if _is_ignored(device, home) else None
    )
    inventory.skip_devices(_get_skip_reason)
    for device in inventory.devices:
        has_room = classify_room(device.room or "") is not None
        if device.kind == THERMOMETER and device.measures_room_air and has_room:
            device.kind = "heat"
    kinds = {d.kind for d in inventory.devices} | {s.kind for s in home.sensors.values()}
    if kinds.isdisjoint(("smoke", "heat")):
        reason = "a thermometer is used only together with a smoke or heat alarm"
        inventory.skip_devices(lambda device: reason if device.kind == THERMOMETER else None)
    first_panel = next((device for device in inventory.devices if device.kind == PANEL), None)
    inventory.skip_devices(
        lambda device: (
            f"only one panel is used; select this one with --panel {get_source_name(device)}"
            if device.kind == PANEL and device is not first_panel
            else None
        )
    )


def get_source_name(device: Device) -> str:
    """Return the entity ID or the topic, as the owner writes it."""
    return str(device.source_keys.get("entity", device.topic))


def may_be_normally_wet(device: Device) -> bool:
    is_leak_sensor = contains_phrase(device.label, "leak, flood")
    return (
        device.kind == "water"
        and not is_leak_sensor
        and contains_phrase(device.label, _NORMALLY_WET)
    )


def _is_ignored(device: Device, home: Home) -> bool:
    identifiers = filter(None, (get_zigbee_detector_name(device), device.source_keys.get("ieee")))
    return any(
        identifier == pattern or fnmatch(identifier, pattern)
        for identifier in map(str.casefold, identifiers)
        for pattern in map(str.casefold, home.ignored_devices)
    )


def _get_skip_reason(device: Device) -> str | None:
    if device.kind == UNKNOWN_KIND:
        return "its kind is unknown; set it with --kind NAME=KIND"
    if not (device.is_kind_overridden or device.is_exterior) and (
        conflict := _find_conflict(device)
    ):
        return f"{conflict}; keep it with --kind NAME=KIND"
    return None


def _find_conflict(device: Device) -> str | None:
    if device.kind == "water" and contains_phrase(
        device.source_keys.get("field", ""), "rain, soil"
    ):
        return "it reports rain or soil moisture, so it is normally wet"
    is_on_appliance = location_classifier.is_on_appliance(device)
    if device.kind == "vibration" and is_on_appliance:
        return "by its name it is on an appliance, which vibrates in normal use"
    if device.kind == "contact" and (
        contains_phrase(device.label, _VEHICLES)
        or (is_on_appliance and get_placement(device) == "interior")
    ):
        return "by its name it is the door of an appliance or a car"
    is_exposed_to_sun = classify_room(device.room or "") in _SUN_EXPOSED_ROOMS
    if device.kind == THERMOMETER and (is_exposed_to_sun or is_on_appliance):
        return "by its name this thermometer may get hot with no fire"
    return None
