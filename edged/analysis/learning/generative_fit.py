"""Fits the rates, durations and links of a noisy-OR network by counting over windows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edged.analysis.intervals import Intervals, merge_intervals, overlaps_any
from edged.analysis.learning.ambiguous_windows import find_ambiguous_windows
from edged.analysis.learning.cpt_estimation import estimate_table_changes
from edged.analysis.learning.parameter_estimation import ParameterEstimator
from edged.analysis.learning.pending_changes import PendingChanges
from edged.analysis.learning.structure_learning import (
    MAX_NEW_LINK_COUNT,
    find_new_links,
    find_unsupported_links,
)
from edged.analysis.learning.training_data import TrainingData, is_binary_root, is_unlinked
from edged.analysis.learning.windows import WindowDataset, build_window_dataset
from edged.config.network import Component
from edged.config.schema import Home


def _select_noisy_or(home: Home, component: Component) -> tuple[list[str], list[str]]:
    """Return the binary root causes, and the sensors that detect only those."""
    causes = [name for name in component.causes if is_binary_root(home.causes[name])]
    detects = {name: home.sensors[name].detects.keys() for name in component.sensors}
    sensors = [name for name in component.sensors if detects[name] and detects[name] <= {*causes}]
    return causes, sensors


def mark_ambiguous_windows(training: TrainingData, component: Component) -> int:
    """Fill `training.ambiguous_intervals`, and return the number of excluded windows."""
    home = training.original
    causes, sensors = _select_noisy_or(home, component)
    if not (sensors and component.alerts):
        return 0
    windows = build_window_dataset(training, home, causes, sensors)
    masks = {
        alert: find_ambiguous_windows(training, windows, causes, sensors, alert)
        for alert in component.alerts
    }
    for alert, mask in masks.items():
        intervals = windows.times[mask, None] + np.array([0, home.window])
        for cause, _ in home.get_event_terms(alert):
            training.ambiguous_intervals[cause] = merge_intervals(
                np.vstack([training.get_ambiguous_intervals(cause), intervals])
            )
    protected_masks = [
        mask
        for alert, mask in masks.items()
        if training.protected_events & dict(home.get_event_terms(alert)).keys()
    ]
    return int(np.any(protected_masks, axis=0).sum())


def _build_training_windows(
    training: TrainingData,
    home: Home,
    causes: Sequence[str],
    sensors: Sequence[str],
) -> WindowDataset:
    windows = build_window_dataset(training, home, causes, sensors)
    is_kept = np.ones(len(windows.times), dtype=bool)
    for name in training.protected_events.intersection(causes):
        is_kept &= ~overlaps_any(
            training.get_ambiguous_intervals(name) - [0, 1e-3], windows.times, windows.times
        )
    return windows.select_rows(is_kept).compress()


def link_sensors(training: TrainingData, pending: PendingChanges) -> PendingChanges:
    home, history = pending.home, training.history
    unlinked = [
        name
        for name, sensor in home.sensors.items()
        if is_unlinked(sensor)
        and not (sensor.states or name in history.numbers)
        and len(history.get_alarm_intervals(name))
    ]
    causes, sensors = _select_noisy_or(home, Component(list(home.causes), list(home.sensors)))
    if not unlinked or training.fixed_causes.issuperset(causes):
        return pending
    sensors += unlinked
    estimator = ParameterEstimator(
        training, home, causes, sensors, _build_training_windows(training, home, causes, sensors)
    )
    for max_link_count in range(MAX_NEW_LINK_COUNT, 0, -1):
        linked = pending.with_changes(find_new_links(estimator, unlinked, max_link_count))
        if linked.is_valid():  # the new links may exceed the state limit of exact inference
            return linked
    return pending


def fit_generative(
    training: TrainingData, pending: PendingChanges, component: Component
) -> PendingChanges:
    home = pending.home
    for name in component.sensors:
        if home.sensors[name].table:
            pending = pending.with_changes(estimate_table_changes(training, pending, name))
    causes, sensors = _select_noisy_or(home, component)
    if not causes:
        return pending
    windows = _build_training_windows(training, home, causes, sensors)
    if not len(windows.times):
        return pending
    estimator = ParameterEstimator(training, home, causes, sensors, windows)
    if removals := list(find_unsupported_links(estimator)):
        pending = pending.with_changes(removals)
        estimator = ParameterEstimator(training, pending.home, causes, sensors, windows)
    return pending.with_changes(estimator.generate_changes())


def fit_nuisances(
    training: TrainingData, pending: PendingChanges, component: Component, excluded: Intervals
) -> PendingChanges:
    """Fit only the harmless causes and false alarms of `component`, outside `excluded`.

    Events keep their numbers, and no link is added or removed. As in the preset, no harmless cause
    trips a sensor more readily than an event does, so a further alarm never delays an alert.
    """
    home = pending.home
    causes, sensors = _select_noisy_or(home, component)
    if not sensors:
        return pending
    events = training.events.intersection(causes)
    # A `prior` describes a lasting state, such as a resident at home, and not a rate of alarms.
    states = {name for name in causes if home.causes[name].every is None}
    training = replace(training, ambiguous_intervals={})
    training.protected_events, training.fixed_causes = events, events | states
    mark_ambiguous_windows(training, component)
    for name in events:
        intervals = training.get_ambiguous_intervals(name), excluded + np.array([-home.window, 0])
        training.ambiguous_intervals[name] = merge_intervals(np.vstack(intervals))
    windows = _build_training_windows(training, home, causes, sensors)
    if not len(windows.times):
        return pending
    changes = []
    for change in ParameterEstimator(training, home, causes, sensors, windows).generate_changes():
        if change.path[2] == "detects":
            detects = home.sensors[str(change.path[1])].detects
            limit = min((detects[name] for name in events & detects.keys()), default=1.0)
            change = (
                change if change.after <= limit else replace(change, after=limit, interval=None)
            )
        changes.append(change)
    return pending.with_changes(changes)
