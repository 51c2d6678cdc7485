"""What Zigbee2MQTT's topics and property names mean, for `edged init` and for the engine."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from edged.config.kinds import KINDS, Kind, get_traits

DEFAULT_BASE_TOPIC = "zigbee2mqtt"
# Zigbee2MQTT's own availability timeout for battery devices.
MAX_SILENCE = "25h"
MAX_DESCRIPTION_LENGTH = 300

# The usual property of each kind of sensor.
DEFAULT_PROPERTIES: dict[Kind, str] = {
    "smoke": "smoke",
    "co": "carbon_monoxide",
    "gas": "gas",
    "water": "water_leak",
    "contact": "contact",
    "motion": "occupancy",
    "vibration": "vibration",
}
_MAIN_PROPERTIES: dict[str, Kind] = {
    **{name: kind for kind, name in DEFAULT_PROPERTIES.items()},
    "heat": "heat",
    "presence": "motion",
}
_STEMS: dict[str, Kind] = {**_MAIN_PROPERTIES, "co": "co", "motion": "motion"}
_KINDS_BY_PROPERTY: dict[str, Kind] = {
    **{
        stem + suffix: kind
        for stem, kind in _STEMS.items()
        # A security zone has two alarm bits, and Tuya devices report a state.
        for suffix in ("", "_alarm_1", "_alarm_2", "_state", "_sensor_state")
        if (stem, suffix) != ("heat", "_state")  # a thermostat's demand for heat
    },
    "active_water_leak": "water",
    "water_sensor": "water",
    "door_state": "contact",
    "opening_state": "contact",
    "garage_door_contact": "contact",
    "human_motion_state": "motion",
    "motion_status": "motion",
    "presence_status": "motion",
    "occupancy_or": "motion",
}
# Alarms whose name does not say what they detect.
GENERIC_PROPERTIES = ("alarm", "alarm_1", "alarm_2", "alarm_state", "alarm_status", "dry_contact")

_PUBLISHED, _SETTABLE = 1, 2
_ACTUATOR_TYPES = ("switch", "light", "climate", "cover", "lock", "fan")
_DETECTOR = r"(?:sensor|detect|alarm)"
_KIND_PATTERNS: dict[Kind, str] = {
    "smoke": r"\bsmoke\b|rauchmelder|rookmelder",
    "co": r"\bco\b(?! 2)|monoxide",
    "gas": rf"\bgas (?:leak|{_DETECTOR})|combustible|methane",
    "heat": r"\bheat (?:alarm|detector)",
    "water": rf"\bwater (?:leak|{_DETECTOR})|(?<!gas )\bleak(?:\b|age {_DETECTOR})|\bflood\b(?! l)",
    "contact": r"(?<!dry )\b(?:door|window|contact|opening) sensor",
    "motion": rf"\b(?:motion|pir|occupancy) {_DETECTOR}",
    "vibration": rf"\bvibration {_DETECTOR}",
}
# Devices that use `contact` or `presence` for something other than a door or a room.
_NOT_GUARD_PATTERN = r"\b(?:arrival|fob|keypad|water level|sleeping|bed)\b"

Expose = dict[str, Any]


class SensorExpose(NamedTuple):
    kind: Kind | None  # None if only the owner can tell what it is for
    expose: Expose


def get_property_kind(name: str) -> Kind | None:
    """Return the kind of sensor that an exposed property named `name` belongs to."""
    return _KINDS_BY_PROPERTY.get(name)


def get_device_list_topic(base_topic: str) -> str:
    return f"{base_topic}/bridge/devices"


def find_described_kinds(text: str) -> list[Kind]:
    """Return the kinds of detector that `text`, a description or a name, mentions."""
    words = " ".join(re.findall(r"[^\W_]+", text[:MAX_DESCRIPTION_LENGTH].casefold()))
    return [kind for kind, pattern in _KIND_PATTERNS.items() if re.search(pattern, words)]


def list_exposes(definition: Mapping[str, Any]) -> list[Expose]:
    exposes = definition.get("exposes")
    return [item for item in exposes if isinstance(item, dict)] if isinstance(exposes, list) else []


def is_actuator(exposes: Iterable[Expose]) -> bool:
    """Whether the device is a switch, a siren or the like, whose `alarm` is about itself."""
    return any(e.get("type") in _ACTUATOR_TYPES or e.get("name") == "warning" for e in exposes)


def iterate_readings(exposes: Iterable[Expose]) -> Iterator[Expose]:
    """Yield the exposes that report a state, as opposed to a setting."""
    for expose in exposes:
        name, key, access = expose.get("name"), expose.get("property"), expose.get("access", 1)
        if not (isinstance(name, str) and isinstance(key, str) and isinstance(access, int)):
            continue
        # On some models the same property both reports an alarm and sounds the siren.
        can_be_settable = (
            name == "contact" or get_traits(get_property_kind(name)).is_safety_critical
        )
        is_setting = expose.get("category") == "config" or (
            access & _SETTABLE and not can_be_settable
        )
        if key and access & _PUBLISHED and not is_setting:
            yield expose


def classify_definition(definition: Mapping[str, Any], device_name: str) -> list[SensorExpose]:
    """Return the alarms in a device's `definition`. Of those of one kind, the best comes first."""
    exposes = list_exposes(definition)
    readings = [expose for expose in iterate_readings(exposes) if _is_alarm(expose)]
    if not readings:
        return []
    readings.sort(key=lambda e: (e["type"] != "binary", e["type"] == "numeric", _get_rank(e)))
    description = str(definition.get("description"))[:MAX_DESCRIPTION_LENGTH]
    named = [
        SensorExpose(kind, expose)
        for expose in readings
        if (kind := get_property_kind(expose["name"]))
    ]
    if not named:
        kinds = find_described_kinds(description)
        if not (kinds or is_actuator(exposes)):
            kinds = [k for k in find_described_kinds(device_name) if KINDS[k].is_safety_critical]
        return [SensorExpose(kinds[0] if len(kinds) == 1 else None, e) for e in readings]
    # A thermostat's occupancy may be its schedule, and a lock's door sensor may not be fitted.
    is_not_guard = re.search(_NOT_GUARD_PATTERN, description, re.IGNORECASE) or any(
        e.get("type") in ("climate", "lock") or e.get("name") == "action_code" for e in exposes
    )
    return [
        item._replace(kind=None) if is_not_guard and get_traits(item.kind).is_intrusion else item
        for item in named
    ]


def _get_rank(expose: Expose) -> int:
    return 0 if expose["name"] in _MAIN_PROPERTIES else 1


def _is_alarm(expose: Expose) -> bool:
    name, values = expose["name"], expose.get("values")
    kind = get_property_kind(name)
    if not (kind or name in GENERIC_PROPERTIES):
        return False
    if expose.get("category") and not get_traits(kind).is_safety_critical:
        return False
    match expose.get("type"):
        case "binary":
            # A gate's limit switches are named `contact`, with the properties `open` and `closed`.
            return bool(name != "contact" or "contact" in expose["property"])
        case "enum" if isinstance(values, list):
            return bool(select_alarm_values(kind, values))
        case "numeric":
            return kind == "co" and expose.get("unit") == "ppm"
    return False


def select_alarm_values(kind: Kind | None, values: list[Any]) -> list[str]:
    """Return those of an enum's `values` that mean an alarm for a sensor of `kind`."""
    words = [value for value in values if isinstance(value, str)]
    if "alarm" in words:
        return ["alarm"]
    if kind == "contact":
        return [w for w in words if w in ("open", "tilted", "intermediate", "error_forced_open")]
    if kind == "motion":
        idle = ("none", "clear", "absence", "inactive", "offline", "leaving")
        alarms = [word for word in words if word.casefold() not in idle]
        return alarms if len(alarms) < len(words) else []
    return []
