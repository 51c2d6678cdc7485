"""Adds to an upgraded home what release 0.1.0 found on the broker and left out of the file."""

from edged.config.load import home_from_data
from edged.config.schema import DEVICE_SIGNALS
from edged.interop.devices.device import PANEL
from edged.interop.devices.inventory import DeviceInventory
from edged.interop.generated_home import GeneratedHome
from edged.interop.generator import selection
from edged.interop.generator.home import generate_home
from edged.interop.generator.preset_entries import OWN_PANEL_NOTE
from edged.interop.generator.sensor_keys import build_sensor_keys

_SUPERVISION_KEYS = ("bridge", "ieee", "time_field", "stale_after", *DEVICE_SIGNALS)


def add_discovered_entries(home: GeneratedHome, inventory: DeviceInventory) -> list[str]:
    """Return a sentence for each addition, and for the detectors that remain absent.

    That release skipped a water sensor for its name, and a panel that guarded a single sensor.
    Any other absent device may have been left out by the owner, so it is not added.
    """
    upgraded = home_from_data(home.to_data())
    existing_names = selection.match_existing_sensors(inventory, upgraded)
    absent_detectors, candidates = [], []
    for device in inventory.devices:
        if name := existing_names.get(device.name):
            keys = home.sensors[name].keys
            if keys["topic"] == device.source_keys["topic"]:
                found = build_sensor_keys(device)
                keys |= {k: found[k] for k in _SUPERVISION_KEYS if k in found and k not in keys}
        elif device.kind == PANEL or selection.may_be_normally_wet(device):
            candidates.append(device)
        elif selection.is_detector(device):
            absent_detectors.append(device.name)
    additions = generate_home(DeviceInventory(candidates, []), existing=upgraded)
    for section, entries in additions.sections.items():
        getattr(home, section).update(entries)
    notes = [
        f"Added {name}, which was skipped for its name. If it is wet in normal use, delete it."
        for name in additions.sensors
    ]
    for entry in additions.context.values():
        home.notes = [note for note in home.notes if note != OWN_PANEL_NOTE]
        notes.append(f"Added the alarm panel on {entry.keys['topic']}.")
    if absent_detectors:
        notes.append(
            f"These detectors are not in the home: {', '.join(absent_detectors)}. After the "
            "upgrade, add them with `edged init --add-to HOME`, or leave them out with its --skip."
        )
    return notes
