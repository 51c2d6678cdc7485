"""Divides a history into windows, each with its alarms, quiet sensors, prior rows and labels.

A fixed grid would split the alarms of an event that crosses a boundary, so each burst of alarms is
shifted to the start of the window in which it began.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edged.analysis.intervals import (
    BoolArray,
    FloatArray,
    IntArray,
    Intervals,
    get_durations,
    merge_intervals,
    overlaps_any,
)
from edged.analysis.learning.training_data import TrainingData
from edged.config.kinds import get_traits
from edged.config.schema import Home, Sensor
from edged.errors import InputError
from edged.model.evidence import QUIET

ABSENT, UNLABELLED, PRESENT = -1, 0, 1
BURST_GAP = 0.4  # in windows
LABEL_LEAD = 0.2  # in windows; allows for the rounding of typed label times
MAX_ALARM_COUNT = 40_000
MAX_WINDOW_COUNT = 3_000_000


@dataclass(frozen=True)
class WindowDataset:
    """Rows are windows. Columns are the causes or sensors given to `build_window_dataset`."""

    times: FloatArray
    labels: IntArray
    prior_rows: IntArray  # the active prior, indexed across the priors of all causes
    quiet: BoolArray
    weight: FloatArray  # the number of windows that the row represents
    sampling_weight: FloatArray  # the factor of `weight` that is due to sampling
    alarm_window: IntArray
    alarm_sensor: IntArray
    alarm_duration: FloatArray

    def select_rows(self, mask: BoolArray) -> "WindowDataset":
        alarms = mask[self.alarm_window]
        return WindowDataset(
            self.times[mask],
            self.labels[mask],
            self.prior_rows[mask],
            self.quiet[mask],
            self.weight[mask],
            self.sampling_weight[mask],
            (np.cumsum(mask) - 1)[self.alarm_window[alarms]],
            self.alarm_sensor[alarms],
            self.alarm_duration[alarms],
        )

    def get_alarm_matrix(self) -> BoolArray:
        matrix = np.zeros_like(self.quiet)
        matrix[self.alarm_window, self.alarm_sensor] = True
        return matrix

    def compress(self) -> "WindowDataset":
        """Subsample the windows of frequent alarms, and then merge identical windows."""
        return self._subsample()._merge_duplicates()

    def _subsample(self) -> "WindowDataset":
        """Keep about MAX_ALARM_COUNT alarms, and every window that has no alarm or a rare label."""
        if len(self.alarm_sensor) <= MAX_ALARM_COUNT:
            return self
        counts = np.bincount(self.alarm_sensor)
        allowed = np.minimum(1, MAX_ALARM_COUNT / np.count_nonzero(counts) / (counts + 1e-9))
        probability = np.zeros(len(self.times))
        np.maximum.at(probability, self.alarm_window, allowed[self.alarm_sensor])
        is_labelled = self.labels != UNLABELLED
        has_rare_label = is_labelled[:, is_labelled.sum(axis=0) < MAX_ALARM_COUNT / 40].any(axis=1)
        probability[has_rare_label | (probability == 0)] = 1
        is_sampled = np.random.default_rng(0).random(len(probability)) < probability
        weight = 1 / probability
        return replace(self, weight=weight, sampling_weight=weight).select_rows(is_sampled)

    def _merge_duplicates(self) -> "WindowDataset":
        """Sum the weights of identical windows. One with an alarm's duration is always distinct."""
        is_mergeable = np.ones(len(self.times), dtype=bool)
        is_mergeable[self.alarm_window[self.alarm_duration > 0]] = False
        indices = np.flatnonzero(is_mergeable)
        # The labels and the alarms determine `sampling_weight`, so it is not part of the key.
        bits = np.packbits(np.hstack([self.quiet, self.get_alarm_matrix()]), axis=1)
        tables = (self.labels, self.prior_rows, bits)
        rows = np.hstack([table[indices].view(np.uint8) for table in tables])
        keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        weight = np.where(is_mergeable, 0, self.weight)
        weight[indices[first]] = np.bincount(groups, self.weight[indices])
        return replace(self, weight=weight).select_rows(weight > 0)


def has_duration_evidence(home: Home, sensor: Sensor) -> bool:
    """Return whether the duration of `sensor`'s alarms is evidence."""
    means = [home.causes[name].lasts for name in sensor.detects]
    return not get_traits(sensor.kind).is_edge_triggered and any(
        [*means, sensor.false_alarm and sensor.false_alarm.lasts]
    )


def build_window_dataset(
    training: TrainingData, home: Home, causes: Sequence[str], sensors: Sequence[str]
) -> WindowDataset:
    history, ground_truth, size = training.history, training.ground_truth, home.window
    count = int((history.end - history.start) / size) + 1
    if count > MAX_WINDOW_COUNT:
        raise InputError(
            f"the history has {count:,} windows; the maximum is {MAX_WINDOW_COUNT:,}; "
            "use a shorter history or a longer `window`"
        )
    alarms_by_sensor = [
        _extract_alarms(home, home.sensors[name], history.get_alarm_intervals(name))
        for name in sensors
    ]
    starts, durations = np.vstack([np.empty((0, 2)), *alarms_by_sensor]).T
    sensor = np.repeat(np.arange(len(sensors)), [len(rows) for rows in alarms_by_sensor])
    episodes = np.vstack([ground_truth.get_present(name) for name in causes])
    grid = _WindowIndex(history.start, size, count, starts, episodes[np.argsort(episodes[:, 0])])

    cells, cell_index = np.unique(
        grid.locate_alarms(starts) * len(sensors) + sensor, return_inverse=True
    )
    alarm_window, alarm_sensor = np.divmod(cells, max(1, len(sensors)))
    max_durations = np.zeros(len(cells))
    np.maximum.at(max_durations, cell_index, durations)
    edges = history.start + size * np.arange(count + 1)
    quiet = np.zeros((count, len(sensors)), dtype=bool)
    for column, name in enumerate(sensors):
        at_edge = history.states[name].sample(edges) == QUIET
        # An alarm with a duration counts once, so its later windows are not evidence.
        combine = (
            np.logical_and if has_duration_evidence(home, home.sensors[name]) else np.logical_or
        )
        quiet[:, column] = combine(at_edge[:-1], at_edge[1:])
    quiet[alarm_window, alarm_sensor] = False

    times = np.full(count, np.inf)
    np.minimum.at(times, grid.locate_alarms(starts), starts)
    np.minimum.at(times, grid.locate(episodes[:, 0]), episodes[:, 0])
    has_event = times < np.inf
    times = np.where(has_event, times, edges[:-1] + size / 2)
    labels = np.zeros((count, len(causes)), dtype=np.int8)
    prior_rows = np.zeros((count, len(causes)), dtype=np.int16)
    first_row = 0
    for column, name in enumerate(causes):
        labels[
            overlaps_any(ground_truth.get_absent(name), times, times + BURST_GAP * size), column
        ] = ABSENT
        labels[grid.locate_episodes(ground_truth.get_present(name)), column] = PRESENT
        # As in the engine, an alarm keeps the highest prior of the preceding `grace` seconds.
        lookback_starts = times - home.grace * has_event
        rows = history.recorder.compute_highest_prior_rows(name, lookback_starts, times)
        prior_rows[:, column] = first_row + rows
        first_row += len(home.causes[name].when) + 1
    ones = np.ones(count)
    return WindowDataset(
        times, labels, prior_rows, quiet, ones, ones, alarm_window, alarm_sensor, max_durations
    )


def _extract_alarms(home: Home, sensor: Sensor, alarm_intervals: Intervals) -> FloatArray:
    """Return (start, duration) rows. Without `lasts`, a long alarm has a row in each window."""
    if not len(alarm_intervals):
        return alarm_intervals
    if has_duration_evidence(home, sensor):
        starts = merge_intervals(
            alarm_intervals, min(BURST_GAP * home.window, sensor.hold or home.window)
        )[:, 0]
        durations = np.add.reduceat(
            get_durations(alarm_intervals), np.searchsorted(alarm_intervals[:, 0], starts)
        )
        return np.column_stack([starts, durations])
    starts = alarm_intervals[:, 0]
    if not get_traits(sensor.kind).is_edge_triggered:
        interval_index, window_offset = _expand_to_windows(alarm_intervals, home.window)
        starts = starts[interval_index] + window_offset * home.window
    return np.column_stack([starts, np.zeros(len(starts))])


def _expand_to_windows(intervals: Intervals, size: float) -> tuple[IntArray, IntArray]:
    """Return the interval index and window offset of each window filled, at least one each."""
    counts = np.maximum(1, np.round(get_durations(intervals) / size)).astype(int)
    interval_index = np.repeat(np.arange(len(intervals)), counts)
    return interval_index, np.arange(len(interval_index)) - (np.cumsum(counts) - counts)[
        interval_index
    ]


class _WindowIndex:
    def __init__(
        self, start: float, size: float, count: int, alarms: FloatArray, episodes: Intervals
    ):
        self._start, self._size, self._count, self._episodes = start, size, count, episodes
        times = np.r_[alarms, episodes[:, 0]]
        self._bursts = merge_intervals(np.column_stack([times, times]), BURST_GAP * size)[:, 0]

    def locate(self, times: FloatArray) -> IntArray:
        burst = self._bursts[np.searchsorted(self._bursts, times, "right") - 1]
        index = (burst - self._start) // self._size + (times - burst) // self._size
        return np.asarray(index.astype(int).clip(0, self._count - 1))

    def locate_alarms(self, times: FloatArray) -> IntArray:
        """Assign an alarm near the start of a labelled episode to that episode's window."""
        if not len(self._episodes):
            return self.locate(times)
        starts = self._episodes[:, 0]
        extent = get_durations(self._episodes).clip(BURST_GAP * self._size, self._size)
        latest = np.searchsorted(starts, times + LABEL_LEAD * self._size, "right") - 1
        joins = (latest >= 0) & (times < (starts + extent)[latest])
        return self.locate(np.where(joins, starts[latest], times))

    def locate_episodes(self, episodes: Intervals) -> IntArray:
        interval_index, window_offset = _expand_to_windows(episodes, self._size)
        return np.asarray(
            np.minimum(self.locate(episodes[:, 0])[interval_index] + window_offset, self._count - 1)
        )
