"""Physical remedies for false incidents that no change of the home file may silence."""

from collections.abc import Sequence
from typing import NamedTuple

from edged.analysis.learning.emergencies import get_display_name
from edged.analysis.suggestions.incidents import AlertHistory, FalseIncident
from edged.config.kinds import get_traits
from edged.config.panel_modes import DISARMED
from edged.config.preset.locations import classify_room
from edged.config.values import HOUR, MINUTE

_STEAM_ROOM_TYPES = ("bathroom", "landing", "bedroom", "upstairs", "utility")
_COOKING_ROOM_TYPES = ("kitchen", "dining_room")
_MORNING = (5 * HOUR, 10 * HOUR)
_NIGHT_END = 5 * HOUR
LATE_DISARM_SECONDS = 2 * MINUTE  # after the incident opened


class Advice(NamedTuple):
    title: str
    remedy: str


def build_advice(history: AlertHistory, sensor: str, incidents: Sequence[FalseIncident]) -> Advice:
    """`sensor` was the first to trip in each of `incidents`."""
    spec, name = history.home.sensors[sensor], get_display_name(history.home, sensor)
    traits = get_traits(spec.kind)
    if traits.is_intrusion:
        return _build_intrusion_advice(history, sensor, incidents)
    if traits.is_water:
        remedy = f"Look for a slow leak. If there is none, move {name} away from splashes."
        return Advice(f"{name} keeps getting wet", remedy)
    if traits.usual_backstop == "0s":
        remedy = (
            "Gas and carbon monoxide can be present with nothing to see. Have your appliances "
            f"checked by a professional, and only then replace {name}."
        )
        return Advice(f"{name} keeps sounding, and may be right", remedy)
    if not traits.is_safety:
        return Advice(f"{name} keeps tripping", f"Check {name}, and move or replace it.")
    title, remedy = _diagnose_fire_detector(history, sensor, incidents)
    return Advice(title, f"{remedy} Do not remove or cover it. edged never lengthens its backstop.")


def _diagnose_fire_detector(
    history: AlertHistory, sensor: str, incidents: Sequence[FalseIncident]
) -> Advice:
    spec, name = history.home.sensors[sensor], get_display_name(history.home, sensor)
    if spec.is_numeric:
        return Advice(f"Probably sun or an appliance heats {name}", f"Move {name} away from it.")
    room_type = classify_room(spec.room or "") or classify_room(name)
    times = [history.training.get_time_of_day(entry.burst.start) for entry in incidents]
    if 2 * sum(time < _NIGHT_END for time in times) > len(times):
        return Advice(f"Probably dust or an insect in {name}", f"Clean or replace {name}.")
    is_morning = 2 * sum(_MORNING[0] <= time < _MORNING[1] for time in times) > len(times)
    if room_type in _STEAM_ROOM_TYPES or (is_morning and room_type not in _COOKING_ROOM_TYPES):
        remedy = f"Move {name} further from the bathroom door, or keep that door closed."
        return Advice(f"Probably shower steam at {name}", remedy)
    remedy = f"Move {name} further from the cooker, or use the extractor fan."
    return Advice(f"Probably cooking fumes at {name}", remedy)


def _build_intrusion_advice(
    history: AlertHistory, sensor: str, incidents: Sequence[FalseIncident]
) -> Advice:
    name, panel = get_display_name(history.home, sensor), history.home.panel
    if panel and all(
        history.training.values.get_value(panel, entry.opened_at + LATE_DISARM_SECONDS) == DISARMED
        for entry in incidents
    ):
        remedy = (
            f"The panel was disarmed soon after each alert. Raise `confirm` of the alert "
            f"{history.alert.name} if you need longer. A real entry then alerts later too."
        )
        return Advice(f"Probably too short an entry delay at {name}", remedy)
    remedy = (
        f"Check that {name} is mounted firmly, and that it cannot move in the wind. If it is a pet "
        "flap, an interior door or outdoors, give it that `placement` in the home file."
    )
    return Advice(f"{name} keeps tripping", remedy)
