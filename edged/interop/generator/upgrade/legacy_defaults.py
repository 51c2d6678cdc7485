"""The values that release 0.1.0 generated. Any other value in such a home is the owner's edit."""

from collections import Counter
from functools import lru_cache

from edged.config.kinds import get_traits
from edged.config.legacy import LOCAL_CAUSE_PREFIXES
from edged.config.preset.builder import Entry
from edged.config.schema import Alert, Cause, FalseAlarm, Home, Sensor
from edged.config.values import DAY

GRACE_SECONDS = 90
NIGHT = {"between": ["23:00", "06:00"]}
THERMOMETER_UPPER_LIMITS = (300, 572, 573)  # in °C, °F and K
THERMOMETER_RESPONSE_SECONDS = 300

_AWAY = ["armed_away", "armed_vacation", "pending", "triggered"]
_AT_HOME = ["armed_home", "armed_night", "armed_custom_bypass"]
_ALERTS: dict[str, Entry] = {
    "fire": {"threshold": "5%", "backstop": "60s", "severity": "critical"},
    "carbon_monoxide": {"threshold": "5%", "backstop": "0s", "severity": "critical"},
    "gas_leak": {"threshold": "5%", "backstop": "0s", "severity": "critical"},
    "leak": {"threshold": "20%"},
    "intruder": {"threshold": "3%", "confirm": "60s", "severity": "critical"},
    "break_in": {"threshold": "0.02%", "confirm": "60s", "severity": "critical"},
}
# By kind: the probability that a person sets it off, and the days between false alarms.
_INTRUSION_RATES = {
    "motion": (0.5, 90),
    "camera": (0.5, 90),
    "contact": (0.3, 730),
    "glass": (0.2, 365),
    "vibration": (0.1, 7),
}
_INTRUSION_CAUSES = ("intruder", "break_in", "resident", "resident_indoors", "passer_by")
_MAX_PET_PROBABILITY = 0.6
# By kind and cause: (probability, count) pairs. Above `count` sensors it was scaled down, and
# with None it never was. A thermometer has no kind, unless the owner added `kind: heat`.
_Scaled = list[tuple[float, int | None]]
_THERMOMETER: dict[str, _Scaled] = {"fire": [(0.3, None), (0.15, 4)], "fire_in_": [(0.3, 2)]}
_DETECTS: dict[str | None, dict[str, _Scaled]] = {
    "smoke": {
        "fire": [(0.85, None), (0.5, 4)],
        "fire_in_": [(0.85, 2)],
        "cooking": [(0.9, 2), (0.5, 4), (0.3, 4), (0.05, 4)],
    },
    "heat": {
        "fire": [(0.4, None), (0.1, 4), *_THERMOMETER["fire"]],
        "fire_in_": [(0.4, 2), *_THERMOMETER["fire_in_"]],
    },
    None: _THERMOMETER,
    "co": {"carbon_monoxide": [(0.9, 1)]},
    "gas": {"gas_leak": [(0.9, 1)]},
    "water": {"leak_at_": [(0.9, None)], "mopping": [(0.5, 2)]},
    **{
        kind: {"pet": [(2 * probability, 4)], **{c: [(probability, 4)] for c in _INTRUSION_CAUSES}}
        for kind, (probability, _) in _INTRUSION_RATES.items()
    },
}
_FALSE_ALARMS: dict[str | None, list[Entry]] = {
    "smoke": [{"every": "2y", "lasts": "20s"}],
    "heat": [{"every": "20y"}, {"prior": 0.05}],
    None: [{"prior": 0.05}],
    "co": [{"every": "750y"}],
    "gas": [{"every": "20y"}],
    "water": [{"every": "1y", "lasts": "20s"}],
}


def get_cause_family(name: str) -> str:
    """Return `fire_in_` or `leak_at_` for the cause of one location, and otherwise `name`."""
    return next((prefix for prefix in LOCAL_CAUSE_PREFIXES if name.startswith(prefix)), name)


def get_generated_alert(name: str) -> Alert | None:
    return Alert.model_validate(_ALERTS[name]) if name in _ALERTS else None


def get_generated_causes(name: str, panel: str) -> list[Cause]:
    """Return each definition that a cause called `name` may have been generated with."""
    table = [[True, True, 0], [True, False, 0], [False, True, 0], [False, False, 2.6e-7]]
    definitions: dict[str, list[Entry]] = {
        "fire": [{"every": "600y"}, {"every": "310y"}],
        "fire_in_": [{"every": "750y" if name == "fire_in_kitchen" else "2000y"}],
        "cooking": [
            {"every": "60d", "lasts": "45s", "when": [{"if": {"night": "on"}, "every": "50y"}]}
        ],
        "carbon_monoxide": [{"every": "1500y"}],
        "gas_leak": [{"every": "500y"}],
        "mopping": [{"every": "60d", "lasts": "20s"}],
        "leak_at_": [{"every": "50y"}],
        "resident": [{"prior": 0.9, "when": [{"if": {panel: _AWAY + _AT_HOME}, "every": "5y"}]}],
        "resident_indoors": [{"prior": 0, "when": [{"if": {panel: _AT_HOME}, "prior": 0.9}]}],
        "intruder": [{"given": ["resident", "resident_indoors"], "table": table}],
        "break_in": [{"prior": 0, "when": [{"if": {panel: _AT_HOME}, "every": "130y"}]}],
        "pet": [{"every": "2h"}],
        "passer_by": [{"every": "1d"}],
    }
    return [Cause.model_validate(keys) for keys in definitions.get(get_cause_family(name), ())]


class GeneratedSensorValues:
    """A sensor's numbers were scaled by the number of similar sensors when it was added."""

    def __init__(self, home: Home) -> None:
        self._group_sizes = Counter(map(_get_group, home.sensors.values()))
        self._value_counts = Counter(
            (_get_group(sensor), value)
            for sensor in home.sensors.values()
            for value in {*sensor.detects.values(), sensor.false_alarm}
        )

    def has_probability(self, sensor: Sensor, cause: str) -> bool:
        probability, family = sensor.detects[cause], get_cause_family(cause)
        max_count = self._get_max_count(sensor, probability)
        return probability in _list_probabilities(sensor.kind, family, max_count)

    def has_false_alarm(self, sensor: Sensor) -> bool:
        max_count = self._get_max_count(sensor, sensor.false_alarm)
        return sensor.false_alarm in _list_false_alarms(sensor.kind, max_count)

    def _get_max_count(self, sensor: Sensor, value: float | FalseAlarm | None) -> int:
        """A value that several sensors share may date from before the owner deleted others."""
        size = self._group_sizes[_get_group(sensor)]
        return 2 * size + 4 if self._value_counts[_get_group(sensor), value] > 1 else size


def _get_group(sensor: Sensor) -> str:
    return "intrusion" if get_traits(sensor.kind).is_intrusion else sensor.kind or "heat"


@lru_cache(maxsize=256)
def _list_probabilities(kind: str | None, family: str, max_count: int) -> frozenset[float]:
    limit = _MAX_PET_PROBABILITY if family == "pet" else 1
    return frozenset(
        min(limit, float(f"{probability * min(1, (unscaled_count or count) / count):.2g}"))
        for probability, unscaled_count in _DETECTS[kind].get(family, ())
        for count in range(1, max_count + 1)
    )


@lru_cache(maxsize=64)
def _list_false_alarms(kind: str | None, max_count: int) -> frozenset[FalseAlarm]:
    if kind not in _INTRUSION_RATES:
        return frozenset(map(FalseAlarm.model_validate, _FALSE_ALARMS[kind]))
    days = (round(_INTRUSION_RATES[kind][1] * max(1, n / 4)) for n in range(1, max_count + 1))
    return frozenset(FalseAlarm.model_construct(every=count * DAY) for count in days)
