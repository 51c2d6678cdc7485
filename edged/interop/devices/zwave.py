"""Z-Wave JS UI's value topics. Their codes are standard, and discovery names only some of them."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from edged.config.preset.locations import split_words
from edged.config.schema import DEVICE_SIGNALS
from edged.interop.devices.device import UNKNOWN_KIND, Device, DiscoveryResult

# By the number or the name that a topic uses.
_COMMAND_CLASSES = {
    **dict.fromkeys(("113", "notification"), "notification"),
    **dict.fromkeys(("48", "sensor_binary"), "binary"),
    **dict.fromkeys(("156", "sensor_alarm"), "alarm"),
    **dict.fromkeys(("128", "battery"), "battery"),
}
_VALUE_TOPIC = re.compile(rf"(.+?)/({'|'.join(_COMMAND_CLASSES)})/(?:endpoint_)?(\d+)/(\D.*)")
_NUMBERED_TOPIC = re.compile(r"/(?:49/|endpoint_)(\d+)/")
DEFAULT_PREFIX = "zwave"
GATEWAY_FILTER = "+/_CLIENTS/+/status"
GATEWAY_NAME = "ZWAVE_GATEWAY"

_DETECTED = {"alarm_when": [1, 2], "clear_when": [0]}
_DOOR = {"alarm_when": [22, 5632, 5633], "clear_when": [23]}
_FLAG = {"alarm_when": [True], "clear_when": [False]}
_NOT_IDLE = {"clear_when": [0]}
# By command class and the words of the property: a kind or a device signal, and its condition.
_VALUES: dict[tuple[str, str], tuple[str, dict[str, Any]]] = {
    **{
        ("notification", words): meaning
        for words, meaning in {
            "smoke alarm sensor status": ("smoke", _DETECTED),
            "co alarm sensor status": ("co", _DETECTED),
            "water alarm sensor status": ("water", _DETECTED),
            "gas alarm combustible gas status": ("gas", _DETECTED),
            "gas alarm toxic gas status": ("gas", {"alarm_when": [3, 4], "clear_when": [0]}),
            # 5 and 6 are "too cold".
            "heat alarm heat sensor status": ("heat", _DETECTED | {"clear_when": [0, 5, 6]}),
            "access control door state": ("contact", _DOOR),
            "access control door state simple": ("contact", _DOOR),
            "access control opening state": ("contact", _DETECTED),  # 2 is tilted
            "home security motion sensor status": ("motion", _DETECTED | {"alarm_when": [7, 8]}),
            "home security sensor status": (UNKNOWN_KIND, _DETECTED),  # "intrusion", of any kind
            "home security cover status": ("tamper", _NOT_IDLE),
            "system cover status": ("tamper", _NOT_IDLE),
            "system hardware status": ("fault", _NOT_IDLE),
            **{
                f"{alarm} alarm maintenance status": ("fault", _NOT_IDLE)
                for alarm in ("smoke", "co", "heat", "gas")
            },
        }.items()
    },
    **{
        ("binary", words): (kind, _FLAG)
        for words, kind in {
            **{name: name for name in ("smoke", "co", "heat", "water", "motion", "tamper")},
            **dict.fromkeys(("door window", "doorwindow", "tilt"), "contact"),
            **dict.fromkeys(("any", "general purpose"), UNKNOWN_KIND),
            "glass break": "glass",
        }.items()
    },
    **{
        ("alarm", f"state {key}"): (kind, _FLAG)
        for kind, keys in {
            UNKNOWN_KIND: (0, "general purpose"),
            "smoke": (1, "smoke"),
            "co": (2, "co"),
            "heat": (4, "heat"),
            "water": (5, "water leak"),
        }.items()
        for key in keys
    },
    ("battery", "level"): ("battery", {}),
    ("battery", "is low"): ("battery_low", {}),
}


class ZwaveValue(NamedTuple):
    node: str  # the topic of its node
    endpoint: str
    is_notification: bool
    role: str | None  # a kind, a name in DEVICE_SIGNALS, or None if edged does not use it
    condition: dict[str, Any]

    def build_keys(self, is_json: bool) -> dict[str, Any]:
        return ({"field": "value"} if is_json else {}) | self.condition


def find_prefixes(topics: Iterable[str]) -> list[str]:
    """Return the prefix of each gateway whose status is among `topics`."""
    marker = f"/_CLIENTS/{GATEWAY_NAME}"
    return sorted({topic.partition(marker)[0] for topic in topics if marker in topic})


def build_value_filters(prefixes: Iterable[str]) -> list[str]:
    return [
        f"{prefix}/{node}/{command_class}/#"
        for prefix in prefixes
        for node in ("+", "+/+")  # a location is optional
        for command_class in _COMMAND_CLASSES
    ]


def parse_value_topic(topic: str) -> ZwaveValue | None:
    if (match := _VALUE_TOPIC.fullmatch(topic)) is None:
        return None
    command_class = _COMMAND_CLASSES[match[2]]
    role, condition = _VALUES.get((command_class, " ".join(split_words(match[4]))), (None, {}))
    return ZwaveValue(match[1], match[3], command_class == "notification", role, condition)


def is_notification(device: Device) -> bool:
    value = parse_value_topic(device.source_keys["topic"])
    return bool(value and value.is_notification)


def get_channel(topic: str) -> str | None:
    """Return what identifies a sensor of a node, which may report it on two topics."""
    if value := parse_value_topic(topic):
        return value.endpoint + " toxic" * ("toxic" in topic.removeprefix(value.node).casefold())
    match = _NUMBERED_TOPIC.search(topic)
    return match[1] if match else None


def format_label(node_name: str, kind: str) -> str:
    is_evident = kind == UNKNOWN_KIND or kind in split_words(node_name)
    return node_name if is_evident else f"{node_name} {kind}"


def read_value(topic: str, value: ZwaveValue, is_json: bool) -> DiscoveryResult:
    """Read a retained value, which reveals a sensor even if discovery is off or not retained."""
    prefix, _, path = value.node.partition("/")
    name = path.replace("/", " ").replace("_", " ")
    result = DiscoveryResult()
    keys = {"topic": topic, **value.build_keys(is_json)}
    if value.role in DEVICE_SIGNALS:
        result.signals[value.node] = {value.role: keys}
    elif value.role:
        keys |= {"time_field": "time"} if is_json else {}
        keys["availability"] = [f"{value.node}/status", f"{prefix}/driver/status"]
        label = format_label(name, value.role)
        device = Device(label, value.role, keys, value.node, get_channel(topic))
        device.is_possible_detector = value.role == UNKNOWN_KIND
        result.devices.append(device)
        result.hardware_labels[value.node] = name
    return result
