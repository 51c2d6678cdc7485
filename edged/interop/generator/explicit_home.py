"""Adds sensors to a home without `preset`, by writing out what the preset would supply.

No existing cause or sensor is altered. A new sensor shares the event of an existing alert, so that
it corroborates the existing sensors, and it gets harmless causes of its own.
"""

from collections import Counter
from typing import Any

from edged.config.preset.builder import Entry
from edged.config.schema import Cause, Context, Home
from edged.interop.generated_home import CommentedEntry, GeneratedHome
from edged.interop.generator.preset_entries import expand_entries
from edged.interop.text import NameAllocator

# So long that the silence of a new sensor leaves the posteriors of the existing alarms unchanged.
_RESPONDS_WITHIN = "1y"


def write_out_preset(additions: GeneratedHome, existing: Home, pets: bool) -> None:
    """Replace the preset entries of `additions` with ordinary ones that fit into `existing`."""
    if not additions.sensors:
        additions.context.clear()
        return
    pets = pets or has_pet_cause(existing)
    _ExplicitHomeWriter(additions, existing, expand_entries(additions, pets)).write_entries()


def has_pet_cause(home: Home) -> bool:
    """A harmless cause of indoor motion that no context selects is an animal, by any name."""
    return "pet" in home.causes or any(
        not (home.causes[name].when or home.causes[name].given)
        for name in _find_shared_harmless_causes(home, "motion")
    )


class _ExplicitHomeWriter:
    def __init__(self, additions: GeneratedHome, existing: Home, expanded: Entry) -> None:
        self._additions, self._existing, self._expanded = additions, existing, expanded
        self._allocator = NameAllocator(
            [*existing.context, *existing.causes, *existing.sensors, *additions.sensors]
        )
        self._names: dict[str, str] = {}  # the name in `existing` of each context and cause

    def write_entries(self) -> None:
        self._additions.context.clear()
        for name, keys in self._expanded["context"].items():
            self._add_context(name, keys)
        for name, keys in self._expanded["alerts"].items():
            if self._is_event_of(name, keys["event"]):
                self._names[keys["event"]] = keys["event"]
        for name, keys in self._expanded["causes"].items():
            if name not in self._names:
                self._add_cause(name, keys)
        for name, keys in self._expanded["sensors"].items():
            self._add_sensor(name, keys)
        for name, keys in self._expanded["alerts"].items():
            self._add_alert(name, keys)

    def _add_context(self, name: str, keys: Entry) -> None:
        context = Context.model_validate(keys)
        same = (n for n, other in self._existing.context.items() if other == context)
        if match := self._existing.panel if context.kind else next(same, None):
            self._names[name] = match
        else:
            self._names[name] = self._allocator.allocate_name(name)
            self._additions.context[self._names[name]] = CommentedEntry(keys)

    def _is_event_of(self, alert: str, cause: str) -> bool:
        return self._can_extend(alert) and (cause, None) in self._existing.get_event_terms(alert)

    def _can_extend(self, alert: str) -> bool:
        """Whether `alert` exists and can have a backstop, which a tracked cause rules out."""
        return alert in self._existing.alerts and not any(
            self._existing.causes[cause].memory or state
            for cause, state in self._existing.get_event_terms(alert)
        )

    def _add_cause(self, name: str, keys: Entry) -> None:
        if "when" in keys:
            keys = keys | {"when": [self._rename_conditions(row) for row in keys["when"]]}
        cause = Cause.model_validate(keys)
        same = (n for n, c in self._existing.causes.items() if n.startswith(name) and c == cause)
        self._names[name] = next(same, None) or self._allocator.allocate_name(name)
        if self._names[name] not in self._existing.causes:
            self._additions.causes[self._names[name]] = CommentedEntry(keys)

    def _add_sensor(self, name: str, keys: Entry) -> None:
        if "detects" in keys:
            detects = {self._names.get(cause, cause): p for cause, p in keys["detects"].items()}
            shared = _find_shared_harmless_causes(self._existing, keys.get("kind"))
            keys = keys | {"detects": shared | detects}
            if not self._existing.causes.keys().isdisjoint(keys["detects"]):
                keys["responds_within"] = _RESPONDS_WITHIN
        if recorded := self._existing.sensors.get(name):
            written = {"kind", "topic", *recorded.model_fields_set}
            model_keys = ("placement", "detects", "false_alarm", "responds_within")
            keys = {key: keys[key] for key in model_keys if key in keys and key not in written}
        self._additions.sensors[name].keys = keys

    def _add_alert(self, name: str, defaults: Entry) -> None:
        event = self._names[defaults["event"]]
        rules = [self._rename_conditions(rule) for rule in defaults.get("backstop_rules", ())]
        keys: dict[str, Any]
        if self._can_extend(name):
            keys = {} if self._is_event_of(name, event) else {"event": [event]}
            if self._existing.alerts[name].backstop is None:
                keys["backstop"] = defaults["backstop"]
            # A rule without `sensors` would apply to the existing sensors too.
            confirm = {"confirm": f"{self._existing.alerts[name].confirm:g}s"}
            rules = [rule | confirm for rule in rules if "sensors" in rule]
        else:
            keys = {key: value for key, value in defaults.items() if key != "backstop_rules"}
            keys["event"] = event
            name = NameAllocator(self._existing.alerts).allocate_name(name)
        if keys := keys | ({"backstop_rules": rules} if rules else {}):
            self._additions.alerts[name] = CommentedEntry(keys)

    def _rename_conditions(self, keys: Entry) -> Entry:
        return keys | {"if": {self._names[name]: values for name, values in keys["if"].items()}}


def _find_shared_harmless_causes(home: Home, kind: str | None) -> dict[str, float]:
    """Return the causes without an alert that most `kind` sensors detect, with their least odds."""
    same_kind = [sensor for sensor in home.sensors.values() if kind and sensor.kind == kind]
    counts = Counter(cause for sensor in same_kind for cause in sensor.detects)
    events = {cause for alert in home.alerts for cause, _ in home.get_event_terms(alert)}
    return {
        cause: min(sensor.detects[cause] for sensor in same_kind if cause in sensor.detects)
        for cause, count in counts.items()
        if count > len(same_kind) / 2 and cause not in events and cause != "passer_by"
    }
