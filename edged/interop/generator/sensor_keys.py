"""The keys that a preset home states for one device: those that the preset would not supply."""

from collections.abc import Mapping

from edged.config import zigbee
from edged.config.fields import ensure_list
from edged.config.kinds import KINDS, Placement, get_traits
from edged.config.preset.builder import Entry, PresetBuilder
from edged.config.preset.locations import infer_placement
from edged.config.preset.sources import add_source_defaults
from edged.config.values import normalize_text
from edged.interop.devices.device import THERMOMETER, Device
from edged.interop.text import replace_unprintable

_MAX_NAME_LENGTH = 80
_TEST_KEYS = ("alarm_when", "clear_when", "above", "below", "rise")
# (alarm_when, clear_when) pairs that a sensor with neither key reads in the same way.
_DEFAULT_TESTS = [
    {"alarm_when": [alarm], "clear_when": [clear]}
    for alarm, clear in (("true", "false"), ("on", "off"), ("1", "0"))
]
# A probe may be on a hot pipe, so it has no `kind` and no backstop. The numbers are guesses.
PROBE_MODEL = {"detects": {"fire": 0.3}, "false_alarm": {"prior": "5%"}, "responds_within": "1h"}
PROBE_COMMENT = "It only backs up the alarms. If it hangs in a room's air, add `kind: heat`."


def build_sensor_keys(device: Device) -> Entry:
    keys: Entry = {"name": format_display_text(device.label) or device.name}
    if device.kind != THERMOMETER:
        keys["kind"] = device.kind
    # A patio door is named after the outdoors, but it is part of the house.
    is_misnamed = device.kind in ("contact", "glass") and device.room == "outdoors"
    if device.room and not is_misnamed and (room := format_display_text(device.room)):
        keys["room"] = room
    if placement := get_placement(device):
        keys["placement"] = placement
    keys = remove_supplied_keys(keys | device.source_keys)
    keys.pop("min_readings", None)  # the preset requires two values of every heat sensor
    return keys | PROBE_MODEL if device.kind == THERMOMETER else keys


def format_display_text(text: str) -> str:
    return " ".join(replace_unprintable(text).replace("_", " ").split())[:_MAX_NAME_LENGTH].strip()


def get_placement(device: Device) -> Placement | None:
    """Return the placement to state for `device`, or None to leave it to the preset."""
    traits = get_traits(device.kind if device.kind in KINDS else None)
    if not traits.is_intrusion:
        return None
    inferred = infer_placement(traits, device.label, device.room or "")
    if device.is_exterior:
        return "window" if inferred in ("window", "bedroom_window") else "door"
    if device.is_exterior is False:
        return "interior"
    if device.kind == "camera" and not device.room:
        return "outdoors"  # most cameras are, and each visitor would count as an intruder
    return inferred if traits.is_edge_triggered else None


def remove_supplied_keys(keys: Entry) -> Entry:
    """Return a sensor's `keys` without the reading and supervision keys that the preset adds."""
    source: Entry = {key: keys[key] for key in ("kind", "topic") if key in keys}
    if keys.get("bridge", zigbee.DEFAULT_BASE_TOPIC) != zigbee.DEFAULT_BASE_TOPIC:
        source["bridge"] = keys["bridge"]
    defaults = _get_source_defaults(source)
    redundant = set()
    if "field" not in keys and "field" in defaults:
        keys = {**keys, "field": "@"}  # the payload is a bare value
    if keys.get("field") == defaults.get("field"):
        redundant.add("field")
    else:
        defaults = _get_source_defaults(source | {"field": keys["field"]})
    test, default_test = _normalize_test(keys), _normalize_test(defaults)
    if test == default_test or (not default_test and test in _DEFAULT_TESTS):
        redundant.update(_TEST_KEYS)
    redundant.update(
        key for key in defaults if key not in _TEST_KEYS and keys.get(key) == defaults[key]
    )
    return {key: value for key, value in keys.items() if key not in redundant}


def _get_source_defaults(keys: Entry) -> Entry:
    builder = PresetBuilder({"sensors": {"sensor": keys}})
    add_source_defaults(builder)
    return {key: value for key, value in builder.sensors["sensor"].items() if key not in keys}


def _normalize_test(keys: Mapping[str, object]) -> dict[str, list[str]]:
    return {
        key: [normalize_text(value) for value in ensure_list(keys[key])]
        for key in _TEST_KEYS
        if key in keys
    }
