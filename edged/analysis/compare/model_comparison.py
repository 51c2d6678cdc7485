"""The log likelihood of one history under two homes, their Bayes factor and their BIC.

Likelihoods are comparable only on the same data, so both homes get the same sensors and slices.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from math import inf, log
from typing import Literal

from edged.analysis.compare.history_likelihood import iterate_log_likelihoods
from edged.analysis.compare.resampling import HistoryResampler, ResampledHistory
from edged.analysis.compare.structure import (
    StructureRelation,
    compare_structures,
    count_free_parameters,
)
from edged.analysis.likelihood import bayes_factor
from edged.config.network import find_components, get_state_names, is_tracked
from edged.config.schema import Home, Sensor
from edged.config.values import format_duration, normalize_text
from edged.engine.messages import Message
from edged.engine.times import format_time
from edged.errors import InputError
from edged.model.component import build_home_model

MIN_MODERATE_BAYES_FACTOR, MIN_STRONG_BAYES_FACTOR = 3, 10
MAX_SLICE_COUNT = 5_000_000

Strength = Literal["none", "weak", "moderate", "strong"]


@dataclass(frozen=True)
class ModelFit:
    """One home's fit to the history. The attribute names are public API."""

    log_likelihood: float  # -inf if the history is impossible in this home
    parameters: int
    bic: float
    impossible_at: str | None  # the start of the first impossible slice


@dataclass(frozen=True)
class Comparison:
    """The result of `edged.compare`. The attribute names are public API."""

    fits: tuple[ModelFit, ModelFit]
    bayes_factor: float  # of the first home over the second
    log_bayes_factor: float
    strength: Strength
    structure: StructureRelation
    slices: int
    sensors: list[str]
    left_out: dict[str, str]  # the reason for excluding each other sensor


def compare(first: Home, second: Home, messages: Iterable[Message]) -> Comparison:
    """Return how well each home explains `messages`, on the sensors that both decode equally."""
    # Alerts join causes into one component, but do not affect a likelihood.
    first, second = (home.model_copy(update={"alerts": {}}) for home in (first, second))
    homes = first, second
    shared, excluded = _find_shared_sensors(first, second)
    start, histories = _resample_history(homes, shared, messages)
    for first_history, second_history in zip(*histories, strict=True):
        for name, changes in first_history.evidence_changes.items():
            if changes != second_history.evidence_changes[name]:
                excluded[name] = "the homes read it differently"
            elif all(state is None for _, state in changes):
                excluded[name] = "the history has no reading of it"
    if not (sensors := [name for name in shared if name not in excluded]):
        reasons = "; ".join(f"{name}: {excluded[name]}" for name in shared[:3])
        raise InputError(f"no sensor is left to compare the homes on ({reasons})")

    slice_count = max(
        history.slice_count
        for history in histories[0]
        if not history.evidence_changes.keys().isdisjoint(sensors)
    )
    first_fit = _fit_home(first, histories[0], set(sensors), start, slice_count)
    second_fit = _fit_home(second, histories[1], set(sensors), start, slice_count)
    if first_fit.impossible_at and second_fit.impossible_at:
        raise InputError(
            f"the history is impossible in both homes, at {first_fit.impossible_at} and "
            f"{second_fit.impossible_at}; a sensor may need a `false_alarm`"
        )
    log_bayes_factor = first_fit.log_likelihood - second_fit.log_likelihood
    return Comparison(
        fits=(first_fit, second_fit),
        bayes_factor=bayes_factor(first_fit.log_likelihood, second_fit.log_likelihood),
        log_bayes_factor=log_bayes_factor,
        strength=classify_strength(log_bayes_factor),
        structure=compare_structures(first, second),
        slices=slice_count,
        sensors=sensors,
        left_out=excluded,
    )


def classify_strength(log_bayes_factor: float) -> Strength:
    magnitude = abs(log_bayes_factor)
    if magnitude < 1e-6:
        return "none"
    if magnitude < log(MIN_MODERATE_BAYES_FACTOR):
        return "weak"
    return "moderate" if magnitude < log(MIN_STRONG_BAYES_FACTOR) else "strong"


def _find_shared_sensors(first: Home, second: Home) -> tuple[list[str], dict[str, str]]:
    """Return the sensors that both homes model with equal states, and the excluded ones."""
    first_sensors, second_sensors = (
        {name: sensor for name, sensor in home.sensors.items() if sensor.detects or sensor.given}
        for home in (first, second)
    )
    common = first_sensors.keys() & second_sensors.keys()
    excluded = {
        name: "only one home has it"
        for name in (*first_sensors, *second_sensors)
        if name not in common
    }
    for name, sensor in first_sensors.items():
        if name in common and _normalize_states(sensor) != _normalize_states(second_sensors[name]):
            excluded[name] = "the homes list different states"
    if not (shared := [name for name in first_sensors if name not in excluded]):
        raise InputError("the homes have no sensor in common, so there is nothing to compare")
    return shared, excluded


def _normalize_states(sensor: Sensor) -> list[str]:
    return [normalize_text(state) for state in get_state_names(sensor)]


def _resample_history(
    homes: tuple[Home, Home], sensors: list[str], messages: Iterable[Message]
) -> tuple[float, list[list[ResampledHistory]]]:
    """Return the history's start time and, for each home, the history by window and by step."""
    stepped_sensors = _find_stepped_sensors(homes)
    groups = [
        (names, _get_slice_length(homes, is_stepped), is_stepped)
        for is_stepped in (False, True)
        if (names := [name for name in sensors if (name in stepped_sensors) == is_stepped])
    ]
    remaining_messages = iter(messages)
    if (first_message := next(remaining_messages, None)) is None:
        raise InputError("the history is empty")
    start = first_message.time
    resamplers = [HistoryResampler(homes, *group, start) for group in groups]
    max_time = start + MAX_SLICE_COUNT * min(resampler.length for resampler in resamplers)
    for message in chain([first_message], remaining_messages):
        if message.time > max_time:
            raise InputError(
                f"the history from {format_time(start)} to {format_time(message.time)} has more "
                f"than {MAX_SLICE_COUNT:,} slices; use a shorter history"
            )
        for resampler in resamplers:
            resampler.feed(message)
    by_group = [resampler.finish() for resampler in resamplers]
    return start, [list(histories) for histories in zip(*by_group, strict=True)]


def _find_stepped_sensors(homes: tuple[Home, Home]) -> set[str]:
    """Return the sensors connected to a tracked cause through the components of either home."""
    stepped: set[str] = set()
    groups = []
    for home in homes:
        for component in find_components(home):
            groups.append(set(component.sensors))
            if any(is_tracked(home.causes[name]) for name in component.causes):
                stepped.update(component.sensors)
    while connected := [group for group in groups if group & stepped and group - stepped]:
        stepped.update(*connected)
    return stepped


def _get_slice_length(homes: tuple[Home, Home], is_stepped: bool) -> float:
    if is_stepped:
        lengths = {home.step for home in homes if any(map(is_tracked, home.causes.values()))}
    else:
        lengths = {home.window for home in homes}
    if len(lengths) > 1:
        key = "step" if is_stepped else "window"
        values = " and ".join(map(format_duration, lengths))
        raise InputError(f"the homes differ in `{key}` ({values}); give both the same `{key}`")
    return lengths.pop()


def _fit_home(
    home: Home,
    histories: list[ResampledHistory],
    sensors: set[str],
    start: float,
    slice_count: int,
) -> ModelFit:
    specs = {name: spec for name, spec in home.sensors.items() if name in sensors}
    model = build_home_model(home.model_copy(update={"sensors": specs}))
    total, impossible_time = 0.0, inf
    for component in model.components:
        for history in histories:
            if history.evidence_changes.keys().isdisjoint(component.sensors):
                continue
            for index, log_likelihood in iterate_log_likelihoods(component, history):
                total += log_likelihood
                if log_likelihood == -inf:
                    impossible_time = min(impossible_time, start + index * history.length)
                    break
    causes = {cause for sensor in model.sensors.values() for cause in sensor.ancestors}
    parameter_count = count_free_parameters(home, causes, sensors)
    return ModelFit(
        log_likelihood=total,
        parameters=parameter_count,
        bic=parameter_count * log(slice_count) - 2 * total,
        impossible_at=format_time(impossible_time) if impossible_time < inf else None,
    )
