"""Converts a home that release 0.1.0 generated to a preset home, with the owner's edits."""

import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from edged.config.legacy import is_legacy_generated
from edged.config.load import home_from_data
from edged.config.preset.builder import SECTIONS, Entry
from edged.config.schema import Home
from edged.config.validation_errors import HomeError
from edged.config.yaml_document import read_document
from edged.errors import InputError
from edged.interop.generated_home import CommentedEntry, GeneratedHome
from edged.interop.generator import preset_entries
from edged.interop.generator.explicit_home import has_pet_cause
from edged.interop.generator.sensor_keys import PROBE_COMMENT, PROBE_MODEL
from edged.interop.generator.upgrade.edits import Edit, EditFinder
from edged.interop.generator.upgrade.sensors import convert_sensor
from edged.interop.yaml_writer.formatter import PlainScalar

_LEGACY_HEADER = "Written by `edged init`"
_MAX_COMMENT_LINE_COUNT = 10
_NUMBER_OR_BOOLEAN = re.compile(r"-?(0|[1-9]\d*)(\.\d+(e-\d+)?)?|true|false")


@dataclass
class Upgrade:
    home: GeneratedHome
    carried: list[Edit]
    not_carried: list[Edit]


def upgrade_home(text: str, old: Home, source: str, pets: bool | None = None) -> Upgrade:
    """`old` is the parsed form of `text`, and `source` labels error messages."""
    if old.preset:
        raise InputError(f"{source} already has `preset`, so there is nothing to upgrade")
    if not (is_legacy_generated(old) or _LEGACY_HEADER in text):
        raise InputError(
            f"{source} was not written by `edged init`, so its numbers are yours and it needs no "
            "upgrade; to start again from the preset, run `edged init`"
        )
    document, lines = read_document(text), text.splitlines()
    written = _remove_blank_values(_mark_plain_scalars(document.data))
    pets = has_pet_cause(old) if pets is None else pets
    home = preset_entries.create_preset_home(pets)
    home.settings = {"home": old.name, **home.settings}
    for name, sensor in old.sensors.items():
        index = (document.get_line_number(("sensors", name)) or 1) - 1
        lines_above = lines[max(0, index - _MAX_COMMENT_LINE_COUNT) : index]
        keys = convert_sensor(name, sensor, written["sensors"][name], lines_above)
        is_probe = PROBE_MODEL.items() <= keys.items()
        home.sensors[name] = CommentedEntry(keys, PROBE_COMMENT if is_probe else "")
    panel = _find_panel(old)
    if panel in old.context:
        home.context[panel] = CommentedEntry({"kind": "panel", **written["context"][panel]})
    elif panel in preset_entries.expand_entries(home)["context"]:
        home.context[panel] = CommentedEntry({"kind": "panel"})
        home.notes.append(preset_entries.OWN_PANEL_NOTE)
    preset_entries.state_alerts(home)
    preset_entries.extend_clear_timeouts(home, old)
    edits = EditFinder(written, old, preset_entries.expand_entries(home, pets), panel).find_edits()
    return _apply_edits(home, list(edits), f"the preset form of {source}")


def _mark_plain_scalars(value: Any) -> Any:
    """The reader returns each scalar as a string, which the writer would put in quotes."""
    if isinstance(value, dict):
        return {key: _mark_plain_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_mark_plain_scalars(item) for item in value]
    is_plain = isinstance(value, str) and _NUMBER_OR_BOOLEAN.fullmatch(value)
    return PlainScalar(value) if is_plain else value


def _remove_blank_values(data: Entry) -> Entry:
    written = {key: value for key, value in data.items() if value is not None}
    for section in SECTIONS:
        written[section] = {
            name: {key: value for key, value in (keys or {}).items() if value is not None}
            for name, keys in written.get(section, {}).items()
        }
    return written


def _find_panel(old: Home) -> str:
    """Return the name of the context that says whether the residents are away."""
    rows = old.causes["resident"].when if "resident" in old.causes else ()
    names = [name for row in rows for name in row.conditions]
    return old.panel or ("panel" if "panel" in old.context or not names else names[0])


def _apply_edits(home: GeneratedHome, edits: list[Edit], source: str) -> Upgrade:
    """Apply the edits that leave a valid home. One may need another, as an alert needs a cause."""
    home_from_data(home.to_data(), source=source)
    impossible = [edit for edit in edits if edit.obstacle]
    pending = [edit for edit in edits if not edit.obstacle]
    carried: list[Edit] = []
    while True:
        home, rejected = _apply_valid_edits(home, pending, carried)
        if len(rejected) in (0, len(pending)):
            return Upgrade(home, carried, [*impossible, *rejected])
        pending = [replace(edit, obstacle="") for edit in rejected]


def _apply_valid_edits(
    home: GeneratedHome, edits: list[Edit], carried: list[Edit]
) -> tuple[GeneratedHome, list[Edit]]:
    """Bisect `edits`. Extend `carried`, and return the edited home and the rejected edits."""
    edited = _copy_with_edits(home, edits)
    try:
        home_from_data(edited.to_data())
    except HomeError as error:
        if len(edits) == 1:
            return home, [replace(edits[0], obstacle=error.problems[0].message)]
        home, first = _apply_valid_edits(home, edits[: len(edits) // 2], carried)
        home, second = _apply_valid_edits(home, edits[len(edits) // 2 :], carried)
        return home, first + second
    carried += edits
    return edited, []


def _copy_with_edits(home: GeneratedHome, edits: Iterable[Edit]) -> GeneratedHome:
    home = deepcopy(home)
    for edit in edits:
        match edit.path:
            case (section, name, *subkeys):
                keys = getattr(home, section).setdefault(name, CommentedEntry({})).keys
                for key in subkeys:
                    keys[key] = keys.get(key, {}) | edit.keys
                keys.update({} if subkeys else edit.keys)
            case _:
                home.settings.update(edit.keys)
    return home
