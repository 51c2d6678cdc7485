"""Parses and validates the configuration of Home Assistant's `bayesian` platform."""

import math
from dataclasses import dataclass
from itertools import pairwise

from edged.errors import InputError, format_suggestion
from edged.interop.bayesian.configuration import Configuration, LocatedMapping
from edged.interop.bayesian.templates import ENTITY_ID

_PLATFORM_KEYS = {
    "state": {"entity_id", "to_state"},
    "numeric_state": {"entity_id", "above", "below"},
    "template": {"value_template"},
}
_COMMON_KEYS = {"platform", "prob_given_true", "prob_given_false", "name"}


@dataclass(frozen=True)
class Observation:
    location: str
    platform: str
    given_true: float
    given_false: float
    entity: str = ""
    text: str = ""  # the state to match, or the template
    above: float = -math.inf
    below: float = math.inf


@dataclass(frozen=True)
class BayesianSensor:
    name: str
    prior: float
    threshold: float
    observations: list[Observation]


def read_sensors(configuration: Configuration) -> list[BayesianSensor]:
    """Return every Bayesian sensor, or raise one InputError that lists all errors."""
    parser = _BayesianSensorParser(configuration)
    sensors = [parser.parse_sensor(mapping) for mapping in configuration.find_bayesian_sensors()]
    if parser.errors:
        raise InputError("\n".join(dict.fromkeys(parser.errors)))
    return sensors


class _BayesianSensorParser:
    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.errors: list[str] = []

    def parse_sensor(self, mapping: LocatedMapping) -> BayesianSensor:
        items = self.configuration.resolve_list(mapping.get("observations"))
        if not items or not all(isinstance(item, LocatedMapping) for item in items):
            self._add_error(mapping, "observations", "expected a list of observations")
        observations = [
            self._parse_observation(item) for item in items if isinstance(item, LocatedMapping)
        ]
        ranges = sorted(
            (item for item in observations if item.platform == "numeric_state"),
            key=lambda item: (item.entity, item.above, item.below),
        )
        for lower, upper in pairwise(ranges):
            if lower.entity == upper.entity and lower.below > upper.above:
                self.errors.append(
                    f"{upper.location}: the range of {upper.entity} overlaps "
                    f"the range at {lower.location}"
                )
        return BayesianSensor(
            self._get_text(mapping, "name", "Bayesian Binary Sensor"),
            self._get_probability(mapping, "prior"),
            self._get_probability(mapping, "probability_threshold", "0.5"),
            observations,
        )

    def _parse_observation(self, mapping: LocatedMapping) -> Observation:
        platform = self._get_text(mapping, "platform")
        given = [self._get_probability(mapping, f"prob_given_{case}") for case in ("true", "false")]
        common = (mapping.location, platform, given[0], given[1])
        if platform not in _PLATFORM_KEYS:
            self._add_error(
                mapping,
                "platform",
                f"unknown platform '{platform}'{format_suggestion(platform, _PLATFORM_KEYS)}",
            )
            return Observation(*common)
        allowed = sorted(_PLATFORM_KEYS[platform] | _COMMON_KEYS)
        for key in map(str, mapping):
            if key not in allowed:
                self._add_error(
                    mapping,
                    key,
                    f"unknown key for this observation{format_suggestion(key, allowed)}",
                )
        if platform == "template":
            return Observation(*common, text=self._get_text(mapping, "value_template"))

        entity = self._get_text(mapping, "entity_id").strip().lower()
        if "entity_id" in mapping and not ENTITY_ID.fullmatch(entity):
            self._add_error(mapping, "entity_id", f"'{entity}' is not of the form domain.name")
        if platform == "state":
            return Observation(*common, entity, self._get_text(mapping, "to_state"))
        above, below = (
            self._get_number(mapping, "above", "-inf"),
            self._get_number(mapping, "below", "inf"),
        )
        if above > below or not (math.isfinite(above) or math.isfinite(below)):
            self._add_error(mapping, "above", "set `above`, `below`, or both with above <= below")
        return Observation(*common, entity, above=above, below=below)

    def _get_text(self, mapping: LocatedMapping, key: str, default: str | None = None) -> str:
        value = self.configuration.resolve(mapping.get(key, default))
        if isinstance(value, str | int | float):
            return str(value)
        self._add_error(
            mapping, key, "this key is required" if value is None else "expected a single value"
        )
        return "0"

    def _get_number(self, mapping: LocatedMapping, key: str, default: str | None = None) -> float:
        text = self._get_text(mapping, key, default)
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if math.isnan(number):
            self._add_error(mapping, key, f"'{text}' is not a number such as 0.25")
            return 0.0
        return number

    def _get_probability(
        self, mapping: LocatedMapping, key: str, default: str | None = None
    ) -> float:
        number = self._get_number(mapping, key, default)
        if not 0 <= number <= 1:
            self._add_error(mapping, key, f"{number:g} is not a probability; write 0.8 for 80%")
        return number

    def _add_error(self, mapping: LocatedMapping, key: str, message: str) -> None:
        self.errors.append(f"{mapping.location}: {key}: {message}")
