"""Lays the preset's defaults under the keys that the owner wrote."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from edged.config.kinds import KINDS, KindTraits, get_traits
from edged.config.values import normalize_text, parse_duration
from edged.errors import InputError

Entry = dict[str, Any]

SECTIONS = ("context", "causes", "sensors", "alerts")
_TEST_KEYS = ("alarm_when", "clear_when", "above", "below", "rise", "states")
_RATE_KEYS = ("prior", "every", "table")
# A default is dropped where the owner wrote one of the keys that cannot be combined with it.
_OVERRIDDEN_BY = {
    **dict.fromkeys(_TEST_KEYS, _TEST_KEYS),
    **dict.fromkeys(_RATE_KEYS, _RATE_KEYS),
    **dict.fromkeys(("when", "detects", "false_alarm"), ("table",)),
    "between": ("topic", "entity"),
}


def merge_defaults(written: Mapping[str, Any], defaults: Mapping[str, Any]) -> Entry:
    """Return `written` with the `defaults` that it lacks. `detects` is merged cause by cause."""
    merged = dict(written)
    for key, default in defaults.items():
        if key == "detects" and isinstance(written.get(key), dict):
            merged[key] = default | written[key]
        elif key not in written and written.keys().isdisjoint(_OVERRIDDEN_BY.get(key, ())):
            merged[key] = default
    return merged


class PresetBuilder:
    """The input has not been validated yet, so a malformed value is passed on unchanged."""

    def __init__(self, written: Mapping[str, Any]) -> None:
        self.data: Entry = dict(written)
        self._entries: dict[str, dict[str, Entry]] = {}
        for section in SECTIONS:
            entries = written.get(section, {})
            if isinstance(entries, dict) and all(type(entry) is dict for entry in entries.values()):
                self._entries[section] = self.data[section] = dict(entries)
            else:
                self._entries[section] = {}
        self.contexts = self._entries["context"]
        self.sensors = self._entries["sensors"]
        self.alerts = self._entries["alerts"]
        self._kinds = {
            name: normalize_text(keys.get("kind")) for name, keys in self.sensors.items()
        }
        self._added: set[tuple[str, str]] = set()

    def get_kind(self, sensor: str) -> str:
        return self._kinds[sensor]

    def get_traits(self, sensor: str) -> KindTraits:
        kind = self._kinds[sensor]
        return get_traits(kind if kind in KINDS else None)

    def find_sensors(self, *kinds: str) -> list[str]:
        return [name for name, kind in self._kinds.items() if kind in kinds]

    def get_label(self, sensor: str) -> str:
        return f"{self.sensors[sensor].get('name', '')} {sensor}"

    def get_room(self, sensor: str) -> str:
        return str(self.sensors[sensor].get("room", ""))

    def get_alert_duration(self, alert: str, key: str, default: float) -> float:
        with suppress(InputError):
            return parse_duration(self.alerts.get(alert, {}).get(key))
        return default

    def add_defaults(self, section: str, name: str, defaults: Mapping[str, Any]) -> None:
        entries = self._entries[section]
        entries[name] = merge_defaults(entries.get(name, {}), defaults)

    def add_cause(self, name: str, defaults: Mapping[str, Any]) -> str:
        """Return the name of the cause, which differs from `name` if a sensor has that name."""
        return self._add_named("causes", name, "cause", defaults)

    def add_context(self, name: str, defaults: Mapping[str, Any]) -> str:
        return self._add_named("context", name, "context", defaults)

    def _add_named(self, section: str, name: str, suffix: str, defaults: Mapping[str, Any]) -> str:
        others = [
            self._entries[other] for other in ("context", "causes", "sensors") if other != section
        ]
        while any(name in entries for entries in others):
            name = f"{name}_{suffix}"
        if (section, name) not in self._added:
            self._added.add((section, name))
            self.add_defaults(section, name, defaults)
        return name
