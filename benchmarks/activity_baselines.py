"""The methods that `edged learn` is compared with. Each fits to the days before `split`."""

import numpy as np

from benchmarks.activity_data import DAY, clip_intervals
from edged.analysis.intervals import compute_time_since, contains_times, widen_intervals
from edged.analysis.scoring.metrics import (
    DEFAULT_DEADLINE_SECONDS,
    MARGIN_SECONDS,
    DetectionMetrics,
    PosteriorTrace,
)

RECALLS = (0.8, 0.9)
HOLDS = (0, 60, 120, 300, 600, 1200, 1800)
STEP_SECONDS = 30


def get_change_times(house, start, end, hold=0):
    edges = [(intervals + np.array([0, hold])).ravel() for intervals in house.sensors.values()]
    times = np.unique(np.r_[start, *edges])
    return times[(times >= start) & (times < end)]


def fit_formula(house, target, split, hold):
    """Return Home Assistant's formula, naive Bayes, as a function from a period to its trace."""
    seconds = np.arange(house.start, split, 5)
    real, rates = contains_times(house.targets[target], seconds), []
    for intervals in house.sensors.values():
        on = compute_time_since(intervals, seconds) < hold
        rates.append([(on[mask].sum() + 1) / (mask.sum() + 2) for mask in (real, ~real)])

    def compute_trace(start, end):
        times = get_change_times(house, start, end, hold)
        log_odds = np.zeros(len(times))  # without the prior, which is constant
        for intervals, (given, without) in zip(house.sensors.values(), rates, strict=True):
            on = compute_time_since(intervals, times) < hold
            log_odds += np.log(np.where(on, given / without, (1 - given) / (1 - without)))
        return PosteriorTrace(times, log_odds, end)

    return compute_trace


def run_formula(house, target, split, end):
    return fit_formula(house, target, split, hold=0)(split, end)


def run_formula_with_hold(house, target, split, end):
    """Use the hold that has the fewest false blocks on the fitted days."""
    episodes = clip_intervals(house.targets[target], house.start, split)

    def count_false_blocks(formula):
        metrics = DetectionMetrics(formula(house.start, split), episodes)
        return sum(metrics.get_point_at_recall(recall).false_alerts for recall in RECALLS)

    formulas = (fit_formula(house, target, split, hold) for hold in HOLDS)
    return min(formulas, key=count_false_blocks)(split, end)


def compute_recency_features(house, times):
    """Return the time of day, and each sensor's state and the times since it went on and off."""
    columns = [times % DAY]
    for intervals in house.sensors.values():
        columns.append(contains_times(intervals, times))
        for edge in (0, 1):
            columns.append(np.minimum(compute_time_since(intervals[:, [edge, edge]], times), DAY))
    return np.column_stack(columns)


def run_boosting(house, target, split, end, onsets_only=False):
    """With `onsets_only`, it is fitted to the part of each episode before the deadline."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    episodes, times = house.targets[target], np.arange(house.start, split, STEP_SECONDS)
    real = contains_times(episodes, times)
    if onsets_only:
        starts, ends = episodes.T
        onsets = np.column_stack([starts, np.minimum(ends, starts + DEFAULT_DEADLINE_SECONDS)])
        is_near = contains_times(widen_intervals(episodes, MARGIN_SECONDS, MARGIN_SECONDS), times)
        is_used = contains_times(onsets, times) | ~is_near
        times, real = times[is_used], real[is_used]
    # With the default of no regularisation, the fit diverges on rare targets.
    model = HistGradientBoostingClassifier(l2_regularization=1.0, random_state=0)
    model.fit(compute_recency_features(house, times), real)
    times = np.union1d(get_change_times(house, split, end), np.arange(split, end, STEP_SECONDS))
    return PosteriorTrace(
        times, model.decision_function(compute_recency_features(house, times)), end
    )
