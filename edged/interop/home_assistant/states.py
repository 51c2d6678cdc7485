"""Entity states in Home Assistant's compressed form, and as messages on their reserved topics."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import to_json

from edged.config.entities import STATE_FIELD, TIME_FIELD

UNAVAILABLE = "unavailable"


class EntityState(NamedTuple):
    entity: str
    state: str
    attributes: Mapping[str, Any]
    updated_at: float  # Unix time, by Home Assistant's clock

    def get_value(self, attribute: str | None) -> Any:
        if attribute is None or self.state == UNAVAILABLE:
            return self.state
        return self.attributes.get(attribute)

    def encode_payload(self, attribute: str | None, *, has_time: bool = True) -> bytes:
        time = {TIME_FIELD: self.updated_at} if has_time else {}
        return to_json({STATE_FIELD: self.get_value(attribute), **time})


def parse_state(entity: str, compressed: Mapping[str, Any]) -> EntityState:
    """Where `lu` equals `lc`, a subscription omits `lu` and a history omits `lc`."""
    updated_at = compressed["lu"] if "lu" in compressed else compressed["lc"]
    # The recorder has an empty state for an entity that was removed.
    state = compressed["s"] or UNAVAILABLE
    return EntityState(entity, state, compressed.get("a") or {}, float(updated_at))


def apply_difference(old: EntityState, difference: Mapping[str, Any]) -> EntityState:
    added, attributes = difference.get("+", {}), old.attributes
    if (removed := difference.get("-", {}).get("a", ())) or "a" in added:
        attributes = {k: v for k, v in attributes.items() if k not in removed} | added.get("a", {})
    updated_at = added.get("lu") or added.get("lc") or old.updated_at
    return EntityState(old.entity, added.get("s", old.state), attributes, float(updated_at))
