"""Discovered devices. Raw announcements are not stored, because they can hold a disarm code."""

from dataclasses import dataclass, field
from typing import Any

from edged.config.entities import EntityReference
from edged.config.kinds import KINDS
from edged.config.preset.sources import FIRE_CELSIUS
from edged.config.zigbee import find_described_kinds

INTRUSION_KINDS = frozenset(kind for kind, traits in KINDS.items() if traits.is_intrusion)

# Device kinds in addition to config.kinds.Kind:
THERMOMETER = "thermometer"
PANEL = "panel"
UNKNOWN_KIND = "unclear"  # a binary sensor with no usable device class


@dataclass
class Device:
    label: str
    kind: str
    source_keys: dict[str, Any]  # the home-file keys that read and supervise it
    hardware_id: str = ""  # the physical device, which may contain several sensors
    # If set, devices with the same hardware_id, kind and channel are duplicates.
    channel: str | None = None
    room: str | None = None
    name: str = ""
    measures_room_air: bool = False  # a thermometer that also measures humidity
    is_kind_overridden: bool = False  # set by the user, so name heuristics do not apply
    is_exterior: bool | None = None  # for a door or window; None unless the user set it
    is_possible_detector: bool = False  # its kind is unknown, but it may report an emergency

    @property
    def topic(self) -> str:
        """Its MQTT topic, or the reserved topic of its entity."""
        keys = self.source_keys
        return str(keys["topic"]) if "topic" in keys else EntityReference(keys["entity"]).topic


@dataclass(frozen=True)
class SkippedDevice:
    label: str
    reason: str
    hardware_id: str = ""
    is_possible_detector: bool = False  # it may report an emergency that edged would then miss


@dataclass
class DiscoveryResult:
    devices: list[Device] = field(default_factory=list)
    skipped: list[SkippedDevice] = field(default_factory=list)
    hardware_labels: dict[str, str] = field(default_factory=dict)  # by hardware_id
    # By hardware_id, then by a name in DEVICE_SIGNALS: the keys of a Signal, with its topic.
    signals: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    humidity_hardware_ids: set[str] = field(default_factory=set)
    # Devices in a bridge's own list, which has more detail than their discovery messages.
    listed_hardware_ids: set[str] = field(default_factory=set)
    zwave_hardware_ids: dict[str, str] = field(default_factory=dict)  # by the topic of the node
    # By hardware_id: the safety and water kinds that its names and description suggest.
    expected_kinds: dict[str, set[str]] = field(default_factory=dict)

    def expect_kinds(self, hardware_id: str, text: str) -> None:
        for kind in find_described_kinds(text):
            if KINDS[kind].is_safety_critical:
                self.expected_kinds.setdefault(hardware_id, set()).add(kind)


def get_thermometer_keys(unit: str | None) -> dict[str, Any]:
    """Return a heat alarm's usual limit of 57 °C in `unit`. No higher value is a clear."""
    scale = (unit or "").strip("° ").upper()
    above, symbol = {"F": (135, "°F"), "K": (330, "K")}.get(scale, (FIRE_CELSIUS, "°C"))
    # Two different values must exceed it, so that an error code such as 999 starts no backstop.
    return {"above": above, "unit": symbol, "min_readings": 2}
