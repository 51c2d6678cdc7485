"""The preset entry of a sensor that release 0.1.0 generated, without the owner's numbers."""

import re
from collections.abc import Sequence

from edged.config import zigbee
from edged.config.kinds import get_traits
from edged.config.preset.builder import Entry
from edged.config.preset.locations import classify_room
from edged.config.schema import Sensor
from edged.interop.devices.device import THERMOMETER, UNKNOWN_KIND, Device
from edged.interop.generator.sensor_keys import build_sensor_keys
from edged.interop.generator.upgrade.legacy_defaults import THERMOMETER_UPPER_LIMITS
from edged.interop.text import slugify

SOURCE_KEYS = (
    *("topic", "format", "field", "where", "alarm_when", "clear_when", "above", "below", "rise"),
    *("clears_after", "availability", "stale_after"),
)
_THERMOMETER_NOTE = ". It only backs up the alarms."
_UNITS = {57: "°C", 135: "°F", 330: "K"}


def convert_sensor(name: str, sensor: Sensor, written: Entry, lines_above: Sequence[str]) -> Entry:
    """`written` is the entry as in the file, and `lines_above` are the lines that precede it."""
    source = {key: written[key] for key in SOURCE_KEYS if key in written}
    is_probe = not sensor.kind and sensor.above is not None and "fire" in sensor.detects
    if is_probe or sensor.kind == "heat":
        if sensor.above is not None and sensor.below in THERMOMETER_UPPER_LIMITS:
            del source["below"]  # a higher temperature would be a clear
        if sensor.above in _UNITS:
            source["unit"] = _UNITS[int(sensor.above)]
    if bridge := _find_bridge(sensor):
        source["bridge"] = bridge
    label, room = _parse_comment(name, lines_above)
    if not label:
        is_zigbee = bridge and sensor.field
        label = sensor.topic[0].removeprefix(f"{bridge}/") if is_zigbee else name
    rooms = (cause.removeprefix("fire_in_") for cause in sensor.detects if "fire_in_" in cause)
    device = Device(
        label,
        sensor.kind or (THERMOMETER if is_probe else UNKNOWN_KIND),
        source,
        room=room or next(rooms, None) or classify_room(label),
        name=name,
    )
    if "break_in" in sensor.detects and get_traits(sensor.kind).is_edge_triggered:
        device.is_exterior = True
    keys = build_sensor_keys(device)
    if device.kind == UNKNOWN_KIND:
        del keys["kind"]
        return keys | {"detects": {}}
    if "passer_by" in sensor.detects and get_traits(sensor.kind).is_intrusion:
        keys["placement"] = "outdoors"
    return keys


def _find_bridge(sensor: Sensor) -> str | None:
    bases = [item.topic.removesuffix("/bridge/state") for item in sensor.availability]
    is_one_device = len(sensor.topic) == 1 and not set(sensor.topic[0]) & {"+", "#"}
    for base in (*bases, zigbee.DEFAULT_BASE_TOPIC):
        if is_one_device and sensor.topic[0].startswith(f"{base}/"):
            return base
    return None


def _parse_comment(name: str, lines_above: Sequence[str]) -> tuple[str | None, str | None]:
    """Return the label and the room in the generated comment `# Label (room)` above a sensor."""
    comment = ""
    for line in reversed(lines_above):
        if not line.lstrip().startswith("#"):
            break
        comment = f"{line.strip().lstrip('#').strip()} {comment}".strip()
        text = comment.partition(_THERMOMETER_NOTE)[0]
        match = re.fullmatch(r"(.+) \(([^()]+)\)", text)
        for label, room in [(text, None), *([(match[1], match[2])] if match else [])]:
            if re.fullmatch(rf"{re.escape(slugify(label, 'sensor'))}(_[a-z]+)?(_\d+)*", name):
                return label, room
    return None, None
