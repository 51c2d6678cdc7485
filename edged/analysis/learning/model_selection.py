"""Builds the training rows of a cause with no shared sensors, and selects its features."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edged.analysis.intervals import (
    BoolArray,
    FloatArray,
    IntArray,
    clip_intervals,
    contains_times,
    widen_intervals,
)
from edged.analysis.learning.discriminative_fit import (
    DiscriminativeFitter,
    TrainingRows,
    Weights,
    calibrate_weights,
    fit_by_counting,
)
from edged.analysis.learning.features import (
    FEATURES,
    Feature,
    Threshold,
    Timing,
    compute_feature,
    generate_thresholds,
)
from edged.analysis.learning.odds import compute_information_gain
from edged.analysis.learning.training_data import TrainingData
from edged.analysis.recorder import UNKNOWN, StateSeries
from edged.analysis.scoring.metrics import BLOCK_SECONDS, DEFAULT_DEADLINE_SECONDS, MARGIN_SECONDS
from edged.config.network import get_state_names
from edged.config.schema import Home
from edged.config.values import DAY, HOUR, OFF, ON
from edged.engine.context import QUARTER_HOUR

FOLD_COUNT = 3
MIN_EPISODE_COUNT = 4
MIN_DAYS = 2
# The history is sampled at this step, and after each change at the finer resolution.
STEP_SECONDS, RESOLUTION_SECONDS = 30.0, 10.0
MAX_SENSOR_COUNT, MAX_FEATURE_COUNT = 40, 100
MIN_WEIGHT = 0.1  # in log odds
MIN_DAILY_RANGE = 0.7  # of the priors by time of day, in log odds
HOURS_PER_PERIOD = 2
PERIODS = {
    f"hours_{hour:02}_{hour + HOURS_PER_PERIOD:02}": (hour, (hour + HOURS_PER_PERIOD) % 24)
    for hour in range(0, 24, HOURS_PER_PERIOD)
}


class Column(NamedTuple):
    sensor: str
    feature: Feature | int  # an int is a state of a sensor with `states`


class FittedModel(NamedTuple):
    columns: list[Column]
    weights: Weights
    is_daily: bool  # the priors are by PERIODS, and not by the cause's own `when`


class ModelSelector:
    def __init__(
        self, training: TrainingData, home: Home, cause: str, sensors: list[str], max_days: float
    ) -> None:
        self.training, self.home, self.cause = training, home, cause
        history = training.history
        self._start = start = max(history.start, history.end - max_days * DAY)
        self.days = (history.end - start) / DAY
        self.episodes = clip_intervals(training.ground_truth.get_present(cause), start, history.end)
        self.grid = np.arange(start, history.end, STEP_SECONDS)
        self.is_real = contains_times(self.episodes, self.grid)
        self.thresholds: dict[str, Threshold] = {}
        self.series = {name: self._read_series(name) for name in sensors}
        ranked = sorted(sensors, key=lambda name: -self._compute_gain(self.series[name]))
        retained = set(ranked[:MAX_SENSOR_COUNT])
        self._columns = [
            column for name in sensors if name in retained for column in self._list_columns(name)
        ]
        contexts = {name for when in home.causes[cause].when for name in when.conditions}
        clock_contexts = {name for name, context in home.context.items() if context.between}
        names = {*home.context, *home.causes, *home.sensors} - clock_contexts
        self._may_be_daily = contexts <= PERIODS.keys() and names.isdisjoint(PERIODS)
        self._rows = self._build_rows(self._columns, self._may_be_daily)

    def _list_columns(self, sensor: str) -> list[Column]:
        states = self.home.sensors[sensor].states
        return [
            Column(sensor, feature) for feature in (range(1, len(states)) if states else FEATURES)
        ]

    def _read_series(self, sensor: str) -> StateSeries:
        """Return the states before `for` and `hold`. Raw numbers get their best threshold."""
        history, spec = self.training.history, self.home.sensors[sensor]
        if sensor in history.numbers:
            candidates = generate_thresholds(*history.numbers[sensor])
            self.thresholds[sensor], series = max(
                candidates, key=lambda c: self._compute_gain(c[1])
            )
            return series
        names = get_state_names(spec) if spec.states else (OFF, ON)
        return history.recorder.get_values(
            sensor, lambda value: names.index(value) if value in names else UNKNOWN
        )

    def _compute_gain(self, series: StateSeries) -> float:
        states = series.sample(self.grid).clip(0)
        size = int(states.max(initial=0)) + 1
        counts = np.bincount(self.is_real * size + states, minlength=2 * size)
        return compute_information_gain(counts.reshape(2, size).astype(float))

    def _build_rows(self, columns: list[Column], is_daily: bool) -> TrainingRows:
        end, episodes = self.training.history.end, self.episodes
        sensors = {column.sensor for column in columns}
        changes = np.concatenate([episodes[:, 0], *(self.series[name].times for name in sensors)])
        times = np.union1d(self.grid, np.ceil(changes / RESOLUTION_SECONDS) * RESOLUTION_SECONDS)
        times = times[(times >= self._start) & (times < end)]
        alarms = {name: self.series[name].get_alarm_intervals(np.inf) for name in sensors}
        features = np.zeros((len(times), len(columns)), dtype=bool, order="F")
        for index, (name, feature) in enumerate(columns):
            if isinstance(feature, int):
                features[:, index] = self.series[name].sample(times) == feature
            else:
                features[:, index] = compute_feature(alarms[name], feature, times)
        starts, ends = episodes.T
        onsets = np.column_stack([starts, np.minimum(ends, starts + DEFAULT_DEADLINE_SECONDS)])
        is_onset = contains_times(onsets + np.array([0, RESOLUTION_SECONDS]), times)
        is_near = contains_times(widen_intervals(episodes, MARGIN_SECONDS, MARGIN_SECONDS), times)
        blocks = np.where(is_near, 0, times // BLOCK_SECONDS + 1).astype(int)
        bags = np.where(is_onset, -np.searchsorted(starts, times, "right"), blocks)
        real = contains_times(episodes, times)
        is_ambiguous = contains_times(self.training.get_ambiguous_intervals(self.cause), times)
        is_usable = real | is_onset | ~is_ambiguous
        prior_rows = self._compute_prior_rows(times, is_daily)
        folds = ((times - self._start) // DAY % FOLD_COUNT).astype(int)
        keys = np.column_stack([prior_rows, bags, real, folds, is_usable])
        is_first: BoolArray = np.ones(len(times), dtype=bool)
        is_first[1:] = (features[1:] != features[:-1]).any(axis=1) | (keys[1:] != keys[:-1]).any(
            axis=1
        )
        minutes = np.zeros(len(times))
        minutes[is_first] = np.diff(times[is_first], append=end) / 60
        return TrainingRows(features, prior_rows, minutes, real, bags, folds).select(
            is_first & is_usable
        )

    def _compute_prior_rows(self, times: FloatArray, is_daily: bool) -> IntArray:
        if not is_daily:
            return self.training.history.recorder.get_prior_rows(self.cause).sample(times)
        quarters, inverse = np.unique(times // QUARTER_HOUR * QUARTER_HOUR, return_inverse=True)
        seconds = np.array([self.training.get_time_of_day(time) for time in quarters.tolist()])
        return np.asarray(seconds[inverse] // (HOURS_PER_PERIOD * HOUR), dtype=int)

    def has_enough_data(self) -> bool:
        """Return whether every fold's training set has an episode and a block without one."""
        rows = self._rows
        spans_folds = all(len(set(rows.folds[mask])) > 1 for mask in (rows.bags < 0, rows.bags > 0))
        return spans_folds and len(self.episodes) >= MIN_EPISODE_COUNT and self.days >= MIN_DAYS

    def fit(self) -> FittedModel:
        """Fit every feature, and then again with only the strongest."""
        rows, is_daily = self._rows, self._may_be_daily
        weights = self._fit_rows(rows, is_daily)
        strongest = np.argsort(-np.abs(weights.features), kind="stable")[:MAX_FEATURE_COUNT]
        kept = np.sort(strongest[np.abs(weights.features[strongest]) >= MIN_WEIGHT])
        if (
            is_daily
            and np.ptp(weights.priors) < MIN_DAILY_RANGE
            and not self.home.causes[self.cause].when
        ):
            rows, is_daily = replace(rows, prior_rows=0 * rows.prior_rows), False
        rows = replace(rows, features=rows.features[:, kept])
        weights = calibrate_weights(self._fit_rows(rows, is_daily), rows)
        return FittedModel([self._columns[index] for index in kept], weights, is_daily)

    def _fit_rows(self, rows: TrainingRows, is_daily: bool) -> Weights:
        prior_count = len(PERIODS) if is_daily else len(self.home.causes[self.cause].when) + 1
        return DiscriminativeFitter(rows, prior_count, is_daily).fit()

    def cross_validate(self) -> tuple[float, float]:
        """Return the held-out false blocks of a joint fit, and of counting the written model."""
        written: list[Column] = []
        for name in self.series:
            spec = self.home.sensors[name]
            timing = Timing(spec.delay, self.home.window if spec.hold is None else spec.hold)
            if self.cause in (*spec.detects, *spec.given):
                written += (
                    self._list_columns(name) if spec.states else [Column(name, Feature(timing))]
                )
        joint_rows, counted_rows = self._rows, self._build_rows(written, is_daily=False)
        joint, counted = np.zeros(len(joint_rows.bags)), np.zeros(len(counted_rows.bags))
        for fold in range(FOLD_COUNT):
            is_held_out = joint_rows.folds == fold
            weights = self._fit_rows(joint_rows.select(~is_held_out), self._may_be_daily)
            joint[is_held_out] = weights.predict(joint_rows.select(is_held_out))
            is_held_out = counted_rows.folds == fold
            weights = fit_by_counting(
                counted_rows.select(~is_held_out), len(self.home.causes[self.cause].when) + 1
            )
            counted[is_held_out] = weights.predict(counted_rows.select(is_held_out))
        return joint_rows.count_false_blocks(joint), counted_rows.count_false_blocks(counted)
