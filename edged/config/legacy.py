"""Recognises a home that the `edged init` of release 0.1.0 generated, edited or not."""

import shlex

from edged.config.kinds import get_traits
from edged.config.schema import Home, Sensor
from edged.config.values import YEAR

LOCAL_CAUSE_PREFIXES = {"fire_in_": "fire", "leak_at_": "leak"}
_COOKING_LASTS_SECONDS = 45
_FALSE_ALARM_YEARS = {"heat": 20, "co": 750, "gas": 20}


def is_legacy_generated(home: Home) -> bool:
    # The output of `edged expand` states `silence_from`.
    if home.preset or "silence_from" in home.model_fields_set or not home.sensors:
        return False
    cooking, intruder = home.causes.get("cooking"), home.causes.get("intruder")
    return (
        any(name.startswith(tuple(LOCAL_CAUSE_PREFIXES)) for name in home.causes)
        or bool(cooking and cooking.lasts == _COOKING_LASTS_SECONDS and "night" in home.context)
        or bool(intruder and intruder.given == ("resident", "resident_indoors"))
        or all(map(_is_standalone_legacy_sensor, home.sensors.values()))
    )


def _is_standalone_legacy_sensor(sensor: Sensor) -> bool:
    """Whether `sensor` is of a kind for which that release wrote none of the causes above."""
    if not sensor.false_alarm:
        return get_traits(sensor.kind).is_intrusion and not (sensor.detects or sensor.table)
    years = _FALSE_ALARM_YEARS.get(sensor.kind or "")
    return years is not None and sensor.false_alarm.every == years * YEAR


def format_upgrade_advice(path: object) -> str:
    return (
        "An earlier `edged init` wrote this home, and it can miss a real fire, leak or break-in. "
        f"Run `edged init --upgrade {shlex.quote(str(path))}`."
    )
