"""Applies the user's overrides to the inventory, from options or interactive prompts."""

from collections.abc import Callable, Collection, Iterable

from edged.config.entities import ID_PATTERN
from edged.config.kinds import KINDS
from edged.config.preset.locations import is_named_exterior
from edged.errors import InputError, format_suggestion
from edged.interop.devices.device import PANEL, UNKNOWN_KIND, Device
from edged.interop.devices.inventory import DeviceInventory
from edged.interop.generator.selection import get_source_name
from edged.interop.generator.sensor_keys import get_placement
from edged.interop.text import replace_unprintable

Prompt = Callable[[str], str]
_YES, _NO = ("yes", "y"), ("no", "n")


def apply_options(
    inventory: DeviceInventory,
    rooms: Iterable[str],
    kinds: Iterable[str],
    outer_doors: Iterable[str],
    skips: Iterable[str],
    panel: str | None,
    has_home_assistant: bool = False,
) -> list[Device]:
    """Return the devices that `skips` removed from `inventory`."""
    for option in rooms:
        name, room = _parse_assignment("--room", option)
        _find_device(inventory, "--room", name).room = room
    for option in kinds:
        name, kind = _parse_assignment("--kind", option)
        if kind.lower() not in KINDS:
            raise InputError(f"--kind: unknown kind '{kind}'{format_suggestion(kind, KINDS)}")
        device = _find_device(inventory, "--kind", name)
        device.kind, device.is_kind_overridden = kind.lower(), True
    for name in outer_doors:
        _find_device(inventory, "--outer", name).is_exterior = True
    skipped_devices = [_find_device(inventory, "--skip", name) for name in skips]
    skipped_names = {device.name for device in skipped_devices}
    inventory.skip_devices(
        lambda device: "excluded with --skip" if device.name in skipped_names else None
    )
    if panel:
        announced = [d for d in inventory.devices if (d.kind, get_source_name(d)) == (PANEL, panel)]
        key = "entity" if ID_PATTERN.fullmatch(panel) and has_home_assistant else "topic"
        _move_panel_first(inventory, (announced or [Device("The panel", PANEL, {key: panel})])[0])
    return skipped_devices


def ask_questions(
    inventory: DeviceInventory,
    prompt: Prompt,
    existing_names: Collection[str],
    is_panel_selected: bool,
) -> None:
    """Prompt for missing details. Enter accepts one default; `-` accepts the rest in its group."""
    panels = [device for device in inventory.devices if device.kind == PANEL]
    if len(panels) > 1 and not is_panel_selected:
        by_name = {panel.name: panel for panel in panels}
        question = f"Which panel guards the house? ({', '.join(by_name)}) [{panels[0].name}] "
        _move_panel_first(
            inventory, by_name.get(_prompt_for_choice(prompt, question, by_name), panels[0])
        )

    new_devices = [device for device in inventory.devices if device.name not in existing_names]
    for device in (device for device in new_devices if device.kind == UNKNOWN_KIND):
        question = (
            f"What does {replace_unprintable(device.label)} sense? ({', '.join(KINDS)}) [skip it] "
        )
        if (answer := _prompt_for_choice(prompt, question, KINDS)) == "-":
            break
        device.kind, device.is_kind_overridden = answer or UNKNOWN_KIND, True

    room_dependent_kinds = ("smoke", "heat", "motion", "camera")
    for device in (
        device for device in new_devices if device.kind in room_dependent_kinds and not device.room
    ):
        answer = prompt(
            f"Which room is {replace_unprintable(device.label)} in, or outdoors? [unknown] "
        ).strip()
        if answer == "-":
            break
        device.room = answer or None

    for device in filter(_is_unclassified_door, new_devices):
        default = "yes" if get_placement(device) == "door" else "no"
        question = f"Does {replace_unprintable(device.label)} lead outside? (yes, no) [{default}] "
        if (answer := _prompt_for_choice(prompt, question, _YES + _NO)) == "-":
            break
        device.is_exterior = answer in _YES if answer else None


def _is_unclassified_door(device: Device) -> bool:
    is_door = device.kind == "contact" and get_placement(device) in ("door", "interior")
    return is_door and device.is_exterior is None and not is_named_exterior(device.label)


def ask_about_pets(inventory: DeviceInventory, prompt: Prompt) -> bool:
    if not any(device.kind == "motion" for device in inventory.devices):
        return False
    question = "Does a pet or a robot vacuum move about while you are out? (yes, no) [no] "
    return _prompt_for_choice(prompt, question, _YES + _NO) in _YES


def _prompt_for_choice(prompt: Prompt, question: str, choices: Collection[str]) -> str:
    answer = prompt(question).strip().lower()
    while answer not in ("", "-", *choices):
        answer = prompt(f"Not understood{format_suggestion(answer, choices)} ").strip().lower()
    return answer


def _move_panel_first(inventory: DeviceInventory, panel: Device) -> None:
    inventory.devices = [panel, *(device for device in inventory.devices if device is not panel)]


def _parse_assignment(option: str, text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise InputError(f"{option} {text}: expected NAME={option[2:].upper()}")
    return name, value


def _find_device(inventory: DeviceInventory, option: str, name: str) -> Device:
    by_name = {device.name: device for device in inventory.devices}
    by_label = {device.label: device for device in reversed(inventory.devices)}
    if device := by_name.get(name) or by_label.get(name):
        return device
    raise InputError(f"{option}: unknown device '{name}'{format_suggestion(name, by_name)}")
