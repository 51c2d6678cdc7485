"""Converts each Bayesian sensor into a cause and an alert, and its observations into sensors."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edged.config.entities import STATE_FIELD
from edged.errors import InputError
from edged.interop.bayesian.configuration import Configuration
from edged.interop.bayesian.observations import BayesianSensor, Observation, read_sensors
from edged.interop.bayesian.templates import HAS_NO_VALUE, NO_EVIDENCE, translate_template
from edged.interop.expressions import TemplateTranslationError, format_jmespath_literal
from edged.interop.generated_home import CommentedEntry, GeneratedHome
from edged.interop.text import NameAllocator, slugify

EXAMPLE_BASE_TOPIC = "homeassistant"
# An attribute as JSON text, which is the form that a translated template tests.
_ATTRIBUTE_TEXT = """(type(state) == 'string' && join('"', ['', state, '']) || to_string(state))"""

_MAX_STATE_COUNT = 10  # per sensor, to bound the length of `field`
# The strings that decode to "no value", and the two states that end each row.
_RESERVED_STATES = ("unknown", "unavailable", "none", "null", "nan", "no_match", "unused")


def import_bayesian(
    path: Path, statestream: str | None, keeps_entities: bool = False
) -> GeneratedHome:
    """The sensors read entities, unless `statestream` or the file names a state stream."""
    configuration = Configuration(path)
    sensors = read_sensors(configuration)
    if not sensors:
        raise InputError(
            f"{path}: found no binary sensor with `platform: bayesian`. "
            "Helpers created in Home Assistant's UI are not stored in its YAML."
        )
    generated_home = GeneratedHome()
    base_topic = (
        None if keeps_entities else _find_base_topic(configuration, statestream, generated_home)
    )
    converter = _Converter(generated_home, base_topic)
    causes = [converter.names.allocate_name(slugify(sensor.name, "bayesian")) for sensor in sensors]
    for cause, sensor in zip(causes, sensors, strict=True):
        converter.add_bayesian_sensor(cause, sensor)
    generated_home.header = [
        f"Imported from the Bayesian sensors of {path.name}.",
        f"Home Assistant's mqtt_statestream must publish these entities under {base_topic}: "
        f"{', '.join(sorted(converter.entities)) or 'none'}."
        if base_topic
        else "Run it with --home-assistant URL and --home-assistant-token-file FILE.",
        "Each `field` tests the entity's exact text, `@`. Where it gives 'unavailable', "
        "Home Assistant would ignore the observation.",
    ]
    return generated_home


def _find_base_topic(
    configuration: Configuration, statestream: str | None, generated_home: GeneratedHome
) -> str | None:
    base_topic, mapping = statestream, configuration.find_statestream()
    if base_topic is None and mapping:
        base_topic = str(configuration.resolve(mapping.get("base_topic")) or "")
    if mapping and ("include" in mapping or "exclude" in mapping):
        generated_home.notes.append(
            f"{mapping.location}: mqtt_statestream filters entities. It must include those that "
            "are listed at the top of the home."
        )
    if base_topic is not None and (not base_topic.strip("/") or {"+", "#"} & set(base_topic)):
        raise InputError(
            f"--statestream: '{base_topic}' is not a base topic such as {EXAMPLE_BASE_TOPIC}"
        )
    return base_topic and base_topic.removesuffix("/")


class _Converter:
    def __init__(self, generated_home: GeneratedHome, base_topic: str | None) -> None:
        self.generated_home = generated_home
        self.base_topic = base_topic
        self.names = NameAllocator()
        self.entities: set[str] = set()

    def add_bayesian_sensor(self, cause: str, sensor: BayesianSensor) -> None:
        self.generated_home.causes[cause] = CommentedEntry({"prior": sensor.prior}, sensor.name)
        # Home Assistant has neither hysteresis nor reminders.
        self.generated_home.alerts[cause] = CommentedEntry(
            {"threshold": sensor.threshold, "close_below": sensor.threshold, "repeat": "never"}
        )
        self.generated_home.notes += _describe_certainties(cause, sensor)
        by_entity = defaultdict(list)
        for observation in sensor.observations:
            if observation.platform == "template":
                self._add_template(cause, observation)
            else:
                by_entity[observation.entity].append(observation)
        for entity, observations in by_entity.items():
            if len(observations) == 1:
                self._add_sensor(entity, _build_binary_sensor(cause, observations[0]))
                continue
            for platform in ("state", "numeric_state"):
                same_platform = [item for item in observations if item.platform == platform]
                for start in range(0, len(same_platform), _MAX_STATE_COUNT):
                    self._add_sensor(
                        entity,
                        _build_multi_state_sensor(cause, same_platform[start:][:_MAX_STATE_COUNT]),
                    )

    def _add_template(self, cause: str, observation: Observation) -> None:
        template = " ".join(observation.text.split())
        try:
            translation = translate_template(observation.text)
        except TemplateTranslationError as error:
            self.generated_home.notes.append(
                f"NOT IMPORTED, so {cause} will differ from Home Assistant: the template at "
                f"{observation.location}, {template}, because {error}. Make it a template binary "
                "sensor in Home Assistant, and observe that sensor's state."
            )
            return
        if translation.attribute and self.base_topic:
            self.generated_home.notes.append(
                f"{translation.entity} is read by its attribute {translation.attribute}: "
                "set `publish_attributes: true` in mqtt_statestream."
            )
        entry = CommentedEntry(
            {"field": translation.field, **_build_table_keys(cause, observation)}, template
        )
        self._add_sensor(translation.entity, entry, translation.attribute)

    def _add_sensor(self, entity: str, entry: CommentedEntry, attribute: str | None = None) -> None:
        domain, name = entity.split(".")
        if self.base_topic:
            topic = f"{self.base_topic}/{domain}/{name}/{attribute or 'state'}"
            source = {"topic": topic, "format": "text"}
        else:
            source = {"entity": entity} | ({"attribute": attribute} if attribute else {})
            text = _ATTRIBUTE_TEXT if attribute else STATE_FIELD
            entry.keys["field"] = f"{text} | {entry.keys['field']}"
        # The probabilities are only meaningful as ratios, so fault detection is disabled.
        entry.keys = {**source, **entry.keys, "trusted": True}
        preferred_name = slugify(f"{name} {attribute or ''}", "sensor")
        self.generated_home.sensors[self.names.allocate_name(preferred_name)] = entry
        self.entities.add(entity)


def _describe_certainties(cause: str, sensor: BayesianSensor) -> Iterator[str]:
    """Yield a warning for each probability of 0 or 1, which no other evidence can outweigh."""
    advice = "Use 0.001 or 0.999 unless that is intended."
    if sensor.prior in (0, 1):
        yield f"WARNING: the prior of {cause} is {sensor.prior:g}, so it never changes. {advice}"
    for observation in sensor.observations:
        probabilities = {"true": observation.given_true, "false": observation.given_false}
        for case, probability in probabilities.items():
            if probability in (0, 1):
                yield (
                    f"WARNING: {observation.location}: prob_given_{case} is {probability:g}, so "
                    "the Bayes factor can be 0 or infinite, and this observation alone decides "
                    f"{cause}. {advice}"
                )


def _build_table_keys(cause: str, observation: Observation) -> dict[str, Any]:
    rows = [[True, observation.given_true], [False, observation.given_false]]
    return {"hold": "0s", "given": [cause], "table": rows}


def _build_binary_sensor(cause: str, observation: Observation) -> CommentedEntry:
    """Convert an entity's only observation. A mismatch is evidence against the event."""
    if observation.platform == "state":
        ignored, test = HAS_NO_VALUE, f"@ == {format_jmespath_literal(observation.text)}"
    else:
        # The comparison is false for any non-finite value, including "nan".
        ignored, test = "!(to_number(@) < `1e308`)", _format_range_test(observation, "<")
    return CommentedEntry(
        {"field": f"{ignored} && {NO_EVIDENCE} || {test}", **_build_table_keys(cause, observation)}
    )


def _build_multi_state_sensor(cause: str, observations: list[Observation]) -> CommentedEntry:
    """Convert several observations of one entity. Only the matching ones are evidence."""
    names = NameAllocator(_RESERVED_STATES)
    states: dict[str, str] = {}  # state name by JMESPath test
    given_true: dict[str, float] = {}
    given_false: dict[str, float] = {}
    for observation in observations:
        if observation.platform == "state":
            test, preferred_name = (
                f"@ == {format_jmespath_literal(observation.text)}",
                slugify(observation.text, "is"),
            )
        else:
            test, preferred_name = (
                _format_range_test(observation, "<="),
                _format_range_name(observation),
            )
        if test not in states:
            states[test] = names.allocate_name(preferred_name)
        given_true[test] = given_true.get(test, 1) * observation.given_true
        given_false[test] = given_false.get(test, 1) * observation.given_false

    rows, divisor = _normalize_rows([list(given_true.values()), list(given_false.values())])
    choices = [f"{test} && '{state}'" for test, state in states.items()]
    keys = {
        "field": " || ".join([f"{HAS_NO_VALUE} && {NO_EVIDENCE}", *choices, "'no_match'"]),
        "states": [*states.values(), "no_match", "unused"],
        "given": [cause],
        "table": [[True, rows[0]], [False, rows[1]]],
    }
    comment = "`no_match` is equal in both rows, so it is no evidence. `unused` fills a row to 1."
    if divisor > 1:
        comment += f" Both rows are divided by {divisor}, which changes no posterior."
    return CommentedEntry(keys, comment)


def _normalize_rows(rows: list[list[float]]) -> tuple[list[list[float]], int]:
    """Append `no_match` and `unused` so that each row sums to 1. Return the rows and divisor."""
    divisor = 1
    while (no_match_probability := round(1 - max(map(math.fsum, rows)) / divisor, 12)) < 0.01:
        divisor *= 2
    rows = [[*(number / divisor for number in row), no_match_probability] for row in rows]
    return [[*row, max(0.0, round(1 - math.fsum(row), 12))] for row in rows], divisor


def _format_range_test(observation: Observation, upper_operator: str) -> str:
    bounds = [(">", observation.above), (upper_operator, observation.below)]
    return " && ".join(
        f"to_number(@) {operator} {format_jmespath_literal(bound)}"
        for operator, bound in bounds
        if math.isfinite(bound)
    )


def _format_range_name(observation: Observation) -> str:
    bounds = [("above", observation.above), ("up_to", observation.below)]
    return "_".join(f"{word}_{bound:g}" for word, bound in bounds if math.isfinite(bound))
