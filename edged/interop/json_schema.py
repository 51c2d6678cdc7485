"""JSON Schemas of the home file and the messages, generated from the models that edged uses."""

from typing import Any

from pydantic import TypeAdapter

from edged.config.schema import Home
from edged.engine.payloads import AdvisoryPayload, AlertPayload, ProtectionPayload

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def build_home_schema() -> dict[str, Any]:
    """Return the schema of keys and types. Only `edged check` validates cross-references."""
    schema = Home.model_json_schema()
    schema["properties"] |= {
        "extends": {"type": "string", "description": "A template, relative to this file"},
        "variables": {
            "type": "object",
            "additionalProperties": {"type": ["string", "number", "boolean", "null"]},
            "description": "The text that replaces each {name}",
        },
    }
    return {
        "$schema": DIALECT,
        **schema,
        "title": "edged home",
        "description": "The causes, sensors, context and alerts of one home.",
    }


def build_alert_schema() -> dict[str, Any]:
    """Return the schema of an alert. It allows unknown keys, which later releases may add."""
    schema = TypeAdapter(AlertPayload).json_schema()
    return {
        "$schema": DIALECT,
        **schema,
        "title": "edged alert",
        # An alert that was shortened to fit a broker's size limit may lack the other keys.
        "required": ["id", "alert", "reason", "late"],
        "if": {"properties": {"shortened": {"const": True}}, "required": ["shortened"]},
        "else": {"required": schema["required"]},
    }


def build_advisory_schema() -> dict[str, Any]:
    schema = TypeAdapter(AdvisoryPayload).json_schema()
    return {"$schema": DIALECT, **schema, "title": "edged advisory"}


def build_protection_schema() -> dict[str, Any]:
    schema = TypeAdapter(ProtectionPayload).json_schema()
    return {"$schema": DIALECT, **schema, "title": "edged protection"}
