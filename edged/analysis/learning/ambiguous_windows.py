"""Finds the unlabelled windows in which the original home may have alerted.

Every fit excludes them, because it would treat an unlabelled alert as false. Replaying a year would
take minutes, so each window is screened with a test that over-reports: it ignores quiet sensors and
`confirm`, and uses half the threshold.
"""

from collections.abc import Sequence
from math import inf

import numpy as np

from edged.analysis.intervals import BoolArray, FloatArray, get_durations, overlaps_any
from edged.analysis.learning.odds import logit
from edged.analysis.learning.training_data import TrainingData, get_window_probability
from edged.analysis.learning.windows import UNLABELLED, WindowDataset
from edged.config.kinds import get_traits
from edged.config.schema import Home


def find_ambiguous_windows(
    training: TrainingData,
    windows: WindowDataset,
    causes: Sequence[str],
    sensors: Sequence[str],
    alert: str,
) -> BoolArray:
    home = training.original
    rule, event = home.alerts[alert], dict(home.get_event_terms(alert))
    in_event = np.array([name in event for name in causes])
    detects_event = np.array(
        [not event.keys().isdisjoint(home.sensors[name].detects) for name in sensors]
    )
    has_alarm = np.zeros(len(windows.times), dtype=bool)
    if not detects_event.any():
        return has_alarm
    has_alarm[windows.alarm_window[detects_event[windows.alarm_sensor]]] = True
    likely = np.zeros_like(has_alarm)
    for durations in (0 * windows.alarm_duration, windows.alarm_duration):
        weights = _compute_cause_shares(home, windows, causes, sensors, durations)
        likely |= weights[:, :-1][:, in_event].sum(axis=1) >= rule.threshold / 2
    for column, name in enumerate(sensors):
        if detects_event[column] and get_traits(home.sensors[name].kind).is_safety:
            backstop = inf if rule.backstop is None else rule.backstop
            alarm_intervals = training.history.get_alarm_intervals(name)
            long_alarms = alarm_intervals[get_durations(alarm_intervals) >= backstop]
            is_own_alarm = windows.alarm_sensor == column
            rows = windows.alarm_window[is_own_alarm]
            times = windows.times[rows]
            reached = overlaps_any(long_alarms, times, times + home.window)
            likely[rows[reached | (windows.alarm_duration[is_own_alarm] >= backstop)]] = True
    return np.asarray(has_alarm & likely & (windows.labels == UNLABELLED).all(axis=1))


def _compute_cause_shares(
    home: Home,
    windows: WindowDataset,
    causes: Sequence[str],
    sensors: Sequence[str],
    durations: FloatArray,
) -> FloatArray:
    """Return, by window, the probability that each cause is the common cause of its alarms.

    The last column is the probability that there is no common cause.
    """
    sensor_specs = [home.sensors[name] for name in sensors]
    cause_specs = [home.causes[name] for name in causes]
    priors = np.array(
        [
            get_window_probability(rate, home)
            for cause in cause_specs
            for rate in (cause, *cause.when)
        ]
    )
    row, sensor = windows.alarm_window, windows.alarm_sensor

    def compute_trigger_probability(column: int) -> FloatArray:
        detects = np.array([spec.detects.get(causes[column], 0.0) for spec in sensor_specs])
        return np.asarray(detects[sensor] * np.exp(-durations / (cause_specs[column].lasts or inf)))

    false_probabilities = np.array(
        [get_window_probability(spec.false_alarm, home) for spec in sensor_specs]
    )
    false_durations = np.array(
        [(spec.false_alarm and spec.false_alarm.lasts) or inf for spec in sensor_specs]
    )
    marginal = false_probabilities[sensor] * np.exp(-durations / false_durations[sensor]) + 1e-300
    for column in range(len(causes)):
        marginal += (
            priors[windows.prior_rows[row, column]]
            * compute_trigger_probability(column)
            * (1 - marginal)
        )
    log_weights = np.zeros((len(windows.times), len(causes) + 1))
    for column in range(len(causes)):
        gain = np.log1p(compute_trigger_probability(column) * (1 - marginal) / marginal)
        log_weights[:, column] = logit(priors)[windows.prior_rows[:, column]] + np.bincount(
            row, gain, len(log_weights)
        )
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
