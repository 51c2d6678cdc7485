"""Time intervals, as arrays of (start, end) rows that are sorted and disjoint."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.floating[Any]]
BoolArray = NDArray[np.bool_]
IntArray = NDArray[np.integer[Any]]
Intervals = FloatArray


def merge_intervals(rows: ArrayLike, gap: float = 0.0) -> Intervals:
    """Sort `rows`, and merge those that overlap or are at most `gap` apart."""
    intervals = np.asarray(rows, dtype=float).reshape(-1, 2)
    if not len(intervals):
        return intervals
    starts, ends = intervals[np.argsort(intervals[:, 0], kind="stable")].T
    ends = np.maximum.accumulate(ends)
    first = np.r_[True, starts[1:] > ends[:-1] + gap]
    return np.column_stack([starts[first], ends[np.r_[first[1:], True]]])


def widen_intervals(intervals: Intervals, before: float, after: float) -> Intervals:
    return merge_intervals(intervals + np.array([-before, after]))


def clip_intervals(intervals: Intervals, start: float, end: float) -> Intervals:
    return intervals[(intervals[:, 1] >= start) & (intervals[:, 0] < end)].clip(start, end)


def overlaps_any(intervals: Intervals, starts: FloatArray, ends: FloatArray) -> BoolArray:
    """Return, for each pair of `starts` and `ends`, whether any of `intervals` intersects it."""
    return np.searchsorted(intervals[:, 0], ends, "right") > np.searchsorted(
        intervals[:, 1], starts
    )


def compute_time_since(intervals: Intervals, times: FloatArray) -> FloatArray:
    """Return the time since the last interval's end: negative in one, and infinite before any."""
    ends = np.r_[-np.inf, intervals[:, 1]]
    return np.asarray(times - ends[np.searchsorted(intervals[:, 0], times, "right")])


def contains_times(intervals: Intervals, times: FloatArray) -> BoolArray:
    return compute_time_since(intervals, times) < 0


def get_durations(intervals: Intervals) -> FloatArray:
    return intervals[:, 1] - intervals[:, 0]
