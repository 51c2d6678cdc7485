"""Home Assistant's entities as reserved topics, which no broker's message can have.

A message on one is `{"state": VALUE, "time": UNIX_TIME}`, so the engine, the store and `replay`
treat an entity as they treat an MQTT sensor. The store holds these topics: they must not change.
"""

import re
from typing import NamedTuple

from edged.errors import InputError

TOPIC_PREFIX = "$home_assistant/"
# The availability topic of every entity: `online` while edged is connected to Home Assistant.
CONNECTION_TOPIC = f"{TOPIC_PREFIX}status"
STATE_FIELD, TIME_FIELD = "state", "time"

MAX_ID_LENGTH = 255
# Home Assistant refuses a whole subscription for one ID that does not match this.
_WORDS = r"[a-z0-9]+(?:_[a-z0-9]+)*"
ID_PATTERN = re.compile(rf"{_WORDS}\.{_WORDS}")


class EntityReference(NamedTuple):
    entity: str
    attribute: str | None = None  # None stands for the entity's state

    @property
    def topic(self) -> str:
        return TOPIC_PREFIX + self.entity + (f"/{self.attribute}" if self.attribute else "")


def parse_entity_topic(topic: str) -> EntityReference | None:
    if not topic.startswith(TOPIC_PREFIX) or topic == CONNECTION_TOPIC:
        return None
    entity, _, attribute = topic.removeprefix(TOPIC_PREFIX).partition("/")
    return EntityReference(entity, attribute or None)


def parse_entity_id(value: object) -> str:
    return _parse_id(value, "an entity ID, such as binary_sensor.hall_smoke")


def parse_service_name(value: object) -> str:
    return _parse_id(value, "a service, such as valve.close_valve")


def _parse_id(value: object, expected: str) -> str:
    text = value.strip().lower() if isinstance(value, str) else ""
    if len(text) > MAX_ID_LENGTH or not ID_PATTERN.fullmatch(text):
        raise InputError(f"expected {expected}")
    return text


def parse_attribute_name(value: object) -> str:
    text = value.strip() if isinstance(value, str) else ""
    if not (0 < len(text) <= MAX_ID_LENGTH and text.isprintable()) or set(text) & set("+#"):
        raise InputError("expected the name of an attribute, such as current_temperature")
    return text
