"""Expands a home that names a preset into an ordinary home. Every key that is written wins."""

from collections.abc import Mapping
from typing import Any

from edged.config.preset import hazards
from edged.config.preset.builder import PresetBuilder
from edged.config.preset.intrusion import add_intrusion, find_intrusion_sensors
from edged.config.preset.sources import add_source_defaults
from edged.config.values import ON, YES_NO, normalize_text

PRESET_KEYS = ("preset", "pets")


def expand_preset(written: Mapping[str, Any]) -> dict[str, Any]:
    """Return the data of a home file with the preset's defaults added. `written` is not changed."""
    if "preset" not in written:
        return dict(written)
    builder = PresetBuilder(written)
    builder.data.setdefault("silence_from", "latest_alarm")
    add_source_defaults(builder)
    panel = _find_or_add_panel(builder)
    hazards.add_fire(builder, panel)
    hazards.add_gases(builder)
    hazards.add_water(builder, panel)
    if panel:
        add_intrusion(builder, panel, YES_NO.get(normalize_text(written.get("pets"))) == ON)
    return builder.data


def _find_or_add_panel(builder: PresetBuilder) -> str | None:
    for name, context in builder.contexts.items():
        if normalize_text(context.get("kind")) == "panel":
            return name
    if "panel" in builder.contexts or find_intrusion_sensors(builder):
        return builder.add_context("panel", {"kind": "panel"})
    return None
