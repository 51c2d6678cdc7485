"""The preset's model of intrusion: `intruder` while armed away, `break_in` while armed at home.

A number is a guess unless a source is given beside it.
"""

from collections.abc import Sequence

from edged.config.kinds import PERIMETER_PLACEMENTS
from edged.config.panel_modes import ARMED_MODES, ARMED_NIGHT, AT_HOME_MODES, AWAY_MODES
from edged.config.preset.builder import Entry, PresetBuilder
from edged.config.preset.hazards import format_response_time
from edged.config.preset.locations import infer_placement, is_named_perimeter_opening
from edged.config.values import normalize_text

ENTRY_DELAY_SECONDS = 60.0
# By kind: the probability that a person sets it off, and the mean time between false alarms.
_SENSOR_RATES = {
    "motion": (0.5, "60d"),
    "camera": (0.5, "60d"),
    "contact": (0.3, "20y"),  # open for 2 s or more with nobody there
    "glass": (0.3, "2y"),
    "vibration": (0.2, "30d"),
}


def find_intrusion_sensors(builder: PresetBuilder) -> list[str]:
    return builder.find_sensors(*_SENSOR_RATES)


def add_intrusion(builder: PresetBuilder, panel: str, has_pets: bool) -> None:
    placements = {name: _add_placement(builder, name) for name in find_intrusion_sensors(builder)}
    guarded = {name: placement for name, placement in placements.items() if placement != "pet_flap"}
    if not guarded:
        return
    # The US Bureau of Justice Statistics counts a burglary or attempt per 36 households a year,
    # and somebody is at home in 28% of them.
    intruder = _add_cause_in_modes(builder, "intruder", panel, AWAY_MODES, {"every": "36y"})
    break_in = _add_cause_in_modes(builder, "break_in", panel, AT_HOME_MODES, {"every": "130y"})
    for name, placement in guarded.items():
        probability, false_every = _SENSOR_RATES[builder.get_kind(name)]
        causes = [
            intruder,
            break_in,
            *_add_harmless_causes(builder, name, placement, panel, has_pets),
        ]
        defaults = {
            "detects": dict.fromkeys(causes, probability),
            "false_alarm": {"every": false_every},
            "responds_within": format_response_time(len(guarded)),
        }
        # A busy street sets a sensor off all day, which must not mark it as broken.
        is_trusted = {"trusted": True} if placement == "outdoors" else {}
        builder.add_defaults("sensors", name, defaults | is_trusted)
    away_rules = _build_away_rules(builder, guarded, panel, has_pets)
    _add_alert(builder, "intruder", intruder, away_rules)
    _add_alert(builder, "break_in", break_in, _build_at_home_rules(builder, guarded, panel))


def _add_placement(builder: PresetBuilder, name: str) -> str:
    traits = builder.get_traits(name)
    placement = infer_placement(traits, builder.get_label(name), builder.get_room(name))
    # A contact that is open for less than 2 s has bounced. A `clears_after` measures no duration.
    has_duration = "clears_after" not in builder.sensors[name]
    debounce = {"for": "2s"} if traits.is_edge_triggered and has_duration else {}
    builder.add_defaults("sensors", name, {"placement": placement, **debounce})
    return normalize_text(builder.sensors[name]["placement"])


def _add_cause_in_modes(
    builder: PresetBuilder, name: str, panel: str, modes: Sequence[str], rate: Entry
) -> str:
    return builder.add_cause(name, {"prior": 0, "when": [{"if": {panel: list(modes)}, **rate}]})


def _add_cause_outside_modes(
    builder: PresetBuilder, name: str, panel: str, modes: Sequence[str], prior: float
) -> str:
    when = [{"if": {panel: list(modes)}, "prior": 0}]
    return builder.add_cause(name, {"prior": prior, "when": when})


def _add_harmless_causes(
    builder: PresetBuilder, name: str, placement: str, panel: str, has_pets: bool
) -> list[str]:
    traits = builder.get_traits(name)
    if placement == "outdoors":
        return [builder.add_cause("passer_by", {"every": "2h"})]
    if placement in PERIMETER_PLACEMENTS:
        causes = [_add_cause_outside_modes(builder, "resident", panel, ARMED_MODES, 0.9)]
        if placement == "bedroom_window" and traits.is_edge_triggered:
            causes.append(
                _add_cause_in_modes(builder, "airing", panel, [ARMED_NIGHT], {"prior": 0.1})
            )
        return causes
    kind, label = builder.get_kind(name), builder.get_label(name)
    if kind == "vibration" and is_named_perimeter_opening(label, builder.get_room(name)):
        # Neither a pet nor a resident of an armed home explains a blow to a window.
        causes = [_add_cause_outside_modes(builder, "resident", panel, ARMED_MODES, 0.9)]
    else:
        causes = [_add_cause_outside_modes(builder, "resident_indoors", panel, AWAY_MODES, 0.9)]
        if has_pets and kind != "camera":  # a camera reports people only
            causes.append(builder.add_cause("pet", {"prior": 0.3}))
    if kind == "vibration":
        causes.append(builder.add_cause("traffic", {"every": "7d"}))
    return causes


def _build_away_rules(
    builder: PresetBuilder, placements: dict[str, str], panel: str, has_pets: bool
) -> list[Entry]:
    rules: list[Entry] = [
        {"sensors": _select(placements, *PERIMETER_PLACEMENTS)},
        {"sensors": _find_tamper_sensors(builder, placements), "signal": "tamper"},
    ]
    kinds = ("camera",) if has_pets else ("camera", "motion", "contact")
    indoors = [name for name in _select(placements, "interior") if builder.get_kind(name) in kinds]
    motion = [
        name
        for name in indoors
        if not (
            builder.get_traits(name).is_edge_triggered or "clears_after" in builder.sensors[name]
        )
    ]
    rules += [
        {"sensors": indoors if len(indoors) > 1 else [], "distinct": 2, "within": "10min"},
        {"sensors": indoors, "trips": 3, "within": "10min"},
        # A sensor that sees continuous motion reports one long alarm.
        {"sensors": motion, "for": "5min", "within": "10min"},
    ]
    return [{**rule, "if": {panel: list(AWAY_MODES)}} for rule in rules]


def _build_at_home_rules(
    builder: PresetBuilder, placements: dict[str, str], panel: str
) -> list[Entry]:
    at_home = {panel: list(AT_HOME_MODES)}
    awake = {panel: [mode for mode in AT_HOME_MODES if mode != ARMED_NIGHT]}
    return [
        {"sensors": _select(placements, "door", "window"), "if": at_home},
        {"sensors": _select(placements, "bedroom_window"), "if": awake},
        {"sensors": _find_tamper_sensors(builder, placements), "signal": "tamper", "if": at_home},
        {"sensors": list(placements), "triggered": True, "if": at_home},
    ]


def _select(placements: dict[str, str], *selected: str) -> list[str]:
    return [name for name, placement in placements.items() if placement in selected]


def _find_tamper_sensors(builder: PresetBuilder, placements: dict[str, str]) -> list[str]:
    return [name for name in placements if "tamper" in builder.sensors[name]]


def _add_alert(builder: PresetBuilder, name: str, cause: str, rules: list[Entry]) -> None:
    """Each rule waits for the entry delay, and then for the alert's `backstop`."""
    delay = builder.get_alert_duration(name, "confirm", ENTRY_DELAY_SECONDS)
    delay += builder.get_alert_duration(name, "backstop", 0.0)
    defaults = {
        "event": cause,
        "threshold": "1%",
        "confirm": f"{ENTRY_DELAY_SECONDS:g}s",
        "backstop": "0s",
        "severity": "critical",
        "backstop_rules": [{**rule, "confirm": f"{delay:g}s"} for rule in rules if rule["sensors"]],
    }
    builder.add_defaults("alerts", name, defaults)
