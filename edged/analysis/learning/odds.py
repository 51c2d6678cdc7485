"""Conversions between probabilities, log odds and the notation of a home file."""

import math

import numpy as np
from numpy.typing import ArrayLike

from edged.analysis.intervals import FloatArray
from edged.config.values import format_duration

Z_95 = 1.96


def logit(probability: ArrayLike) -> FloatArray:
    bounded = np.clip(probability, 1e-30, 1 - 1e-12)
    return np.asarray(np.log(bounded) - np.log1p(-bounded))


def sigmoid(log_odds: ArrayLike) -> FloatArray:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -300, 300))))


def round_probability(probability: float) -> float:
    """Round to three significant digits, and never to 0 or 1, which data cannot establish."""
    probability = min(max(probability, 1e-12), 1 - 1e-9)
    if probability < 0.9:
        return float(f"{probability:.3g}")
    return round(probability, 1 - math.floor(math.log10(1 - probability)))


def format_every(probability: float, window: float) -> str:
    """Return the `every` that gives `probability` in one `window`."""
    return format_duration(-window / math.log1p(-min(max(probability, 1e-12), 1 - 1e-9)))


def format_table_row(probabilities: FloatArray, has_states: bool) -> float | list[float]:
    """Return the distribution in the form of the last cell of a table row."""
    rounded = [round_probability(float(probability)) for probability in probabilities]
    return rounded if has_states else rounded[1]


def compute_information_gain(counts: FloatArray) -> float:
    """Return the log likelihood gained by giving each row of `counts` its own distribution."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(float(counts.sum()), 1e-300)
    nonzero = counts > 1e-100
    return float(counts[nonzero] @ np.log(counts[nonzero] / expected[nonzero]))
