"""Extracts devices from Home Assistant's MQTT discovery messages."""

from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from edged.config import zigbee
from edged.config.fields import ensure_list
from edged.config.kinds import KINDS
from edged.config.preset.locations import contains_phrase, split_words
from edged.config.schema import DEVICE_SIGNALS
from edged.config.values import format_duration
from edged.interop.devices import location_classifier, zwave
from edged.interop.devices.device import (
    INTRUSION_KINDS,
    PANEL,
    THERMOMETER,
    UNKNOWN_KIND,
    Device,
    DiscoveryResult,
    SkippedDevice,
    get_thermometer_keys,
)
from edged.interop.devices.value_templates import (
    is_constant_template,
    translate_binary_template,
    translate_value_template,
)
from edged.interop.devices.zigbee2mqtt import HARDWARE_ID_PREFIX
from edged.interop.expressions import TemplateTranslationError
from edged.interop.ha_discovery import ORIGIN

_KINDS = {
    "smoke": "smoke",
    "carbon_monoxide": "co",
    "gas": "gas",
    "heat": "heat",
    "moisture": "water",
    "motion": "motion",
    "occupancy": "motion",
    "door": "contact",
    "window": "contact",
    "opening": "contact",
    "garage_door": "contact",
    "vibration": "vibration",
    "safety": UNKNOWN_KIND,
    "sound": UNKNOWN_KIND,
    None: UNKNOWN_KIND,
}
# ring-mqtt calls these `gas` and `safety`.
_KINDS_BY_TOPIC_SUFFIX = {"/co/state": "co", "/glassbreak/state": "glass"}
_FLAG_WORDS = {"test", "selftest", "fault", "mute", "muted", "silence", "silenced", "tamper"}
_FAULT_WORDS = {"fault", "malfunction", "trouble"}
_DETECTOR_KINDS = ("smoke", "co", "gas", "water")
# An `opening` or a `window` of these is a valve position, or is inferred from a temperature drop.
_HEATING_DEVICES = "valve, trv, thermostat, radiator"
# Many 433 MHz senders repeat an alarm while it lasts and never send a clear. A leak sensor may
# repeat only every 5 minutes, so its timeout allows for one lost message. The others are guesses.
_RADIO_CLEAR_TIMEOUTS = {
    **dict.fromkeys(("smoke", "co", "gas", "heat"), "2min"),
    **dict.fromkeys(("motion", "vibration", "glass"), "30s"),
    "water": "11min",
}

Payload = bool | int | float | str


def _create_aliased_field(default: Any, *aliases: str) -> Any:
    return Field(default, validation_alias=AliasChoices(*aliases))


class _DiscoveryModel(BaseModel):
    """Discards undeclared keys, such as a panel's `code`."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)


class _Availability(_DiscoveryModel):
    topic: str | None = _create_aliased_field(None, "topic", "t")
    template: str | None = _create_aliased_field(None, "value_template", "val_tpl")
    online: Payload = _create_aliased_field("online", "payload_available", "pl_avail")
    offline: Payload = _create_aliased_field("offline", "payload_not_available", "pl_not_avail")


class _DeviceInfo(_DiscoveryModel):
    identifiers: str | list[str] = _create_aliased_field([], "identifiers", "ids")
    connections: list[Any] = _create_aliased_field([], "connections", "cns")
    name: str | None = None
    manufacturer: str | None = _create_aliased_field(None, "manufacturer", "mf")
    area: str | None = _create_aliased_field(None, "suggested_area", "sa")


class _Origin(_DiscoveryModel):
    name: str = ""


class _Entity(_DiscoveryModel):
    platform: str = _create_aliased_field("", "platform", "p")
    name: str | None = None
    base: str = _create_aliased_field("", "~")
    device: _DeviceInfo = _create_aliased_field(_DeviceInfo(), "device", "dev")
    origin: _Origin = _create_aliased_field(_Origin(), "origin", "o")
    topic: str | None = _create_aliased_field(None, "state_topic", "stat_t")
    template: str | None = _create_aliased_field(None, "value_template", "val_tpl")
    device_class: str | None = _create_aliased_field(None, "device_class", "dev_cla")
    category: str | None = _create_aliased_field(None, "entity_category", "ent_cat")
    unit_of_measurement: str | None = _create_aliased_field(
        None, "unit_of_measurement", "unit_of_meas"
    )
    on: Payload = _create_aliased_field("ON", "payload_on", "pl_on")
    off: Payload = _create_aliased_field("OFF", "payload_off", "pl_off")
    off_delay: float | None = _create_aliased_field(None, "off_delay", "off_dly")
    expire_after: float | None = _create_aliased_field(None, "expire_after", "exp_aft")
    availability: list[_Availability] | _Availability = _create_aliased_field(
        [], "availability", "avty"
    )
    availability_mode: str = _create_aliased_field("", "availability_mode", "avty_mode")
    availability_topic: str | None = _create_aliased_field(None, "availability_topic", "avty_t")
    availability_template: str | None = _create_aliased_field(
        None, "availability_template", "avty_tpl"
    )
    online: Payload = _create_aliased_field("online", "payload_available", "pl_avail")
    offline: Payload = _create_aliased_field("offline", "payload_not_available", "pl_not_avail")

    def expand_topic(self, topic: str) -> str:
        if self.base and topic.startswith("~"):
            return self.base + topic[1:]
        return topic[:-1] + self.base if self.base and topic.endswith("~") else topic

    def list_availabilities(self) -> list[_Availability]:
        single = _Availability.model_construct(
            topic=self.availability_topic,
            template=self.availability_template,
            online=self.online,
            offline=self.offline,
        )
        return [item for item in [single, *ensure_list(self.availability)] if item.topic]


def read_discovery(levels: list[str], config: dict[str, Any]) -> DiscoveryResult:
    """`levels` is the topic between the prefix and `config`: COMPONENT[/NODE]/OBJECT."""
    result = DiscoveryResult()
    entities = {levels[-1]: {**config, "platform": levels[0]}}
    components = config.get("components", config.get("cmps"))
    if levels[0] == "device" and isinstance(components, dict):
        # Expand abbreviations first, so that a component's key overrides the shared one.
        entities = {
            name: {**_expand_abbreviations(config), **_expand_abbreviations(component)}
            for name, component in components.items()
            if isinstance(component, dict) and len(component) > 1  # a single key means removal
        }
    for object_id, keys in entities.items():
        try:
            _read_entity(_Entity.model_validate(keys), object_id, result)
        except ValidationError as error:
            key = error.errors()[0]["loc"][0]
            device_class = str(keys.get("device_class", keys.get("dev_cla")))
            is_detector = _KINDS.get(device_class) in _DETECTOR_KINDS
            reason = f"its `{key}` is malformed"
            result.skipped.append(SkippedDevice("/".join(levels), reason, "", is_detector))
    return result


def _expand_abbreviations(keys: dict[str, Any]) -> dict[str, Any]:
    aliases = (field.validation_alias for field in _Entity.model_fields.values())
    full_names = {a.choices[-1]: a.choices[0] for a in aliases if isinstance(a, AliasChoices)}
    return {str(full_names.get(key, key)): value for key, value in keys.items()}


def _read_entity(entity: _Entity, object_id: str, result: DiscoveryResult) -> None:
    if entity.origin.name == ORIGIN:
        return  # edged's own entities would create a feedback loop
    label = _build_label(entity, object_id)
    identifiers = [*ensure_list(entity.device.identifiers), *entity.device.connections]
    hardware_id = str(next(iter(identifiers), label))
    result.hardware_labels[hardware_id] = entity.device.name or label
    if entity.device_class == "humidity":
        result.humidity_hardware_ids.add(hardware_id)
    if not entity.topic:
        return
    topic = entity.expand_topic(entity.topic)
    is_zwave = hardware_id.startswith("zwave")
    value = zwave.parse_value_topic(topic)
    if value and not (is_zwave or value.role):
        value = None
    if value:
        result.zwave_hardware_ids[value.node] = hardware_id
    elif entity.platform in ("sensor", "binary_sensor") and not entity.category:
        result.expect_kinds(hardware_id, label)
    try:
        role, keys = _classify_entity(entity, topic, object_id, hardware_id, value)
    except TemplateTranslationError as error:
        if entity.category or _classify_signal(entity, object_id):
            return
        if entity.device_class or entity.platform != "binary_sensor":
            reason = f"its value_template cannot be translated ({error}), so add it manually"
            is_detector = entity.platform == "binary_sensor"
            result.skipped.append(SkippedDevice(label, reason, hardware_id, is_detector))
        return
    if role is None:
        return
    source_keys = {"topic": topic, **keys}
    if role in DEVICE_SIGNALS:
        result.signals.setdefault(hardware_id, {})[role] = source_keys
        return
    if any(is_constant_template(item.template) for item in entity.list_availabilities()):
        result.expected_kinds.pop(hardware_id, None)
        result.skipped.append(
            SkippedDevice(
                result.hardware_labels[hardware_id], "it is disabled in Zigbee2MQTT", hardware_id
            )
        )
        return

    if entity.device.name and value:  # the announced name is too long to read in an alert
        label = zwave.format_label(entity.device.name, role)
    if is_zwave and keys.get("field") == "value":
        source_keys["time_field"] = "time"
    source_keys |= _build_supervision_keys(entity, role, topic)
    channel = zwave.get_channel(topic) if is_zwave else None
    if hardware_id.startswith(HARDWARE_ID_PREFIX):
        channel = ""
    device = Device(label, role, source_keys, hardware_id, channel, entity.device.area)
    device.is_possible_detector = role == UNKNOWN_KIND and bool(
        value or entity.device_class == "safety"
    )
    result.devices.append(device)


def _build_supervision_keys(entity: _Entity, kind: str, topic: str) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    is_radio = "rtl_433" in f"{topic} {entity.device.manufacturer}"
    if entity.off_delay and kind not in (PANEL, THERMOMETER):
        keys["clears_after"] = format_duration(entity.off_delay)
    elif is_radio and kind in _RADIO_CLEAR_TIMEOUTS:
        keys["clears_after"] = _RADIO_CLEAR_TIMEOUTS[kind]
    if entity.expire_after:
        keys["stale_after"] = format_duration(entity.expire_after)
    if availability := _translate_availability(entity):
        keys["availability"] = availability
    return keys


def _build_label(entity: _Entity, object_id: str) -> str:
    device_name, name = entity.device.name or "", entity.name or ""
    device_words, name_words = set(split_words(device_name)), set(split_words(name))
    if name_words <= device_words:
        return device_name or name or object_id
    return name if device_words <= name_words else f"{device_name} {name}"


def _classify_signal(entity: _Entity, object_id: str) -> str | None:
    """Return the name in DEVICE_SIGNALS of what `entity` reports about its own device."""
    match entity.platform, entity.device_class:
        case "sensor", "battery" if entity.unit_of_measurement in (None, "%"):
            return "battery"
        case "binary_sensor", "battery":
            return "battery_low"
        case "binary_sensor", "tamper":
            return "tamper"
        case "binary_sensor", "problem" | None:
            words = set(split_words(f"{object_id} {entity.name or ''}"))
            return "tamper" if "tamper" in words else "fault" if words & _FAULT_WORDS else None
    return None


def _classify_entity(
    entity: _Entity, topic: str, object_id: str, hardware_id: str, value: zwave.ZwaveValue | None
) -> tuple[str | None, dict[str, Any]]:
    """Return the kind or the device signal that `entity` is, and the keys that decode it."""
    if entity.platform == "alarm_control_panel":
        return PANEL, translate_value_template(entity.template)
    if entity.platform not in ("sensor", "binary_sensor"):
        return None, {}
    # The owner can give a Z-Wave value of no specific kind a device class.
    if value and not (value.role == UNKNOWN_KIND and _KINDS.get(entity.device_class) in KINDS):
        return value.role, value.build_keys("value_json.value" in (entity.template or ""))
    role = _classify_signal(entity, object_id)
    if entity.platform == "sensor":
        if role:
            return role, translate_value_template(entity.template)
        if entity.category or entity.device_class != "temperature":
            return None, {}
        limit_keys = get_thermometer_keys(entity.unit_of_measurement)
        return THERMOMETER, translate_value_template(entity.template) | limit_keys

    if (role := role or _classify_binary_sensor(entity, topic, object_id)) is None:
        return None, {}
    keys = translate_binary_template(entity.template, entity.on, entity.off)
    announced_kind = _KINDS.get(entity.device_class)
    if hardware_id.startswith(HARDWARE_ID_PREFIX) and announced_kind in (*INTRUSION_KINDS, "water"):
        # Zigbee2MQTT gives these classes to valves, thermostats and rain gauges too.
        name = keys.get("field") or topic.rpartition("/")[2]
        names = (name, name.rpartition("_")[0])  # it may end in the name of an endpoint
        if announced_kind not in map(zigbee.get_property_kind, names):
            return None, {}
    return role, keys


def _classify_binary_sensor(entity: _Entity, topic: str, object_id: str) -> str | None:
    kind, label = _KINDS.get(entity.device_class), _build_label(entity, object_id)
    if entity.category and kind not in _DETECTOR_KINDS:
        return None
    if kind in ("gas", UNKNOWN_KIND):
        kind = next(
            (k for suffix, k in _KINDS_BY_TOPIC_SUFFIX.items() if topic.endswith(suffix)), kind
        )
    if kind == "heat" and not location_classifier.is_fire_alarm_label(label):
        kind = UNKNOWN_KIND  # the class is as common on a boiler's burner or a thermostat
    if entity.device_class in ("opening", "window") and contains_phrase(label, _HEATING_DEVICES):
        kind = UNKNOWN_KIND
    is_flag = _FLAG_WORDS.intersection(split_words(object_id))
    return None if is_flag and (entity.category or kind == UNKNOWN_KIND) else kind


def _translate_availability(entity: _Entity) -> list[Any]:
    """Return the `availability` value. An untranslatable topic is omitted."""
    sources = entity.list_availabilities()
    if entity.availability_mode == "any" and len(sources) > 1:
        return []  # not expressible: in edged, any one topic marks the sensor offline
    translated: list[Any] = []
    for source in sources:
        try:
            keys = translate_binary_template(source.template, source.online, source.offline)
        except TemplateTranslationError:
            continue
        topic = entity.expand_topic(source.topic or "")
        online, offline = keys.get("alarm_when"), keys.get("clear_when")
        is_default_payload = online in (["online"], ["true"], [True, 1])
        if is_default_payload and keys.get("field") in (None, "state", "value"):
            translated.append(topic)
        elif online and offline:
            field = {"field": keys["field"]} if "field" in keys else {}
            translated.append({"topic": topic, **field, "online": online, "offline": offline})
    return translated
