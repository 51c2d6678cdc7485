"""`edged init --upgrade` writes the preset form of a home that release 0.1.0 generated."""

import argparse
from collections.abc import Callable
from typing import Any, TypedDict

from pydantic_core import to_json

from edged.config.load import load_home
from edged.errors import InputError
from edged.interop.devices.inventory import DeviceInventory
from edged.interop.files import read_text, validate_home_text, write_home
from edged.interop.generator.device_overrides import apply_options
from edged.interop.generator.upgrade.converter import Upgrade, upgrade_home
from edged.interop.generator.upgrade.discovery import add_discovered_entries
from edged.interop.text import replace_unprintable

_DISCOVERY_OPTIONS = ("room", "kind", "outer", "skip")
_NO_BROKER_NOTE = (
    "The broker was not read ({}). The earlier `init` may have left out a water sensor or your "
    "panel, so run `edged init --add-to HOME --broker URL` after the upgrade."
)


class UpgradeResultJson(TypedDict):
    """The output of `--upgrade --json`. Its keys are a public interface."""

    out: str
    sensors: dict[str, dict[str, Any]]
    alerts: list[str]
    carried: list[str]
    not_carried: list[str]
    notes: list[str]


def run_upgrade(args: argparse.Namespace, discover_devices: Callable[[], DeviceInventory]) -> int:
    if option := next((name for name in _DISCOVERY_OPTIONS if getattr(args, name)), None):
        raise InputError(f"--{option} cannot be combined with --upgrade; edit the new file instead")
    old = load_home(args.upgrade)
    upgrade = upgrade_home(read_text(args.upgrade), old, str(args.upgrade), args.pets)
    try:
        inventory, notes = discover_devices(), []
    except InputError as error:
        inventory, notes = DeviceInventory([], []), [_NO_BROKER_NOTE.format(error)]
    apply_options(inventory, (), (), (), (), args.panel)
    notes += add_discovered_entries(upgrade.home, inventory)
    text = upgrade.home.to_yaml()
    validate_home_text(text, str(args.out))
    write_home(args.out, text)
    result: UpgradeResultJson = {
        "out": str(args.out),
        "sensors": {name: entry.keys for name, entry in upgrade.home.sensors.items()},
        "alerts": list(upgrade.home.alerts),
        "carried": [edit.describe() for edit in upgrade.carried],
        "not_carried": [edit.describe() for edit in upgrade.not_carried],
        "notes": [*_describe_guards(upgrade), *notes, *upgrade.home.notes],
    }
    if args.json:
        print(to_json(result).decode())
    else:
        print(*map(replace_unprintable, _format_summary(args, result)), sep="\n")
    return 0


def _describe_guards(upgrade: Upgrade) -> list[str]:
    sensors = {name: entry.keys for name, entry in upgrade.home.sensors.items()}
    notes = []
    if doors := [name for name, keys in sensors.items() if keys.get("placement") == "door"]:
        notes.append(
            f"These count as outer doors: {', '.join(doors)}. Set `placement: interior` on any "
            "that is not one."
        )
    has_motion = any(keys.get("kind") == "motion" for keys in sensors.values())
    if has_motion and not upgrade.home.settings["pets"]:
        notes.append("If an animal moves about while you are out, set `pets: true`.")
    return notes


def _format_summary(args: argparse.Namespace, result: UpgradeResultJson) -> list[str]:
    lines = [f"Wrote {args.out}."]
    for heading, edits in (
        ("Your edits that were carried over:", result["carried"]),
        ("Your edits that could not be carried over:", result["not_carried"]),
    ):
        lines += ["", heading, *(f"  {edit}" for edit in edits)] if edits else []
    if not (result["carried"] or result["not_carried"]):
        lines += ["", "Found no edit of yours to the numbers."]
    return [
        *lines,
        "",
        *result["notes"],
        f"Comments are not carried over. {args.upgrade} is unchanged.",
        f"Next: edged check {args.out}, then move it over {args.upgrade}",
    ]
