"""Detection metrics of a posterior over time against the labelled episodes.

An episode is caught at a threshold if the posterior reaches it during the episode, at most
`deadline` seconds after its start. A false alert is a ten-minute block in which it does so more
than five minutes from every episode.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edged.analysis.intervals import (
    FloatArray,
    Intervals,
    contains_times,
    merge_intervals,
    widen_intervals,
)
from edged.config.values import DAY

BLOCK_SECONDS = 600.0
MARGIN_SECONDS = 300.0
DEFAULT_DEADLINE_SECONDS = 300.0
MAX_POINT_COUNT = 40
ROUND_THRESHOLDS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
CALIBRATION_EDGES = (0.0, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 1.0)


class PosteriorTrace(NamedTuple):
    """Each posterior holds from its time until the next, and the last until `end`."""

    times: FloatArray
    posteriors: FloatArray
    end: float

    def sample(self, times: FloatArray) -> FloatArray:
        return self.posteriors[np.maximum(np.searchsorted(self.times, times, "right") - 1, 0)]

    def slice_from(self, start: float) -> "PosteriorTrace":
        times = np.r_[start, self.times[self.times > start]]
        return PosteriorTrace(times, self.sample(times), self.end)

    def split_segments(self, boundaries: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the start and duration of each constant segment, also split at `boundaries`."""
        starts = np.union1d(
            self.times, boundaries[(boundaries > self.times[0]) & (boundaries < self.end)]
        )
        return starts, np.diff(starts, append=self.end)


@dataclass(frozen=True)
class OperatingPoint:
    """The detections and false alerts at one threshold."""

    threshold: float
    caught: int
    false_alerts: int
    false_alerts_a_day: float
    time_to_detect: float | None  # median seconds, over the episodes caught


@dataclass(frozen=True)
class CalibrationBin:
    """The time that the posterior spent in one range, and the fraction that was in an episode."""

    low: float
    high: float
    hours: float
    predicted: float
    observed: float


class DetectionMetrics:
    def __init__(
        self, trace: PosteriorTrace, episodes: Intervals, deadline: float = DEFAULT_DEADLINE_SECONDS
    ) -> None:
        self.trace = trace
        self.episodes = episodes
        self.days = max(trace.end - float(trace.times[0]), 1.0) / DAY
        self._running_maxima = [
            self._compute_running_maximum(start, min(end, start + deadline))
            for start, end in episodes
        ]
        self.peaks = np.array([maxima[-1] for _, maxima in self._running_maxima])
        self.false_peaks = self._compute_false_peaks()

    def _compute_running_maximum(self, start: float, end: float) -> tuple[FloatArray, FloatArray]:
        """Return the delays from `start` at which the posterior has a new maximum, and those."""
        times, posteriors, _ = self.trace
        first = max(int(np.searchsorted(times, start, "right")) - 1, 0)
        last = max(int(np.searchsorted(times, end, "right")), first + 1)
        maxima, index = np.unique(np.maximum.accumulate(posteriors[first:last]), return_index=True)
        return np.maximum(times[first + index] - start, 0), maxima

    def _compute_false_peaks(self) -> FloatArray:
        """Return each block's maximum posterior outside the episodes' margins, ascending."""
        near = widen_intervals(self.episodes, MARGIN_SECONDS, MARGIN_SECONDS)
        edges = np.arange(
            self.trace.times[0] // BLOCK_SECONDS * BLOCK_SECONDS, self.trace.end, BLOCK_SECONDS
        )
        starts, _ = self.trace.split_segments(np.r_[edges, near.ravel()])
        starts = starts[~contains_times(near, starts)]
        if not len(starts):
            return starts
        _, block_starts = np.unique(starts // BLOCK_SECONDS, return_index=True)
        return np.sort(np.maximum.reduceat(self.trace.sample(starts), block_starts))

    def get_operating_point(self, threshold: float) -> OperatingPoint:
        delays = [
            delay[maxima.searchsorted(threshold)]
            for delay, maxima in self._running_maxima
            if maxima[-1] >= threshold
        ]
        false_count = len(self.false_peaks) - int(np.searchsorted(self.false_peaks, threshold))
        delay = float(np.median(delays)) if delays else None
        return OperatingPoint(threshold, len(delays), false_count, false_count / self.days, delay)

    def get_point_at_recall(self, recall: float) -> OperatingPoint:
        """Use the highest threshold that reaches `recall`. There must be at least one episode."""
        needed = math.ceil(recall * len(self.peaks) - 1e-9)
        return self.get_operating_point(float(np.sort(self.peaks)[-needed]))

    def compute_trade_off(self) -> list[OperatingPoint]:
        """Return points at the episodes' peaks and at ROUND_THRESHOLDS, by ascending threshold."""
        peaks = np.unique(self.peaks[self.peaks > 0])
        sampled = peaks[
            np.linspace(0, len(peaks) - 1, min(len(peaks), MAX_POINT_COUNT)).astype(int)
        ]
        return [
            self.get_operating_point(float(threshold))
            for threshold in np.union1d(sampled, ROUND_THRESHOLDS)
        ]

    def find_point_within_budget(self, false_alerts_a_day: float) -> OperatingPoint | None:
        """Use the lowest threshold of two significant digits that meets the budget, if any."""
        allowed = int(false_alerts_a_day * self.days + 1e-9)
        if not len(self.false_peaks):
            return None
        highest_false_peak = float(self.false_peaks[max(len(self.false_peaks) - 1 - allowed, 0)])
        # The state topic publishes only changes of 5% in the odds, so add that margin.
        needed = max(1.05 * highest_false_peak / (1 + 0.05 * highest_false_peak), 1e-12)
        if needed > 1 - 1e-9:
            return None
        digits = 1 - math.floor(math.log10(min(needed, 1 - needed)))
        return self.get_operating_point(math.ceil(needed * 10**digits) / 10**digits)

    def compute_calibration(self) -> list[CalibrationBin]:
        starts, seconds = self.trace.split_segments(merge_intervals(self.episodes).ravel())
        posteriors, real = self.trace.sample(starts), contains_times(self.episodes, starts)
        bin_indices = np.searchsorted(CALIBRATION_EDGES[1:-1], posteriors, "right")
        return [
            CalibrationBin(
                low=CALIBRATION_EDGES[index],
                high=CALIBRATION_EDGES[index + 1],
                hours=float(weights.sum()) / 3600,
                predicted=float(np.average(posteriors, weights=weights)),
                observed=float(np.average(real, weights=weights)),
            )
            for index in range(len(CALIBRATION_EDGES) - 1)
            if (weights := seconds * (bin_indices == index)).any()
        ]
