"""Parses hypothetical NAME=VALUE pairs, and converts them to evidence for the model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from edged.config.network import get_state_index, get_state_names
from edged.config.panel_modes import MODES, parse_panel_state
from edged.config.schema import Cause, Context, Home, Sensor
from edged.config.values import OFF, ON, YES_NO, normalize_text
from edged.engine.decoder import DecodeError, Decoder, decode_number
from edged.errors import InputError, format_suggestion
from edged.model.component import ComponentModel
from edged.model.evidence import QUIET, Evidence, Observation

_UNKNOWN_VALUES = ("unknown", "unavailable", "offline")


class Scenario(NamedTuple):
    """Anything that is absent is unknown, including the time of day."""

    context: dict[str, str]
    # The state index of each sensor and cause, in the order given.
    states: dict[str, int]


def parse_scenario(home: Home, given: Mapping[str, object]) -> Scenario:
    validate_names(home, given)
    context = {
        name: value
        for name, spec in home.context.items()
        if name in given and (value := _parse_reading(name, spec, given[name])) is not None
    }
    states = {}
    for name, given_value in given.items():
        if sensor := home.sensors.get(name):
            if (value := _parse_reading(name, sensor, given_value)) is not None:
                states[name] = get_sensor_values(sensor).index(value)
        elif (cause := home.causes.get(name)) and (
            state := _parse_cause_state(name, cause, given_value)
        ) is not None:
            states[name] = state
    return Scenario(context, states)


def get_sensor_values(sensor: Sensor) -> Sequence[str]:
    """Return the decoded value of each state index."""
    return sensor.states or (OFF, ON)


def validate_names(home: Home, names: Iterable[str]) -> None:
    for name in names:
        if not (name in home.sensors or name in home.context or name in home.causes):
            hint = format_suggestion(name, [*home.sensors, *home.context, *home.causes])
            raise InputError(f"no sensor, context or cause '{name}'{hint}")


def build_evidence(
    model: ComponentModel,
    states: Mapping[str, int | None],
    prior_rows: Mapping[str, int],
    previous: Sequence[float] | None = None,
) -> Evidence:
    """Return time-independent evidence from the `states` that belong to `model`."""
    observations, assumed, unknown = {}, {}, set(model.sensors)
    for name, state in states.items():
        if state is None:
            continue
        if sensor := model.sensors.get(name):
            unknown.remove(name)
            if state != QUIET or sensor.columns:
                observations[name] = Observation(state)
        elif name in model.causes:
            assumed[name] = state
    return Evidence(observations, frozenset(unknown), prior_rows, assumed, previous)


def _parse_cause_state(name: str, cause: Cause, value: object) -> int | None:
    text = normalize_text(value)
    if (state := get_state_index(cause, text)) is None and text != "unknown":
        hint = format_suggestion(text, get_state_names(cause))
        raise InputError(f"{name} has no state '{value}'{hint}")
    return state


def _parse_reading(name: str, source: Sensor | Context, value: object) -> str | None:
    """Return the decoded form of `value`, which is a state name or a raw device value."""
    text = normalize_text(value)
    if isinstance(source, Sensor) and source.states:
        if (state := get_state_index(source, text)) is not None:
            return source.states[state]
        choices, accepts_numbers, boolean = source.states, bool(source.cuts), None
    else:
        choices = ("alarm", "clear") if isinstance(source, Sensor) else (ON, OFF)
        accepts_numbers = source.above is not None or source.below is not None
        boolean = YES_NO.get(text)
    if text in _UNKNOWN_VALUES:
        return None
    if isinstance(source, Context) and source.kind:
        if (mode := parse_panel_state(text)) is None:
            raise InputError(f"{name} cannot be '{value}'{format_suggestion(text, MODES)}")
        return mode
    if accepts_numbers and _is_number(text):
        return Decoder(source).classify(text)
    if text in (*source.alarm_when, *source.clear_when) and text not in choices:
        decoded = Decoder(source).classify(text)
        if boolean in (None, decoded):
            return decoded
        raise InputError(f"{name}={value} is ambiguous for this device; use {' or '.join(choices)}")
    if boolean:
        return boolean
    if isinstance(source, Context) and not (source.is_numeric or source.between):
        try:
            return Decoder(source).classify(text)
        except DecodeError as error:
            raise InputError(f"{name}: {error}") from None
    raise InputError(f"{name} cannot be '{value}'{format_suggestion(text, choices)}")


def _is_number(text: str) -> bool:
    try:
        decode_number(text)
    except DecodeError:
        return False
    return True
