"""Expectation-maximisation for a noisy-OR network, vectorised over windows.

In each window a cause is present or absent, and a present cause triggers each of its sensors for an
exponentially distributed duration. False alarms are a last cause that is always present. An alarm's
duration is the maximum of these durations. Labels clamp some causes in some windows, and only a
fraction (`coverage`) of a cause's occurrences is labelled. The others are inferred by belief
propagation between causes and alarms, which is exact unless two unlabelled causes share two alarms
in one window.

Each parameter has a normal prior on its log odds, with the value in the home file as its mean.
"""

from dataclasses import dataclass

import numpy as np

from edged.analysis.intervals import BoolArray, FloatArray, IntArray
from edged.analysis.learning.odds import logit, sigmoid
from edged.analysis.learning.windows import ABSENT, PRESENT, UNLABELLED, WindowDataset

MAX_ITERATION_COUNT = 400
MAX_EDGE_UPDATE_COUNT = 1.5e7  # iterations times edges; bounds the time for a long history
CONVERGENCE_TOLERANCE = 2e-3
_MIN_PROBABILITY = 1e-200
_CHUNK_WINDOW_COUNT = 4096


def _sum_by_group(groups: IntArray, values: FloatArray, min_group_count: int) -> FloatArray:
    return np.bincount(groups, values, min_group_count).astype(float, copy=False)


@dataclass
class LogitParameters:
    """Probabilities under estimation, as log odds. A `deviation` of zero fixes a value."""

    mean: FloatArray
    deviation: FloatArray
    value: FloatArray

    @classmethod
    def from_priors(cls, priors: list[tuple[float, float]]) -> "LogitParameters":
        probability, deviation = np.array(priors, dtype=float).reshape(-1, 2).T
        return cls(logit(probability), deviation, logit(probability))

    @property
    def probability(self) -> FloatArray:
        return sigmoid(self.value)

    @property
    def precision(self) -> FloatArray:
        return np.asarray(1 / np.maximum(self.deviation, 1e-9) ** 2)

    def fit(self, hits: FloatArray, trials: FloatArray) -> float:
        """Move `value` to the posterior mode by Newton's method, and return the largest change."""
        value, precision = self.value, self.precision
        for _ in range(30):
            probability = sigmoid(value)
            gradient = hits - trials * probability - (value - self.mean) * precision
            step = np.clip(gradient / (trials * probability * (1 - probability) + precision), -1, 1)
            value = value + step
            if np.abs(step).max(initial=0) < 1e-5:
                break
        max_change, self.value = float(np.abs(value - self.value).max(initial=0)), value
        return max_change


@dataclass
class NoisyOrParameters:
    """Links are sorted by sensor. A false alarm's `link_cause` is the number of causes."""

    rates: LogitParameters
    coverage: LogitParameters
    links: LogitParameters
    link_cause: IntArray
    link_sensor: IntArray
    link_duration_index: IntArray  # the index in `lasts` of the mean duration of its alarms
    lasts: FloatArray
    timed: BoolArray  # by sensor: whether the duration of an alarm is evidence


class EmFitter:
    """Fits `network` in place, and keeps the expected counts of the last iteration."""

    def __init__(self, network: NoisyOrParameters, windows: WindowDataset) -> None:
        self.network, self.windows = network, windows
        self._quiet = windows.quiet.astype(np.float32)
        self._build_edges()
        self._messages = np.zeros(len(self._link))
        self._original_lasts = network.lasts.copy()
        work = len(self._link) + windows.labels.size / 3 + 1
        for _ in range(int(np.clip(MAX_EDGE_UPDATE_COUNT / work, 25, MAX_ITERATION_COUNT))):
            self._run_expectation_step()
            if self._run_maximisation_step() < CONVERGENCE_TOLERANCE:
                break

    def _build_edges(self) -> None:
        """Create an edge from each alarm to each link whose cause may be present."""
        network, windows = self.network, self.windows
        first = np.searchsorted(network.link_sensor, windows.alarm_sensor)
        count = np.searchsorted(network.link_sensor, windows.alarm_sensor, "right") - first
        alarm = np.repeat(np.arange(len(count)), count)
        link = np.arange(len(alarm)) + (first - np.cumsum(count) + count)[alarm]
        self._labels = np.pad(windows.labels, ((0, 0), (0, 1)), constant_values=PRESENT)
        slot = windows.alarm_window[alarm] * self._labels.shape[1] + network.link_cause[link]
        possible = self._labels.ravel()[slot] != ABSENT
        self._alarm, self._link, self._slot = alarm[possible], link[possible], slot[possible]
        self._window = windows.alarm_window[self._alarm]
        self._weight = windows.weight[self._window]
        self._duration = windows.alarm_duration[self._alarm]
        timed = network.timed[network.link_sensor[self._link]] & (self._duration > 0)
        self._min_duration = np.where(timed, self._duration * 0.9, 0.0)
        self._max_duration = np.where(timed, self._duration * 1.1, np.inf)

    def _run_expectation_step(self) -> None:
        network, shape = self.network, self._labels.shape
        log_miss = np.zeros((self._quiet.shape[1], shape[1]), dtype=np.float32)
        log_miss[network.link_sensor, network.link_cause] = np.log1p(-network.links.probability)
        odds = (self._quiet @ log_miss).astype(float)
        odds[:, :-1] += network.rates.value[self.windows.prior_rows] + np.log1p(
            -network.coverage.probability
        )
        odds += _sum_by_group(self._slot, self._messages, odds.size).reshape(shape)
        odds = np.where(self._labels == UNLABELLED, odds, self._labels * 300.0)
        self.present = sigmoid(odds)
        self._update_messages(sigmoid(odds.ravel()[self._slot] - self._messages))

    def _update_messages(self, present: FloatArray) -> None:
        """`present` is the probability of each edge's cause, given all but the edge's alarm."""
        probability = self.network.links.probability[self._link]
        lasts = self.network.lasts[self.network.link_duration_index[self._link]]
        reaches = np.exp(-np.minimum(self._min_duration / lasts, 100))
        outlasts = np.exp(-np.minimum(self._max_duration / lasts, 200))
        # The probability that this link's duration is the observed duration of the alarm.
        ends = probability * (reaches - outlasts)
        own = -np.log1p(-present * ends / (1 - present * probability * outlasts))
        others = np.maximum(_sum_by_group(self._alarm, own, 0)[self._alarm] - own, _MIN_PROBABILITY)
        by_others = -np.expm1(-others)
        if_present = ends + (1 - probability * reaches) * by_others
        total = present * if_present + (1 - present) * by_others
        self._messages += 0.7 * (np.log(if_present / by_others) - self._messages)
        self._longest = present * ends / total
        shorter = present * probability * (1 - reaches) * by_others / total
        self._triggered = self._longest + shorter
        truncated_mean = lasts - self._min_duration * reaches / np.maximum(1 - reaches, 1e-9)
        self._seconds = self._longest * self._duration + shorter * truncated_mean

    def _sum_by_link(self, per_edge: FloatArray) -> FloatArray:
        return _sum_by_group(self._link, per_edge * self._weight, len(self.network.link_cause))

    def _sum_by_duration_index(self, per_edge: FloatArray) -> FloatArray:
        duration_indices = self.network.link_duration_index[self._link]
        return _sum_by_group(duration_indices, per_edge * self._weight, len(self.network.lasts))

    def _run_maximisation_step(self) -> float:
        network, windows = self.network, self.windows
        present = self.present * windows.weight[:, None]
        prior_rows, rates = windows.prior_rows.ravel(), len(network.rates.value)
        self.occurrences = _sum_by_group(prior_rows, present[:, :-1].ravel(), rates)
        self.exposure = _sum_by_group(
            prior_rows, np.repeat(windows.weight, windows.prior_rows.shape[1]), rates
        )
        quiet = (self._quiet.T @ present.astype(np.float32))[
            network.link_sensor, network.link_cause
        ]
        self.hits = self._sum_by_link(self._triggered)
        self.trials = np.maximum(
            quiet + self._sum_by_link(self.present.ravel()[self._slot]), self.hits
        )
        timed = self._triggered * (self._min_duration > 0)
        self.timed_alarms = self._sum_by_duration_index(timed)
        seconds = self._sum_by_duration_index(self._seconds * (self._min_duration > 0))
        network.lasts = (seconds + self._original_lasts) / (self.timed_alarms + 1)
        labelled = windows.weight @ (windows.labels == PRESENT)
        network.coverage.fit(labelled, present[:, :-1].sum(axis=0))
        return max(
            network.rates.fit(self.occurrences, self.exposure),
            network.links.fit(self.hits, self.trials),
        )

    def compute_standard_errors(self) -> list[FloatArray]:
        """Return those of the rates, links and log durations, allowing for missing labels."""
        network = self.network
        precisions = [network.rates.precision, network.links.precision, np.ones(len(network.lasts))]
        information = np.diag(np.concatenate([*precisions, network.coverage.precision]))
        scatter = information.copy()
        for start in range(0, len(self.present), _CHUNK_WINDOW_COUNT):
            gradients = self._compute_gradients(start, start + _CHUNK_WINDOW_COUNT)
            weight = self.windows.weight[start : start + _CHUNK_WINDOW_COUNT]
            information += (gradients.T * weight) @ gradients
            scatter += (
                gradients.T
                * weight
                * self.windows.sampling_weight[start : start + _CHUNK_WINDOW_COUNT]
            ) @ gradients
        inverse = np.linalg.inv(information)
        errors = np.sqrt(((inverse @ scatter) * inverse).sum(axis=1))
        return np.split(errors, np.cumsum([len(block) for block in precisions]))[:3]

    def _compute_gradients(self, start: int, end: int) -> FloatArray:
        """Return the gradient of each window's log likelihood with respect to each parameter."""
        network, windows = self.network, self.windows
        present, prior_rows = self.present[start:end], windows.prior_rows[start:end]
        rates = np.zeros((len(present), len(network.rates.value)))
        np.put_along_axis(
            rates, prior_rows, present[:, :-1] - network.rates.probability[prior_rows], axis=1
        )
        links = -present[:, network.link_cause] * network.links.probability
        links *= windows.quiet[start:end][:, network.link_sensor]
        edges = (self._window >= start) & (self._window < end)
        link = self._link[edges]
        expected = self.present.ravel()[self._slot[edges]] * network.links.probability[link]
        links[self._window[edges] - start, link] = self._triggered[edges] - expected
        lasts, duration_index = (
            np.zeros((len(present), len(network.lasts))),
            network.link_duration_index[link],
        )
        excess = self._seconds[edges] / network.lasts[duration_index] - self._triggered[edges]
        np.add.at(
            lasts,
            (self._window[edges] - start, duration_index),
            excess * (self._min_duration[edges] > 0),
        )
        labelled = windows.labels[start:end] == PRESENT
        return np.hstack(
            [rates, links, lasts, labelled - present[:, :-1] * network.coverage.probability]
        )
