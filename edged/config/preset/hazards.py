"""The preset's model of fire, carbon monoxide, gas and water.

A number is a guess unless a source is given beside it. The event sets off each sensor at least as
readily as any harmless cause does, so that a further alarm can only raise its posterior.
"""

from edged.config.panel_modes import AWAY_MODES
from edged.config.preset.builder import Entry, PresetBuilder
from edged.config.preset.locations import classify_room

AWAY_BACKSTOP_SECONDS = 10.0
NIGHT = {"between": ["23:00", "06:00"]}
# An event reaches only a few of many sensors, so in a larger home each silence counts for less.
_RESPONSE_MINUTES_PER_SENSOR = 2
_MIN_RESPONSE_MINUTES = 10
# The probability that smoky cooking sets off a detector. An unknown room may be the kitchen.
_COOKING_BY_ROOM_TYPE = {"kitchen": 0.9, None: 0.5, "hall": 0.3, "dining_room": 0.3}
_COOKING_ELSEWHERE = 0.2


def format_response_time(sensor_count: int) -> str:
    return f"{max(_MIN_RESPONSE_MINUTES, _RESPONSE_MINUTES_PER_SENSOR * sensor_count)}min"


def add_fire(builder: PresetBuilder, panel: str | None) -> None:
    if not (sensors := builder.find_sensors("smoke", "heat")):
        return
    # NFPA counts one reported fire per 310 US households a year, and most fires go unreported.
    fire = builder.add_cause("fire", {"every": "100y"})
    responds_within = format_response_time(len(sensors))
    detectors = []
    for name in sensors:
        if builder.sensors[name].keys().isdisjoint(("above", "rise")):
            detectors.append(name)
            defaults = _get_detector_defaults(builder, name, fire, panel)
        else:
            # Thermometers glitch, so one high value alone does not start the backstop.
            defaults = {"detects": {fire: 0.3}, "false_alarm": {"every": "1y"}, "min_readings": 2}
        builder.add_defaults("sensors", name, defaults | {"responds_within": responds_within})
    if len(detectors) > 1:
        by_day = {builder.add_context("night", NIGHT): "off"}
        builder.data.setdefault("interconnected", {"sensors": detectors, "if": by_day})
    _add_alert(builder, "fire", fire, "60s", "critical")
    _add_away_backstop(builder, "fire", panel)


def _get_detector_defaults(
    builder: PresetBuilder, name: str, fire: str, panel: str | None
) -> Entry:
    test = _add_activity(builder, "detector_test", panel, "90d", "20y", lasts="15s")
    if builder.get_kind(name) == "heat":
        return {"detects": {fire: 0.5, test: 0.5}, "false_alarm": {"every": "5y", "lasts": "60s"}}
    cooking = _add_activity(builder, "cooking", panel, "14d", "1y", lasts="40s")
    room_type = classify_room(builder.get_room(name)) or classify_room(builder.get_label(name))
    cooking_probability = _COOKING_BY_ROOM_TYPE.get(room_type, _COOKING_ELSEWHERE)
    return {
        "detects": {fire: 0.9, cooking: cooking_probability, test: 0.9},
        "false_alarm": {"every": "2y", "lasts": "20s"},
    }


def add_gases(builder: PresetBuilder) -> None:
    # By NFPA's count, about two US call-outs in three find no carbon monoxide.
    for kind, alert, every, false_every in (
        ("co", "carbon_monoxide", "1500y", "750y"),
        ("gas", "gas_leak", "500y", "20y"),
    ):
        if sensors := builder.find_sensors(kind):
            cause = builder.add_cause(alert, {"every": every})
            defaults = {
                "detects": {cause: 0.9},
                "false_alarm": {"every": false_every},
                "responds_within": "1h",
            }
            for name in sensors:
                builder.add_defaults("sensors", name, defaults)
            _add_alert(builder, alert, cause, "0s", "critical")


def add_water(builder: PresetBuilder, panel: str | None) -> None:
    if not (sensors := builder.find_sensors("water")):
        return
    # US insurers pay a water claim on one policy in 55 a year, and smaller leaks go unclaimed.
    leak = builder.add_cause("leak", {"every": "25y"})
    mopping = _add_activity(builder, "mopping", panel, "14d", "1y", lasts="40s")
    defaults = {
        "detects": {leak: 0.6, mopping: 0.5},
        "false_alarm": {"every": "1y", "lasts": "20s"},
        "responds_within": format_response_time(3 * len(sensors)),
    }
    for name in sensors:
        builder.add_defaults("sensors", name, defaults)
    _add_alert(builder, "leak", leak, "90s", "warning")
    _add_away_backstop(builder, "leak", panel)


def _add_activity(
    builder: PresetBuilder, name: str, panel: str | None, by_day: str, by_night: str, lasts: str
) -> str:
    """Add a harmless cause that needs somebody at home, with its mean intervals."""
    night = builder.add_context("night", NIGHT)
    away = [{"if": {panel: list(AWAY_MODES)}, "prior": 0}] if panel else []
    when = [*away, {"if": {night: "on"}, "every": by_night}]
    return builder.add_cause(name, {"every": by_day, "lasts": lasts, "when": when})


def _add_alert(builder: PresetBuilder, name: str, cause: str, backstop: str, severity: str) -> None:
    defaults = {"event": cause, "threshold": "5%", "backstop": backstop, "severity": severity}
    builder.add_defaults("alerts", name, defaults)


def _add_away_backstop(builder: PresetBuilder, alert: str, panel: str | None) -> None:
    if panel:
        rule = {"if": {panel: list(AWAY_MODES)}, "for": f"{AWAY_BACKSTOP_SECONDS:g}s"}
        builder.add_defaults("alerts", alert, {"backstop_rules": [rule]})
