"""Logistic regression that optimises what `edged score` measures.

A bag is the start of an episode up to the deadline, or a ten-minute block with no episode near it.
The main loss is on the peak of the log odds over each bag, since that decides whether it alerts. A
small loss on every row keeps the posterior high for the rest of an episode.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from edged.analysis.intervals import BoolArray, FloatArray, IntArray
from edged.analysis.learning.odds import logit, sigmoid

# Chosen once for all homes, by cross-validation on public data: see benchmarks/learning.md.
WEIGHT_DEVIATION = 0.5
PRIOR_DEVIATION, BIAS_DEVIATION = 3.0, 2.0
ADJACENT_PRIOR_DEVIATION = 0.6  # between the priors of adjacent times of day
MINUTE_WEIGHT, EPISODE_WEIGHT = 0.005, 3.0  # relative to one block
PEAK_SHARPNESS = 2.0  # of the soft maximum over a bag
MAX_ITERATION_COUNT = 15
CONVERGENCE_TOLERANCE = 0.3
CALIBRATION_MINUTES = 10.0  # counted as one observation
CALIBRATION_DEVIATIONS = (0.3, 2.0)  # of the scale and the shift
MIN_CALIBRATION_SCALE = 0.2  # so that the order of the posteriors is kept
RECALLS = (0.7, 0.75, 0.8, 0.85, 0.9)


@dataclass(frozen=True)
class TrainingRows:
    """Each row is an interval of the history in which nothing changes."""

    features: BoolArray
    prior_rows: IntArray
    minutes: FloatArray
    real: BoolArray
    bags: IntArray  # negative for an episode, positive for a block, and 0 for neither
    folds: IntArray

    def select(self, mask: BoolArray) -> "TrainingRows":
        return TrainingRows(**{name: values[mask] for name, values in vars(self).items()})

    def count_false_blocks(self, log_odds: FloatArray) -> float:
        """Return the mean over RECALLS, because a single threshold depends on one episode."""
        bags, indices = np.unique(self.bags, return_inverse=True)
        peaks = np.full(len(bags), -np.inf)
        np.maximum.at(peaks, indices, log_odds)
        episodes = np.sort(peaks[bags < 0])
        thresholds = episodes[[-ceil(recall * len(episodes) - 1e-9) for recall in RECALLS]]
        return float(np.mean([(peaks[bags > 0] >= value).sum() for value in thresholds]))


class Weights(NamedTuple):
    """All are in log odds."""

    features: FloatArray
    priors: FloatArray  # by prior row, with every feature false

    def predict(self, rows: TrainingRows) -> FloatArray:
        return np.asarray(rows.features @ self.features + self.priors[rows.prior_rows])


class _OptimizerState(NamedTuple):
    theta: FloatArray
    loss: float
    log_odds: FloatArray
    peaks: FloatArray
    shares: FloatArray  # each bagged row's fraction of its bag's peak


def fit_by_counting(rows: TrainingRows, prior_count: int) -> Weights:
    """Weigh each feature independently, as naive Bayes does."""
    rates = [
        (rows.minutes[mask] @ rows.features[mask] + 1) / (rows.minutes[mask].sum() + 2)
        for mask in (rows.real, ~rows.real)
    ]
    real, total = (
        np.bincount(rows.prior_rows, rows.minutes * mask, prior_count) for mask in (rows.real, 1)
    )
    return Weights(logit(rates[0]) - logit(rates[1]), logit((real + 1) / (total + 2)))


def calibrate_weights(weights: Weights, rows: TrainingRows) -> Weights:
    """Scale and shift the log odds, so that the posterior is the share of time in an episode."""
    design = np.column_stack([weights.predict(rows), np.ones(len(rows.real))])
    counts, mean = rows.minutes / CALIBRATION_MINUTES, np.array([1.0, 0.0])
    theta, precision = mean, np.diag(np.array(CALIBRATION_DEVIATIONS) ** -2.0)
    for _ in range(2 * MAX_ITERATION_COUNT):
        probability = sigmoid(design @ theta)
        gradient = (counts * (probability - rows.real)) @ design + precision @ (theta - mean)
        hessian = design.T * (counts * probability * (1 - probability)) @ design + precision
        step = np.linalg.solve(hessian, gradient)
        theta = theta - step / max(1.0, 2 * float(np.abs(step).max()))
    scale = max(float(theta[0]), MIN_CALIBRATION_SCALE)
    return Weights(scale * weights.features, scale * weights.priors + theta[1])


class DiscriminativeFitter:
    """Optimises `theta`: the weights, the priors, and the bias from a bag's peak to its label."""

    def __init__(self, rows: TrainingRows, prior_count: int, is_daily: bool) -> None:
        self._real, self._row_weights = rows.real, rows.minutes * MINUTE_WEIGHT
        n = self._feature_count = rows.features.shape[1]
        indicators = rows.prior_rows[:, None] == np.arange(prior_count)
        self._design = np.hstack([rows.features, indicators], dtype=np.float32)
        self._bagged = np.flatnonzero(rows.bags)
        is_first = np.diff(rows.bags[self._bagged], prepend=0) != 0
        self._bag_starts, self._bag = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        self._is_episode = rows.bags[self._bagged[self._bag_starts]] < 0
        self._bag_weights = np.where(self._is_episode, EPISODE_WEIGHT, 1.0)
        share = logit((rows.minutes @ rows.real + 1) / (rows.minutes.sum() + 2))
        self._mean = np.r_[np.zeros(n), np.full(prior_count, share), 0.0]
        deviations = np.r_[[WEIGHT_DEVIATION] * n, [PRIOR_DEVIATION] * prior_count, BIAS_DEVIATION]
        self._precision = np.diag(deviations**-2.0)
        if is_daily:
            steps = np.eye(prior_count) - np.roll(np.eye(prior_count), 1, axis=0)
            self._precision[n:-1, n:-1] += steps.T @ steps / ADJACENT_PRIOR_DEVIATION**2

    def fit(self) -> Weights:
        """Minimise the loss by Gauss-Newton steps with a backtracking line search."""
        point = self._evaluate(self._mean)
        for _ in range(MAX_ITERATION_COUNT):
            step = self._compute_newton_step(point)
            step /= max(1.0, float(np.abs(step).max()) / 1.5)
            trials = (self._evaluate(point.theta - step / 2.5**n) for n in range(6))
            previous, point = point, next((t for t in trials if t.loss < point.loss), point)
            if previous.loss - point.loss < CONVERGENCE_TOLERANCE:
                break
        return Weights(point.theta[: self._feature_count], point.theta[self._feature_count : -1])

    def _evaluate(self, theta: FloatArray) -> _OptimizerState:
        log_odds = (self._design @ theta[:-1].astype(np.float32)).astype(float)
        terms = np.exp((PEAK_SHARPNESS * log_odds[self._bagged]).clip(-200, 200))
        totals = np.add.reduceat(terms, self._bag_starts)
        peaks, offset = np.log(totals) / PEAK_SHARPNESS + theta[-1], theta - self._mean
        loss = (
            self._row_weights @ (np.logaddexp(0, log_odds) - self._real * log_odds)
            + self._bag_weights @ (np.logaddexp(0, peaks) - self._is_episode * peaks)
            + offset @ self._precision @ offset / 2
        )
        return _OptimizerState(theta, float(loss), log_odds, peaks, terms / totals[self._bag])

    def _compute_newton_step(self, point: _OptimizerState) -> FloatArray:
        bagged = self._design[self._bagged] * point.shares[:, None].astype(np.float32)
        jacobian = np.pad(
            np.add.reduceat(bagged, self._bag_starts), ((0, 0), (0, 1)), constant_values=1
        )
        gradient = self._precision @ (point.theta - self._mean)
        hessian = self._precision.copy()
        for design, weights, log_odds, labels in (
            (jacobian, self._bag_weights, point.peaks, self._is_episode),
            (self._design, self._row_weights, point.log_odds, self._real),
        ):
            probability, size = sigmoid(log_odds), design.shape[1]
            gradient[:size] += (weights * (probability - labels)).astype(np.float32) @ design
            scaled = (
                design
                * np.sqrt(weights * probability * (1 - probability), dtype=np.float32)[:, None]
            )
            hessian[:size, :size] += scaled.T @ scaled
        return np.linalg.solve(hessian, gradient)
