"""Generates a preset home for the discovered devices, or the additions to an existing home."""

from collections.abc import Sequence

from edged.config.kinds import get_traits
from edged.config.preset.builder import Entry
from edged.config.schema import Home
from edged.interop.devices.device import INTRUSION_KINDS, PANEL, THERMOMETER, Device
from edged.interop.devices.inventory import DeviceInventory
from edged.interop.generated_home import CommentedEntry, GeneratedHome
from edged.interop.generator import preset_entries, selection
from edged.interop.generator.explicit_home import write_out_preset
from edged.interop.generator.sensor_keys import PROBE_COMMENT, build_sensor_keys
from edged.interop.text import NameAllocator

# The preset gives way to a sensor's name, but owners expect to find these under their own.
_RESERVED_NAMES = ("panel", "fire", "carbon_monoxide", "gas_leak", "leak", "intruder", "break_in")


def generate_home(
    inventory: DeviceInventory,
    *,
    pets: bool | None = None,
    existing: Home | None = None,
    excluded: Sequence[Device] = (),
) -> GeneratedHome:
    """Generate a home, or the additions to `existing`. Updates `inventory.skipped`.

    `excluded` are the devices that the owner left out. `pets` None changes nothing.
    """
    base = existing or Home.model_validate({})
    home = (
        preset_entries.create_additions()
        if existing
        else preset_entries.create_preset_home(bool(pets))
    )
    _add_recorded_sensors(home, inventory, base)
    selection.select_devices(inventory, base)
    _add_sensors(home, inventory.devices, base)
    _add_ignored_devices(home, excluded, base)
    _add_panel(home, inventory.devices, existing)
    preset_entries.extend_clear_timeouts(home, existing)
    if existing and not existing.preset:
        write_out_preset(home, existing, bool(pets))
    else:
        preset_entries.state_alerts(home, existing)
        if pets is not None and pets != base.pets:
            home.settings["pets"] = pets
    return home


def _add_recorded_sensors(home: GeneratedHome, inventory: DeviceInventory, base: Home) -> None:
    """Add the intrusion sensors that `base` only records because it had no panel, once it has."""
    if base.preset or "intruder" in base.alerts or all(d.kind != PANEL for d in inventory.devices):
        return
    existing_names = selection.match_existing_sensors(inventory, base)
    for device in inventory.devices:
        if device.kind in INTRUSION_KINDS and (name := existing_names.get(device.name)):
            sensor = base.sensors[name]
            has_model = sensor.detects or sensor.table or sensor.false_alarm
            if get_traits(sensor.kind).is_intrusion and not has_model:
                keys = build_sensor_keys(device)
                described = {k: v for k, v in keys.items() if k in ("name", "room", "placement")}
                home.sensors[name] = CommentedEntry({"kind": sensor.kind, **described})


def _add_sensors(home: GeneratedHome, devices: Sequence[Device], base: Home) -> None:
    allocator = NameAllocator([*base.context, *base.causes, *base.sensors, *_RESERVED_NAMES])
    for device in devices:
        if device.kind == PANEL:
            continue
        name = allocator.allocate_name(device.name)
        comment = PROBE_COMMENT if device.kind == THERMOMETER else ""
        home.sensors[name] = CommentedEntry(build_sensor_keys(device), comment)
        if selection.may_be_normally_wet(device):
            home.notes.append(
                f"{name} is included as a leak sensor. If it is wet in normal use, leave it out "
                f"with --skip {device.name}."
            )


def _add_ignored_devices(home: GeneratedHome, excluded: Sequence[Device], base: Home) -> None:
    names = dict.fromkeys(filter(None, map(selection.get_zigbee_detector_name, excluded)))
    if new_names := [name for name in names if name not in base.ignored_devices]:
        home.settings["ignored_devices"] = [*base.ignored_devices, *new_names]


def _add_panel(home: GeneratedHome, devices: Sequence[Device], existing: Home | None) -> None:
    has_intrusion = any(
        entry.keys.get("kind") in INTRUSION_KINDS for entry in home.sensors.values()
    )
    source: Entry = next((device.source_keys for device in devices if device.kind == PANEL), {})
    name = "panel"
    if existing and existing.panel:
        name = existing.panel
        if existing.preset and (existing.context[name].topic or not source):
            return
    elif existing and not existing.preset:
        if not has_intrusion:
            return
        if not source and (old := existing.context.get(name)) and old.topic:
            source = {"entity": old.entity} if old.entity else {"topic": list(old.topic)}
            source |= {"field": old.field} if "field" in old.model_fields_set else {}
    if not (source or has_intrusion):
        return
    home.context[name] = CommentedEntry({"kind": "panel", **source})
    if not (source or (existing and existing.panel)):
        home.notes.append(preset_entries.OWN_PANEL_NOTE)
