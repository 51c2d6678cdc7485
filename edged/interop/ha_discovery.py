"""Builds the retained MQTT discovery message that adds each home to Home Assistant as a device."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic_core import to_json

from edged.config.schema import Context, Home
from edged.engine.payloads import AdvisoryType, ProtectionLevel, Reason
from edged.engine.wording import format_title
from edged.version import __version__

Config = dict[str, Any]

ORIGIN = "edged"

# The first of these kinds among an alert's sensors selects its device class (icon and state text).
_DEVICE_CLASSES = {
    "smoke": "smoke",
    "co": "carbon_monoxide",
    "gas": "gas",
    "heat": "heat",
    "water": "moisture",
}
_BUTTONS: dict[str, tuple[str, str, Config]] = {
    "acknowledge": ("acknowledge", "mdi:bell-check", {"action": "ack"}),
    "drill": ("drill", "mdi:bullhorn", {"action": "drill"}),
    "real": ("mark real", "mdi:check", {"action": "label", "real": True}),
    "false": ("mark false", "mdi:close", {"action": "label", "real": False}),
}

# Three significant digits and no exponent: a fixed precision would show 0.001% as 0.
_PERCENT_TEMPLATE = (
    "{% set percent = value_json.posterior * 100 %}"
    "{% set percent = 99.9 if 99.9 < percent < 100 else percent %}"
    "{% set exponent = ('%.2e' % percent).split('e')[1] | int %}"
    "{{ '%.*f' % ([2 - exponent, 12] | min, percent) }}"
)
# A drill must not replace the explanation of a real incident.
_ATTRIBUTES_TEMPLATE = "{{ this.attributes | to_json if value_json.reason == 'drill' else value }}"
_EVENT_TEMPLATE = (
    "{{ {'event_type': value_json.reason, 'summary': value_json.summary,"
    " 'title': value_json.title, 'message': value_json.message,"
    " 'severity': value_json.severity, 'incident': value_json.incident} | to_json }}"
)
_ADVISORY_EVENT_TEMPLATE = (
    "{{ {'event_type': value_json.type, 'title': value_json.title, 'message': value_json.message,"
    " 'urgent': value_json.urgent, 'alert': value_json.alert, 'sensors': value_json.sensors}"
    " | to_json }}"
)
_PANEL_COMMAND_TEMPLATE = (
    "{{ ({'action': 'disarm', 'code': code} if action == 'disarm'"
    " else {'action': 'arm', 'mode': action, 'code': code}) | to_json }}"
)
# Home Assistant refuses a state of more than 255 characters.
_TITLE_TEMPLATE = "{{ value_json.title[:255] }}"


def build_discovery_messages(
    home: Home, prefix: str, discovery_prefix: str
) -> list[tuple[str, Config]]:
    """Return the (topic, payload) pairs to publish with the retain flag."""
    base_topic = f"{prefix}/{home.name}"
    if not (home.alerts or home.sensors):
        return []
    entities = list(_build_home_entities(base_topic))
    if home.panel and (panel := home.context[home.panel]).is_own_panel:
        entities.append(("panel", _build_panel_entity(panel, base_topic)))
    for name in home.alerts:
        entities += _build_alert_entities(home, name, base_topic)
    entities += [_build_health_entity(home, name, base_topic) for name in home.sensors]
    device_id = _build_device_id(prefix, home.name)
    payload = {
        "device": {
            "identifiers": [device_id],
            "name": format_title(home.name),
            "manufacturer": ORIGIN,
            "model": "Home",
            "sw_version": __version__,
        },
        "origin": {"name": ORIGIN, "sw_version": __version__},
        "availability_topic": f"{prefix}/status",
        "qos": 1,
        "components": {
            key: config | {"unique_id": f"{base_topic}/{key}"} for key, config in entities
        },
    }
    return [(f"{discovery_prefix}/device/{device_id}/config", payload)]


def build_removal_messages(
    previous: Mapping[str, Config], current: Mapping[str, Config]
) -> list[tuple[str, Config | None]]:
    """Return the messages that remove the entities in `previous` that `current` lacks.

    Publish them before `current`. None is an empty payload. Home Assistant keeps an entity that is
    merely omitted, so each removed entity is published once with only its `platform` key.
    """
    messages: list[tuple[str, Config | None]] = []
    for topic, previous_config in previous.items():
        if topic not in current:
            messages.append((topic, None))
            continue
        current_components = current[topic]["components"]
        removed = {
            key: {"platform": config["platform"]}
            for key, config in previous_config["components"].items()
            if key not in current_components
        }
        if removed:
            messages.append((topic, current[topic] | {"components": current_components | removed}))
    return messages


def _build_home_entities(base_topic: str) -> Iterator[tuple[str, Config]]:
    advisories_topic = f"{base_topic}/advisories/+"
    reasons = {
        "platform": "sensor",
        "name": "Trouble",
        "icon": "mdi:shield-alert",
        "state_topic": f"{base_topic}/protection",
        "value_template": "{{ (value_json.reasons | join('; ') or 'No trouble')[:255] }}",
    }
    event = {
        "platform": "event",
        "name": "Advisory",
        "icon": "mdi:information",
        "state_topic": advisories_topic,
        "event_types": list(get_args(AdvisoryType)),
        "value_template": _ADVISORY_EVENT_TEMPLATE,
    }
    yield "protection", _build_protection_entity("Protection", "value_json", base_topic)
    yield "trouble", reasons
    yield "advisory", event
    yield "latest_advisory", _build_title_entity("Latest advisory", advisories_topic)


def _build_panel_entity(panel: Context, base_topic: str) -> Config:
    topic = f"{base_topic}/panel"
    return {
        "platform": "alarm_control_panel",
        "name": panel.name or "Alarm",
        "state_topic": topic,
        "value_template": "{{ value_json.state }}",
        "json_attributes_topic": topic,
        "command_topic": f"{base_topic}/command",
        "command_template": _PANEL_COMMAND_TEMPLATE,
        "payload_arm_away": "away",
        "payload_arm_home": "home",
        "payload_arm_night": "night",
        "payload_disarm": "disarm",
        "supported_features": ["arm_away", "arm_home", "arm_night"],
        "code_arm_required": False,
        # Home Assistant then shows a keypad, and leaves the check to edged.
        **({"code": "REMOTE_CODE"} if panel.code_hash else {"code_disarm_required": False}),
    }


def _build_protection_entity(name: str, expression: str, base_topic: str) -> Config:
    """`expression` selects an object with `status` and `reasons` from the protection message."""
    topic = f"{base_topic}/protection"
    return {
        "platform": "sensor",
        "name": name,
        "icon": "mdi:shield-home",
        "device_class": "enum",
        "options": list(get_args(ProtectionLevel)),
        "state_topic": topic,
        "value_template": f"{{{{ {expression}.status }}}}",
        "json_attributes_topic": topic,
        "json_attributes_template": f"{{{{ {{'reasons': {expression}.reasons}} | to_json }}}}",
    }


def _build_title_entity(name: str, topic: str) -> Config:
    return {
        "platform": "sensor",
        "name": name,
        "icon": "mdi:message-text",
        "state_topic": topic,
        "value_template": _TITLE_TEMPLATE,
        "json_attributes_topic": topic,
        "json_attributes_template": (
            "{{ {'message': value_json.message, 'time': value_json.time} | to_json }}"
        ),
    }


def _build_alert_entities(home: Home, alert: str, base_topic: str) -> Iterator[tuple[str, Config]]:
    title, state_topic, alerts_topic = (
        format_title(alert),
        f"{base_topic}/state/{alert}",
        f"{base_topic}/alerts/{alert}",
    )
    active = {
        "platform": "binary_sensor",
        "name": title,
        "state_topic": state_topic,
        "value_template": "{{ 'ON' if value_json.active else 'OFF' }}",
        "json_attributes_topic": alerts_topic,
        "json_attributes_template": _ATTRIBUTES_TEMPLATE,
    }
    if device_class := _get_device_class(home, alert):
        active["device_class"] = device_class
    probability = {
        "platform": "sensor",
        "name": f"{title} probability",
        "icon": "mdi:percent",
        "state_topic": state_topic,
        "value_template": _PERCENT_TEMPLATE,
        "unit_of_measurement": "%",
        "json_attributes_topic": state_topic,
    }
    event = {
        "platform": "event",
        "name": f"{title} alert",
        "icon": "mdi:bell-ring",
        "state_topic": alerts_topic,
        "event_types": list(get_args(Reason)),
        "value_template": _EVENT_TEMPLATE,
    }
    # The retained message may predate the alert, after a reload.
    entry = f"value_json.alerts.get({to_json(alert).decode()}, value_json)"
    yield f"protection-{alert}", _build_protection_entity(f"{title} protection", entry, base_topic)
    yield f"active-{alert}", active
    yield f"latest-{alert}", _build_title_entity(f"{title} latest", f"{base_topic}/latest/{alert}")
    yield f"probability-{alert}", probability
    yield f"event-{alert}", event
    for key, (label, icon, command) in _BUTTONS.items():
        button = {
            "platform": "button",
            "name": f"{title} {label}",
            "icon": icon,
            "command_topic": f"{base_topic}/command",
            "payload_press": to_json(command | {"alert": alert}).decode(),
        }
        yield f"{key}-{alert}", button


def _build_health_entity(home: Home, sensor: str, base_topic: str) -> tuple[str, Config]:
    topic = f"{base_topic}/health/{sensor}"
    return f"health-{sensor}", {
        "platform": "sensor",
        "name": f"{home.sensors[sensor].name or format_title(sensor)} health",
        "icon": "mdi:heart-pulse",
        "entity_category": "diagnostic",
        "state_topic": topic,
        "value_template": "{{ value_json.status }}",
        "json_attributes_topic": topic,
    }


def _get_device_class(home: Home, alert: str) -> str | None:
    causes = {cause for cause, _ in home.get_event_terms(alert)}
    kinds = {sensor.kind for sensor in home.sensors.values() if causes & sensor.detects.keys()}
    for kind, device_class in _DEVICE_CLASSES.items():
        if kind in kinds:
            return device_class
    return None if home.alerts[alert].severity == "info" else "safety"


def _build_device_id(prefix: str, home: str) -> str:
    """Return an ID that is unique per (prefix, home) and has only ASCII letters, digits, _, -."""
    if prefix == "edged" and home.isascii():
        return f"edged_{home}"
    base_topic = f"{prefix}/{home}"
    digest = hashlib.sha256(base_topic.encode()).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', base_topic)}-{digest}"
