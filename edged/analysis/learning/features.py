"""The features of a sensor that learning weighs, each of which a home file can express.

A feature is the evidence of a sensor with a given `for` and `hold`, or the difference of two.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edged.analysis.intervals import (
    BoolArray,
    FloatArray,
    Intervals,
    compute_time_since,
    get_durations,
    merge_intervals,
)
from edged.analysis.recorder import StateSeries
from edged.config.values import MINUTE
from edged.engine.alarm_tracker import MAX_IGNORED_CLEAR_SECONDS

LEVEL_QUANTILES = (0.1, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
RISE_QUANTILES = (0.7, 0.85, 0.95)
RISE_WINDOWS = (10 * MINUTE, 30 * MINUTE)


class Timing(NamedTuple):
    delay: float  # the key `for`
    hold: float


class Feature(NamedTuple):
    """True while a sensor with `timing` is in alarm, and one with `unless` is not."""

    timing: Timing
    unless: Timing | None = None


FEATURES = (
    # It is on, or was on recently.
    *(Feature(Timing(0.0, minutes * MINUTE)) for minutes in (0, 1, 5, 30)),
    # It has been on for a while.
    *(Feature(Timing(minutes * MINUTE, 0.0)) for minutes in (1, 10)),
    # It came on recently. This suits a door that people leave open or closed at random.
    *(Feature(Timing(0.0, seconds), Timing(seconds, seconds)) for seconds in (MINUTE, 5 * MINUTE)),
)


class Threshold(NamedTuple):
    """Either a level, or a rise by `value` in `within` seconds."""

    value: float
    within: float | None = None


def compute_timing_evidence(alarms: Intervals, timing: Timing, times: FloatArray) -> BoolArray:
    """Return whether the engine would have an alarm as evidence at each of `times`."""
    if timing.delay:
        alarms = merge_intervals(alarms, MAX_IGNORED_CLEAR_SECONDS - 1e-3)
        alarms = alarms[get_durations(alarms) >= timing.delay] + np.array([timing.delay, 0.0])
    return compute_time_since(alarms, times) < timing.hold


def compute_feature(alarms: Intervals, feature: Feature, times: FloatArray) -> BoolArray:
    is_active = compute_timing_evidence(alarms, feature.timing, times)
    if feature.unless:
        is_active &= ~compute_timing_evidence(alarms, feature.unless, times)
    return is_active


def generate_thresholds(
    times: FloatArray, numbers: FloatArray
) -> Iterator[tuple[Threshold, StateSeries]]:
    """Yield the candidate thresholds of a numeric sensor, each with the states that it gives."""
    for level in np.unique(np.quantile(numbers, LEVEL_QUANTILES)):
        threshold = Threshold(float(f"{level:.4g}"))
        yield threshold, _build_series(times, numbers > threshold.value)
    for within in RISE_WINDOWS:
        rises = _compute_rises(times, numbers, within)
        for by in np.unique(np.quantile(rises, RISE_QUANTILES)):
            if by > 0:
                threshold = Threshold(float(f"{by:.2g}"), within)
                yield threshold, _build_series(times, rises > threshold.value)


def _build_series(times: FloatArray, is_alarm: BoolArray) -> StateSeries:
    is_change = np.r_[True, is_alarm[1:] != is_alarm[:-1]]
    return StateSeries(times[is_change], is_alarm[is_change].astype(np.int8))


def _compute_rises(times: FloatArray, numbers: FloatArray, within: float) -> FloatArray:
    """Return each number minus the minimum of the preceding `within` seconds."""
    bounds = np.column_stack([np.searchsorted(times, times - within), np.arange(len(times))])
    minima = np.minimum(np.minimum.reduceat(numbers, bounds.ravel())[::2], numbers)
    return np.asarray(np.round(numbers - minima, 9))
