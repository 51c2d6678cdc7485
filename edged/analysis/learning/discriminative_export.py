"""Converts a discriminative fit to changes of the home file.

A sensor has one `for` and one `hold`, so each further timing becomes a copy that reads the same
messages. A weight becomes the ratio of the sensor's likelihoods with and without the cause.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from edged.analysis.intervals import FloatArray
from edged.analysis.learning.features import Timing, compute_timing_evidence
from edged.analysis.learning.model_selection import PERIODS, FittedModel, ModelSelector
from edged.analysis.learning.odds import format_every, format_table_row, round_probability, sigmoid
from edged.analysis.learning.pending_changes import ConfigChange, PendingChanges
from edged.config.schema import Home, Source
from edged.config.validation_errors import KeyPath
from edged.config.values import OFF, ON, format_duration
from edged.engine.wording import format_title

_COPY_NAME = re.compile(r"(.+?)(?:_for_\d+(?:s|min))?_hold_\d+(?:s|min)")
_SOURCE_KEYS = Source.model_fields.keys() | {"bridge", "ieee"}
MIN_STATE_PROBABILITY = 1e-3
DELAYED_ALARM_PROBABILITY = 1e-4


def find_copies(home: Home) -> dict[str, str]:
    """Return, for each sensor that an earlier fit added, the name of the one that it copies."""
    matches = ((name, _COPY_NAME.fullmatch(name)) for name in home.sensors)
    pairs = ((name, match[1]) for name, match in matches if match and match[1] in home.sensors)
    return {
        name: base for name, base in pairs if home.sensors[name].topic == home.sensors[base].topic
    }


def export_model(
    pending: PendingChanges, selector: ModelSelector, model: FittedModel
) -> PendingChanges:
    cause, home = selector.cause, pending.home
    summary = f"{len(selector.episodes):,} episodes in {selector.days:.0f} days"
    basis = f"fitted jointly with the other sensors, over {summary}"
    weights = _collect_weights(home, model)
    values: dict[KeyPath, Any] = {
        ("sensors", name): None
        for name, base in find_copies(home).items()
        if base in selector.series
        and cause in (*home.sensors[name].detects, *home.sensors[name].given)
    }
    offset = 0.0
    for base in selector.series:
        for key in (("detects", cause), ("given",), ("table",)):
            values["sensors", base, *key] = None
        ranked = sorted(weights[base].items(), key=lambda item: -np.abs(item[1]).max())
        # A kind has timing rules of its own, so only the copies of such a sensor get a weight.
        is_base_free = home.sensors[base].kind is None
        for timing, log_weights in ranked:
            absent = _estimate_distribution(selector, base, timing, len(log_weights))
            present = absent * np.exp(log_weights)
            offset += float(np.log(present.sum()))
            keys = _get_timing_keys(selector, base, timing)
            keys |= _get_likelihood_keys(home, base, cause, absent, present / present.sum())
            if is_base_free or timing is None:
                name, is_base_free = base, False
                detects = keys.pop("detects") or {cause: None}
                values["sensors", base, "detects", cause] = detects[cause]
                values |= {("sensors", base, key): value for key, value in keys.items()}
            else:
                name = _format_copy_name(base, timing)
                source = {
                    k: v for k, v in pending.get("sensors", base).items() if k in _SOURCE_KEYS
                }
                keys = {"name": format_title(base)} | source | keys
                values["sensors", name] = {k: v for k, v in keys.items() if v is not None}
            states = list(home.sensors[base].states or (OFF, ON))
            selector.training.values.set_series(name, selector.series[base], states)
    changes = [ConfigChange(path, value, basis) for path, value in values.items()]
    priors = sigmoid(model.weights.priors + offset).tolist()
    prior_changes = _generate_prior_changes(pending, cause, priors, summary, model.is_daily)
    return pending.with_changes([*prior_changes, *changes])


def _collect_weights(home: Home, model: FittedModel) -> dict[str, dict[Timing | None, FloatArray]]:
    """Return the log weight of each state, by sensor and timing. `states` have no timing."""
    weights: dict[str, dict[Timing | None, FloatArray]] = defaultdict(dict)
    for (name, feature), weight in zip(model.columns, model.weights.features.tolist(), strict=True):
        if isinstance(feature, int):
            size = len(home.sensors[name].states or ())
            weights[name].setdefault(None, np.zeros(size))[feature] = weight
            continue
        weights[name].setdefault(feature.timing, np.zeros(2))[1] += weight
        if feature.unless:
            weights[name].setdefault(feature.unless, np.zeros(2))[1] -= weight
    return weights


def _estimate_distribution(
    selector: ModelSelector, sensor: str, timing: Timing | None, state_count: int
) -> FloatArray:
    """Return the frequency of each state without the cause."""
    if timing and timing.delay:
        # A sensor is no evidence while it waits for `for`, so being quiet must be none either.
        return np.array([1 - DELAYED_ALARM_PROBABILITY, DELAYED_ALARM_PROBABILITY])
    series, times = selector.series[sensor], selector.grid[~selector.is_real]
    if timing is None:
        states = series.sample(times)
    else:
        states = compute_timing_evidence(series.get_alarm_intervals(np.inf), timing, times).astype(
            int
        )
    counts = np.bincount(states[states >= 0], minlength=state_count) + 1.0
    frequencies = (counts / counts.sum()).clip(MIN_STATE_PROBABILITY)
    return np.asarray(frequencies / frequencies.sum())


def _format_copy_name(base: str, timing: Timing) -> str:
    delay = f"_for_{format_duration(timing.delay)}" if timing.delay else ""
    return f"{base}{delay}_hold_{format_duration(timing.hold)}"


def _get_timing_keys(selector: ModelSelector, sensor: str, timing: Timing | None) -> dict[str, Any]:
    # A weight is no frequency, so it cannot show that the sensor is broken.
    keys: dict[str, Any] = {"trusted": True}
    if threshold := selector.thresholds.get(sensor):
        if threshold.within is None:
            keys["above"] = threshold.value
        else:
            keys["rise"] = {"by": threshold.value, "within": format_duration(threshold.within)}
    if timing:
        keys["for"] = format_duration(timing.delay) if timing.delay else None
        keys["hold"] = format_duration(timing.hold)
    return keys


def _get_likelihood_keys(
    home: Home, sensor: str, cause: str, absent: FloatArray, present: FloatArray
) -> dict[str, Any]:
    """Use `detects` where possible. An alarm that is evidence against the cause needs a table."""
    has_states = bool(home.sensors[sensor].states)
    if has_states or present[1] <= absent[1] or home.causes[cause].lasts:
        rows = ((True, present), (False, absent))
        table = [[value, format_table_row(row, has_states)] for value, row in rows]
        return {"detects": None, "false_alarm": None, "given": [cause], "table": table}
    return {
        "detects": {cause: round_probability(float(1 - present[0] / absent[0]))},
        "false_alarm": {"prior": round_probability(float(absent[1]))},
        "responds_within": "0s",
    }


def _generate_prior_changes(
    pending: PendingChanges, cause: str, priors: list[float], basis: str, is_daily: bool
) -> Iterator[ConfigChange]:
    def build_rate_change(path: KeyPath, probability: float) -> ConfigChange:
        if pending.get(*path, "every") is None:
            return ConfigChange((*path, "prior"), round_probability(probability), basis)
        return ConfigChange((*path, "every"), format_every(probability, pending.home.window), basis)

    yield build_rate_change(("causes", cause), priors[0])
    yield ConfigChange(("causes", cause, "memory"), None, basis)
    if not is_daily:
        for index, prior in enumerate(priors[1:]):
            yield build_rate_change(("causes", cause, "when", index), prior)
        return
    when = []
    for (name, hours), prior in zip(list(PERIODS.items())[1:], priors[1:], strict=True):
        between = [f"{hour:02}:00" for hour in hours]
        yield ConfigChange(("context", name), {"between": between}, "for the priors by time of day")
        when.append({"if": {name: ON}, "prior": round_probability(prior)})
    yield ConfigChange(("causes", cause, "when"), when, basis)
