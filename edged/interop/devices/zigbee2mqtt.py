"""Extracts devices from Zigbee2MQTT's device list, BASE/bridge/devices."""

from typing import Any

from pydantic import BaseModel, ValidationError

from edged.config import zigbee
from edged.config.zigbee import Expose
from edged.interop.devices.device import (
    THERMOMETER,
    UNKNOWN_KIND,
    Device,
    DiscoveryResult,
    SkippedDevice,
    get_thermometer_keys,
)
from edged.interop.expressions import format_jmespath_key

HARDWARE_ID_PREFIX = "zigbee2mqtt_"  # as in its discovery messages
# The lowest level at which EN 50291 requires a household alarm to sound.
CO_ALARM_PPM = 50

_SIGNALS_BY_PROPERTY = {
    "battery": "battery",
    **dict.fromkeys(("battery_low", "battery_state"), "battery_low"),
    "tamper": "tamper",
    **dict.fromkeys(("fault", "fault_alarm", "device_fault", "trouble"), "fault"),
}
_SECOND_BITS = {"water_leak": "active_water_leak"}


class _DeviceEntry(BaseModel):
    ieee_address: str
    friendly_name: str
    type: str = ""
    disabled: bool = False
    definition: dict[str, Any] | None = None


def read_device_list(base_topic: str, entries: list[Any]) -> DiscoveryResult:
    result = DiscoveryResult()
    for position, raw in enumerate(entries, 1):
        try:
            entry = _DeviceEntry.model_validate(raw)
        except ValidationError:
            result.skipped.append(
                SkippedDevice(f"{base_topic} device {position}", "its entry is malformed")
            )
            continue
        hardware_id, label = HARDWARE_ID_PREFIX + entry.ieee_address, entry.friendly_name
        result.hardware_labels[hardware_id] = label
        result.listed_hardware_ids.add(hardware_id)
        if entry.type == "Coordinator":
            result.skipped.append(SkippedDevice(label, "it is the Zigbee coordinator", hardware_id))
        elif entry.disabled:
            result.skipped.append(
                SkippedDevice(label, "it is disabled in Zigbee2MQTT", hardware_id)
            )
        elif entry.definition is None:
            result.expect_kinds(hardware_id, label)
            result.skipped.append(
                SkippedDevice(label, "Zigbee2MQTT has not identified it", hardware_id)
            )
        else:
            _read_definition(base_topic, entry, entry.definition, result)
    return result


def _read_definition(
    base_topic: str, entry: _DeviceEntry, definition: dict[str, Any], result: DiscoveryResult
) -> None:
    hardware_id, label = HARDWARE_ID_PREFIX + entry.ieee_address, entry.friendly_name
    exposes = zigbee.list_exposes(definition)
    readings = list(zigbee.iterate_readings(exposes))
    states = [expose for expose in readings if not expose.get("category")]
    if any(expose["name"] == "humidity" for expose in states):
        result.humidity_hardware_ids.add(hardware_id)
    result.expect_kinds(hardware_id, str(definition.get("description")))
    result.expect_kinds(hardware_id, " and ".join(expose["name"] for expose in states))

    # No `where` on `test`: the bridge caches that flag, so it could hide a real alarm later.
    shared_keys = {
        "availability": [f"{base_topic}/bridge/state", f"{base_topic}/{label}/availability"],
        "bridge": base_topic,
        "ieee": entry.ieee_address,
        "time_field": "last_seen",
        "stale_after": zigbee.MAX_SILENCE,
        **_build_signal_keys(readings),
    }

    def add_device(kind: str, expose: Expose, keys: dict[str, Any]) -> Device:
        endpoint = str(expose.get("endpoint") or "")
        source_keys = {"topic": f"{base_topic}/{label}", **keys, **shared_keys}
        device = Device(f"{label} {endpoint}".strip(), kind, source_keys, hardware_id, endpoint)
        result.devices.append(device)
        return device

    alarms = zigbee.classify_definition(definition, label)
    for kind, expose in alarms:
        keys = _build_alarm_keys(expose, [other for _, other in alarms])
        device = add_device(kind or UNKNOWN_KIND, expose, keys)
        is_generic = expose["name"] in zigbee.GENERIC_PROPERTIES
        device.is_possible_detector = is_generic and not (kind or zigbee.is_actuator(exposes))
    for expose in states:
        if expose["name"] == "temperature" and expose.get("type") == "numeric":
            field = {"field": format_jmespath_key(expose["property"])}
            add_device(THERMOMETER, expose, field | get_thermometer_keys(str(expose.get("unit"))))


def _build_alarm_keys(expose: Expose, alarms: list[Expose]) -> dict[str, Any]:
    name, field = expose["name"], format_jmespath_key(expose["property"])
    named_kind = zigbee.get_property_kind(name)
    if expose["type"] == "numeric":
        return {"field": field, "above": CO_ALARM_PPM, "unit": "ppm"}
    if expose["type"] == "enum":
        values = zigbee.select_alarm_values(named_kind, expose["values"])
        return {"field": field, "alarm_when": values}
    on, off = expose.get("value_on", True), expose.get("value_off", False)
    if named_kind == "contact" and "contact" in name and isinstance(on, bool):
        on, off = False, True  # true is closed, although some definitions announce the reverse
    if isinstance(on, bool) and (name.endswith("alarm_1") or name in _SECOND_BITS):
        # Which of a zone's two bits a model sets is not announced, so either one is an alarm.
        second = (_SECOND_BITS.get(name, name.removesuffix("1") + "2"), expose.get("endpoint"))
        for other in alarms:
            if (other["name"], other.get("endpoint")) == second:
                field += f" {'||' if on else '&&'} {format_jmespath_key(other['property'])}"
                break
    return {"field": field, "alarm_when": [on], "clear_when": [off]}


def _build_signal_keys(readings: list[Expose]) -> dict[str, Any]:
    signals: dict[str, Any] = {}
    for expose in sorted(readings, key=lambda expose: expose.get("type") == "enum"):
        if (signal := _SIGNALS_BY_PROPERTY.get(expose["name"])) is None:
            continue
        field, values = format_jmespath_key(expose["property"]), expose.get("values")
        match signal, expose.get("type"), expose.get("value_on", True):
            case ("battery", "numeric", _) | ("battery_low" | "tamper" | "fault", "binary", True):
                signals.setdefault(signal, field)
            case _, "binary", str() as on:
                signals.setdefault(signal, {"field": field, "alarm_when": [on]})
            case "battery_low", "enum", _ if isinstance(values, list) and "low" in values:
                signals.setdefault(signal, {"field": field, "alarm_when": ["low"]})
            case "fault", "enum", _ if isinstance(values, list) and "none" in values:
                signals.setdefault(signal, {"field": field, "clear_when": ["none"]})
    return signals
