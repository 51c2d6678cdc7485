"""Finds the owner's edits in a home that release 0.1.0 generated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from edged.config.fields import ensure_list
from edged.config.kinds import get_traits
from edged.config.legacy import LOCAL_CAUSE_PREFIXES
from edged.config.panel_modes import PENDING, TRIGGERED
from edged.config.preset.builder import SECTIONS, Entry
from edged.config.preset.locations import is_named_exterior
from edged.config.schema import Context, Home, Sensor
from edged.config.values import normalize_text
from edged.interop.generator.upgrade import legacy_defaults
from edged.interop.generator.upgrade.sensors import SOURCE_KEYS
from edged.interop.yaml_writer.formatter import format_inline

_TABLE_KEYS = ("states", "cuts", "given", "table")
# The preset has causes with these names, but relates them to each other in another way.
_REMODELLED_CAUSES = ("resident", "resident_indoors", "intruder", "break_in")
_MAX_DESCRIPTION_LENGTH = 160


@dataclass(frozen=True)
class Edit:
    path: tuple[str, ...]  # of the mapping that gains `keys`
    keys: Entry
    obstacle: str = ""  # why it cannot be carried over

    def describe(self) -> str:
        values = format_inline(self.keys)[1:-1]
        if len(values) > _MAX_DESCRIPTION_LENGTH:
            values = f"{values[:_MAX_DESCRIPTION_LENGTH]}..."
        text = ": ".join(filter(None, [".".join(self.path), values]))
        return f"{text} ({self.obstacle})" if self.obstacle else text


class EditFinder:
    """`written` is the file's data, `home` its parsed form and `expanded` the preset's version."""

    def __init__(self, written: Entry, home: Home, expanded: Entry, panel: str) -> None:
        self._written, self._home, self._expanded, self._panel = written, home, expanded, panel
        self._generated_values = legacy_defaults.GeneratedSensorValues(home)
        self._own_causes = {
            name for name in home.causes if not legacy_defaults.get_generated_causes(name, panel)
        }

    def find_edits(self) -> Iterator[Edit]:
        for key, value in self._written.items():
            is_generated = key == "grace" and self._home.grace == legacy_defaults.GRACE_SECONDS
            if key not in (*SECTIONS, "home") and not is_generated:
                yield Edit((), {key: value})
        night = ("night", Context.model_validate(legacy_defaults.NIGHT))
        for name, context in self._home.context.items():
            if name != self._panel and (name, context) != night:
                yield Edit(("context", name), self._written["context"][name])
        for name in self._home.causes:
            yield from self._find_cause_edits(name)
        for name, sensor in self._home.sensors.items():
            yield from self._find_sensor_edits(name, sensor)
        for name in self._home.alerts:
            yield from self._find_alert_edits(name)
        for name in self._expanded["alerts"]:
            if name in self._home.causes and name not in self._home.alerts:
                yield Edit(("alerts", name), {}, "you removed it, but the preset always adds it")

    def _find_cause_edits(self, name: str) -> Iterator[Edit]:
        path, written = ("causes", name), self._remove_panel_phases(self._written["causes"][name])
        if name in self._own_causes:
            yield Edit(path, written)
            return
        variants = legacy_defaults.get_generated_causes(name, self._panel)
        if self._home.causes[name] in variants:
            return
        for edit in _compare_entries(path, written, self._home.causes[name], variants[0]):
            if name in _REMODELLED_CAUSES or name not in self._expanded["causes"]:
                edit = replace(edit, obstacle="the preset models this cause in another way")
            yield edit

    def _remove_panel_phases(self, cause: Entry) -> Entry:
        """With `kind: panel`, `pending` and `triggered` count as the mode before them."""

        def remove_phases(values: Any) -> Any:
            modes = [
                v for v in ensure_list(values) if normalize_text(v) not in (PENDING, TRIGGERED)
            ]
            return modes or values

        rows = [
            row
            | {"if": {c: remove_phases(v) if c == self._panel else v for c, v in row["if"].items()}}
            for row in cause.get("when", ())
        ]
        return cause | {"when": rows} if rows else cause

    def _find_sensor_edits(self, name: str, sensor: Sensor) -> Iterator[Edit]:
        path, written = ("sensors", name), self._written["sensors"][name]
        upgraded = self._expanded["sensors"][name]
        generated_keys = {"kind", "detects", *SOURCE_KEYS, *_TABLE_KEYS}
        is_modelled = bool(sensor.kind or upgraded.get("detects"))
        if is_modelled and self._generated_values.has_false_alarm(sensor):
            generated_keys.add("false_alarm")
        has_slow_response = sensor.responds_within == legacy_defaults.THERMOMETER_RESPONSE_SECONDS
        if is_modelled and has_slow_response and sensor.kind in ("heat", None):
            generated_keys.add("responds_within")
        yield from (Edit(path, {k: v}) for k, v in written.items() if k not in generated_keys)
        if table := {key: written[key] for key in _TABLE_KEYS if key in written}:
            yield Edit(path, table)
        for cause in sensor.detects:
            if not is_modelled or not self._generated_values.has_probability(sensor, cause):
                is_usable = cause in self._own_causes or cause in upgraded.get("detects", {})
                obstacle = "the preset does not link this sensor to this cause"
                keys = {cause: written["detects"][cause]}
                yield Edit(
                    (*path, "detects"), keys, "" if is_usable or not is_modelled else obstacle
                )
        if get_traits(sensor.kind).is_intrusion and "intruder" in self._home.alerts and not table:
            yield from self._find_removed_guards(path, sensor, upgraded)

    def _find_removed_guards(
        self, path: tuple[str, ...], sensor: Sensor, upgraded: Entry
    ) -> Iterator[Edit]:
        was_guarded = is_named_exterior(upgraded["name"]) and "break_in" in self._home.causes
        if "intruder" not in sensor.detects and "detects" in upgraded:
            yield Edit(
                path, {}, "it raised no intrusion alert, and now does; delete it to stop that"
            )
        elif was_guarded and upgraded["placement"] == "door" and "break_in" not in sensor.detects:
            yield Edit(
                path, {}, "it is now guarded at night; to stop that, set placement: interior"
            )

    def _find_alert_edits(self, name: str) -> Iterator[Edit]:
        path, written = ("alerts", name), self._written["alerts"][name]
        causes = {cause for cause, _ in self._home.get_event_terms(name)}
        event = self._convert_event(causes)
        generated = legacy_defaults.get_generated_alert(name)
        if not (generated and name in self._expanded["alerts"]):
            yield Edit(path, written if event == causes else written | {"event": sorted(event)})
            return
        for edit in _compare_entries(path, written, self._home.alerts[name], generated):
            if "event" not in edit.keys:
                yield edit
            elif own_causes := sorted(event & self._own_causes - {name}):
                yield Edit(path, {"event": [name, *own_causes]})
            elif event != {name}:
                yield replace(edit, obstacle=f"the preset has one cause for this alert: {name}")

    def _convert_event(self, causes: set[str]) -> set[str]:
        """Replace the causes of single locations with the preset's one, if all are in `causes`."""
        for prefix, general in LOCAL_CAUSE_PREFIXES.items():
            local = {name for name in self._home.causes if name.startswith(prefix)}
            if local and local <= causes:
                causes = causes - local | {general}
        return causes


def _compare_entries(
    path: tuple[str, ...], written: Entry, actual: BaseModel, generated: BaseModel
) -> Iterator[Edit]:
    for key, value in written.items():
        if key not in generated.model_fields_set or getattr(actual, key) != getattr(generated, key):
            yield Edit(path, {key: value})
    removed = generated.model_fields_set - written.keys()
    if not written.keys().isdisjoint(("prior", "every")):
        removed -= {"prior", "every"}
    for key in sorted(removed):
        yield Edit((*path, key), {}, "you removed it, but the preset supplies its own")
