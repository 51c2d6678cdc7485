"""Defaults for reading and supervising a device, by the ecosystem that its topic belongs to."""

from edged.config import zigbee
from edged.config.fields import ensure_list
from edged.config.preset.builder import Entry, PresetBuilder
from edged.config.schema import DEVICE_SIGNALS

# The usual setting of a fixed-temperature heat alarm.
FIRE_CELSIUS = 57
# A sleeping Shelly wakes about once a day, so this allows for one missed report. It is a guess.
MAX_SHELLY_SILENCE = "49h"


def add_source_defaults(builder: PresetBuilder) -> None:
    for name, sensor in list(builder.sensors.items()):
        topics = ensure_list(sensor.get("topic", ""))
        if len(topics) != 1 or not isinstance(topic := topics[0], str):
            continue
        base_topic = str(sensor.get("bridge", zigbee.DEFAULT_BASE_TOPIC))
        if topic.startswith(f"{base_topic}/") and not set(topic) & {"+", "#"}:
            defaults = _get_zigbee_defaults(sensor, builder.get_kind(name), base_topic, topic)
        elif topic.startswith("zwave") and sensor.get("field") == "value":
            defaults = {"time_field": "time"}
        elif topic.startswith("shellies/"):
            defaults = {"stale_after": MAX_SHELLY_SILENCE}
        else:
            continue
        builder.add_defaults("sensors", name, defaults)


def _get_zigbee_defaults(sensor: Entry, kind: str, base_topic: str, topic: str) -> Entry:
    defaults: Entry = {}
    properties: dict[str, str] = {"heat": "temperature"}
    properties.update(zigbee.DEFAULT_PROPERTIES.items())
    # With attribute output, each property has a topic of its own and a bare value.
    device_topic, _, last_level = topic.rpartition("/")
    is_property = (
        last_level in (properties.get(kind), *zigbee.GENERIC_PROPERTIES)
        or zigbee.get_property_kind(last_level) == kind
    )
    if "field" not in sensor and device_topic != base_topic and is_property:
        field, topic = last_level, device_topic
    else:
        if field := sensor.get("field", properties.get(kind, "")):
            defaults["field"] = field
        defaults["time_field"] = "last_seen"
        defaults |= {signal: signal for signal in DEVICE_SIGNALS}
    if field == "contact":
        defaults |= {"alarm_when": [False], "clear_when": [True]}
    elif field == "temperature" and kind == "heat":
        defaults |= {"above": FIRE_CELSIUS, "unit": "°C"}
    return defaults | {
        "bridge": base_topic,
        "availability": [f"{base_topic}/bridge/state", f"{topic}/availability"],
        "stale_after": zigbee.MAX_SILENCE,
    }
